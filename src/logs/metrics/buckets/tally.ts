import type { KeyTable } from "../../../structures/key-table.ts";
import { keepShape } from "../../../structures/shapes.ts";
import type { HyperLogLog } from "../../../structures/sketches/hyperloglog.ts";
import { SpaceSaving } from "../../../structures/sketches/space-saving.ts";
import { VarintWriter } from "../../../structures/varint.ts";
import { type Column, MISSING } from "../../parse/records/column.ts";
import { BYTES_DIMENSIONS, bytesSketch } from "../dimensions.ts";
import { decodeDeltas } from "../rows/delta.ts";
import { FIRST_ERROR_STATUS, FIRST_SERVER_ERROR_STATUS, LabelSetSums, statusOf } from "../rows/labels.ts";
import type { Rows } from "../rows/rows.ts";
import type { TopLists } from "./top-lists.ts";
import type { Totals } from "./totals.ts";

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
  return [...measures, pairMeasure(textsOf("ip"), textsOf("path"), rows.weight)];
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
      if (count > 0)
        topLists.add(
          name,
          SpaceSaving.ofExact(slots, this.#sums, count, (into, at) => intern(into, distinct[at])),
        );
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
