import type { BlobStore } from "../../platform/storage/blob-store.ts";
import type { Rows } from "./delta.ts";
import { DIMENSIONS } from "./dimensions.ts";
import { groupRows } from "./groups.ts";
import { ALL_TIME, floorTo, MINUTES, planSpan, RINGS, type Run, type Span } from "./rings.ts";
import type { Tally } from "./tally.ts";
import { TopLists } from "./top-lists.ts";
import { Totals } from "./totals.ts";

/** A bucket is two blobs, so that a series or a summary never reads the sketches. */
type Half = "totals" | "tops";
const keyOf = (half: Half, ring: number, start: number) =>
  `${half}/${RINGS[ring].step}/${String(start).padStart(12, "0")}`;
const startOf = (key: string) => Number(key.slice(key.lastIndexOf("/") + 1));
const rangeOf = (half: Half, { ring, from, to }: Run) => ({ from: keyOf(half, ring, from), to: keyOf(half, ring, to) });
const wholeRing = (ring: number): Run => ({ ring, from: 0, to: RINGS[ALL_TIME].seconds });

const EXTENT_KEY = "extent/1";

interface Extent {
  oldestMinute: number;
  newestMinute: number;
  /** For each ring, the time from which it has dropped nothing. */
  completeFrom: number[];
  /** Those beyond what every domain has. */
  extraDimensions: string[];
  hasSamples: boolean;
}

/** The rows in the order of their minutes, and where each minute begins in that order. */
function byMinute({ count, second }: Rows): { order: Int32Array; minutes: { start: number; at: number }[] } {
  const groups = new Map<number, number>();
  const groupOf = new Int32Array(count);
  for (let row = 0, minute = -1; row < count; row++) {
    groupOf[row] = Math.floor(second[row] / 60);
    if (groupOf[row] !== minute) groups.set(groupOf[row], 0);
    minute = groupOf[row];
  }
  const sorted = Int32Array.from(groups.keys()).sort();
  for (const [group, minute] of sorted.entries()) groups.set(minute, group);
  for (let row = 0; row < count; row++) groupOf[row] = groups.get(groupOf[row]) as number;
  const rows = groupRows(groupOf, sorted.length);
  const minutes = rows.map(({ byteOffset }, group) => ({ start: 60 * sorted[group], at: byteOffset / 4 }));
  return { order: new Int32Array(rows[0].buffer), minutes };
}

/**
 * A domain's buckets. In each ring the bucket that holds the newest record is open: it has not been added to the
 * coarser bucket around it yet, and readers add it in. So live traffic rewrites one minute, not all four rings.
 */
export class History {
  constructor(private readonly blobs: BlobStore) {}

  /** The minutes from the first record to the last, if there are any. */
  span(): Span | undefined {
    const extent = this.#extent();
    return extent && { from: extent.oldestMinute, to: extent.newestMinute + 60 };
  }

  add(rows: Rows, tally: Tally): void {
    const { order, minutes } = byMinute(rows);
    const before = this.#extent();
    const extent: Extent = {
      oldestMinute: Math.min(before?.oldestMinute ?? Number.POSITIVE_INFINITY, minutes[0].start),
      newestMinute: Math.max(before?.newestMinute ?? 0, minutes[minutes.length - 1].start),
      completeFrom: before ? [...before.completeFrom] : RINGS.map(() => 0),
      extraDimensions: [
        ...new Set([...(before?.extraDimensions ?? []), ...rows.text.keys()]).difference(new Set(DIMENSIONS)),
      ],
      hasSamples: before?.hasSamples || rows.sampled.includes(1),
    };
    if (before) this.#close(before.newestMinute, extent.newestMinute);
    for (let ring = MINUTES; ring <= ALL_TIME; ring++) {
      // What lies in the finer ring's open bucket comes here when that closes.
      const until = ring === MINUTES ? Number.POSITIVE_INFINITY : floorTo(ring - 1, extent.newestMinute);
      const due = minutes.filter(({ start }) => start < until);
      const buckets = [...Map.groupBy(due, ({ start }) => floorTo(ring, start))];
      if (buckets.length === 0 && before?.newestMinute === extent.newestMinute) break;
      this.#makeRoom(
        ring,
        extent,
        buckets.map(([start]) => start),
      );
      const dueEnd = minutes[due.length]?.at ?? rows.count;
      for (const [index, [start, [first]]] of buckets.entries()) {
        if (start < extent.completeFrom[ring]) continue;
        const { totals, topLists } = tally.bucket(order.subarray(first.at, buckets[index + 1]?.[1][0].at ?? dueEnd));
        this.#addTo(ring, start, totals, topLists);
      }
    }
    if (JSON.stringify(extent) !== JSON.stringify(before)) this.blobs.putJson(EXTENT_KEY, extent);
  }

  /** The buckets that answer for a span, or for all time, and the span that they cover. */
  plan(asked: Span | undefined): { covered: Span | undefined; runs: Run[] } {
    const whole = this.span();
    if (!asked || (whole && asked.from <= whole.from && asked.to >= whole.to)) {
      return { covered: asked ? planSpan(asked, [0, 0, 0]) : whole, runs: [wholeRing(ALL_TIME)] };
    }
    const { runs, ...covered } = planSpan(asked, this.#extent()?.completeFrom ?? [0, 0, 0]);
    return { covered, runs };
  }

  dimensions(): string[] {
    return [...DIMENSIONS, ...(this.#extent()?.extraDimensions ?? [])];
  }

  /** Most domains have none at all, and need not read their totals to say so. */
  hasSamples(runs: Run[]): boolean {
    return this.#extent()?.hasSamples === true && this.totals(runs).sampled > 0;
  }

  completeFrom(ring: number): number {
    return this.#extent()?.completeFrom[ring] ?? 0;
  }

  totals(runs: Run[]): Totals {
    const totals = new Totals();
    for (const run of runs) for (const [, encoded] of this.#read("totals", run)) totals.merge(encoded);
    return totals;
  }

  topLists(runs: Run[], wanted: (name: string) => boolean): TopLists {
    const topLists = new TopLists();
    for (const run of runs) for (const [, encoded] of this.#read("tops", run)) topLists.merge(encoded, wanted);
    return topLists;
  }

  /** Each bucket of a run that holds data, oldest first. */
  *points(run: Run): Generator<[start: number, totals: Totals]> {
    let point: [number, Totals] | undefined;
    for (const [start, encoded] of this.#read("totals", run)) {
      if (point && point[0] !== start) yield point;
      if (point?.[0] !== start) point = [start, new Totals()];
      point[1].merge(encoded);
    }
    if (point) yield point;
  }

  #extent(): Extent | undefined {
    return this.blobs.getJson<Extent>(EXTENT_KEY);
  }

  /** A run's blobs, each with the start of the bucket that it belongs to. */
  *#read(half: Half, run: Run): Generator<[start: number, encoded: Uint8Array | undefined]> {
    for (const [key, encoded] of this.blobs.entries(rangeOf(half, run))) yield [startOf(key), encoded];
    const newest = this.#extent()?.newestMinute;
    if (newest === undefined || newest < run.from || newest >= run.to) return;
    for (let finer = run.ring - 1; finer >= MINUTES; finer--) {
      yield [floorTo(run.ring, newest), this.blobs.get(keyOf(half, finer, floorTo(finer, newest)))];
    }
  }

  /** Adds each open bucket that is open no longer to the one around it. */
  #close(wasNewest: number, newest: number): void {
    for (let ring = MINUTES; floorTo(ring, wasNewest) !== floorTo(ring, newest); ring++) {
      const start = floorTo(ring, wasNewest);
      const totals = new Totals().merge(this.blobs.get(keyOf("totals", ring, start)));
      const topLists = new TopLists().merge(this.blobs.get(keyOf("tops", ring, start)));
      this.#addTo(ring + 1, floorTo(ring + 1, start), totals, topLists);
    }
  }

  /** Drops the buckets that are not among a ring's newest once `arriving` are counted in. */
  #makeRoom(ring: number, extent: Extent, arriving: number[]): void {
    const stored = this.blobs.keys(rangeOf("totals", wholeRing(ring))).map(startOf);
    const starts = new Set([...stored, ...arriving, floorTo(ring, extent.newestMinute)]);
    const newestDropped = [...starts].sort((a, b) => b - a)[RINGS[ring].kept];
    if (newestDropped === undefined) return;
    extent.completeFrom[ring] = Math.max(extent.completeFrom[ring], newestDropped + RINGS[ring].seconds);
    for (const start of stored.filter((each) => each <= newestDropped)) {
      this.blobs.delete(keyOf("totals", ring, start));
      this.blobs.delete(keyOf("tops", ring, start));
    }
  }

  #addTo(ring: number, start: number, totals: Totals, topLists: TopLists): void {
    const [totalsKey, topsKey] = [keyOf("totals", ring, start), keyOf("tops", ring, start)];
    this.blobs.put(totalsKey, totals.merge(this.blobs.get(totalsKey)).encode());
    this.blobs.put(topsKey, topLists.merge(this.blobs.get(topsKey)).encode());
  }
}
