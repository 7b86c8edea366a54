// A partition's side of snapshots: taking one, restoring a domain from one, and taking a deleted domain out of them.

import { logFailure } from "../../../platform/log.ts";
import { type KeyRange, withPrefix } from "../../../platform/storage/blob-store.ts";
import { RECEIPTS_PREFIX } from "../../../platform/storage/journal.ts";
import type { SnapshotInfo } from "../../../platform/storage/snapshots.ts";
import { adoptHistory } from "../legacy/history.ts";
import { joinBlocks, ownedBy, splitBlocks } from "../rows/blocks.ts";
import { Matcher } from "../selection.ts";
import { groupOf, slotPrefix } from "../slots.ts";
import {
  type DomainSnapshot,
  legacySnapshots,
  MemoryBlobs,
  partitionSnapshots,
  RANGE_END_PREFIX,
  readSavedList,
  saveList,
} from "../snapshots.ts";
import {
  Directory,
  directoryKey,
  type Entry,
  emptyEntry,
  isCountersKey,
  ownPrefix,
  sharedPrefix,
  storedBytesOf,
} from "./directory.ts";
import { foldGroup, foldGroups, storeRows } from "./fold.ts";
import { type Listed, listedOf } from "./listing.ts";
import { overrideListKey, overridePrefix, overridesOf, setOverrides } from "./overrides.ts";
import { takeOutOfShared } from "./removal.ts";
import { scanGroups } from "./scan.ts";
import { listSegments, readSegments, reencode } from "./segments.ts";
import type { PartitionStore } from "./store.ts";

export interface TakenSnapshot extends SnapshotInfo {
  /** The domains that had changed, each with its size. */
  changed: { domain: string; bytes: number }[];
}

/** Uploads the partition if it has changed. The journal is folded first, so that the receipts match the rows. */
export async function takeSnapshot(store: PartitionStore, env: Env): Promise<TakenSnapshot | undefined> {
  if (store.changedMs === undefined) return undefined;
  const { blobs, range } = store;
  const savedThrough = store.state.snapshot?.sequence ?? 0;
  const listed: Listed[] = [];
  const changed: TakenSnapshot["changed"] = [];
  const { frozen, sequence, timeMs } = await store.folding.runExclusive(async () => {
    const moment = { sequence: store.sequence, timeMs: Date.now() };
    await foldGroups(store);
    const folded = { blobs, range, inGroup: store.inGroup.bind(store), pendingIn: () => [] };
    await scanGroups(folded, new Matcher({ patterns: ["*"] }), ({ entries }) => {
      for (const entry of entries) {
        listed.push(listedOf(entry));
        if (entry.sequence > savedThrough) changed.push({ domain: entry.name, bytes: storedBytesOf(entry) });
      }
    });
    return { frozen: blobs.freeze(), ...moment };
  });
  // No restore touches the counters.
  const parts = frozen.parts.filter(({ key }) => !isCountersKey(key));
  const end = { key: RANGE_END_PREFIX + range.to, stamp: 0 };
  const read = (key: string) => (key === end.key ? new Uint8Array() : frozen.read(key));
  const saved = await partitionSnapshots(env, range.from).save({ ...frozen, parts: [...parts, end], read });
  store.update({ snapshot: { sequence, timeMs }, changedMs: store.sequence > sequence ? timeMs : undefined });
  // The snapshot is whole without it, and KV takes only one write a second to a key.
  await saveList(env, range.from, saved.time, listed).catch((error) => logFailure("list_not_saved", error));
  return { ...saved, changed };
}

export interface Restore {
  name: string;
  slot: number;
  /** Left out, the slot's part of the domain is emptied. */
  from?: DomainSnapshot;
  /** Whether to roll back the memory of which chunks were counted. `_other` does so with only one of its slots. */
  withReceipts: boolean;
}

/** Rolls one slot's part of a domain back. Its counters stay, and nothing changes if the snapshot is damaged. */
export async function restoreDomain(
  store: PartitionStore,
  env: Env,
  { name, slot, from, withReceipts }: Restore,
  alongside: () => void,
): Promise<void> {
  const { blobs } = store;
  const own = ownPrefix({ slot, name });
  const overrideId = crypto.randomUUID();
  const isLegacy = from !== undefined && from.partition === undefined;
  /** The parts that are only read, and not restored as they are. */
  const read = new MemoryBlobs();
  const isRead = (key: string) =>
    isLegacy
      ? key.startsWith("early/")
      : key === directoryKey(slot) || key === overrideListKey(name) || key.startsWith(sharedPrefix(slot));
  function restoredKey(key: string): string | undefined {
    if (key.startsWith(RECEIPTS_PREFIX))
      return withReceipts ? overridePrefix(name, overrideId) + key.slice(RECEIPTS_PREFIX.length) : undefined;
    if (isLegacy) return own + key;
    return key.startsWith(own) || (withReceipts && key.startsWith(overridePrefix(name))) ? key : undefined;
  }
  async function* staged(): AsyncGenerator<[string, Uint8Array]> {
    if (!from) return;
    const snapshots =
      from.partition === undefined ? legacySnapshots(env, name) : partitionSnapshots(env, from.partition);
    for await (const [key, bytes] of snapshots.load(from.id, (key) => isRead(key) || restoredKey(key) !== undefined)) {
      if (isRead(key)) read.set(key, bytes);
      else yield [restoredKey(key) as string, bytes];
    }
  }
  function swap(swapIn: (replaced: KeyRange) => void): void {
    const group = foldGroup(store, groupOf(slot));
    const directory = group.directory(slot);
    const entry = directory.entry(name);
    takeOutOfShared(store, directory, [entry]);
    if (withReceipts) blobs.deleteRange(withPrefix(overridePrefix(name)));
    swapIn(withPrefix(own));
    const saved: Entry = new Directory(read, slot).entries.get(name) ?? emptyEntry(slot, name);
    const traits = { ...saved.traits, legacy: entry.traits.legacy };
    Object.assign(entry, saved, {
      traits,
      sharedRows: 0,
      sequence: store.noteChange(),
      changedAt: Math.floor(Date.now() / 1000),
    });
    if (isLegacy) adoptHistory(blobs, group, entry, [...read.values()]);
    const shared = readSegments(read.reader, listSegments(read.reader, sharedPrefix(slot)));
    storeRows(
      blobs,
      shared.map((block) => ownedBy(block, (host) => (host === name ? entry : undefined))),
      () => true,
    );
    if (withReceipts) setOverrides(store, name, overridesOf(read, name), { id: overrideId, kind: "restored" });
    group.save(blobs);
    alongside();
  }
  await blobs.stage(staged(), (swapIn) => store.appending.runExclusive(() => store.change(slot, () => swap(swapIn))));
}

/** Takes a domain out of one partition's snapshots, and out of its list in KV. Only that partition may call it. */
export async function eraseFromSnapshots(env: Env, partition: number, name: string, slots: number[]): Promise<void> {
  for (const slot of slots) {
    await partitionSnapshots(env, partition).rewrite(withPrefix(slotPrefix(slot)), (key, bytes) => {
      if (key.startsWith(ownPrefix({ slot, name }))) return undefined;
      if (key === directoryKey(slot)) {
        const directory = new Directory({ get: () => bytes }, slot);
        return directory.entries.delete(name) ? directory.encode() : bytes;
      }
      const blocks = key.startsWith(sharedPrefix(slot)) ? splitBlocks(bytes) : [];
      return blocks.some(({ hosts }) => hosts.includes(name))
        ? joinBlocks(reencode(blocks, (host) => host !== name))
        : bytes;
    });
  }
  const saved = await readSavedList(env, partition);
  const others = saved?.domains.filter((domain) => domain.name !== name) ?? [];
  if (saved && others.length < saved.domains.length) await saveList(env, partition, saved.time, others);
}
