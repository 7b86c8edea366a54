import { SCRAPED_KEYS } from "../../platform/limits/metrics.ts";
import type { Bounded, SpaceSaving } from "../../structures/sketches/space-saving.ts";

/** The share of a dimension that a key must be sure to have before it gets a series. */
const EARNING_SHARE = 0.01;
/** A key that has a series counts this many times over, against that share and against challengers. */
const HOLDER_ADVANTAGE = 2;

/** The keys worth a Prometheus series. Prometheus keeps departed series in memory, so they should come and go rarely. */
export function earnedKeys(sketch: SpaceSaving, holders: readonly string[]): Bounded[] {
  const standing = ({ key, lower }: Bounded) => lower * (holders.includes(key) ? HOLDER_ADVANTAGE : 1);
  return sketch
    .top(HOLDER_ADVANTAGE / EARNING_SHARE, (sketch.total * EARNING_SHARE) / HOLDER_ADVANTAGE)
    .filter((item) => standing(item) >= sketch.total * EARNING_SHARE)
    .sort((a, b) => standing(b) - standing(a))
    .slice(0, SCRAPED_KEYS);
}
