import { Problem } from "../../platform/http/problem.ts";
import type { KeyedMutex } from "../../platform/objects/keyed-mutex.ts";
import type { Transaction } from "../../platform/objects/stored-object.ts";
import { dayOf } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import type { CampaignStore } from "./campaign-store.ts";
import { keptUntilMs, type Reservation, type ReservationStore } from "./reservation-store.ts";

/** What the Dispatcher passes to the functions in this folder. */
export interface Context {
  env: Env;
  space: SpaceInfo;
  store: CampaignStore;
  reservations: ReservationStore;
  mutexes: KeyedMutex;
  pusher: { start(context: Context, key: string, deadlineMs?: number): Promise<void> };
  transaction: Transaction;
  /**
   * Sets the alarm that finishes interrupted work. Call it before storing a reservation as unfinished, so that no crash
   * leaves one without an alarm. The alarm also comes within `restMs`, since a short rest may end before recovery is due.
   */
  armRecovery(restMs?: number): Promise<void>;
}

export const today = ({ space }: Context) => dayOf(Date.now(), space.timeZone);

/** Every change to a reservation runs in here, because each reads its row, waits for a Range, and writes the row back. */
export function withReservationLock<Result>({ mutexes }: Context, key: string, work: () => Promise<Result>) {
  return mutexes.run(`the reservation ${key}`, work);
}

/** The reservation with this key, or a 404. A key can be used again once it has expired, so a late caller also gives the `id`. */
export function keptReservation({ reservations }: Context, key: string, id?: string): Reservation {
  const reservation = reservations.get(key);
  if (!reservation || Date.now() >= keptUntilMs(reservation) || (id !== undefined && id !== reservation.id)) {
    throw new Problem(
      404,
      `There is no reservation ${JSON.stringify(key)}, or it is too old to be kept. Check the key.`,
    );
  }
  return reservation;
}

/** As `keptReservation`, but it also throws if the devices are still being picked. */
export function pickedReservation(context: Context, key: string, id?: string): Reservation {
  const reservation = keptReservation(context, key, id);
  if (reservation.picking) throw new Problem(503, "This reservation was interrupted. Send its PUT again to finish it.");
  return reservation;
}
