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
  const taken = () =>
    new Problem(409, `The space ${name} exists. A backup is restored into a new space: use another name.`);
  if ((await spaces.all(env, 0)).has(name)) throw taken();
  const backup = await readBackup(env, fromKey, backupId);
  const ceiling = await readCeiling(env.BUCKET, fromKey);
  if (ceiling === undefined) {
    throw new Problem(422, `R2 has lost spaces/${fromKey}/ceilings/, so a restored space could repeat offsets.`);
  }
  const space = { ...backup.space, name, key: newSpaceKey(name) };
  await destroyLater(env, space, DAY_MS);

  await loadSnapshots(env, space, backup);
  await reopenOffsets(env, space, ceiling);
  const hasCaughtUp = !backupOnly && (await catchUp(env, backup.space, space));
  const hold = await callDispatcher(env, space, (stub) => stub.reopen(space, hasCaughtUp));

  if ((await registerSpace(env, space)).key !== space.key) throw taken();
  await leftovers.delete(env, space.key);
  return { space, backup: { id: backup.id, time: backup.time }, hasCaughtUp, ...hold };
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

/** Makes the Shards and the allocator agree, as their snapshots are of different moments. New offsets start at `ceiling`. */
async function reopenOffsets(env: Env, space: SpaceInfo, ceiling: number): Promise<void> {
  const leaseCounts = await callEveryShard(env, space, (stub) => stub.reopen(space));
  const floor = space.idFormat === "offset" ? 0 : Math.min(ceiling, space.capacity);
  const totals = await callSpace(env, space, (stub) => stub.reopen(leaseCounts, floor));
  await callEveryShard(env, space, (stub) => stub.configure(totals));
}

/** Takes from the old space what has happened since its backup. Says whether all of that could be read. */
async function catchUp(env: Env, old: SpaceInfo, space: SpaceInfo): Promise<boolean> {
  if (!(await isRegistered(env, old))) return false;
  const hasDevices = await new CatchUp(env, old, space).run();
  const hasLedgers = await callDispatcher(env, space, (stub) => stub.catchUp(space, old));
  // A space that was being deleted meanwhile would have seemed to have no opt-outs.
  if (await isRegistered(env, old)) return hasDevices && hasLedgers;
  throw new Problem(409, `The space ${old.name} was deleted while it was being restored.`);
}
