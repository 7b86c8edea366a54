import { KeyTable } from "../key-table.ts";
import { keepShape } from "../shapes.ts";
import { VarintReader, VarintWriter } from "../varint.ts";
import { heaviest } from "./heaviest.ts";

const VERSION = 1;
/** Keys may pile up to this many times the slots before the lightest are evicted, all in one pass. */
const HEADROOM = 4;

export interface Bounded {
  key: string;
  lower: number;
  upper: number;
}

/**
 * Weighted, mergeable SpaceSaving: the heaviest keys of a stream, each with bounds on its true weight.
 *
 * Guarantee: lower <= truth <= upper and upper - lower <= unlisted <= total / (slots + 1), after any adds and merges.
 * A key that is not listed weighs at most `unlisted`. Counts are exact to 2^53.
 * Memory: at most 4 * slots keys while working, and `slots` keys when stored.
 *
 * A key's upper bound is `unlisted` plus its excess. Evicting moves the same amount from every excess into `unlisted`,
 * which takes it from more than `slots` keys at once: hence the guarantee. There is no heap to keep in order.
 */
export class SpaceSaving {
  total = 0;
  unlisted = 0;
  readonly #keys: KeyTable;
  #excess: Float64Array;
  #lower: Float64Array;

  constructor(
    public slots: number,
    expectedKeys = 8,
  ) {
    this.#keys = new KeyTable(expectedKeys);
    this.#excess = new Float64Array(expectedKeys);
    this.#lower = new Float64Array(expectedKeys);
  }

  /** Reads what `encode` gave, merging it into another sketch if one is given. */
  static decode(bytes: Uint8Array, into?: SpaceSaving): SpaceSaving {
    const reader = new VarintReader(bytes);
    reader.version("sketch", VERSION);
    const [slots, count, total, unlisted] = [reader.uint(), reader.uint(), reader.uint(), reader.uint()];
    const sketch = into ?? new SpaceSaving(slots, 2 * count);
    // The error follows the smallest sketch that has evicted. One that has not is exact, whatever its size.
    const evicted = [...(unlisted > 0 ? [slots] : []), ...(sketch.unlisted > 0 ? [sketch.slots] : [])];
    sketch.slots = Math.min(Math.max(slots, sketch.slots), ...evicted);
    sketch.total += total;
    sketch.unlisted += unlisted;
    for (let index = 0; index < count; index++) {
      const id = sketch.#keys.read(reader);
      const lower = reader.uint();
      sketch.#count(id, lower - reader.uint(), lower);
    }
    sketch.#evictIfFull();
    return sketch;
  }

  /** Adds the exact weights of distinct keys. Only the `limit` heaviest are asked for, by `intern(table, index)`. */
  addExact(limit: number, weights: Float64Array, count: number, intern: (into: KeyTable, index: number) => number) {
    const { indexes, cutoff } = heaviest(weights, count, limit);
    if (cutoff > 0) this.slots = Math.min(this.slots, limit);
    for (let index = 0; index < count; index++) this.total += weights[index];
    this.unlisted += cutoff;
    for (const index of indexes) {
      if (weights[index] > 0) this.#count(intern(this.#keys, index), weights[index] - cutoff, weights[index]);
    }
    this.#evictIfFull();
    return this;
  }

  /** Adds the key at `start` to `end` of `source`. The time taken does not depend on the weight. */
  add(source: DataView, start: number, end: number, weight: number): void {
    this.total += weight;
    this.#count(this.#keys.intern(source, start, end), weight, weight);
    this.#evictIfFull();
  }

  /** The keys with the greatest lower bounds, greatest first, leaving out any below `atLeast`. */
  top(limit = this.#keys.size, atLeast = 0): Bounded[] {
    const { indexes } = heaviest(this.#lower, this.#keys.size, limit);
    const listed = indexes.filter((id) => this.#lower[id] >= atLeast);
    return Array.from(listed, (id) => ({
      key: this.#keys.text(id),
      lower: this.#lower[id],
      upper: this.#excess[id] + this.unlisted,
    })).sort((a, b) => b.lower - a.lower || b.upper - a.upper || (a.key < b.key ? -1 : 1));
  }

  /** Without `evicts` it keeps every key, so the bounds are no wider after a trip to another object. */
  encode(evicts = true): Uint8Array {
    if (evicts && this.#keys.size > this.slots) this.#evict();
    const { size, bytes } = this.#keys;
    const writer = new VarintWriter(Math.min(bytes.length, 64 * size) + 64);
    for (const value of [VERSION, this.slots, size, this.total, this.unlisted]) writer.uint(value);
    for (let id = 0; id < size; id++) {
      this.#keys.write(id, writer);
      writer.uint(this.#lower[id]);
      writer.uint(Math.max(0, this.#lower[id] - this.#excess[id]));
    }
    return writer.bytes.subarray(0, writer.length);
  }

  #count(id: number, excess: number, lower: number): void {
    if (id === this.#excess.length) this.#grow();
    this.#excess[id] += excess;
    this.#lower[id] += lower;
  }

  #grow(): void {
    [this.#excess, this.#lower] = [this.#excess, this.#lower].map((counts) => {
      const larger = new Float64Array(2 * counts.length + 8);
      larger.set(counts);
      return larger;
    });
  }

  #evictIfFull(): void {
    if (this.#keys.size >= HEADROOM * this.slots) this.#evict();
  }

  #evict(): void {
    const { indexes, cutoff } = heaviest(this.#excess, this.#keys.size, this.slots);
    for (let kept = 0; kept < indexes.length; kept++) {
      this.#excess[kept] = this.#excess[indexes[kept]] - cutoff;
      this.#lower[kept] = this.#lower[indexes[kept]];
    }
    this.#excess.fill(0, indexes.length);
    this.#lower.fill(0, indexes.length);
    this.#keys.retain(indexes);
    this.unlisted += cutoff;
  }
}

keepShape(Object.assign(new SpaceSaving(1), { total: 0.5, unlisted: 0.5 }));
