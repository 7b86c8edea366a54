import { SKETCH_SLOTS } from "../../../platform/limits/metrics.ts";
import { KeyTable } from "../../../structures/key-table.ts";
import {
  addEstimate,
  addValue,
  type Estimate,
  noEstimate,
  valueOfEstimate,
} from "../../../structures/sketches/estimate.ts";
import { heaviest } from "../../../structures/sketches/heaviest.ts";
import { type Column, MISSING } from "../../parse/records/column.ts";
import type { Ranking } from "../questions/plans.ts";

type Sum = Estimate & { missed: number };

/**
 * An estimate for each key of a dimension. It is exact over whole rows until there are `maxKeys` keys. It then drops the
 * lightest, and a key that comes later may have missed as much as the heaviest of those had.
 */
export class KeySums {
  readonly #keys = new KeyTable(1024);
  #sums: Sum[] = [];
  readonly #dropped = noEstimate();
  #unlisted = 0;

  constructor(private readonly maxKeys: number) {}

  add({ ids, values }: Column, chosen: Int32Array, weight: Float64Array, measure: (row: number) => number): void {
    const sumsById = new Array<Sum | undefined>(values.size);
    for (let index = 0; index < chosen.length; index++) {
      const row = chosen[index];
      const value = measure(row);
      if (ids[row] === MISSING || value === 0) continue;
      let sum = sumsById[ids[row]];
      if (!sum) {
        const key = this.#keys.internFrom(values, ids[row]);
        this.#sums[key] ??= { certain: 0, seen: 0, weighted: 0, variance: 0, largest: 0, missed: this.#unlisted };
        sum = sumsById[ids[row]] = this.#sums[key];
      }
      addValue(sum, value, weight[row]);
    }
    if (this.#keys.size > this.maxKeys) this.#keep(this.maxKeys >> 2);
  }

  finish(): Ranking {
    this.#keep(SKETCH_SLOTS);
    const items = this.#sums.map(({ missed, ...estimate }, key) => ({ key: this.#keys.text(key), estimate, missed }));
    return { items, total: this.#sums.reduce(addEstimate, { ...this.#dropped }), unlisted: this.#unlisted };
  }

  #keep(count: number): void {
    const sums = this.#sums;
    const weights = Float64Array.from(sums, (sum) => valueOfEstimate(sum) + sum.missed);
    const { indexes, cutoff } = heaviest(weights, sums.length, count);
    for (let key = 0, kept = 0; key < sums.length; key++) {
      if (indexes[kept] === key) kept++;
      else addEstimate(this.#dropped, sums[key]);
    }
    this.#keys.retain(indexes);
    this.#sums = Array.from(indexes, (key) => sums[key]);
    this.#unlisted = Math.max(this.#unlisted, cutoff);
  }
}
