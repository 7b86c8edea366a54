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
  /** The sends that no push service said it took. */
  unconfirmed?: number;
  /** The part of the day that was reserved under each advertiser. The remainder had none. */
  advertisers?: [advertiser: string, Spending][];
}

/** What some of a campaign's recipients came to. */
export interface Spending {
  sends: number;
  clicks: number;
  failed: number;
  invalid: number;
  spent: number;
  /** They are among the sends. Stored figures may lack it. */
  unconfirmed: number;
}

export function spendingOf(counts: OutcomeCounts, spent: number, unconfirmed = 0): Spending {
  const { clicked: clicks, failed, invalid } = counts;
  return { sends: sendsOf(counts), clicks, failed, invalid, spent, unconfirmed };
}

/** Adds each figure of `change` to `total`, and returns that. */
export function addFigures<Figures extends object>(total: Figures, change: Figures, sign: 1 | -1 = 1): Figures {
  for (const field in change) (total[field] as number) = Number(total[field] ?? 0) + sign * (change[field] as number);
  return total;
}

/** Adds to the figures that a list has under a name, or starts them. */
export function addUnder<Name, Figures extends object>(list: [Name, Figures][], name: Name, change: Figures): void {
  const entry = list.find(([each]) => each === name);
  if (entry) addFigures(entry[1], change);
  else list.push([name, { ...change }]);
}

export function billAdvertiser(ledger: Ledger, advertiser: string | undefined, change: Spending): void {
  if (advertiser === undefined) return;
  ledger.advertisers ??= [];
  addUnder(ledger.advertisers, advertiser, change);
}

/** One publisher on one day. Release 0.2.0 stored no `gross`, which was then the same as `revenue`. */
export interface Earnings {
  sends: number;
  clicks: number;
  /** What its sends were charged. */
  gross?: number;
  /** Its share of that, rounded down. */
  revenue: number;
  /** What the rounding left over, in millionths of a millionth. It is carried, so that refunds and sums are exact. */
  carried?: number;
  /** Its daily capacity when it was deleted, against which the day's revenue is still measured. */
  lastCapacity?: number;
}

export const NO_EARNINGS: Earnings = { sends: 0, clicks: 0, revenue: 0 };
const MILLION = 1_000_000n;

export function addEarnings(before: Earnings, change: OutcomeCounts, charge: number, revenueShare: number): Earnings {
  const { sends, clicks, revenue, gross = revenue, carried = 0 } = before;
  const exact = BigInt(revenue) * MILLION + BigInt(carried) + BigInt(charge) * BigInt(Math.round(revenueShare * 1e6));
  return {
    ...before,
    sends: sends + sendsOf(change),
    clicks: clicks + change.clicked,
    gross: gross + charge,
    revenue: Number(exact / MILLION),
    carried: Number(exact % MILLION),
  };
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

/**
 * Enters new outcomes of a reservation made at `reservedAtMs`, and returns their charge. A refund is negative.
 * `totalLeft` is what remains of the campaign's total budget.
 */
export function chargeFor(
  ledger: Ledger,
  pricing: Pricing,
  change: OutcomeCounts,
  reservedAtMs: number,
  nowMs: number,
  totalLeft = Number.POSITIVE_INFINITY,
): number {
  addOutcomes(ledger, change);
  let charge = sendsOf(change) * pricing.amount;
  if (pricing.per === "click") {
    ledger.awaited = Math.max(0, awaitedSends(ledger, nowMs) + sendsOf(change) * decay(nowMs - reservedAtMs));
    ledger.awaitedAtMs = nowMs;
    const left = Math.min(unspent(ledger), totalLeft);
    const payable = change.clicked > 0 && pricing.amount > 0 ? Math.floor(left / pricing.amount) : 0;
    charge = Math.min(change.clicked, payable) * pricing.amount;
    ledger.waived += change.clicked * pricing.amount - charge;
  }
  ledger.spent += charge;
  return charge;
}
