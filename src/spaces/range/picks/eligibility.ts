import type { Roaring } from "../../../structures/roaring/roaring.ts";
import { countRemoved } from "../../../structures/roaring/sampling.ts";

const STAGES = ["audience", "optedOut", "suppressed", "capped", "resting", "eligible"] as const;

/**
 * The size of an audience, how many devices each filter removes from it in this order, and how many are left.
 * Replies and stored records have it in a field called `funnel`.
 */
export type Eligibility = Record<(typeof STAGES)[number], number>;

/** `filters` are in the order of the stages, with one or more for the resting. `sizes` is what `sample` needs. */
export function eligibilityOf(devices: Roaring, filters: Roaring[]): { eligibility: Eligibility; sizes: number[] } {
  const audience = devices.size;
  const { removed, sizes } = countRemoved(devices, filters);
  const [optedOut, suppressed, capped, ...rests] = removed;
  const resting = rests.reduce((sum, count) => sum + count, 0);
  const eligible = audience - optedOut - suppressed - capped - resting;
  return { eligibility: { audience, optedOut, suppressed, capped, resting, eligible }, sizes };
}

export function sumEligibility(parts: readonly Eligibility[]): Eligibility {
  const total = { audience: 0, optedOut: 0, suppressed: 0, capped: 0, resting: 0, eligible: 0 };
  for (const part of parts) for (const stage of STAGES) total[stage] += part[stage];
  return total;
}

/** How many devices could be messaged if none were capped or resting. */
export const reachable = ({ audience, optedOut, suppressed }: Eligibility) => audience - optedOut - suppressed;
