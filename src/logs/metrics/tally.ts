import { SKETCH_SLOTS } from "../../platform/limits/metrics.ts";
import type { KeyTable } from "../../structures/key-table.ts";
import { keepShape } from "../../structures/shapes.ts";
import { SpaceSaving } from "../../structures/sketches/space-saving.ts";
import { VarintWriter } from "../../structures/varint.ts";
import { type Column, MISSING } from "../parse/records/column.ts";
import { decodeDeltas, type Rows } from "./delta.ts";
import { BYTES_DIMENSIONS, bytesSketch } from "./dimensions.ts";
import { FIRST_ERROR_STATUS, statusCode, statusOf } from "./labels.ts";
import { TopLists } from "./top-lists.ts";
import { Totals } from "./totals.ts";

/** All zeros between counts. Few of its pages are ever touched. */
const requestsByLabelSet = new Float64Array(statusCode(1000));
const SALT = (Math.random() * 2 ** 32) | 1;

/** What one sketch counts: each row's key as a number, each row's weight, and how to spell a key. */
interface Measure {
  name: string;
  ids: Int32Array;
  weights: Float64Array;
  intern(into: KeyTable, id: number): number;
}

/** Numbers the pairs of an address and a path by a row that has the pair, plus one. Only those kept are ever spelt. */
function pairMeasure(ip: Column, path: Column, weights: Float64Array): Measure {
  const ids = new Int32Array(weights.length);
  const slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * weights.length)));
  const mask = slots.length - 1;
  const [ips, paths] = [ip.ids, path.ids];
  for (let row = 0; row < ids.length; row++) {
    if (ips[row] === MISSING || paths[row] === MISSING) continue;
    const mixed = Math.imul(Math.imul(ips[row], SALT) + paths[row], 0x9e3779b1);
    let slot = (mixed ^ (mixed >>> 15)) & mask;
    while (slots[slot] !== 0 && (ips[slots[slot] - 1] !== ips[row] || paths[slots[slot] - 1] !== paths[row])) {
      slot = (slot + 1) & mask;
    }
    slots[slot] ||= row + 1;
    ids[row] = slots[slot];
  }
  const key = new VarintWriter();
  const intern = (into: KeyTable, id: number) => {
    key.length = 0;
    ip.values.copy(ips[id - 1], key);
    key.ascii(" ");
    path.values.copy(paths[id - 1], key);
    return into.intern(key.view, 0, key.length);
  };
  return { name: "ip_path", ids, weights, intern };
}

function measuresOf({ count, text, weight, bytes, labelSet }: Rows): Measure[] {
  const byteWeights = new Float64Array(count);
  const errorWeights = new Float64Array(count);
  for (let row = 0; row < count; row++) {
    byteWeights[row] = bytes[row] * weight[row];
    errorWeights[row] = statusOf(labelSet[row]) >= FIRST_ERROR_STATUS ? weight[row] : 0;
  }
  const measures: Measure[] = [];
  for (const [dimension, { ids, values }] of text) {
    const add = (name: string, weights: Float64Array) =>
      measures.push({ name, ids, weights, intern: (into, id) => into.internFrom(values, id) });
    add(dimension, weight);
    if (BYTES_DIMENSIONS.includes(dimension)) add(bytesSketch(dimension), byteWeights);
    if (dimension === "path") add("error_path", errorWeights);
  }
  const [ip, path] = [text.get("ip"), text.get("path")];
  return ip && path ? [...measures, pairMeasure(ip, path, weight)] : measures;
}

/** Counts any choice of the rows that a fold has in hand, exactly, and keeps the heaviest keys. */
export class Tally {
  readonly #measures: Measure[];
  /** The distinct keys of the last sum, and their weights. */
  readonly #ids: Int32Array;
  readonly #sums: Float64Array;
  /** The same weights by key. It is all zeros between sums. */
  readonly #byId: Float64Array;
  #countersOfAll: Uint8Array | undefined;

  constructor(private readonly rows: Rows) {
    this.#measures = measuresOf(rows);
    this.#ids = new Int32Array(rows.count + 1);
    this.#sums = new Float64Array(rows.count);
    this.#byId = new Float64Array(rows.count + 1);
  }

  /** Everything in `Totals` but the clients. */
  counters(chosen: Int32Array): Totals {
    // Live traffic is one minute, whose counters are those of all the rows too.
    if (chosen.length < this.rows.count) return this.#count(chosen);
    this.#countersOfAll ??= this.#count(chosen).encode();
    return new Totals().merge(this.#countersOfAll);
  }

  bucket(chosen: Int32Array): { totals: Totals; topLists: TopLists } {
    const totals = this.counters(chosen);
    const topLists = new TopLists();
    const ids = this.#ids;
    for (const measure of this.#measures) {
      const count = this.#sum(measure, chosen);
      if (count === 0) continue;
      const sketch = SpaceSaving.ofExact(SKETCH_SLOTS, this.#sums, count, (into, index) =>
        measure.intern(into, ids[index]),
      );
      topLists.sketches.set(measure.name, sketch);
      const addresses = measure.name === "ip" ? this.rows.text.get("ip")?.values : undefined;
      if (addresses) for (let index = 0; index < count; index++) totals.clients.add(addresses.stableHash(ids[index]));
    }
    return { totals, topLists };
  }

  #count(chosen: Int32Array): Totals {
    const { second, labelSet, bytes, requestBytes, duration, upstreamDuration, weight, sampled } = this.rows;
    const totals = new Totals();
    const labelSets: number[] = [];
    for (let index = 0; index < chosen.length; index++) {
      const row = chosen[index];
      const times = weight[row];
      const set = labelSet[row] | 0;
      if (requestsByLabelSet[set] === 0) labelSets.push(set);
      requestsByLabelSet[set] += times;
      totals.bytes += times * bytes[row];
      totals.requestBytes += times * requestBytes[row];
      totals.sampled += times * sampled[row];
      totals.lastSecond = Math.max(totals.lastSecond, second[row]);
      if (duration[row] > 0) totals.duration.add(duration[row] - 1, times);
      if (upstreamDuration[row] > 0) totals.upstreamDuration.add(upstreamDuration[row] - 1, times);
    }
    for (const set of labelSets) {
      totals.countLabelSet(set, requestsByLabelSet[set]);
      requestsByLabelSet[set] = 0;
    }
    return totals;
  }

  /** Whether a key is new cannot be predicted, so these loops count instead of branching. */
  #sum({ ids, weights }: Measure, chosen: Int32Array): number {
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
