// A space is restored from a backup file as it is from a backup: into new objects, which get their name last.
import type { ItemKind, Outcome, Target } from "../../../platform/backup-file/items.ts";
import { Problem } from "../../../platform/http/problem.ts";
import { BACKUP_RESUME_MS } from "../../../platform/limits/platform.ts";
import { HOUR_MS } from "../../../platform/units.ts";
import { isRegistered, listSpaces, newSpaceKey, type SpaceInfo, shardsFor, spaces } from "../../directory.ts";
import { callDispatcher } from "../../dispatcher/calls.ts";
import { findPushSettings } from "../../sender/settings.ts";
import { callSpace } from "../../space/calls.ts";
import { readCeiling } from "../../space/ceiling.ts";
import { destroyLater, destroyLeftover } from "../delete.ts";
import { BACKUP_STEPS, callEach } from "../objects.ts";
import { beginResharding, type Resharding, reshard } from "../resharding.ts";
import { openRestored, reopenOffsets } from "../restore.ts";
import { type About, type Cursor, cursorSchema, readSpacePage } from "./reading.ts";

/** What is in these steps depends on the number of shards. */
const SHARDED_FIELDS = ["shards", "offsets"];

interface State {
  /** The space that the backup file was made of. */
  old: SpaceInfo;
  space: SpaceInfo;
  /** Where the file's Shards and allocator go. If `space` has more shards, this is a temporary space of its own. */
  loaded: SpaceInfo;
  /** When the cron trigger destroys the objects of both, unless the restore goes on. */
  sweepAtMs: number;
  isReopened?: true;
  resharding?: Resharding | undefined;
}

function plan(old: SpaceInfo, { name, capacity = 0 }: Target): State {
  const loaded = { ...old, name, key: newSpaceKey(name), capacity: Math.max(capacity, old.capacity) };
  const shards = capacity > old.capacity ? Math.max(shardsFor(loaded), old.shards) : old.shards;
  const space = shards === old.shards ? loaded : { ...loaded, key: newSpaceKey(name), shards };
  return { old, space, loaded, sweepAtMs: 0 };
}

/** Keeps the new objects for longer than the restore's progress is kept. */
async function keepObjects(env: Env, state: State): Promise<State> {
  if (state.sweepAtMs > Date.now() + BACKUP_RESUME_MS + HOUR_MS) return state;
  const keptMs = BACKUP_RESUME_MS + 2 * HOUR_MS;
  const sweepAtMs = Date.now() + keptMs;
  for (const space of [state.space, state.loaded]) await destroyLater(env, space, keptMs);
  return { ...state, sweepAtMs };
}

async function open(env: Env, { old, space, loaded }: State, hold: boolean): Promise<Outcome> {
  // After a lost reply the space is in use, and must not be caught up again.
  const opened = (await isRegistered(env, space)) ? undefined : await openRestored(env, space, { old, loaded, hold });
  if (loaded.key !== space.key) await destroyLeftover(env, loaded);
  return {
    capacity: space.capacity,
    held: await callDispatcher(env, space, (stub) => stub.isHeld()),
    serviceUrl: (await findPushSettings(env, space))?.serviceUrl,
    caughtUp: opened?.hasCaughtUp,
    restsEnd: opened && new Date(opened.restsEndMs).toISOString(),
  };
}

export const spaceItems: ItemKind<Cursor, About, State> = {
  kind: "spaces",
  cursor: cursorSchema,
  list: async (env) => (await listSpaces(env, 0)).map(({ name, key, capacity }) => ({ name, key, capacity })),
  read: readSpacePage,

  findConflict: async (env, name) => ((await spaces.all(env, 0)).has(name) ? `The space ${name} exists.` : undefined),
  // It may have opt-outs that the backup file lacks.
  isNeverOverwritten: true,

  async write(env, target, { page, about }, parts, earlier) {
    const state = await keepObjects(env, about.holds === "settings" ? plan(about.space, target) : (earlier as State));
    if (about.holds === "settings" || about.holds === "nothing") return state;
    const step = BACKUP_STEPS.find(({ field }) => field === about.field);
    if (!step) throw new Problem(422, `This release cannot restore a space's ${about.field}. Upgrade it first.`);
    await callEach(
      env,
      SHARDED_FIELDS.includes(step.field) ? state.loaded : state.space,
      step.kind,
      (stub) => (about.holds === "extras" ? stub.restoreExtras(parts) : stub.restorePage(page, parts, about.isLast)),
      [about.index],
    );
    return state;
  },

  async finish(env, { hold }, earlier) {
    const state = await keepObjects(env, earlier);
    const { old, space, loaded, isReopened, resharding } = state;
    // A restore whose last reply was lost may have made a space that has been deleted since.
    if (!(await callSpace(env, space, (stub) => stub.hasRestoredPages()))) {
      throw new Problem(410, `The space ${space.name} was deleted before its restore ended.`);
    }
    if (!isReopened) {
      // The bucket has a ceiling only if the old space was in this deployment.
      const floor = (await readCeiling(env.BUCKET, old.key)) ?? (hold ? 0 : undefined);
      await reopenOffsets(env, space, floor, loaded);
      const next = loaded.key === space.key ? undefined : await beginResharding(env, loaded, space);
      return { state: { ...state, isReopened: true, resharding: next }, progress: "opening" };
    }
    if (!resharding) return { outcome: await open(env, state, hold) };
    const next = await reshard(env, loaded, space, resharding);
    const progress = "offset" in resharding ? `moving IDs, at offset ${resharding.offset}` : "moving opt-outs";
    return { state: { ...state, resharding: next }, progress };
  },
};
