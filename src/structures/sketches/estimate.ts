/** The normal distribution's 99.5th percentile, which leaves 1% outside both ends. */
const Z = 2.5758;

/**
 * A sum over a sample in which each value stands for `weight` like it. Values of weight 1 are certain, so a sum over all
 * the rows is exact. Estimates of separate samples add up.
 */
export interface Estimate {
  certain: number;
  /** Of the other values: their plain sum, their weighted sum, its variance, and the largest term of it. */
  seen: number;
  weighted: number;
  variance: number;
  largest: number;
}

export const noEstimate = (): Estimate => ({ certain: 0, seen: 0, weighted: 0, variance: 0, largest: 0 });

export function addValue(estimate: Estimate, value: number, weight: number): void {
  if (weight === 1) {
    estimate.certain += value;
    return;
  }
  estimate.seen += value;
  estimate.weighted += weight * value;
  estimate.variance += weight * (weight - 1) * value * value;
  estimate.largest = Math.max(estimate.largest, weight * value);
}

export function addEstimate(into: Estimate, { certain, seen, weighted, variance, largest }: Estimate): Estimate {
  into.certain += certain;
  into.seen += seen;
  into.weighted += weighted;
  into.variance += variance;
  into.largest = Math.max(into.largest, largest);
  return into;
}

export const valueOfEstimate = ({ certain, weighted }: Estimate) => certain + weighted;

/** A quantile of the gamma distribution with this mean and variance, by Wilson and Hilferty's approximation. */
function gammaQuantile(mean: number, variance: number, z: number): number {
  if (mean <= 0) return 0;
  const spread = variance / (9 * mean * mean);
  return mean * Math.max(0, 1 - spread + z * Math.sqrt(spread)) ** 3;
}

/**
 * A 99% interval, by Fay and Feuer's gamma method, which holds for sums of very few terms too. `unseen` is the largest
 * term that a value which the sample missed could have had. The lower end leaves out the largest term, because a top
 * list shows just those rare keys that happened to be drawn.
 */
export function intervalOf({ certain, seen, weighted, variance, largest }: Estimate, unseen: number) {
  const lower = Math.max(seen, gammaQuantile(weighted - largest, variance, -Z));
  const upper = gammaQuantile(weighted + unseen, variance + unseen * unseen, Z);
  return { lower: Math.floor(certain + lower), upper: Math.ceil(certain + Math.max(upper, weighted)) };
}
