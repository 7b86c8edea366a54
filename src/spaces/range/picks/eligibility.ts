import type { Roaring } from "../../../structures/roaring/roaring.ts";
import { countRemoved } from "../../../structures/roaring/sampling.ts";
import type { Expression } from "../expression.ts";

type CommonStage = "optedOut" | "suppressed" | "capped" | "resting";
/** These come from rules that few reservations have, and are counted only where the rule applies. */
type RuleStage = "heldOut" | "blocked" | "maxedOut" | "quiet";

/** An audience, and those who are kept from it by the rules of a campaign, of publishers and of local quiet hours. */
export interface Target {
  expression: Expression;
  excluded?: Partial<Record<RuleStage, Expression>>;
  /** The subscribers rest for this long after any send. */
  rests?: { seconds: number; subscribers: Expression }[];
}

/**
 * The size of an audience, how many devices each filter removes from it, and how many are left.
 * Replies and stored records have it in a field called `funnel`.
 */
export type Eligibility = Record<"audience" | CommonStage | "eligible", number> & Partial<Record<RuleStage, number>>;

/** Devices that may not be picked. Those in several filters count under the first. */
export interface Filter {
  stage: CommonStage | RuleStage;
  devices: Roaring;
}

export const bitmapsOf = (filters: Filter[]) => filters.map(({ devices }) => devices);

/** `sizes` is what `sample` needs. */
export function eligibilityOf(devices: Roaring, filters: Filter[]): { eligibility: Eligibility; sizes: number[] } {
  const { size } = devices;
  const eligibility = { ...sumEligibility([]), audience: size, eligible: size };
  const { removed, sizes } = countRemoved(devices, bitmapsOf(filters));
  for (const [at, { stage }] of filters.entries()) {
    eligibility[stage] = (eligibility[stage] ?? 0) + removed[at];
    eligibility.eligible -= removed[at];
  }
  return { eligibility, sizes };
}

export function sumEligibility(parts: readonly Eligibility[]): Eligibility {
  const total: Eligibility = { audience: 0, optedOut: 0, suppressed: 0, capped: 0, resting: 0, eligible: 0 };
  for (const part of parts) {
    for (const stage of Object.keys(part) as (keyof Eligibility)[])
      total[stage] = (total[stage] ?? 0) + (part[stage] ?? 0);
  }
  return total;
}

/** How many devices could be messaged if they were not capped, resting or in their quiet hours. */
export function reachable({ audience, optedOut, suppressed, heldOut = 0, blocked = 0, maxedOut = 0 }: Eligibility) {
  return audience - optedOut - suppressed - heldOut - blocked - maxedOut;
}

/** Some devices' eligibility, and how many sends they have had on the day. */
export interface Supply {
  eligibility: Eligibility;
  sends: number;
}

export function sumSupply(parts: readonly Supply[]): Supply {
  const sends = parts.reduce((sum, part) => sum + part.sends, 0);
  return { eligibility: sumEligibility(parts.map(({ eligibility }) => eligibility)), sends };
}
