import type { KeyTable } from "../../../structures/key-table.ts";
import { keepShape } from "../../../structures/shapes.ts";
import type { HyperLogLog } from "../../../structures/sketches/hyperloglog.ts";
import { type Column, MISSING } from "../../parse/records/column.ts";
import { BYTES_DIMENSIONS, bytesSketch } from "../dimensions.ts";
import { decodeDeltas } from "../rows/delta.ts";
import { FIRST_ERROR_STATUS, FIRST_SERVER_ERROR_STATUS, LabelSetSums, statusOf } from "../rows/labels.ts";
import { numberPairs } from "../rows/pairs.ts";
import type { Rows } from "../rows/rows.ts";
import type { TopLists } from "./top-lists.ts";
import type { Totals } from "./totals.ts";

/** What one sketch counts: each row's key as a number, each row's weight, and how to spell a key. */
interface Measure {
  name: string;
  ids: Int32Array;
  weights: Float64Array;
  intern(into: KeyTable, id: number): number;
}

function byteWeights({ count, weight, bytes }: Rows): Float64Array {
  const weights = new Float64Array(count);
  for (let row = 0; row < count; row++) weights[row] = bytes[row] * weight[row];
  return weights;
}

const weightsFromStatus =
  (least: number) =>
  ({ count, weight, labelSet }: Rows): Float64Array => {
    const weights = new Float64Array(count);
    for (let row = 0; row < count; row++) if (statusOf(labelSet[row]) >= least) weights[row] = weight[row];
    return weights;
  };

function measuresOf(rows: Rows, wanted: (sketch: string) => boolean, among?: Int32Array): Measure[] {
  const { dimensions } = rows;
  const textsOf = (dimension: string) => rows.texts(dimension, among) as Column;
  const measures: Measure[] = [];
  for (const dimension of dimensions) {
    const add = (name: string, weightsOf: (rows: Rows) => Float64Array) => {
      if (!wanted(name)) return;
      const { ids, values } = textsOf(dimension);
      measures.push({ name, ids, weights: weightsOf(rows), intern: (into, id) => into.internFrom(values, id) });
    };
    add(dimension, ({ weight }) => weight);
    if (BYTES_DIMENSIONS.includes(dimension)) add(bytesSketch(dimension), byteWeights);
    if (dimension !== "path") continue;
    add("error_path", weightsFromStatus(FIRST_ERROR_STATUS));
    if (!dimensions.includes("server_error_path"))
      add("server_error_path", weightsFromStatus(FIRST_SERVER_ERROR_STATUS));
  }
  if (!wanted("ip_path") || !dimensions.includes("ip") || !dimensions.includes("path")) return measures;
  return [...measures, { name: "ip_path", weights: rows.weight, ...numberPairs(textsOf("ip"), textsOf("path")) }];
}

/** Counts any choice of some decoded rows exactly, and keeps the heaviest keys. */
export class Tally {
  #measures: Measure[] | undefined = undefined;
  /** The distinct keys of the last sum, and their weights. */
  readonly #ids: Int32Array;
  readonly #sums: Float64Array;
  /** The same weights by key. It is all zeros between sums. */
  readonly #byId: Float64Array;

  /** It makes the sketches that are `wanted`, as far as the rows have their columns. Every choice lies `among` those rows. */
  constructor(
    private readonly rows: Rows,
    private readonly wanted: (sketch: string) => boolean = () => true,
    private readonly among?: Int32Array,
  ) {
    this.#ids = new Int32Array((among?.length ?? rows.count) + 1);
    this.#sums = new Float64Array(among?.length ?? rows.count);
    this.#byId = new Float64Array(rows.count + 1);
  }

  addTotals(chosen: Int32Array, totals: Totals): Totals {
    const { second, labelSet, bytes, requestBytes, duration, upstreamDuration, weight, sampled } = this.rows;
    const sums = new LabelSetSums();
    for (let index = 0; index < chosen.length; index++) {
      const row = chosen[index];
      const times = weight[row];
      sums.add(labelSet[row], times);
      totals.bytes += times * bytes[row];
      totals.requestBytes += times * requestBytes[row];
      totals.sampled += times * sampled[row];
      totals.lastSecond = Math.max(totals.lastSecond, second[row]);
      if (duration[row] > 0) totals.duration.add(duration[row] - 1, times);
      if (upstreamDuration[row] > 0) totals.upstreamDuration.add(upstreamDuration[row] - 1, times);
    }
    sums.moveTo(totals.byLabelSet);
    this.addClients(chosen, totals.clients);
    return totals;
  }

  addClients(chosen: Int32Array, clients: HyperLogLog): void {
    const ip = this.rows.texts("ip", this.among);
    if (!ip) return;
    const count = this.#sum(ip.ids, this.rows.weight, chosen);
    for (let index = 0; index < count; index++) clients.add(ip.values.stableHash(this.#ids[index]));
  }

  addTopLists(chosen: Int32Array, topLists: TopLists, slots: number): TopLists {
    const distinct = this.#ids;
    this.#measures ??= measuresOf(this.rows, this.wanted, this.among);
    for (const { name, ids, weights, intern } of this.#measures) {
      const count = this.#sum(ids, weights, chosen);
      if (count === 0) continue;
      const sketch = topLists.sketch(name, slots, 2 * Math.min(count, slots));
      sketch.addExact(slots, this.#sums, count, (into, at) => intern(into, distinct[at]));
    }
    return topLists;
  }

  /** Whether a key is new cannot be predicted, so these loops count instead of branching. */
  #sum(ids: Int32Array, weights: Float64Array, chosen: Int32Array): number {
    const distinct = this.#ids;
    const sums = this.#sums;
    const byId = this.#byId;
    let listed = 0;
    for (let index = 0; index < chosen.length; index++) {
      const row = chosen[index];
      const id = ids[row];
      distinct[listed] = id;
      listed += +(byId[id] === 0) & +(weights[row] > 0);
      byId[id] += weights[row];
    }
    byId[MISSING] = 0;
    let count = 0;
    for (let index = 0; index < listed; index++) {
      const id = distinct[index];
      distinct[count] = id;
      sums[count] = byId[id];
      byId[id] = 0;
      count += +(id !== MISSING);
    }
    return count;
  }
}

keepShape(new Tally(decodeDeltas([])));
