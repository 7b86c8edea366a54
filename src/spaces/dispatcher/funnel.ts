const STAGES = ["audience", "optedOut", "suppressed", "capped", "resting", "eligible"] as const;

/** An audience, how many each filter removes from it in this order, and who is left. */
export type Funnel = Record<(typeof STAGES)[number], number>;

export function sumFunnels(funnels: readonly Funnel[]): Funnel {
  const total = { audience: 0, optedOut: 0, suppressed: 0, capped: 0, resting: 0, eligible: 0 };
  for (const funnel of funnels) for (const stage of STAGES) total[stage] += funnel[stage];
  return total;
}

/** Those who could be messaged if nobody had been. */
export const reachable = ({ audience, optedOut, suppressed }: Funnel) => audience - optedOut - suppressed;
