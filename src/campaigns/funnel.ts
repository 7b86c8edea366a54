/** Why people in an audience cannot be picked. Each person counts under the first that applies. */
export const FILTERS = ["optedOut", "suppressed", "capped", "resting"] as const;
export type Filter = (typeof FILTERS)[number];

/** `audience` less every filter is `eligible`. */
export type Funnel = Record<"audience" | Filter | "eligible", number>;

export const FUNNEL_STAGES = ["audience", ...FILTERS, "eligible"] as const;

export function sumFunnels(funnels: readonly Funnel[]): Funnel {
  const total = { audience: 0, optedOut: 0, suppressed: 0, capped: 0, resting: 0, eligible: 0 };
  for (const funnel of funnels) for (const stage of FUNNEL_STAGES) total[stage] += funnel[stage];
  return total;
}

/** Those who could be messaged if nobody had been. */
export const reachable = ({ audience, optedOut, suppressed }: Funnel) => audience - optedOut - suppressed;
