// A backup of a space is a snapshot of each of its objects, and a record that names them.
import { Problem } from "../../platform/http/problem.ts";
import type { SnapshotAddress } from "../../platform/objects/backed-up-object.ts";
import { Snapshots } from "../../platform/storage/snapshots.ts";
import type { SpaceInfo } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { BACKUP_STEPS, callEach, folderOf, type Index, type Kind, prefixOf, SPACE } from "./objects.ts";

const RECORD_VERSION = 1;

/** A step's snapshot ID, or its IDs by index. */
type SnapshotIds = string | Record<number, string>;

export interface BackupInfo {
  id: string;
  /** When the backup ended. */
  time: string;
}

export interface Backup extends BackupInfo {
  /** The space that it was made of. */
  space: SpaceInfo;
  snapshots: (SnapshotAddress & { field: string; kind: Kind; index: Index })[];
}

/** Each record is the one part of a snapshot under this prefix, so records are listed and pruned as snapshots are. */
export const recordsPrefix = (spaceKey: string) => `${folderOf(SPACE, spaceKey)}/backups`;

const parseRecord = (bytes: Uint8Array) => JSON.parse(new TextDecoder().decode(bytes));

export async function backUpSpace(env: Env, space: SpaceInfo): Promise<BackupInfo> {
  // Backups that fail part-way leave snapshots too, which must not push out those of the backups that are kept.
  const kept = (await callSpace(env, space, (stub) => stub.readSoleParts(recordsPrefix(space.key)))).map(parseRecord);
  const scopes = await Promise.all(BACKUP_STEPS.map((step) => step.begin?.(env, space)));
  const fields: Record<string, SnapshotIds> = {};
  for (const [at, step] of BACKUP_STEPS.entries()) {
    const named = Map.groupBy(
      kept.flatMap((record) => byIndex(record[step.field])),
      ([index]) => index,
    );
    const ids = await callEach(env, space, step.kind, async (stub, index) => {
      const scope = scopes[at]?.[index ?? 0] ?? step.scope;
      const needed = named.get(index)?.map(([, id]) => id);
      return (await stub.backup(prefixOf(step, space.key, index), scope, needed)).id;
    });
    fields[step.field] = step.kind.indexes ? Object.fromEntries(ids) : ids[0][1];
  }
  // The stored record has the Shards' IDs as an array.
  const record = JSON.stringify({ version: RECORD_VERSION, space, ...fields, shards: Object.values(fields.shards) });
  const { id, time } = await callSpace(env, space, (stub) => stub.backup(recordsPrefix(space.key), { record }));
  return { id, time };
}

/** Newest first. */
export async function listBackups(env: Env, spaceKey: string): Promise<BackupInfo[]> {
  return (await new Snapshots(env.BUCKET, recordsPrefix(spaceKey)).list()).map(({ id, time }) => ({ id, time }));
}

/** The backup with this ID, or the newest. It reads only R2, so it works when the space's objects are lost. */
export async function readBackup(env: Env, spaceKey: string, backupId?: string): Promise<Backup> {
  const kept = await listBackups(env, spaceKey);
  if (kept.length === 0) throw new Problem(404, `There is no backup of ${spaceKey}. POST to its /backups to make one.`);
  const found = backupId === undefined ? kept[0] : kept.find(({ id }) => id === backupId);
  if (!found) throw new Problem(404, `There is no backup ${backupId} of ${spaceKey}. GET its /backups to list them.`);
  const { id, time } = found;
  const [[, bytes]] = await Array.fromAsync(new Snapshots(env.BUCKET, recordsPrefix(spaceKey)).load(id));
  const { version, space, ...fields } = parseRecord(bytes);
  if (version > RECORD_VERSION) {
    throw new Problem(422, `Backup ${id} was written by a newer release. Deploy that release to read it.`);
  }
  const snapshots = BACKUP_STEPS.flatMap((step) =>
    byIndex(fields[step.field]).map(([index, id]) => ({
      field: step.field,
      kind: step.kind,
      index,
      prefix: prefixOf(step, spaceKey, index),
      id,
    })),
  );
  return { id, time, space, snapshots };
}

/** A record lacks the field of a step that is newer than it. */
function byIndex(ids: SnapshotIds = {}): [Index, string][] {
  return typeof ids === "string" ? [[undefined, ids]] : Object.entries(ids).map(([index, id]) => [Number(index), id]);
}
