import type { BlobReader, KeyRange } from "../../../platform/storage/blob-store.ts";
import { ALL_TIME, floorTo, MINUTES, RINGS, type Run } from "./rings.ts";

/** A bucket is two blobs, so that a series or a summary never reads the sketches. */
export type Half = "totals" | "tops";
export const HALVES: Half[] = ["totals", "tops"];

export const wholeRing = (ring: number): Run => ({ ring, from: 0, to: RINGS[ALL_TIME].seconds });
export const startOf = (key: string) => Number(key.slice(key.lastIndexOf("/") + 1));

export const EXTENT_KEY = "extent/1";

export interface HistoryExtent {
  oldestMinute: number;
  newestMinute: number;
  /** For each ring, the time from which it has dropped nothing. */
  completeFrom: number[];
  /** Whether any of its requests are scaled up from a sample. */
  hasSamples: boolean;
  /** Only 0.2.0 wrote these here. */
  extraDimensions?: string[];
}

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

  keyOf(half: Half, ring: number, start: number): string {
    return `${this.prefix}${half}/${RINGS[ring].step}/${String(start).padStart(12, "0")}`;
  }

  keysOf(half: Half, { ring, from, to }: Run): KeyRange {
    return { from: this.keyOf(half, ring, from), to: this.keyOf(half, ring, to) };
  }

  /** The blobs of some runs, each with the start of the bucket that it belongs to. Finish before writing or awaiting. */
  *read(half: Half, runs: Run[]): Generator<[start: number, encoded: Uint8Array]> {
    const newest = this.extent?.newestMinute;
    for (const run of runs) {
      for (const [key, encoded] of this.blobs.entries(this.keysOf(half, run))) yield [startOf(key), encoded];
      if (newest === undefined || newest < run.from || newest >= run.to) continue;
      for (let finer = run.ring - 1; finer >= MINUTES; finer--) {
        const open = this.blobs.get(this.keyOf(half, finer, floorTo(finer, newest)));
        if (open) yield [floorTo(run.ring, newest), open];
      }
    }
  }
}
