// The one place where picks and outcomes become money: a campaign's spend and its publishers' earnings.

import { periodKey } from "../range/picks/history.ts";
import { addOutcomes, noOutcomes, type OutcomeCounts, sendsOf } from "../range/picks/outcomes.ts";
import type { PickRecord, Share } from "../range/picks/pick-log.ts";
import type { HourFigures } from "./campaign-store.ts";
import type { Context } from "./context.ts";
import { addEarnings, addUnder, billAdvertiser, chargeFor, NO_EARNINGS, spendingOf } from "./ledger.ts";
import type { Part, Reservation, ShareMoney } from "./reservation-store.ts";

type Stores = Pick<Context, "store" | "reservations">;

/** What has happened to each share since it was as in `before`. */
function changesOf(shares: Share[], before: Share[] = []): Share[] {
  return shares.map((share, at) => {
    const change = { ...share };
    addOutcomes(change, before[at] ?? noOutcomes(), -1);
    return change;
  });
}

const earns = (change: OutcomeCounts) => sendsOf(change) !== 0 || change.clicked !== 0;

/**
 * Brings the reservation, the ledger and the earnings up to date with a Range's pick. The pick holds running totals and
 * only the difference is entered, so a repeat changes nothing. Call it in the transaction that saves the reservation.
 */
export function accountForPick(
  { store, reservations }: Stores,
  reservation: Reservation,
  range: number,
  pick: PickRecord,
): void {
  const { revision, shares } = pick;
  const { parts, campaign, createdMs, day } = reservation;
  const part = parts.find((each) => each.range === range) ?? { range, revision: 0, shares: [] };
  if (shares.length === 0 || revision <= part.revision) return;
  if (reservation.hour !== undefined) reservations.noteUnentered(reservation);
  if (part.revision === 0) {
    const revenueShares = new Map<string | null, number | undefined>(
      store.publishersWithRules().map((each) => [each.name, each.revenueShare]),
    );
    part.money = shares.map(({ publisher }) => [0, revenueShares.get(publisher) ?? 1, 0]);
    parts.push(part);
  }
  const changes = changesOf(shares, part.shares);
  const charges = changes.map(() => 0);
  const { money = shares.map((): ShareMoney => [0, 1, 0]) } = part;
  Object.assign(part, { revision, shares });
  if (campaign) {
    let totalLeft = campaign.pricing.per === "click" ? store.totalLeft(campaign.name) : 0;
    store.changeLedger(day, campaign.name, (ledger) => {
      for (const [at, change] of changes.entries()) {
        charges[at] = chargeFor(ledger, campaign.pricing, change, createdMs, Date.now(), totalLeft);
        billAdvertiser(ledger, campaign.advertiser, spendingOf(change, charges[at]));
        totalLeft -= charges[at];
        money[at][0] += charges[at];
      }
    });
  }
  if (!changes.some((change) => change.publisher !== null && earns(change))) return;
  const earnings = store.earnings(day);
  for (const [at, change] of changes.entries()) {
    if (change.publisher === null || !earns(change)) continue;
    const before = earnings.get(change.publisher) ?? NO_EARNINGS;
    const after = addEarnings(before, change, charges[at], money[at][1]);
    earnings.set(change.publisher, after);
    money[at][2] += after.revenue - before.revenue;
  }
  store.putEarnings(day, earnings);
}

/** Notes that some of a reservation's sends may not have arrived. Call it once for them, inside a transaction. */
export function accountForUnconfirmed({ store }: Stores, { campaign, day, hour }: Reservation, count: number): void {
  if (!campaign) return;
  const change = spendingOf(noOutcomes(), 0, count);
  store.changeLedger(day, campaign.name, (ledger) => {
    ledger.unconfirmed = (ledger.unconfirmed ?? 0) + count;
    billAdvertiser(ledger, campaign.advertiser, change);
  });
  const key = periodKey("hour", day, hour);
  const figures = store.hours.get(key) ?? { campaigns: [], publishers: [] };
  addUnder(figures.campaigns, hourlyName(campaign), change);
  store.hours.put(key, figures);
}

const hourlyName = ({ name, advertiser }: NonNullable<Reservation["campaign"]>) =>
  advertiser ? `${name} ${advertiser}` : name;

/**
 * Brings the hours' figures up to date with the reservations that have changed. It runs before they are read or backed
 * up, and from the alarm, so that no settlement has to rewrite them. Call it inside a transaction.
 */
export function enterHours({ store, reservations }: Stores): void {
  const hours = new Map<string, HourFigures>();
  for (const { reservation, before } of reservations.takeUnentered()) {
    const key = periodKey("hour", reservation.day, reservation.hour);
    const figures = hours.get(key) ?? store.hours.get(key) ?? { campaigns: [], publishers: [] };
    for (const [at, part] of reservation.parts.entries()) enterPart(figures, reservation, part, before[at]);
    hours.set(key, figures);
  }
  for (const [key, figures] of hours) store.hours.put(key, figures);
}

function enterPart(figures: HourFigures, { campaign }: Reservation, part: Part, before: Part | undefined): void {
  for (const [at, change] of changesOf(part.shares, before?.shares).entries()) {
    const [charge, , revenue] = (part.money?.[at] ?? []).map((now, field) => now - (before?.money?.[at][field] ?? 0));
    if (campaign) addUnder(figures.campaigns, hourlyName(campaign), spendingOf(change, charge));
    if (change.publisher === null) continue;
    addUnder(figures.publishers, change.publisher, {
      sends: sendsOf(change),
      clicks: change.clicked,
      gross: charge,
      revenue,
    });
  }
}
