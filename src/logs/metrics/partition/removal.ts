// The two ways in which a domain goes. Each is one transaction, which callers make through `PartitionStore.change`.

import { withPrefix } from "../../../platform/storage/blob-store.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { ownedBy } from "../rows/blocks.ts";
import { groupOf } from "../slots.ts";
import { type Directory, type Entry, ownPrefix, ownRowsPrefix } from "./directory.ts";
import { foldGroup, storeRows, takeSharedRows } from "./fold.ts";
import type { DomainBlock } from "./group.ts";
import { listSegments, readSegments } from "./segments.ts";
import type { PartitionStore } from "./store.ts";

/** Takes some domains' rows out of their slot's shared segments, and returns them. */
export function takeOutOfShared({ blobs }: PartitionStore, directory: Directory, leaving: Entry[]): DomainBlock[] {
  if (leaving.every(({ sharedRows }) => sharedRows === 0)) return [];
  const blocks = takeSharedRows(blobs, directory);
  const gone = new Set(leaving);
  const those = (areGone: boolean) =>
    blocks.map((block) => ({
      ...block,
      owners: block.owners.map((owner) => (owner && gone.has(owner) === areGone ? owner : undefined)),
    }));
  storeRows(blobs, those(false), () => false);
  return those(true);
}

/** Hands the rows of some junk domains of one group to `_other`, and removes the domains. */
export function retire(store: PartitionStore, index: number, names: string[]): void {
  const { blobs } = store;
  const group = foldGroup(store, index);
  const other = group.entry(OTHER_DOMAIN);
  const entries = names.map((name) => group.entry(name));
  for (const [slot, leaving] of Map.groupBy(entries, (entry) => entry.slot)) {
    const directory = group.directory(slot);
    const blocks = takeOutOfShared(store, directory, leaving).map((block) => ({
      ...block,
      owners: block.owners.map((owner) => owner && other),
    }));
    for (const entry of leaving) {
      for (const block of readSegments(blobs, listSegments(blobs, ownRowsPrefix(entry))))
        blocks.push(ownedBy(block, () => other));
      if (entry.ownBytes > 0) blobs.deleteRange(withPrefix(ownPrefix(entry)));
      directory.remove(entry.name);
    }
    group.count(blocks, true);
    storeRows(blobs, blocks, () => true);
  }
  other.sequence = store.noteChange();
  group.save(blobs);
}

/** Deletes all that a slot holds of a domain. */
export function erase(store: PartitionStore, slot: number, name: string): void {
  const group = foldGroup(store, groupOf(slot));
  const directory = group.directory(slot);
  const entry = directory.entry(name);
  takeOutOfShared(store, directory, [entry]);
  store.blobs.deleteRange(withPrefix(ownPrefix(entry)));
  directory.remove(name);
  store.noteChange();
  group.save(store.blobs);
}
