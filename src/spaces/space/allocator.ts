import type { BlobStore } from "../../platform/storage/blob-store.ts";

export const ALLOCATOR_PREFIX = "offsets/";
const TOTALS = `${ALLOCATOR_PREFIX}totals`;
const SEGMENTS_PREFIX = `${ALLOCATOR_PREFIX}segments/`;
const SEGMENTS_PER_PAGE = 256;
const pageKey = (start: number) => SEGMENTS_PREFIX + String(start).padStart(12, "0");
const leaseKey = (shard: number) => `${ALLOCATOR_PREFIX}leases/${shard}`;

/** The owner of offsets that imports may take. No shard ever leases them. */
export const SET_ASIDE = -1;
/** The owner of offsets at or above the high-water mark. */
export const UNUSED = -2;

/** The offsets from `start` up to, but not including, `end`. */
export type Segment = [start: number, end: number];
/** One blob's segments, in rising order. Each ends where the next starts. */
type Page = [start: number, owner: number][];

export interface OffsetTotals {
  version: 1;
  /** Every offset below this has been leased or set aside. */
  highWater: number;
  /** How many offsets no shard will ever lease. */
  setAside: number;
  /** Whether new IDs get offsets. */
  assign: boolean;
  offsetFloor: number;
  /** The highest ceiling that has been written to R2. It is set from the first backup on: see ceiling.ts. */
  ceiling?: number;
}

interface Lease {
  sequence: number;
  segment: Segment;
  /** The offsets in all of the shard's leases. */
  total: number;
}

/** How many leases a shard has received, and the offsets in them. */
export interface LeaseCounts {
  leases: number;
  received: number;
}

/** A space's high-water mark, and the owner of every offset below it. */
export class Allocator {
  readonly totals: OffsetTotals;

  constructor(private readonly blobs: BlobStore) {
    this.totals = blobs.getJson(TOTALS) ?? { version: 1, highWater: 0, setAside: 0, assign: true, offsetFloor: 0 };
  }

  update(changes: Partial<OffsetTotals>): void {
    this.blobs.putJson(TOTALS, Object.assign(this.totals, changes));
  }

  /** A shard asks for one lease at a time, so only its last can be asked for again. */
  lastLease(shard: number): Lease {
    return this.blobs.getJson(leaseKey(shard)) ?? { sequence: 0, segment: [0, 0], total: 0 };
  }

  /** Grants a shard's lease number `sequence`. A repeat gets the same segment, and a full space gives an empty one. */
  lease(shard: number, sequence: number, size: number, capacity: number): Segment {
    const last = this.lastLease(shard);
    if (sequence === last.sequence) return last.segment;
    if (sequence < last.sequence) throw new Error(`Shard ${shard} asked for lease ${sequence} after a later one.`);
    const segment: Segment = [this.totals.highWater, Math.min(this.totals.highWater + size, capacity)];
    if (segment[1] > segment[0]) {
      this.#extend(segment[1], shard);
      this.blobs.putJson(leaseKey(shard), { sequence, segment, total: last.total + segment[1] - segment[0] });
    }
    return segment;
  }

  /** Keeps every offset below `end` that is not leased yet from ever being leased. */
  setAsideBelow(end: number): void {
    if (end <= this.totals.highWater) return;
    this.totals.setAside += end - this.totals.highWater;
    this.#extend(end, SET_ASIDE);
  }

  /**
   * A restored shard does not know the leases that came after its snapshot, so they become gaps.
   * The ceiling is dropped too, because it was written to the old space's folder.
   */
  forgetLeasesAfter(leaseCounts: LeaseCounts[]): void {
    for (const [shard, { leases, received }] of leaseCounts.entries()) {
      this.totals.setAside += this.lastLease(shard).total - received;
      this.blobs.putJson(leaseKey(shard), { sequence: leases, segment: [0, 0], total: received });
    }
    this.update({ ceiling: undefined });
  }

  /** For each of `offsets`, which are in rising order: the shard that leased it, `SET_ASIDE` or `UNUSED`. */
  owners(offsets: Float64Array): Int16Array {
    const owners = new Int16Array(offsets.length).fill(UNUSED);
    // The offsets are taken from the highest down, so a page is read once and serves until they fall below its start.
    let page: Page = [];
    for (let index = offsets.length - 1; index >= 0; index--) {
      const offset = offsets[index];
      if (offset >= this.totals.highWater) continue;
      if (page.length === 0 || page[0][0] > offset) page = this.#pageAt(offset);
      while (page[page.length - 1][0] > offset) page.pop();
      owners[index] = page[page.length - 1][1];
    }
    return owners;
  }

  #pageAt(offset: number): Page {
    const [key] = this.blobs.keys({ from: SEGMENTS_PREFIX, to: pageKey(offset + 1) }, { descending: true, limit: 1 });
    return key === undefined ? [] : (this.blobs.getJson(key) as Page);
  }

  #extend(end: number, owner: number): void {
    const start = this.totals.highWater;
    const last = this.#pageAt(start);
    if (last.at(-1)?.[1] !== owner) {
      const page: Page = [...(last.length < SEGMENTS_PER_PAGE ? last : []), [start, owner]];
      this.blobs.putJson(pageKey(page[0][0]), page);
    }
    this.update({ highWater: end });
  }
}
