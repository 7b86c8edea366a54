// For each kind of question, what gathers a partition's answer from its rows and buckets.

import { MAX_RANKED_KEYS, SKETCH_SLOTS } from "../../../platform/limits/metrics.ts";
import { addValue, type Estimate, noEstimate } from "../../../structures/sketches/estimate.ts";
import { Histogram } from "../../../structures/sketches/histogram.ts";
import { VarintWriter, viewOf } from "../../../structures/varint.ts";
import type { Run } from "../buckets/rings.ts";
import { Tally } from "../buckets/tally.ts";
import { TopLists } from "../buckets/top-lists.ts";
import { Totals } from "../buckets/totals.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import type { Answer, Measure, Plan } from "../questions/plans.ts";
import { byMinute, byPeriod } from "../rows/by-minute.ts";
import type { Rows } from "../rows/rows.ts";
import type { Entry } from "./directory.ts";
import { KeySums } from "./key-sums.ts";
import { type Matched, measuresOf } from "./matching.ts";
import type { Scan } from "./scan.ts";

export interface Accumulator {
  addRows(matched: Matched): void;
  /** Adds the buckets of a domain that has a History. It is called only if the plan has `runs`. */
  addBuckets?(scan: Scan, entry: Entry, runs: Run[]): Promise<void>;
  finish(): Partial<Answer>;
}

function addRequests(requests: Estimate, { weight }: Rows, chosen: Int32Array): void {
  for (let index = 0; index < chosen.length; index++) addValue(requests, 1, weight[chosen[index]]);
}

/** Totals for the newest `maxPoints` points. A summary has no `startOf`, and one point. */
export function pointsAccumulator(plan: Plan, startOf?: (second: number) => number, maxPoints = 1): Accumulator {
  const points = new Map<number, { totals: Totals; estimate: Estimate }>();
  let [floor, isCut] = [0, false];
  /** Undefined for a point that is older than all those kept. */
  function pointAt(start: number) {
    if (start < floor) return undefined;
    if (!points.has(start)) points.set(start, { totals: new Totals(), estimate: noEstimate() });
    if (points.size > maxPoints) {
      const oldest = Math.min(...points.keys());
      points.delete(oldest);
      [floor, isCut] = [oldest + 1, true];
    }
    return points.get(start);
  }
  return {
    addRows({ rows, chosen }) {
      const tally = new Tally(rows, () => false, chosen);
      const newestFirst = startOf ? byPeriod(byMinute(rows, chosen), startOf).reverse() : [[0, chosen] as const];
      for (const [start, its] of newestFirst) {
        const point = pointAt(start);
        if (!point) continue;
        tally.addTotals(its, point.totals);
        if (!plan.runs) addRequests(point.estimate, rows, its);
      }
    },
    addBuckets: (scan, entry, runs) =>
      scan.buckets(entry, "totals", runs, (encoded, start) => pointAt(startOf?.(start) ?? 0)?.totals.merge(encoded)),
    finish: () => ({
      points: new Map(
        Array.from(points, ([start, { totals, estimate }]) => [start, { totals: totals.encode(), estimate }]),
      ),
      isCut,
    }),
  };
}

export function sketchesAccumulator(sketches: string[]): Accumulator {
  const [ofBuckets, ofRows] = [new TopLists(), new TopLists()];
  const wanted = (name: string) => sketches.includes(name);
  let isScaled = false;
  async function addBuckets(scan: Scan, entry: Entry, runs: Run[]): Promise<void> {
    await scan.buckets(entry, "tops", runs, (encoded) => ofBuckets.merge(encoded, wanted));
    // Only `_other` has a sketch of hosts. Any other domain is its one host.
    const isHost = wanted("host") && entry.name !== OTHER_DOMAIN;
    if (!isHost && !scan.history(entry)?.extent?.hasSamples) return;
    const totals = new Totals();
    await scan.buckets(entry, "totals", runs, (encoded) => totals.merge(encoded));
    isScaled ||= totals.sampled > 0;
    if (!isHost || totals.requests === 0) return;
    const key = new TextEncoder().encode(entry.name);
    ofBuckets.sketch("host", SKETCH_SLOTS).add(viewOf(key), 0, key.length, totals.requests);
  }
  return {
    addRows({ rows, columns, chosen }) {
      if (wanted("host")) columns.get("host", chosen);
      isScaled ||= rows.hasSampled && chosen.some((row) => rows.sampled[row] > 0);
      // Rows are counted with room for far more keys, so that the heaviest come out exact.
      new Tally(rows, wanted, chosen).addTopLists(chosen, ofRows, MAX_RANKED_KEYS / 4);
    },
    addBuckets,
    finish() {
      for (const sketch of ofRows.sketches.values()) sketch.slots = SKETCH_SLOTS;
      return { topLists: ofBuckets.merge(ofRows.encode()).encode(false), isScaled };
    },
  };
}

export function rankingAccumulator(dimensions: string[], by: Measure): Accumulator {
  const maxKeys = Math.max(Math.floor(MAX_RANKED_KEYS / dimensions.length), 8 * SKETCH_SLOTS);
  const sums = new Map(dimensions.map((dimension) => [dimension, new KeySums(maxKeys)]));
  const requests = noEstimate();
  return {
    addRows({ rows, columns, chosen }) {
      const measures = measuresOf(rows, by);
      for (const [dimension, its] of sums) its.add(columns.get(dimension, chosen), chosen, rows.weight, measures);
      addRequests(requests, rows, chosen);
    },
    finish: () => ({ rankings: new Map(Array.from(sums, ([dimension, its]) => [dimension, its.finish()])), requests }),
  };
}

export function durationsAccumulator(dimension: string, keys: string[]): Accumulator {
  const histograms = keys.map(() => new Histogram());
  const encoded = keys.map((key) => new TextEncoder().encode(key));
  return {
    addRows({ rows, columns, chosen }) {
      const { ids, values } = columns.get(dimension, chosen);
      const byId = new Map(encoded.map((key, at) => [values.find(viewOf(key), 0, key.length), histograms[at]]));
      const { duration, weight } = rows;
      for (const row of chosen) if (duration[row] > 0) byId.get(ids[row])?.add(duration[row] - 1, weight[row]);
    },
    finish() {
      const writer = new VarintWriter();
      for (const histogram of histograms) histogram.write(writer);
      return { durations: writer.take() };
    },
  };
}
