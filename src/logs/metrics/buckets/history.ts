import type { BlobReader, KeyRange } from "../../../platform/storage/blob-store.ts";
import { ALL_TIME, floorTo, MINUTES, RINGS, type Run } from "./rings.ts";

/** A bucket is three blobs, so that a question reads only the kind that it needs. */
export type Facet = "totals" | "tops" | "sample";
export const FACETS: Facet[] = ["totals", "tops", "sample"];

export const wholeRing = (ring: number): Run => ({ ring, from: 0, to: RINGS[ALL_TIME].seconds });
export const startOf = (key: string) => Number(key.slice(key.lastIndexOf("/") + 1));

export const EXTENT_KEY = "extent/1";

export interface HistoryExtent {
  oldestMinute: number;
  newestMinute: number;
  /** For each ring, the time from which it has dropped nothing. */
  completeFrom: number[];
  /** The time from which it has every five-minute period of usage. 0.2.0 kept none. */
  periodsFrom?: number;
  /** Whether any of its requests may come from a source that sends only a sample. */
  hasSamples: boolean;
  /** Only 0.2.0 wrote these here. */
  extraDimensions?: string[];
}

export const periodsFrom = (extent: HistoryExtent) => extent.periodsFrom ?? extent.newestMinute + 60;

/**
 * The buckets of a domain that has outgrown its rows, under a prefix of keys. In each ring the bucket that holds the
 * newest record is open: it has not been added to the coarser bucket around it yet, and readers add it in. So live
 * traffic rewrites one minute, not all four rings.
 */
export class History {
  readonly extent: HistoryExtent | undefined;

  constructor(
    private readonly blobs: BlobReader,
    private readonly prefix: string,
  ) {
    const bytes = blobs.get(prefix + EXTENT_KEY);
    this.extent = bytes && JSON.parse(new TextDecoder().decode(bytes));
  }

  keyOf(facet: Facet, ring: number, start: number): string {
    return `${this.prefix}${facet}/${RINGS[ring].step}/${String(start).padStart(12, "0")}`;
  }

  keysOf(facet: Facet, { ring, from, to }: Run): KeyRange {
    return { from: this.keyOf(facet, ring, from), to: this.keyOf(facet, ring, to) };
  }

  /** The keys of some runs' blobs, each with the start of the bucket that it belongs to. An open bucket may have no blob. */
  *keys(facet: Facet, runs: Run[]): Generator<[start: number, key: string]> {
    const newest = this.extent?.newestMinute;
    for (const run of runs) {
      for (const key of this.blobs.keys(this.keysOf(facet, run))) yield [startOf(key), key];
      if (newest === undefined || newest < run.from || newest >= run.to) continue;
      for (let finer = run.ring - 1; finer >= MINUTES; finer--) {
        yield [floorTo(run.ring, newest), this.keyOf(facet, finer, floorTo(finer, newest))];
      }
    }
  }

  *read(facet: Facet, runs: Run[]): Generator<[start: number, encoded: Uint8Array]> {
    for (const [start, key] of this.keys(facet, runs)) {
      const encoded = this.blobs.get(key);
      if (encoded) yield [start, encoded];
    }
  }
}
