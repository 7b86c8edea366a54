import { type BlobStore, withPrefix } from "../../../platform/storage/blob-store.ts";
import { EXTENT_KEY, FACETS, History, wholeRing } from "../buckets/history.ts";
import { ALL_TIME } from "../buckets/rings.ts";
import { Totals } from "../buckets/totals.ts";
import { isExtraDimension, OTHER_DOMAIN } from "../dimensions.ts";
import { addDimensions, type Entry, ownPrefix } from "../partition/directory.ts";
import { appendOwn } from "../partition/fold.ts";
import type { DomainBlock, Group } from "../partition/group.ts";
import { encodeByHost, ownedBy, sumOf } from "../rows/blocks.ts";
import { decodeDeltas, partDeltas } from "../rows/delta.ts";

/** Deltas of 0.2.0 as blocks. They have their hosts in a column. */
export function blocksOfDeltas(entry: Entry, joined: Uint8Array[]): DomainBlock[] {
  return joined
    .flatMap(partDeltas)
    .flatMap((delta) => encodeByHost(decodeDeltas([delta]), () => true))
    .map((block) =>
      entry.name === OTHER_DOMAIN ? block : { ...block, hosts: [entry.name], counts: [sumOf(block.counts)] },
    )
    .map((block) => ownedBy(block, () => entry));
}

/**
 * Makes the buckets of 0.2.0 that have been copied under a domain's prefix its History, which has the same format. A
 * domain small enough to be junk also kept its `early` deltas. If those are all of it, it goes on as rows.
 */
export function adoptHistory(blobs: BlobStore, group: Group, entry: Entry, early: Uint8Array[]): void {
  const prefix = ownPrefix(entry);
  const history = new History(blobs, prefix);
  if (!history.extent) return;
  const { oldestMinute, newestMinute, extraDimensions = [] } = history.extent;
  addDimensions(entry, extraDimensions.filter(isExtraDimension));
  const totals = new Totals();
  for (const [, encoded] of history.read("totals", [wholeRing(ALL_TIME)])) totals.merge(encoded);
  if (sumOf([...decodeDeltas(early.flatMap(partDeltas)).weight]) === totals.requests) {
    for (const folder of [...FACETS, EXTENT_KEY]) blobs.deleteRange(withPrefix(prefix + folder));
    const blocks = blocksOfDeltas(entry, early);
    group.count(blocks, false);
    appendOwn(blobs, entry, blocks);
    return;
  }
  const times = { oldest: oldestMinute, newest: totals.lastSecond };
  entry.oldest = entry.requests > 0 ? Math.min(entry.oldest, oldestMinute) : oldestMinute;
  entry.newest = Math.max(entry.newest, newestMinute);
  entry.requests += totals.requests;
  entry.bytes += totals.bytes;
  entry.errors += totals.errors;
  entry.ownBytes = blobs.bytesIn(withPrefix(prefix));
  entry.traits = { ...entry.traits, hasHistory: true, dropped: times, unsampled: times };
}
