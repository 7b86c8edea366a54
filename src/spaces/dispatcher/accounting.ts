// The one place where picks and outcomes become money: a campaign's spend and its publishers' earnings.

import { addOutcomes, noOutcomes, sendsOf } from "../range/picks/outcomes.ts";
import type { PickRecord } from "../range/picks/pick-log.ts";
import { type CampaignStore, NO_EARNINGS } from "./campaign-store.ts";
import { chargeFor } from "./ledger.ts";
import type { Reservation } from "./reservation-store.ts";

/**
 * Brings the reservation, the ledger and the earnings up to date with a Range's pick. The pick holds running totals and
 * only the difference is entered, so a repeat changes nothing. Call it in the transaction that saves the reservation.
 */
export function accountForPick(store: CampaignStore, reservation: Reservation, range: number, pick: PickRecord): void {
  const { revision, shares } = pick;
  if (shares.length === 0) return;
  const { parts, campaign, createdMs, day } = reservation;
  const part = parts.find((each) => each.range === range) ?? { range, revision: 0, shares: [] };
  if (part.revision === 0) parts.push(part);
  if (revision <= part.revision) return;
  const changes = shares.map((share, at) => {
    const change = { ...share, charge: 0 };
    addOutcomes(change, part.shares[at] ?? noOutcomes(), -1);
    return change;
  });
  Object.assign(part, { revision, shares });
  if (campaign) {
    store.changeLedger(day, campaign.name, (ledger) => {
      for (const change of changes) change.charge = chargeFor(ledger, campaign.pricing, change, createdMs, Date.now());
    });
  }
  const earning = changes.filter((change) => change.publisher !== null && (sendsOf(change) || change.clicked));
  if (earning.length === 0) return;
  const earnings = store.earnings(day);
  for (const change of earning) {
    const { sends, clicks, revenue } = earnings.get(change.publisher as string) ?? NO_EARNINGS;
    earnings.set(change.publisher as string, {
      sends: sends + sendsOf(change),
      clicks: clicks + change.clicked,
      revenue: revenue + change.charge,
    });
  }
  store.putEarnings(day, earnings);
}
