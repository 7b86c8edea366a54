import { Problem } from "../../platform/http/problem.ts";
import type { KeyedMutex } from "../../platform/objects/keyed-mutex.ts";
import { dayOf } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import type { Pick } from "../range/picks/pick-log.ts";
import type { CampaignStore } from "./campaign-store.ts";
import { addTally, emptyTally, enter, type Ledger, sendsOf } from "./ledger.ts";
import { keptUntilMs, type Reservation, type ReservationStore } from "./reservation-store.ts";

/** Where reservations are worked on. Whoever changes one holds the lane of its key. */
export interface Context {
  env: Env;
  space: SpaceInfo;
  store: CampaignStore;
  reservations: ReservationStore;
  mutexes: KeyedMutex;
  transaction<Result>(work: () => Result): Result;
  /**
   * Call it before storing a reservation as unfinished, so that no crash leaves one without an alarm.
   * The alarm comes within `restMs` too, since a short rest may end before recovery is due.
   */
  armRecovery(restMs?: number): Promise<void>;
}

export const today = ({ space }: Context) => dayOf(Date.now(), space.timeZone);

export function withReservationLock<Result>(
  { mutexes }: Context,
  key: string,
  work: () => Promise<Result>,
): Promise<Result> {
  return mutexes.run(`the reservation ${key}`, work);
}

/** A reservation whose people have been picked. */
export function pickedReservation({ reservations }: Context, key: string): Reservation {
  const reservation = reservations.get(key);
  if (!reservation || Date.now() >= keptUntilMs(reservation)) {
    throw new Problem(
      404,
      `There is no reservation ${JSON.stringify(key)}, or it is too old to be kept. Check the key.`,
    );
  }
  if (reservation.picking) throw new Problem(503, "This reservation was interrupted. Send its PUT again to finish it.");
  return reservation;
}

export function changeLedger(
  store: CampaignStore,
  { campaign, day }: Reservation,
  change: (ledger: Ledger) => void,
): void {
  const ledger = campaign && store.ledgers(day).get(campaign.name);
  if (!ledger) return;
  change(ledger);
  store.putLedger(day, campaign.name, ledger);
}

/**
 * Enters in the ledgers whatever a Range's pick shows that they do not. The Range's tallies are totals, so entering
 * them again changes nothing. Call it in the transaction that saves the reservation.
 */
export function enterPick(
  store: CampaignStore,
  reservation: Reservation,
  range: number,
  { revision, shares }: Pick,
): void {
  if (shares.length === 0) return;
  const { parts, campaign, createdMs, day } = reservation;
  const part = parts.find((each) => each.range === range) ?? { range, revision: 0, shares: [] };
  if (part.revision === 0) parts.push(part);
  if (revision <= part.revision) return;
  const changes = shares.map((share, at) => {
    const change = { ...share, charge: 0 };
    addTally(change, part.shares[at] ?? emptyTally(), -1);
    return change;
  });
  Object.assign(part, { revision, shares });
  changeLedger(store, reservation, (ledger) => {
    for (const change of changes)
      if (campaign) change.charge = enter(ledger, campaign.pricing, change, createdMs, Date.now());
  });
  const earning = changes.filter((change) => change.publisher !== null && (sendsOf(change) || change.clicked));
  if (earning.length === 0) return;
  const earnings = store.earnings(day);
  for (const change of earning) {
    const { sends, clicks, revenue } = earnings.get(change.publisher as string) ?? { sends: 0, clicks: 0, revenue: 0 };
    earnings.set(change.publisher as string, {
      sends: sends + sendsOf(change),
      clicks: clicks + change.clicked,
      revenue: revenue + change.charge,
    });
  }
  store.putEarnings(day, earnings);
}
