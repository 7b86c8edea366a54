import { FOLD_MEMORY_BYTES } from "../../../platform/limits/metrics.ts";
import type { BlobReader, BlobStore } from "../../../platform/storage/blob-store.ts";
import { isExtraDimension, OTHER_DOMAIN } from "../dimensions.ts";
import { decodeBlocks, type HostRows, type OwnedBlock, ownedBy } from "../rows/blocks.ts";
import { FIRST_ERROR_STATUS, statusCode } from "../rows/labels.ts";
import type { Rows } from "../rows/rows.ts";
import type { Matcher } from "../selection.ts";
import { firstSlotOf, type SlotRange, slotOf } from "../slots.ts";
import { Counters } from "./counters.ts";
import { addDimensions, COMBINED, Directory, type Entry } from "./directory.ts";
import type { PendingChunk } from "./store.ts";

const FIRST_ERROR_LABEL_SET = statusCode(FIRST_ERROR_STATUS);

export interface DomainBlock extends OwnedBlock<Entry> {
  /** The hosts whose rows the Prometheus counters have already. */
  resent?: ReadonlySet<string>;
}

function addToEntries({ second, weight, bytes, labelSet }: Rows, parts: HostRows<Entry>[]): void {
  for (const { owner: entry, start, end } of parts) {
    if (entry.requests === 0) entry.oldest = entry.newest = second[start];
    let { requests, bytes: byteCount, errors, oldest, newest } = entry;
    for (let row = start; row < end; row++) {
      requests += weight[row];
      byteCount += weight[row] * bytes[row];
      if (labelSet[row] >= FIRST_ERROR_LABEL_SET) errors += weight[row];
      if (second[row] < oldest) oldest = second[row];
      if (second[row] > newest) newest = second[row];
    }
    entry.requests = requests;
    entry.bytes = byteCount;
    entry.errors = errors;
    entry.oldest = oldest;
    entry.newest = newest;
  }
}

/**
 * The directories of one group of slots, each read on first use. A fold counts the journal's rows into them and saves
 * them. A read counts the same rows in the same way, and saves nothing.
 */
export class Group {
  readonly directories = new Map<number, Directory>();

  /** With a `matcher`, it knows only of the selected domains. */
  constructor(
    readonly blobs: BlobReader,
    private readonly range: SlotRange,
    readonly index: number,
    private readonly matcher?: Matcher,
  ) {}

  directory(slot: number): Directory {
    let directory = this.directories.get(slot);
    if (!directory) {
      directory = new Directory(this.blobs, slot, this.matcher);
      this.directories.set(slot, directory);
    }
    return directory;
  }

  /** A domain's entry, which is added if it is new. */
  entry(name: string): Entry {
    if (this.matcher?.combines) return this.directory(firstSlotOf(this.range, this.index)).entry(COMBINED);
    return this.directory(name === OTHER_DOMAIN ? firstSlotOf(this.range, this.index) : slotOf(name)).entry(name);
  }

  /** The group's blocks in some of the journal's entries, each host with the domain that it counts under. */
  blocksOf(chunks: PendingChunk[]): DomainBlock[] {
    return chunks.flatMap(({ sequence, arrivedMs, blocks, refused, duplicates, resent }) => {
      const ownerOf = (host: string) => {
        const name = refused.has(host) ? OTHER_DOMAIN : host;
        if (duplicates.has(host) || this.matcher?.has(name) === false) return undefined;
        const entry = this.entry(name);
        entry.sequence = sequence;
        entry.changedAt = Math.floor(arrivedMs / 1000);
        return entry;
      };
      return (blocks.get(this.index) ?? []).map((block) => ({ ...ownedBy(block, ownerOf), resent }));
    });
  }

  /** Adds rows to their domains' entries, and with `toCounters` to their Prometheus counters. */
  count(blocks: DomainBlock[], toCounters: boolean): void {
    const hasResent = blocks.some(({ resent }) => resent?.size);
    for (const { rows, parts } of decodeBlocks(blocks, FOLD_MEMORY_BYTES)) {
      addToEntries(rows, parts);
      for (const name of rows.dimensions.filter(isExtraDimension)) {
        const ids = rows.texts(name)?.ids;
        for (const { owner, start, end } of parts)
          if (ids?.subarray(start, end).some(Boolean)) addDimensions(owner, [name]);
      }
      if (toCounters && !hasResent) this.#addToCounters(rows, parts);
    }
    if (!toCounters || !hasResent) return;
    const uncounted = blocks.map((block) => ({
      ...block,
      owners: block.owners.map((owner, index) => (block.resent?.has(block.hosts[index]) ? undefined : owner)),
    }));
    for (const { rows, parts } of decodeBlocks(uncounted, FOLD_MEMORY_BYTES)) this.#addToCounters(rows, parts);
  }

  save(blobs: BlobStore): void {
    for (const directory of this.directories.values()) directory.save(blobs);
  }

  #addToCounters(rows: Rows, parts: HostRows<Entry>[]): void {
    for (const [{ slot, name }, own] of Map.groupBy(parts, ({ owner }) => owner)) {
      const stored = this.directory(slot).counters;
      const counters = new Counters().merge(stored.get(name));
      counters.add(rows, own);
      stored.set(name, counters.encode());
    }
  }
}
