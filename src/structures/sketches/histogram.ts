import { keepShape } from "../shapes.ts";
import type { VarintReader, VarintWriter } from "../varint.ts";

const EXACT_BINS = 100;
const BINS_PER_DECADE = 90;
/** The last bin ends at 10^11, over a day in microseconds, and takes everything above it too. */
const BINS = EXACT_BINS + 9 * BINS_PER_DECADE + 1;

function binOf(value: number): number {
  if (value <= EXACT_BINS) return value;
  let decade = 0;
  let width = 10;
  for (; value > 100 * width; width *= 10) decade++;
  return Math.min(EXACT_BINS + decade * BINS_PER_DECADE + Math.ceil(value / width) - 10, BINS - 1);
}

/** The greatest value in a bin. */
function endOf(bin: number): number {
  if (bin <= EXACT_BINS) return bin;
  const decade = Math.floor((bin - EXACT_BINS - 1) / BINS_PER_DECADE);
  return (bin - EXACT_BINS - decade * BINS_PER_DECADE + 10) * 10 ** (decade + 1);
}

/**
 * A mergeable histogram of whole numbers. Its bins end at every number of two significant digits, so the count at or
 * below such a bound is exact, and a quantile is within 5% of the truth. Memory: 7 KB, and far less when stored.
 */
export class Histogram {
  count = 0;
  sum = 0;
  #min = Number.POSITIVE_INFINITY;
  #max = 0;
  #bins = new Float64Array(0);

  add(value: number, weight: number): void {
    this.#include(weight, value * weight, value, value);
    this.#bins[binOf(value)] += weight;
  }

  /** How many values are at or below each of `bounds`, which must ascend. */
  countsUpTo(bounds: readonly number[]): number[] {
    let count = 0;
    let bin = 0;
    return bounds.map((bound) => {
      for (const last = Math.min(binOf(bound), this.#bins.length - 1); bin <= last; bin++) count += this.#bins[bin];
      return count;
    });
  }

  /** The least value that `share` of all values are at or below, or undefined if there are none. */
  quantile(share: number): number | undefined {
    if (this.count === 0) return undefined;
    const rank = Math.max(1, Math.ceil(share * this.count));
    let bin = 0;
    for (let seen = this.#bins[0]; seen < rank && bin < BINS - 1; seen += this.#bins[bin]) bin++;
    return Math.min(this.#max, Math.max(this.#min, bin <= EXACT_BINS ? bin : (endOf(bin - 1) + endOf(bin)) / 2));
  }

  write(writer: VarintWriter): void {
    writer.uint(this.count);
    if (this.count === 0) return;
    for (const value of [this.sum, this.#min, this.#max]) writer.uint(value);
    // Each bin in use, as its distance from the one before and its count. A distance of 0 ends the list.
    let previous = -1;
    for (let bin = binOf(this.#min), last = binOf(this.#max); bin <= last; bin++) {
      if (this.#bins[bin] === 0) continue;
      writer.uint(bin - previous);
      writer.uint(this.#bins[bin]);
      previous = bin;
    }
    writer.uint(0);
  }

  /** Merges in what `write` wrote. */
  read(reader: VarintReader): void {
    const count = reader.uint();
    if (count === 0) return;
    this.#include(count, reader.uint(), reader.uint(), reader.uint());
    for (let bin = -1, distance = reader.uint(); distance > 0; distance = reader.uint()) {
      bin += distance;
      this.#bins[bin] += reader.uint();
    }
  }

  #include(count: number, sum: number, min: number, max: number): void {
    if (this.#bins.length === 0) this.#bins = new Float64Array(BINS);
    this.count += count;
    this.sum += sum;
    if (min < this.#min) this.#min = min;
    if (max > this.#max) this.#max = max;
  }
}

const specimen = new Histogram();
specimen.add(0.5, 0.5);
keepShape(specimen);
