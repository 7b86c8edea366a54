// The arithmetic of one campaign's money on one day. All amounts are whole millionths of the currency.
import { MINUTE_MS } from "../../platform/units.ts";
import { addOutcomes, noOutcomes, type OutcomeCounts, sendsOf } from "../range/picks/outcomes.ts";
import { MIN_CLICK_RATE, type Pricing } from "./schemas.ts";

/** The mean delay assumed between a send and its click. */
const CLICK_DELAY_MS = 30 * MINUTE_MS;

/** One campaign on one day. */
export interface Ledger extends OutcomeCounts {
  /** The daily budget as it last stood on that day. */
  budget: number;
  spent: number;
  /** Set aside for reservations whose devices are still being picked. */
  held: number;
  /** The worth of clicks that came after the budget ran out, and were not charged. */
  waived: number;
  /** How many sends were too recent at `awaitedAtMs` for their clicks to have come. It decays exponentially. */
  awaited: number;
  awaitedAtMs: number;
}

export function emptyLedger(budget: number): Ledger {
  return { ...noOutcomes(), budget, spent: 0, held: 0, waived: 0, awaited: 0, awaitedAtMs: 0 };
}

const decay = (ageMs: number) => Math.exp(-Math.max(0, ageMs) / CLICK_DELAY_MS);
const awaitedSends = (ledger: Ledger, nowMs: number) => ledger.awaited * decay(nowMs - ledger.awaitedAtMs);
const unspent = ({ budget, spent, held }: Ledger) => Math.max(0, budget - spent - held);

/** What one more send is expected to cost. The click rate is learnt from the sends in `ledgers`. */
export function costPerSend(pricing: Pricing, ledgers: readonly Ledger[], nowMs: number): number {
  if (pricing.per === "send") return pricing.amount;
  // The starting rate, 100% unless the campaign gives one, counts as if it had been seen over one click.
  let clicks = 1;
  let sends = 1 / (pricing.clickRate ?? 1);
  for (const ledger of ledgers) {
    clicks += ledger.clicked;
    sends += Math.max(0, sendsOf(ledger) - awaitedSends(ledger, nowMs));
  }
  return pricing.amount * Math.min(1, Math.max(MIN_CLICK_RATE, clicks / sends));
}

/** How many more sends the day's budget allows, at `cost` each. */
export function affordableSends(ledger: Ledger, pricing: Pricing, cost: number, nowMs: number): number {
  if (cost === 0) return Number.POSITIVE_INFINITY;
  if (pricing.per === "send") return Math.floor(unspent(ledger) / cost);
  if (unspent(ledger) < pricing.amount) return 0;
  const byExpectedClicks = unspent(ledger) / cost - awaitedSends(ledger, nowMs);
  const byLowestRate = (ledger.budget - ledger.held) / pricing.amount / MIN_CLICK_RATE - sendsOf(ledger);
  return Math.max(0, Math.floor(Math.min(byExpectedClicks, byLowestRate)));
}

/** Enters new outcomes of a reservation made at `reservedAtMs`, and returns their charge. A refund is negative. */
export function chargeFor(
  ledger: Ledger,
  pricing: Pricing,
  change: OutcomeCounts,
  reservedAtMs: number,
  nowMs: number,
): number {
  addOutcomes(ledger, change);
  let charge = sendsOf(change) * pricing.amount;
  if (pricing.per === "click") {
    ledger.awaited = Math.max(0, awaitedSends(ledger, nowMs) + sendsOf(change) * decay(nowMs - reservedAtMs));
    ledger.awaitedAtMs = nowMs;
    const payable = change.clicked > 0 && pricing.amount > 0 ? Math.floor(unspent(ledger) / pricing.amount) : 0;
    charge = Math.min(change.clicked, payable) * pricing.amount;
    ledger.waived += change.clicked * pricing.amount - charge;
  }
  ledger.spent += charge;
  return charge;
}
