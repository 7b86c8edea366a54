// Rows move through three places: the journal, segments, and a domain's History. A quiet domain's rows stay in segments
// that it shares with its slot. Each move is one transaction of a bounded size.

import {
  FOLD_AT_BYTES,
  FOLD_AT_ENTRIES,
  FOLD_AT_GROUP_ROWS,
  FOLD_MEMORY_BYTES,
  SKETCH_AT_ROWS,
} from "../../../platform/limits/metrics.ts";
import { logFailure } from "../../../platform/log.ts";
import { letOthersRun, yieldEvery } from "../../../platform/objects/yielding.ts";
import { type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { type Block, countRows, decodeBlocks, encodeGroups, type OwnedBlock, ownedBy, sumOf } from "../rows/blocks.ts";
import { firstSlotOf, groupsIn, SLOTS, slotsIn } from "../slots.ts";
import { Directory, type Entry, ownPrefix, ownRowsPrefix, sharedPrefix } from "./directory.ts";
import { type DomainBlock, Group } from "./group.ts";
import { BUCKET_ROWS, ROWS_BETWEEN_TURNS } from "./scan.ts";
import { appendBlocks, listSegments, readSegments } from "./segments.ts";
import { dropExpired, hasExpired, sketchRows } from "./sketching.ts";
import type { PartitionStore } from "./store.ts";

/** A domain with this many rows in a chunk gets a block of its own, which a fold stores without encoding it again. */
export const OWN_BLOCK_ROWS = 256;
/** A domain with this many rows in a fold is worth the billed writes of a segment of its own. */
const OWN_SEGMENT_ROWS = 1024;
/** A write makes two calls in turn. A pause this long after each step lets those that were waiting make both. */
const PAUSE_MS = 20;
/** New rows join a last segment that is smaller than this. */
const SMALL_OWN_ROWS = 4096;
const SMALL_SHARED_ROWS = 256;
/** A read of one quiet domain decodes its slot's shared rows, so past this the busiest domains move out. */
const sharedRowsAllowed = (domains: number) => Math.min(Math.max(16_384, 64 * domains), 131_072);

export function appendOwn(blobs: BlobStore, entry: Entry, blocks: Block[]): void {
  appendBlocks(blobs, ownRowsPrefix(entry), blocks, SMALL_OWN_ROWS, entry.traits.kept?.through);
  entry.ownRows += countRows(blocks);
  entry.ownBytes = blobs.bytesIn(withPrefix(ownPrefix(entry)));
}

/** Sorts rows into their domains' own segments where `isOwn` says so, and otherwise into their slots' shared ones. */
export function storeRows(
  blobs: BlobStore,
  blocks: Iterable<OwnedBlock<Entry>>,
  isOwn: (entry: Entry) => boolean,
): void {
  for (const { rows, parts } of decodeBlocks(blocks, FOLD_MEMORY_BYTES)) {
    // A shared block's hosts are its domains, which those of `_other` are not.
    const places = Map.groupBy(parts, ({ owner }) =>
      isOwn(owner) || owner.name === OTHER_DOMAIN ? owner : owner.slot,
    );
    const encoded = encodeGroups(rows, [...places.values()]);
    for (const [index, [place, own]] of [...places].entries()) {
      if (typeof place !== "number") appendOwn(blobs, place, encoded[index]);
      else {
        appendBlocks(blobs, sharedPrefix(place), encoded[index], SMALL_SHARED_ROWS);
        for (const { owner, start, end } of own) owner.sharedRows += end - start;
      }
    }
  }
}

/** Deletes a slot's shared segments and returns their blocks, for the caller to store again those that stay. */
export function takeSharedRows(blobs: BlobStore, { slot, entries }: Directory): DomainBlock[] {
  const blocks = [...readSegments(blobs, listSegments(blobs, sharedPrefix(slot)))];
  blobs.deleteRange(withPrefix(sharedPrefix(slot)));
  for (const entry of entries.values()) entry.sharedRows = 0;
  return blocks.map((block) => ownedBy(block, (host) => entries.get(host)));
}

const sharedRowsIn = ({ entries }: Directory) => sumOf(Array.from(entries.values(), ({ sharedRows }) => sharedRows));

/** Moves the busiest domains of a slot to segments of their own, until half of the allowed rows are left. */
function compactSlot(blobs: BlobStore, directory: Directory, allowed: number): void {
  let excess = sharedRowsIn(directory) - allowed / 2;
  const moving = new Set<Entry>();
  for (const entry of [...directory.entries.values()].sort((a, b) => b.sharedRows - a.sharedRows)) {
    if (excess <= 0) break;
    moving.add(entry);
    excess -= entry.sharedRows;
  }
  storeRows(blobs, takeSharedRows(blobs, directory), (entry) => moving.has(entry));
}

/** Moves a group's rows from the journal's entries up to `through` into segments. The caller saves the group. */
export function foldGroup(store: PartitionStore, index: number, through = store.sequence): Group {
  const group = new Group(store.blobs, store.range, index);
  const chunks = store.pendingIn(index).filter(({ sequence }) => sequence <= through);
  if (chunks.length === 0) return group;
  const blocks = group.blocksOf(chunks);
  group.count(blocks, true);
  const { own = [], mixed = [] } = Object.groupBy(blocks, ({ owners, counts }) =>
    owners.length === 1 && counts[0] >= OWN_BLOCK_ROWS ? "own" : "mixed",
  );
  for (const [entry, its] of Map.groupBy(own, ({ owners }) => owners[0])) if (entry) appendOwn(store.blobs, entry, its);
  const rowsOf = new Map<Entry | undefined, number>();
  for (const { owners, counts } of mixed) {
    for (let at = 0; at < owners.length; at++) rowsOf.set(owners[at], (rowsOf.get(owners[at]) ?? 0) + counts[at]);
  }
  storeRows(store.blobs, mixed, (entry) => (rowsOf.get(entry) ?? 0) >= OWN_SEGMENT_ROWS);
  store.markFolded(index, chunks);
  return group;
}

/** Makes the moves that are due in a slot, and lets go of rows that may be kept no longer. Callers hold `folding`. */
async function tidySlot(
  store: PartitionStore,
  directory: Directory,
  worked: (rows: number) => Promise<void>,
): Promise<void> {
  const { blobs, rowRetentionSeconds } = store;
  async function step(rows: number, work: () => void): Promise<void> {
    await store.step(directory.slot, () => {
      work();
      directory.save(blobs);
    });
    await worked(rows);
  }
  const keepsRows = rowRetentionSeconds > 0;
  const [sharedRows, allowed] = [sharedRowsIn(directory), keepsRows ? sharedRowsAllowed(directory.entries.size) : 0];
  if (sharedRows > allowed) await step(sharedRows, () => compactSlot(blobs, directory, allowed));
  for (const entry of directory.entries.values()) {
    // A History of 0.2.0 is copied in whole, so there must be none before it.
    if (entry.ownRows < (keepsRows ? SKETCH_AT_ROWS : 1) || entry.traits.legacy === "import") continue;
    await step(entry.ownRows + BUCKET_ROWS, () => {
      sketchRows(blobs, entry, { keepsRows, mayKeepMinutes: keepsRows });
      dropExpired(blobs, entry, rowRetentionSeconds);
    });
  }
}

/** For the cron trigger: the same for every slot, also where nothing has come. Callers hold `folding`. */
export async function tidySlots(store: PartitionStore): Promise<void> {
  const { blobs, rowRetentionSeconds } = store;
  const worked = yieldEvery(ROWS_BETWEEN_TURNS);
  for (const slot of slotsIn(store.range)) {
    const directory = new Directory(blobs, slot);
    if (
      rowRetentionSeconds === 0 &&
      [...directory.entries.values()].some(({ ownRows, sharedRows }) => ownRows + sharedRows > 0)
    )
      store.noteChange();
    await tidySlot(store, directory, worked);
    const due = [...directory.entries.values()].filter((entry) => hasExpired(blobs, entry, rowRetentionSeconds));
    if (due.length === 0) continue;
    await store.step(slot, () => {
      for (const entry of due) dropExpired(blobs, entry, rowRetentionSeconds);
      directory.save(blobs);
      store.noteChange();
    });
    await worked(due.length * BUCKET_ROWS);
  }
}

/** Folds what the journal holds now for some groups, and lets others run between the steps. Callers hold `folding`. */
export async function foldGroups(
  store: PartitionStore,
  indexes = groupsIn(store.range),
  pause = letOthersRun,
): Promise<void> {
  const { blobs, sequence } = store;
  const worked = yieldEvery(ROWS_BETWEEN_TURNS, pause);
  for (const index of indexes.filter((each) => store.pendingRows[each] > 0)) {
    const rows = store.pendingRows[index];
    const { directories } = await store.step(firstSlotOf(store.range, index), () => {
      const group = foldGroup(store, index, sequence);
      group.save(blobs);
      return group;
    });
    await worked(rows);
    for (const directory of directories.values()) await tidySlot(store, directory, worked);
  }
  store.transaction(() => store.dropFolded());
}

/** The groups to fold if the journal has reached `times` its limits. */
function dueGroups(store: PartitionStore, times: number): number[] {
  const { range, pendingRows } = store;
  const { entries, bytes } = store.journal.depth();
  // A fold's fixed cost follows its slots, and many small partitions may share an isolate's memory.
  const maxBytes = FOLD_AT_BYTES * Math.max((range.to - range.from) / SLOTS, 1 / 8);
  if (entries >= times * FOLD_AT_ENTRIES || bytes >= times * maxBytes) return groupsIn(range);
  return [...pendingRows.keys()].filter((group) => pendingRows[group] >= times * FOLD_AT_GROUP_ROWS);
}

/**
 * For a write, before it is stored. A fold runs in the background, so that writes and reads go on between its steps. A
 * write waits for it only once the journal is at twice its limits.
 */
export async function foldIfDue(store: PartitionStore): Promise<void> {
  const isFull = () => dueGroups(store, 2).length > 0;
  const pause = () => scheduler.wait(isFull() ? 0 : PAUSE_MS);
  const fold = () => store.folding.runExclusive(() => foldGroups(store, dueGroups(store, 1), pause));
  if (isFull()) return fold();
  if (store.folding.isLocked() || dueGroups(store, 1).length === 0) return;
  fold().catch((error) => logFailure("fold_failed", error));
}
