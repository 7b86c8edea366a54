import { Problem } from "../../platform/http/problem.ts";
import { DAY_MS } from "../../platform/units.ts";
import { isRegistered, newSpaceKey, registerSpace, type SpaceInfo, spaces } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { callEveryShard } from "../shard/calls.ts";
import { callSpace } from "../space/calls.ts";
import { readCeiling } from "../space/ceiling.ts";
import { type Backup, readBackup } from "./backup.ts";
import { CatchUp } from "./catch-up.ts";
import { destroyLater, leftovers } from "./delete.ts";
import { callEach, type Index, KINDS } from "./objects.ts";

const taken = (name: string) =>
  new Problem(409, `The space ${name} exists. A backup is restored into a new space: use another name.`);

/**
 * Makes the space `name` from a backup, the newest if none is named. The name appears only once all of it is there, and
 * each try builds its own objects, so a restore that failed can be sent again.
 */
export async function restoreSpace(
  env: Env,
  name: string,
  fromKey: string,
  { backup: backupId, backupOnly }: { backup?: string; backupOnly?: boolean },
) {
  if ((await spaces.all(env, 0)).has(name)) throw taken(name);
  const backup = await readBackup(env, fromKey, backupId);
  const ceiling = await readCeiling(env.BUCKET, fromKey);
  if (ceiling === undefined) {
    throw new Problem(422, `R2 has lost spaces/${fromKey}/ceilings/, so a restored space could repeat offsets.`);
  }
  const space = { ...backup.space, name, key: newSpaceKey(name) };
  await destroyLater(env, space, DAY_MS);

  await loadSnapshots(env, space, backup);
  await reopenOffsets(env, space, ceiling);
  const opened = await openRestored(env, space, { old: backupOnly ? undefined : backup.space });
  return { space, backup: { id: backup.id, time: backup.time }, ...opened };
}

/** The last step of a restore. A space that cannot catch up with `old` is held, unless `hold` is false. */
export async function openRestored(
  env: Env,
  space: SpaceInfo,
  { old, loaded = space, hold = true }: { old: SpaceInfo | undefined; loaded?: SpaceInfo; hold?: boolean },
) {
  const hasCaughtUp = old !== undefined && (await catchUp(env, old, space, loaded));
  const { isHeld, restsEndMs } = await callDispatcher(env, space, (stub) => stub.reopen(space, hasCaughtUp || !hold));
  if ((await registerSpace(env, space)).key !== space.key) throw taken(space.name);
  await leftovers.delete(env, space.key);
  return { hasCaughtUp, isHeld, restsEndMs };
}

async function loadSnapshots(env: Env, space: SpaceInfo, { snapshots }: Backup): Promise<void> {
  for (const kind of KINDS) {
    const own = snapshots.filter((snapshot) => snapshot.kind === kind);
    const addresses = (wanted: Index) =>
      own.filter(({ index }) => index === wanted).map(({ prefix, id }) => ({ prefix, id }));
    const indexes = new Set(own.map(({ index }) => index));
    await callEach(env, space, kind, (stub, index) => stub.restore(addresses(index)), indexes);
  }
}

/**
 * Makes the Shards and the allocator in `loaded` agree with each other and with the Ranges of `space`, as their snapshots
 * are of different moments. New offsets start at `ceiling`, or without one just where they would have in the old space.
 */
export async function reopenOffsets(env: Env, space: SpaceInfo, ceiling: number | undefined, loaded = space) {
  const leaseCounts = await callEveryShard(env, loaded, (stub) => stub.reopen(space));
  const floor = space.idFormat === "offset" || ceiling === undefined ? undefined : Math.min(ceiling, space.capacity);
  const totals = await callSpace(env, loaded, (stub) => stub.reopen(leaseCounts, floor));
  await callEveryShard(env, loaded, (stub) => stub.configure(totals));
}

/** Takes from the old space what has happened since its backup. Says whether all of that could be read. */
async function catchUp(env: Env, old: SpaceInfo, space: SpaceInfo, loaded: SpaceInfo): Promise<boolean> {
  if (!(await isRegistered(env, old))) return false;
  const hasDevices = await new CatchUp(env, old, space, loaded).run();
  const hasLedgers = await callDispatcher(env, space, (stub) => stub.catchUp(space, old));
  // A space that was being deleted meanwhile would have seemed to have no opt-outs.
  if (await isRegistered(env, old)) return hasDevices && hasLedgers;
  throw new Problem(409, `The space ${old.name} was deleted while it was being restored.`);
}
