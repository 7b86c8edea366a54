import { SKETCH_SLOTS } from "../../../platform/limits/metrics.ts";
import { KeyTable } from "../../../structures/key-table.ts";
import { addEstimate, addValue, type Estimate, noEstimate } from "../../../structures/sketches/estimate.ts";
import { heaviest } from "../../../structures/sketches/heaviest.ts";
import { type Column, MISSING } from "../../parse/records/column.ts";
import type { Ranking } from "../questions/plans.ts";

/**
 * An estimate for each key of a dimension. It is exact over whole rows until there are `maxKeys` keys. It then drops the
 * lightest, and a key that comes later may have missed as much as the heaviest of those had.
 */
export class KeySums {
  readonly #keys = new KeyTable(1024);
  // By key. Most rows stand only for themselves, and their keys need no more than two numbers.
  #certain: number[] = [];
  #missed: number[] = [];
  #sampled: (Estimate | undefined)[] = [];
  readonly #dropped = noEstimate();
  #unlisted = 0;

  constructor(private readonly maxKeys: number) {}

  add({ ids, values }: Column, chosen: Int32Array, weight: Float64Array, measures: Float64Array): void {
    const certain = this.#certain;
    /** One more than each value's key, once it has one. */
    const keyOf = new Int32Array(values.size);
    for (let index = 0; index < chosen.length; index++) {
      const row = chosen[index];
      const id = ids[row];
      if (id === MISSING || measures[row] === 0) continue;
      keyOf[id] ||= this.#intern(values, id) + 1;
      const key = keyOf[id] - 1;
      if (weight[row] === 1) certain[key] += measures[row];
      else {
        this.#sampled[key] ??= noEstimate();
        addValue(this.#sampled[key], measures[row], weight[row]);
      }
    }
    if (this.#keys.size > this.maxKeys) this.#keep(this.maxKeys >> 2);
  }

  finish(): Ranking {
    this.#keep(SKETCH_SLOTS);
    const items = this.#missed.map((missed, key) => ({
      key: this.#keys.text(key),
      estimate: this.#addTo(noEstimate(), key),
      missed,
    }));
    const total = items.reduce((sum, { estimate }) => addEstimate(sum, estimate), { ...this.#dropped });
    return { items, total, unlisted: this.#unlisted };
  }

  #intern(values: KeyTable, id: number): number {
    const key = this.#keys.internFrom(values, id);
    if (key < this.#certain.length) return key;
    this.#certain.push(0);
    this.#missed.push(this.#unlisted);
    this.#sampled.push(undefined);
    return key;
  }

  #addTo(sum: Estimate, key: number): Estimate {
    const sampled = this.#sampled[key];
    sum.certain += this.#certain[key];
    return sampled ? addEstimate(sum, sampled) : sum;
  }

  #keep(count: number): void {
    const weights = new Float64Array(this.#certain);
    for (let key = 0; key < weights.length; key++)
      weights[key] += (this.#sampled[key]?.weighted ?? 0) + this.#missed[key];
    const { indexes, cutoff } = heaviest(weights, weights.length, count);
    for (let key = 0, kept = 0; key < weights.length; key++) {
      if (indexes[kept] === key) kept++;
      else this.#addTo(this.#dropped, key);
    }
    const kept = [...indexes];
    this.#keys.retain(indexes);
    this.#certain = kept.map((key) => this.#certain[key]);
    this.#missed = kept.map((key) => this.#missed[key]);
    this.#sampled = kept.map((key) => this.#sampled[key]);
    this.#unlisted = Math.max(this.#unlisted, cutoff);
  }
}
