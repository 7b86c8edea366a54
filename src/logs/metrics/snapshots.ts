// Where partitions' snapshots are, and how to find and read one domain in them. All of it works from R2 and KV alone.

import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { type BlobReader, type KeyRange, withPrefix } from "../../platform/storage/blob-store.ts";
import { type SnapshotInfo, Snapshots } from "../../platform/storage/snapshots.ts";
import { EXTENT_KEY } from "./buckets/history.ts";
import { RINGS } from "./buckets/rings.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import {
  Directory,
  directoryKey,
  ownPrefix,
  ownRowsPrefix,
  sharedPrefix,
  storedBytesOf,
} from "./partition/directory.ts";
import type { Listed } from "./partition/listing.ts";
import type { Readable } from "./partition/scan.ts";
import { listSegments } from "./partition/segments.ts";
import { EVERY_SLOT, firstSlotOf, groupsIn, pastHoldersOf, slotOf } from "./slots.ts";

const PARTITIONS_FOLDER = "snapshots/partitions/";
const SNAPSHOTS_AT_ONCE = 4;

/** A snapshot has one part whose key is this and the end of its partition's slots. */
export const RANGE_END_PREFIX = "range-end/";

export const partitionPrefix = (from: number) => PARTITIONS_FOLDER + from;
/** A partition's snapshots. Those from before a split hold the half that it gave up too. */
export const partitionSnapshots = (env: Env, from: number) => new Snapshots(env.BUCKET, partitionPrefix(from));
/** The snapshots that a domain made of itself in 0.2.0. */
export const legacySnapshots = (env: Env, name: string) => new Snapshots(env.BUCKET, `snapshots/domains/${name}`);

/** A snapshot that holds a domain. Only `_other` can be in more than one of its slots. */
export interface DomainSnapshot extends SnapshotInfo {
  /** Absent for a snapshot of 0.2.0. */
  partition?: number;
  slots: number[];
}

/** The partitions that have snapshots. */
export async function snapshotFolders(env: Env): Promise<number[]> {
  const { delimitedPrefixes } = await env.BUCKET.list({ prefix: PARTITIONS_FOLDER, delimiter: "/" });
  return delimitedPrefixes.map((prefix) => Number.parseInt(prefix.slice(PARTITIONS_FOLDER.length), 10));
}

/** The slots that a domain can be in, when there are or were these partitions. */
export function slotsOfDomain(name: string, starts: number[]): number[] {
  if (name !== OTHER_DOMAIN) return [slotOf(name)];
  return [...new Set([...groupsIn(EVERY_SLOT).map((group) => firstSlotOf(EVERY_SLOT, group)), ...starts])];
}

/** Blobs in memory, to be read as a partition's are. */
export class MemoryBlobs extends Map<string, Uint8Array> {
  get reader(): BlobReader {
    const keys = ({ from, to }: KeyRange) => [...this.keys().filter((key) => key >= from && key < to)].sort();
    const get = (key: string) => this.get(key);
    function* entries(range: KeyRange): Generator<[string, Uint8Array]> {
      for (const key of keys(range)) yield [key, get(key) as Uint8Array];
    }
    return { get, keys, entries };
  }
}

async function findIn(env: Env, partition: number, info: SnapshotInfo, name: string, slots: number[]) {
  const snapshot = await partitionSnapshots(env, partition).browse(info.id);
  // A damaged snapshot is listed, so that restoring it says what is wrong.
  if (!snapshot) return [{ ...info, partition, slots }];
  const found: DomainSnapshot = { ...info, partition, slots: [], bytes: 0 };
  for (const slot of slots) {
    const part = snapshot.parts.find(({ key }) => key === directoryKey(slot));
    if (!part) continue;
    const bytes = await snapshot.peek(part).catch(() => undefined);
    try {
      const entry = new Directory({ get: () => bytes ?? new Uint8Array(1) }, slot).entries.get(name);
      if (!entry || entry.traits.legacy === "import") continue;
      found.bytes += storedBytesOf(entry);
    } catch {
      // Damaged, as above.
    }
    found.slots.push(slot);
  }
  return found.slots.length > 0 ? [found] : [];
}

/** Newest first. Each has the domain's own size, since a customer must not learn the others'. */
export async function listDomainSnapshots(env: Env, name: string): Promise<DomainSnapshot[]> {
  const folders = await snapshotFolders(env);
  const slots = slotsOfDomain(name, folders);
  const found = (await legacySnapshots(env, name).list()).map(
    (info): DomainSnapshot => ({ ...info, slots: [slots[0]] }),
  );
  for (const partition of folders) {
    const held = slots.filter((slot) => pastHoldersOf(slot).includes(partition));
    const listed = held.length > 0 ? await partitionSnapshots(env, partition).list() : [];
    found.push(...(await fanOut(listed, SNAPSHOTS_AT_ONCE, (info) => findIn(env, partition, info, name, held))).flat());
  }
  return found.sort((a, b) => b.time.localeCompare(a.time));
}

/** As much of a domain in a snapshot as its summary of all time needs. */
export async function openForSummary(
  env: Env,
  name: string,
  { id, partition = 0, slots }: DomainSnapshot,
): Promise<Readable> {
  const snapshots = partitionSnapshots(env, partition);
  const blobs = new MemoryBlobs();
  async function load(keys: string[]): Promise<void> {
    for await (const [key, bytes] of snapshots.load(id, (each) => keys.includes(each))) blobs.set(key, bytes);
  }
  await load(slots.map(directoryKey));
  const all = new MemoryBlobs((await snapshots.browse(id))?.parts.map(({ key }) => [key, new Uint8Array()])).reader;
  const needed = slots.flatMap((slot) => {
    const entry = new Directory(blobs, slot).entry(name);
    const own = listSegments(all, ownRowsPrefix(entry)).filter(
      ({ number }) => number > (entry.traits.kept?.through ?? 0),
    );
    const newestBuckets = RINGS.flatMap(({ step }) =>
      all.keys(withPrefix(`${ownPrefix(entry)}totals/${step}/`)).slice(-1),
    );
    const segments = [...listSegments(all, sharedPrefix(slot)), ...own].map(({ key }) => key);
    return [ownPrefix(entry) + EXTENT_KEY, ...segments, ...newestBuckets];
  });
  await load(needed);
  return { blobs: blobs.reader, range: EVERY_SLOT, inGroup: async (_, work) => work(), pendingIn: () => [] };
}

/** The `v1` names the value's format. */
const listKey = (from: number) => `v1/partitions/${from}`;

type SavedLine = [name: string, requests: number, bytes: number, errors: number, from?: number, to?: number];

/** Keeps a partition's domains in KV, so that a list and a scrape can name them while it cannot be reached. */
export async function saveList(env: Env, from: number, time: string, domains: Listed[]): Promise<void> {
  const lines = domains.map(
    ({ name, requests, bytes, errors, covered }): SavedLine => [
      name,
      requests,
      bytes,
      errors,
      covered?.from,
      covered?.to,
    ],
  );
  await env.SUMMARIES.put(listKey(from), JSON.stringify({ time, lines }));
}

/** What `saveList` last stored for a partition. */
export async function readSavedList(env: Env, from: number): Promise<{ time: string; domains: Listed[] } | undefined> {
  const saved = await env.SUMMARIES.get<{ time: string; lines: SavedLine[] }>(listKey(from), "json");
  if (!saved) return undefined;
  const domains = saved.lines.map(([name, requests, bytes, errors, start, end]) => {
    const covered = start != null && end != null ? { from: start, to: end } : undefined;
    return { name, requests, bytes, errors, covered, isDown: true, snapshotTime: saved.time };
  });
  return { time: saved.time, domains };
}

/** The domains that a partition which does not answer had at its last snapshot, or that the one it split from had. */
export async function lastKnownDomains(env: Env, from: number, slots: number[]): Promise<Listed[]> {
  const held = new Set(slots);
  for (const holder of pastHoldersOf(from)) {
    const saved = await readSavedList(env, holder).catch((error) => logFailure("list_not_read", error));
    if (saved)
      return saved.domains.filter(({ name }) => (name === OTHER_DOMAIN ? holder === from : held.has(slotOf(name))));
  }
  return [];
}
