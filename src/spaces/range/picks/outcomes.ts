export const OUTCOMES = ["sent", "failed", "invalid", "clicked"] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** Recipients counted by what became of them. Those who clicked are among the sent. */
export type OutcomeCounts = Record<Outcome | "reserved", number>;

export const noOutcomes = (): OutcomeCounts => ({ reserved: 0, sent: 0, failed: 0, invalid: 0, clicked: 0 });

export function addOutcomes(total: OutcomeCounts, change: OutcomeCounts, sign: 1 | -1 = 1): void {
  total.reserved += sign * change.reserved;
  for (const outcome of OUTCOMES) total[outcome] += sign * change[outcome];
}

/** A message counts as sent unless the sender has said that it was not. */
export const sendsOf = ({ reserved, failed, invalid }: OutcomeCounts) => reserved - failed - invalid;
