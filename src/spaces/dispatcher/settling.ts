// Takes outcomes to the Ranges and the ledgers, and finishes reservations that were interrupted or left unsent.
import { isProblem } from "../../platform/http/problem.ts";
import { SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { DAY_MS } from "../../platform/units.ts";
import { callRanges } from "../range/calls.ts";
import { rangeOf } from "../range/layout.ts";
import { SETTLEMENT_LISTS, type Settlement } from "../range/picks/settling.ts";
import { accountForPick, enterHours } from "./accounting.ts";
import { type Context, keptReservation, pickedReservation, withReservationLock } from "./context.ts";
import { runsAt } from "./order.ts";
import {
  hasRecipientsLeft,
  isUnfinished,
  keptUntilMs,
  outcomesOf,
  type Reservation,
  restEndMs,
} from "./reservation-store.ts";
import { resumePicking } from "./reserving.ts";

const FINISHED_PER_ALARM = 1000;
/** For this long after a reservation, the Ranges still hold every pick of its day, and can count the day's reach afresh. */
const RECOUNT_WINDOW_MS = SETTLE_WINDOW_MS - DAY_MS;

export function settle(context: Context, key: string, settlement: Settlement, id?: string) {
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key, id);
    const matched = await settleLocked(context, reservation, settlement);
    return { matched, outcomes: outcomesOf(reservation.parts) };
  });
}

/**
 * Stores outcomes, and gives back everyone from the position `unsentFrom` on. The caller must hold the reservation's lock.
 * Returns how many devices now have the outcome that they were listed under.
 */
export async function settleLocked(
  context: Context,
  reservation: Reservation,
  settlement: Settlement & { unsentFrom?: number },
) {
  const { unsentFrom } = settlement;
  const unsent = unsentFrom === undefined ? [] : runsAt(reservation, unsentFrom, Number.POSITIVE_INFINITY);
  const byRange = new Map<number, Settlement>();
  for (const { range } of reservation.parts) {
    const own: Settlement = {};
    for (const outcome of SETTLEMENT_LISTS) {
      const offsets = settlement[outcome]?.filter((offset) => offset >= 0 && rangeOf(offset) === range);
      if (offsets?.length) own[outcome] = offsets;
    }
    const runs = unsent.filter((run) => run.range === range);
    if (runs.length > 0) own.unsent = runs;
    // After an interrupted settlement, any Range may have outcomes that the ledgers lack, so all of them are asked.
    if (Object.keys(own).length > 0 || reservation.settling) byRange.set(range, own);
  }
  if (byRange.size === 0) return 0;
  await context.armRecovery();
  context.reservations.save({ ...reservation, settling: true });
  const replies = await callRanges(context.env, context.space, byRange.keys(), async (stub, range) => {
    return { range, ...(await stub.settlePick(reservation.id, byRange.get(range) as Settlement)) };
  });
  context.transaction(() => {
    for (const { range, pick } of replies) accountForPick(context, reservation, range, pick);
    reservation.settling = false;
    context.reservations.save(reservation);
  });
  return replies.reduce((sum, { matched }) => sum + matched, 0);
}

/** Settles as failed whoever was never handed out, which refunds them and takes the send off their caps. */
export async function giveBackUnsent(
  context: Context,
  reservation: Reservation,
  unsentFrom = reservation.handedOut as number,
): Promise<void> {
  await settleLocked(context, reservation, { unsentFrom }).catch((error) => {
    // After an outage of days the Ranges have dropped the pick, and trying again cannot help.
    if (!isProblem(error) || error.status !== 410) throw error;
  });
  reservation.handedOut = undefined;
  const { day, createdMs } = reservation;
  const { recountUntilMs = 0 } = context.store.dayCounts.get(day) ?? {};
  if (Date.now() < Math.max(createdMs + RECOUNT_WINDOW_MS, recountUntilMs)) context.store.openDay(day);
}

/** Completes an interrupted pick or settlement, gives back whoever can no longer be handed out, and deletes it if old. */
export function finish(context: Context, key: string): Promise<void> {
  return withReservationLock(context, key, async () => {
    const reservation = context.reservations.get(key);
    if (!reservation) return;
    await resumePicking(context, reservation);
    const isOver = reservation.cancelled || Date.now() >= restEndMs(reservation);
    if (isOver && hasRecipientsLeft(reservation)) await giveBackUnsent(context, reservation);
    if (Date.now() >= keptUntilMs(reservation)) {
      context.transaction(() => enterHours(context));
      return context.reservations.delete(key);
    }
    const { paced, claimed } = reservation;
    if (isUnfinished(reservation))
      await settleLocked(context, reservation, paced?.delivering ? { unsentFrom: claimed } : {});
    context.reservations.save({ ...reservation, paced: paced && { delivering: false } });
  });
}

/** Hands nobody more out, and gives back those who have not been. The alarm finishes that if it is interrupted. */
export function cancel(context: Context, key: string): Promise<Reservation> {
  return withReservationLock(context, key, async () => {
    const reservation: Reservation = { ...keptReservation(context, key), cancelled: true };
    await context.armRecovery();
    context.reservations.save(reservation);
    await resumePicking(context, reservation);
    if (hasRecipientsLeft(reservation)) await giveBackUnsent(context, reservation);
    // It stays `delivering`, because the pacer may still give back the batch that it holds.
    if (reservation.paced?.delivering) await settleLocked(context, reservation, { unsentFrom: reservation.claimed });
    context.reservations.save(reservation);
    return reservation;
  });
}

/** Run by the alarm. A reservation that fails is tried again later, so that it does not hold up the others. */
export async function finishDue(context: Context): Promise<void> {
  for (const key of context.reservations.due(FINISHED_PER_ALARM)) {
    await finish(context, key).catch((error) => {
      logFailure("reservation_stuck", error, { space: context.space.name });
      context.reservations.postpone(key);
    });
  }
}
