// Backing up, restoring and deleting a whole space: its Space, Dispatcher, Ranges and Shards.

import { Problem } from "../platform/http/problem.ts";
import { MAX_SPACES } from "../platform/limits/devices.ts";
import { REGISTRY_CACHE_MS } from "../platform/limits/platform.ts";
import { logFailure } from "../platform/log.ts";
import { callObject, fanOut } from "../platform/objects/call.ts";
import { RegistrySection } from "../platform/registry/sections.ts";
import type { SnapshotInfo } from "../platform/storage/snapshots.ts";
import { DAY_MS } from "../platform/units.ts";
import { CatchUp } from "./devices/catch-up.ts";
import { listSpaces, newSpaceKey, registerSpace, type SpaceInfo, spaces } from "./directory.ts";
import { dayOf } from "./local-time.ts";
import { callRanges, listRanges } from "./range/calls.ts";
import { callEveryShard } from "./shard/calls.ts";
import { callSpace } from "./space/calls.ts";
import { readCeiling } from "./space/ceiling.ts";
import { spaceBackups } from "./space/offset-space.ts";

const RECORD_VERSION = 1;
const SPACES_AT_ONCE = 4;

/** One backup of a space: the snapshot of each of its objects. */
interface BackupRecord {
  version: number;
  space: SpaceInfo;
  dispatcher: string;
  catalogue: string;
  ranges: Record<number, string>;
  shards: string[];
  offsets: string;
}

/** By key, spaces whose objects may be left behind: deleted ones, and those whose restore has not ended. */
const leftovers = new RegistrySection<{ space: SpaceInfo; sweepAtMs: number }>("space-leftovers");

async function sweepLater(env: Env, space: SpaceInfo, delayMs: number): Promise<void> {
  if (await leftovers.put(env, space.key, { space, sweepAtMs: Date.now() + delayMs }, MAX_SPACES)) return;
  throw new Problem(429, "Many deleted spaces are still being cleared away. Try again after the next cron run.");
}

/**
 * Objects are backed up one after another while writes go on, each after those that refer to it. So every offset in a
 * restored bitmap has its ID, and every ID lies in a segment that the restored Space knows.
 */
export async function backUpSpace(env: Env, space: SpaceInfo): Promise<SnapshotInfo> {
  const announced = await callEveryShard(env, space, (stub) => stub.beginBackup());
  const dispatcher = (await callObject(env.DISPATCHER, space.key, (stub) => stub.backup())).id;
  const catalogue = (await callSpace(env, space, (stub) => stub.backup("catalogue"))).id;
  const ranges: BackupRecord["ranges"] = {};
  await callRanges(env, space, await listRanges(env, space), async (stub, range) => {
    ranges[range] = (await stub.backup()).id;
  });
  const shards = await callEveryShard(env, space, async (stub, shard) => (await stub.backup(announced[shard])).id);
  const offsets = (await callSpace(env, space, (stub) => stub.backup("offsets"))).id;
  const record: BackupRecord = { version: RECORD_VERSION, space, dispatcher, catalogue, ranges, shards, offsets };
  const { id, time, bytes } = await callSpace(env, space, (stub) => stub.recordBackup(JSON.stringify(record)));
  return { id, time, bytes };
}

async function readRecord(env: Env, fromKey: string, backupId: string | undefined) {
  const backups = spaceBackups(env.BUCKET, fromKey);
  const kept = await backups.list();
  const id = backupId ?? kept[0]?.id;
  if (id === undefined) throw new Problem(404, `There is no backup of ${fromKey}. POST to its /backups to make one.`);
  const [[, bytes]] = await Array.fromAsync(backups.load(id));
  const record: BackupRecord = JSON.parse(new TextDecoder().decode(bytes));
  const time = kept.find((each) => each.id === id)?.time ?? "";
  if (record.version <= RECORD_VERSION) return { record, backup: { id, time } };
  throw new Problem(422, `Backup ${id} was written by a newer release. Deploy that release to read it.`);
}

const isLive = async (env: Env, { name, key }: SpaceInfo) => (await spaces.all(env, 0)).get(name)?.key === key;

/** Takes from the old space what has happened since its backup. Says whether all of that could be read. */
async function catchUp(env: Env, old: SpaceInfo, space: SpaceInfo): Promise<boolean> {
  if (!(await isLive(env, old))) return false;
  const hasDevices = await new CatchUp(env, old, space).run();
  const hasBooks = await callObject(env.DISPATCHER, space.key, (stub) => stub.catchUp(old.key));
  // A space that was being deleted meanwhile would have seemed to have no opt-outs.
  if (await isLive(env, old)) return hasDevices && hasBooks;
  throw new Problem(409, `The space ${old.name} was deleted while it was being restored.`);
}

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
  const { record, backup } = await readRecord(env, fromKey, backupId);
  const ceiling = await readCeiling(env.BUCKET, fromKey);
  if (ceiling === undefined) {
    throw new Problem(422, `R2 has lost spaces/${fromKey}/ceilings/, so a restored space could repeat offsets.`);
  }
  const space = { ...record.space, name, key: newSpaceKey(name) };
  await sweepLater(env, space, DAY_MS);

  const { catalogue, offsets } = record;
  await callSpace(env, space, (stub) => stub.restore(fromKey, { catalogue, offsets }));
  const ranges = Object.keys(record.ranges).map(Number);
  await callRanges(env, space, ranges, (stub, range) => stub.restore(fromKey, record.ranges[range]));
  await callEveryShard(env, space, (stub, shard) => stub.restore(space, fromKey, record.shards[shard]));
  const receipts = await callEveryShard(env, space, (stub) => stub.audit());
  const floor = space.idFormat === "offset" ? 0 : Math.min(ceiling, space.capacity);
  const totals = await callSpace(env, space, (stub) => stub.reopen(receipts, floor));
  await callEveryShard(env, space, (stub) => stub.configure(totals));
  await callObject(env.DISPATCHER, space.key, (stub) => stub.restore(fromKey, record.dispatcher));
  const hasCaughtUp = !backupOnly && (await catchUp(env, record.space, space));
  const today = dayOf(Date.now(), space.timeZone);
  const hold = await callObject(env.DISPATCHER, space.key, async (stub) => await stub.reopen(today, hasCaughtUp));

  if ((await registerSpace(env, space)).key !== space.key) throw taken();
  await leftovers.delete(env, space.key);
  return { space, backup, hasCaughtUp, ...hold };
}

/** Writers go before what they write to, and the Space last, since it lists the Ranges. */
async function destroyObjects(env: Env, space: SpaceInfo): Promise<void> {
  await callObject(env.DISPATCHER, space.key, (stub) => stub.destroy());
  await callEveryShard(env, space, (stub) => stub.destroy());
  await callRanges(env, space, await listRanges(env, space), (stub) => stub.destroy());
  await callSpace(env, space, (stub) => stub.destroy());
}

export async function deleteSpace(env: Env, space: SpaceInfo): Promise<void> {
  // Other isolates know the space a little longer and may write to it, so the cron trigger clears it once more.
  await sweepLater(env, space, 2 * REGISTRY_CACHE_MS);
  await spaces.delete(env, space.name);
  await destroyObjects(env, space);
}

/** The cron trigger's work. One space's failure does not cost the others their turn. */
export async function tendSpaces(env: Env): Promise<void> {
  const live = await listSpaces(env, 0);
  await fanOut(live, SPACES_AT_ONCE, (space) =>
    backUpSpace(env, space).catch((error) => logFailure("backup_failed", error, { space: space.name })),
  );
  const sweep = async (space: SpaceInfo) => {
    if (!(await isLive(env, space))) await destroyObjects(env, space);
    await leftovers.delete(env, space.key);
  };
  const due = [...(await leftovers.all(env, 0)).values()].filter(({ sweepAtMs }) => sweepAtMs <= Date.now());
  await fanOut(due, SPACES_AT_ONCE, ({ space }) =>
    sweep(space).catch((error) => logFailure("sweep_failed", error, { space: space.name })),
  );
}
