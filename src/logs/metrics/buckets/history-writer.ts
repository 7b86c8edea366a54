import { SKETCH_SLOTS } from "../../../platform/limits/metrics.ts";
import type { BlobStore } from "../../../platform/storage/blob-store.ts";
import { byMinute, byPeriod } from "../rows/by-minute.ts";
import type { Rows } from "../rows/rows.ts";
import { EXTENT_KEY, FACETS, History, type HistoryExtent, periodsFrom, startOf, wholeRing } from "./history.ts";
import { ALL_TIME, floorTo, MINUTES, RINGS } from "./rings.ts";
import { mergeSamples, type SampleSource, sampleOfBlob, sampleOfRows } from "./sample.ts";
import { Tally } from "./tally.ts";
import { TopLists } from "./top-lists.ts";
import { Totals } from "./totals.ts";
import { storeUsage } from "./usage.ts";

/** Counts rows into a `History`. */
export class HistoryWriter {
  readonly #history: History;
  #extent: HistoryExtent | undefined;

  constructor(
    private readonly blobs: BlobStore,
    private readonly prefix: string,
  ) {
    this.#history = new History(blobs, prefix);
    this.#extent = this.#history.extent;
  }

  /** `keptFrom` gives, for the finest rings, a time before which they need no buckets. */
  add(rows: Rows, keptFrom: number[], withSamples: boolean): void {
    const tally = new Tally(rows);
    const { order, minutes } = byMinute(rows);
    const before = this.#extent;
    const extent: HistoryExtent = {
      oldestMinute: Math.min(before?.oldestMinute ?? Number.POSITIVE_INFINITY, minutes[0].start),
      newestMinute: Math.max(before?.newestMinute ?? 0, minutes[minutes.length - 1].start),
      completeFrom: RINGS.map((_, ring) => Math.max(before?.completeFrom[ring] ?? 0, keptFrom[ring] ?? 0)),
      periodsFrom: storeUsage(this.blobs, this.prefix, rows, before ? periodsFrom(before) : 0),
      hasSamples: before?.hasSamples || rows.hasSampled,
    };
    if (before) this.#close(before.newestMinute, extent.newestMinute);
    for (let ring = MINUTES; ring <= ALL_TIME; ring++) {
      // What lies in the finer ring's open bucket comes here when that closes.
      const until = ring === MINUTES ? Number.POSITIVE_INFINITY : floorTo(ring - 1, extent.newestMinute);
      const due = minutes.filter(({ start }) => start < until);
      const buckets = byPeriod({ order, minutes: due }, (start) => floorTo(ring, start));
      if (buckets.length === 0 && before?.newestMinute === extent.newestMinute) break;
      const isKept = this.#makeRoom(
        ring,
        extent,
        buckets.map(([start]) => start),
      );
      for (const [start, chosen] of buckets) {
        if (!isKept(start)) continue;
        this.#addTo(
          ring,
          start,
          tally.addTotals(chosen, new Totals()),
          tally.addTopLists(chosen, new TopLists(), SKETCH_SLOTS),
          withSamples ? sampleOfRows(rows, chosen) : undefined,
        );
      }
    }
    if (JSON.stringify(extent) !== JSON.stringify(before)) this.blobs.putJson(this.prefix + EXTENT_KEY, extent);
    this.#extent = extent;
  }

  /** Adds each open bucket that is open no longer to the one around it. */
  #close(wasNewest: number, newest: number): void {
    for (let ring = MINUTES; floorTo(ring, wasNewest) !== floorTo(ring, newest); ring++) {
      const start = floorTo(ring, wasNewest);
      const [totals, tops, sample] = FACETS.map((facet) => this.blobs.get(this.#history.keyOf(facet, ring, start)));
      this.#addTo(
        ring + 1,
        floorTo(ring + 1, start),
        new Totals().merge(totals),
        new TopLists().merge(tops),
        sample && sampleOfBlob(sample),
      );
    }
  }

  /** Drops the buckets that are not among a ring's newest once `arriving` are counted in. Returns which are kept. */
  #makeRoom(ring: number, extent: HistoryExtent, arriving: number[]): (start: number) => boolean {
    const stored = this.blobs.keys(this.#history.keysOf("totals", wholeRing(ring))).map(startOf);
    const open = floorTo(ring, extent.newestMinute);
    const newestDropped = [...new Set([...stored, ...arriving, open])].sort((a, b) => b - a)[RINGS[ring].kept];
    if (newestDropped !== undefined) {
      extent.completeFrom[ring] = Math.max(extent.completeFrom[ring], newestDropped + RINGS[ring].seconds);
    }
    // The coarser rings do not have the open bucket yet.
    const isKept = (start: number) => start >= extent.completeFrom[ring] || start === open;
    for (const start of stored.filter((each) => !isKept(each))) {
      for (const facet of FACETS) this.blobs.delete(this.#history.keyOf(facet, ring, start));
    }
    return isKept;
  }

  #addTo(ring: number, start: number, totals: Totals, topLists: TopLists, sample: SampleSource | undefined): void {
    const [totalsKey, topsKey, sampleKey] = FACETS.map((facet) => this.#history.keyOf(facet, ring, start));
    this.blobs.put(totalsKey, totals.merge(this.blobs.get(totalsKey)).encode());
    this.blobs.put(topsKey, topLists.merge(this.blobs.get(topsKey)).encode());
    if (!sample) return;
    const stored = this.blobs.get(sampleKey);
    this.blobs.put(sampleKey, mergeSamples(stored ? [sampleOfBlob(stored), sample] : [sample]));
  }
}
