// A reservation's people on their way to a sender, and the outcomes on their way back.

import { isProblem, Problem } from "../../platform/http/problem.ts";
import { SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { DAY_MS } from "../../platform/units.ts";
import { callRange, callRanges } from "../range/calls.ts";
import { rangeOf } from "../range/layout.ts";
import { type PickPage, restIsOver } from "../range/picks/picks.ts";
import { SETTLEMENT_LISTS, type Settlement } from "../range/picks/settling.ts";
import { type Context, enterPick, pickedReservation, withReservationLock } from "./context.ts";
import type { Page } from "./recipients.ts";
import {
  hasPeopleToHandOut,
  isUnfinished,
  keptUntilMs,
  outcomesOf,
  type Reservation,
  restEndMs,
} from "./reservation-store.ts";
import { resumePicking } from "./reserving.ts";
import { checkUnblocked } from "./terms.ts";

const RECOVERED_AT_ONCE = 1000;
/** For this long after a reservation, the Ranges still hold every pick of its day, and can count the day's reach. */
const RECOUNT_WINDOW_MS = SETTLE_WINDOW_MS - DAY_MS;

/** Each part with the position of its first person. A reservation's people stand part after part. */
function placed({ parts }: Reservation) {
  let next = 0;
  return parts.map((part) => {
    const start = next;
    next += outcomesOf([part]).reserved;
    return { range: part.range, start, end: next };
  });
}

const shifted = (positions: Float64Array, by: number) => (by === 0 ? positions : positions.map((each) => each + by));

/** Up to `limit` people from position `first` on. Whoever is settled, or may no longer be messaged, is passed over. */
export async function readPage(
  { env, space }: Context,
  reservation: Reservation,
  { first, limit, before = Number.POSITIVE_INFINITY, includeSent = false }: PageRequest,
): Promise<Page> {
  const { id, campaign, parts } = reservation;
  if (Date.now() >= restEndMs(reservation)) throw restIsOver();
  const pieces: (PickPage & { start: number })[] = [];
  let next = first;
  let wanted = limit;
  for (const { range, start, end } of placed(reservation)) {
    if (wanted === 0 || next >= Math.min(end, before)) continue;
    const read = (await callRange(env, space, range, async (stub) => {
      return await stub.pickPage(id, next - start, Math.min(end, before) - start, wanted, includeSent);
    })) as PickPage;
    const { offsets, positions, withheld, withheldPositions } = read;
    pieces.push({ offsets, positions, withheld, withheldPositions, next: read.next, start });
    next = start + read.next;
    wanted -= offsets.length;
  }
  const joined = (list: (piece: (typeof pieces)[number]) => Float64Array) => {
    const lists = pieces.map(list);
    return lists.length === 1 ? lists[0] : new Float64Array(lists.flatMap((each) => [...each]));
  };
  let total = 0;
  const earners = parts.flatMap(({ shares }) =>
    shares.map(({ reserved, publisher }) => {
      total += reserved;
      return { end: total, publisher };
    }),
  );
  return {
    offsets: joined(({ offsets }) => offsets),
    positions: joined(({ positions, start }) => shifted(positions, start)),
    withheld: joined(({ withheld }) => withheld),
    withheldPositions: joined(({ withheldPositions, start }) => shifted(withheldPositions, start)),
    next,
    remaining: Math.max(0, total - next),
    campaign,
    earners,
  };
}

interface PageRequest {
  first: number;
  limit: number;
  before?: number | undefined;
  includeSent?: boolean;
}

/** A page that may be read again. Its people count as handed out from then on. */
export function listRecipients(context: Context, key: string, first: number, limit: number): Promise<Page> {
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    const page = await readPage(context, reservation, { first, limit, includeSent: true });
    const { handedOut = Number.POSITIVE_INFINITY } = reservation;
    // Those whom an earlier page listed may have been sent to before they opted out.
    const failed = page.withheld.filter((_, at) => page.withheldPositions[at] >= handedOut);
    if (failed.length > 0) await settleHeld(context, reservation, { failed });
    checkUnblocked(context, reservation.campaign);
    if (page.next > Math.max(first, handedOut))
      context.reservations.save({ ...reservation, handedOut: page.next }, Date.now());
    return page;
  });
}

/** The next people, whom no other claim gets. The same token gets the same people, less those settled since. */
export function claim(context: Context, key: string, limit: number, token: string): Promise<Page> {
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    if (reservation.paced) throw new Problem(409, "The pacer hands this reservation's people out itself.");
    const earlier = context.reservations.claim(key, token);
    const first = earlier?.first ?? reservation.claimed;
    const page = await readPage(context, reservation, { first, limit, before: earlier?.next });
    if (!earlier && page.withheld.length > 0) await settleHeld(context, reservation, { failed: page.withheld });
    checkUnblocked(context, reservation.campaign);
    if (earlier || page.next === first) return page;
    if (reservation.handedOut !== undefined) reservation.handedOut = Math.max(reservation.handedOut, page.next);
    context.transaction(() => {
      context.reservations.addClaim(key, token, first, page.next);
      context.reservations.save({ ...reservation, claimed: page.next }, Date.now());
    });
    return page;
  });
}

export function settle(context: Context, key: string, settlement: Settlement) {
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    const agreed = await settleHeld(context, reservation, settlement);
    return { agreed, outcomes: outcomesOf(reservation.parts) };
  });
}

/** For a caller that holds the reservation's lane. Returns how many of those listed now have that outcome. */
async function settleHeld(context: Context, reservation: Reservation, settlement: Settlement): Promise<number> {
  const { unsentFrom } = settlement;
  const asked = new Map<number, Settlement>();
  for (const { range, start, end } of placed(reservation)) {
    const own: Settlement = {};
    for (const outcome of SETTLEMENT_LISTS) {
      const offsets = settlement[outcome]?.filter((offset) => offset >= 0 && rangeOf(offset) === range);
      if (offsets?.length) own[outcome] = offsets;
    }
    if (unsentFrom !== undefined && unsentFrom < end) own.unsentFrom = Math.max(0, unsentFrom - start);
    // After an interrupted settlement, any Range may know more than the ledgers.
    if (Object.keys(own).length > 0 || reservation.settling) asked.set(range, own);
  }
  if (asked.size === 0) return 0;
  await context.armRecovery();
  context.reservations.save({ ...reservation, settling: true }, Date.now());
  const replies = await callRanges(context.env, context.space, asked.keys(), async (stub, range) => {
    return { range, ...(await stub.settlePick(reservation.id, asked.get(range) as Settlement)) };
  });
  context.transaction(() => {
    for (const { range, pick } of replies) enterPick(context.store, reservation, range, pick);
    reservation.settling = false;
    context.reservations.save(reservation, Date.now());
  });
  return replies.reduce((sum, { agreed }) => sum + agreed, 0);
}

/** Records how far the pacer has handed a reservation out. */
export function markClaimed(context: Context, key: string, claimed: number): Promise<void> {
  return withReservationLock(context, key, async () =>
    context.reservations.save({ ...pickedReservation(context, key), claimed }, Date.now()),
  );
}

/** Once the rest is over, settles as failed whoever was never handed out, which refunds them and undoes their caps. */
async function giveBackUnsent(context: Context, reservation: Reservation): Promise<void> {
  if (!hasPeopleToHandOut(reservation) || Date.now() < restEndMs(reservation)) return;
  await settleHeld(context, reservation, { unsentFrom: reservation.handedOut as number }).catch((error) => {
    // After an outage of days the Ranges have dropped the pick, and trying again cannot help.
    if (!isProblem(error) || error.status !== 410) throw error;
  });
  reservation.handedOut = undefined;
  if (Date.now() < reservation.createdMs + RECOUNT_WINDOW_MS) context.store.openDay(reservation.day);
}

/** Finishes whatever is open on a reservation, and gives back the people who can no longer be handed out. */
export function finish(context: Context, key: string): Promise<void> {
  return withReservationLock(context, key, async () => {
    const reservation = context.reservations.get(key);
    if (!reservation) return;
    await resumePicking(context, reservation);
    await giveBackUnsent(context, reservation);
    if (Date.now() >= keptUntilMs(reservation)) return context.reservations.delete(key);
    if (isUnfinished(reservation)) {
      await settleHeld(context, reservation, reservation.paced?.delivering ? { unsentFrom: reservation.claimed } : {});
    }
    context.reservations.save({ ...reservation, paced: reservation.paced && { delivering: false } }, Date.now());
  });
}

/** Finishes the reservations that were interrupted, and forgets the old. */
export async function finishDue(context: Context): Promise<void> {
  for (const key of context.reservations.due(Date.now(), RECOVERED_AT_ONCE)) {
    await finish(context, key).catch((error) => {
      logFailure("reservation_stuck", error, { space: context.space.name });
      context.reservations.postpone(key, Date.now());
    });
  }
}
