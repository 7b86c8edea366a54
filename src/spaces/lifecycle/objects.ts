// The kinds of object that a space is made of. Backing up, restoring and deleting treat them all alike.
import type { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import type { SpaceInfo } from "../directory.ts";
import { listRanges } from "../range/calls.ts";
import { listSenders } from "../sender/calls.ts";
import { callEveryShard } from "../shard/calls.ts";

const OBJECTS_AT_ONCE = 16;

/** Which of a space's objects of one kind is meant. It is undefined for a kind of which a space has just one. */
export type Index = number | undefined;

export interface Kind {
  binding: "SPACE" | "RANGE" | "SHARD" | "SENDER" | "DISPATCHER";
  /** Each object keeps all that it has in R2 under this folder and its name. */
  folder: string;
  /** Left out, a space has just one object of this kind. */
  indexes?(env: Env, space: SpaceInfo): number[] | Promise<number[]>;
}

export const SPACE: Kind = { binding: "SPACE", folder: "spaces" };
const RANGE: Kind = { binding: "RANGE", folder: "ranges", indexes: listRanges };
const SHARD: Kind = { binding: "SHARD", folder: "shards", indexes: (_, { shards }) => [...Array(shards).keys()] };
const SENDER: Kind = { binding: "SENDER", folder: "senders", indexes: listSenders };
const DISPATCHER: Kind = { binding: "DISPATCHER", folder: "dispatchers" };

/** Each kind comes after those that it writes to. A restore goes in this order, and a deletion in reverse. */
export const KINDS = [SPACE, RANGE, SHARD, SENDER, DISPATCHER];

export interface BackupStep {
  /** The field of a backup's record that has the IDs of this step's snapshots. It is a stored format. */
  field: string;
  kind: Kind;
  /** For an object that is backed up in several steps: the scope to ask it for, and the subfolder that this goes to. */
  scope?: string;
  /** Runs before the first step. It returns the scope for each object, by index. */
  begin?(env: Env, space: SpaceInfo): Promise<unknown[]>;
}

/**
 * Writes go on during a backup, so state is taken after whatever refers to it. Then every offset in a restored bitmap
 * has its ID, and every ID lies in a segment that the restored allocator knows.
 */
export const BACKUP_STEPS: BackupStep[] = [
  { field: "dispatcher", kind: DISPATCHER },
  { field: "catalogue", kind: SPACE, scope: "catalogue" },
  { field: "ranges", kind: RANGE },
  { field: "senders", kind: SENDER },
  { field: "shards", kind: SHARD, begin: (env, space) => callEveryShard(env, space, (stub) => stub.beginBackup()) },
  { field: "offsets", kind: SPACE, scope: "offsets" },
];

const nameOf = (spaceKey: string, index: Index) => (index === undefined ? spaceKey : `${spaceKey}/${index}`);

export const folderOf = ({ folder }: Kind, spaceKey: string, index?: Index) => `${folder}/${nameOf(spaceKey, index)}`;

export function prefixOf({ kind, scope }: BackupStep, spaceKey: string, index: Index): string {
  return folderOf(kind, spaceKey, index) + (scope ? `/${scope}` : "");
}

/** Calls the objects of one kind that have these indexes, or all that the space has. Gives each reply with its index. */
export async function callEach<Reply>(
  env: Env,
  space: SpaceInfo,
  kind: Kind,
  call: (stub: DurableObjectStub<BackedUpObject<unknown>>, index: Index) => Promise<Reply>,
  indexes?: Iterable<Index>,
): Promise<[Index, Reply][]> {
  const namespace = env[kind.binding] as unknown as DurableObjectNamespace<BackedUpObject<unknown>>;
  const called = indexes ?? (await kind.indexes?.(env, space)) ?? [undefined];
  return fanOut(called, OBJECTS_AT_ONCE, async (index: Index) => [
    index,
    await callObject(namespace, nameOf(space.key, index), (stub) => call(stub, index)),
  ]);
}
