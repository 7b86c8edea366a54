// A reservation's people on their way to a sender, and the outcomes on their way back.

import { isProblem, Problem } from "../../platform/http/problem.ts";
import { SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { DAY_MS } from "../../platform/units.ts";
import { callRange, callRanges } from "../range/calls.ts";
import { rangeOf } from "../range/layout.ts";
import { SETTLEMENT_LISTS, type Settlement } from "../range/picks/settling.ts";
import { type PickPage, restIsOver } from "../range/range.ts";
import { type Desk, enterPick, inLaneOf, picked } from "./context.ts";
import type { Page } from "./recipients.ts";
import {
  hasPeopleToHandOut,
  isUnfinished,
  keptUntilMs,
  type Reservation,
  restEndMs,
  tallyOf,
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
    next += tallyOf([part]).reserved;
    return { range: part.range, start, end: next };
  });
}

const shifted = (positions: Float64Array, by: number) => (by === 0 ? positions : positions.map((each) => each + by));

/** Up to `limit` people from position `first` on. Whoever is settled, or may no longer be messaged, is passed over. */
export async function readPage(
  { env, space }: Desk,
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
export function listRecipients(desk: Desk, key: string, first: number, limit: number): Promise<Page> {
  return inLaneOf(desk, key, async () => {
    const reservation = picked(desk, key);
    const page = await readPage(desk, reservation, { first, limit, includeSent: true });
    const { handedOut = Number.POSITIVE_INFINITY } = reservation;
    // Those whom an earlier page listed may have been sent to before they opted out.
    const failed = page.withheld.filter((_, at) => page.withheldPositions[at] >= handedOut);
    if (failed.length > 0) await settleHeld(desk, reservation, { failed });
    checkUnblocked(desk, reservation.campaign);
    if (page.next > Math.max(first, handedOut)) desk.store.save({ ...reservation, handedOut: page.next }, Date.now());
    return page;
  });
}

/** The next people, whom no other claim gets. The same token gets the same people, less those settled since. */
export function claim(desk: Desk, key: string, limit: number, token: string): Promise<Page> {
  return inLaneOf(desk, key, async () => {
    const reservation = picked(desk, key);
    if (reservation.paced) throw new Problem(409, "The pacer hands this reservation's people out itself.");
    const earlier = desk.store.claim(key, token);
    const first = earlier?.first ?? reservation.claimed;
    const page = await readPage(desk, reservation, { first, limit, before: earlier?.next });
    if (!earlier && page.withheld.length > 0) await settleHeld(desk, reservation, { failed: page.withheld });
    checkUnblocked(desk, reservation.campaign);
    if (earlier || page.next === first) return page;
    if (reservation.handedOut !== undefined) reservation.handedOut = Math.max(reservation.handedOut, page.next);
    desk.transaction(() => {
      desk.store.addClaim(key, token, first, page.next);
      desk.store.save({ ...reservation, claimed: page.next }, Date.now());
    });
    return page;
  });
}

export function settle(desk: Desk, key: string, settlement: Settlement) {
  return inLaneOf(desk, key, async () => {
    const reservation = picked(desk, key);
    const agreed = await settleHeld(desk, reservation, settlement);
    return { agreed, outcomes: tallyOf(reservation.parts) };
  });
}

/** For a caller that holds the reservation's lane. Returns how many of those listed now have that outcome. */
async function settleHeld(desk: Desk, reservation: Reservation, settlement: Settlement): Promise<number> {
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
  await desk.armRecovery();
  desk.store.save({ ...reservation, settling: true }, Date.now());
  const replies = await callRanges(desk.env, desk.space, asked.keys(), async (stub, range) => {
    return { range, ...(await stub.settlePick(reservation.id, asked.get(range) as Settlement)) };
  });
  desk.transaction(() => {
    for (const { range, pick } of replies) enterPick(desk.books, reservation, range, pick);
    reservation.settling = false;
    desk.store.save(reservation, Date.now());
  });
  return replies.reduce((sum, { agreed }) => sum + agreed, 0);
}

/** Records how far the pacer has handed a reservation out. */
export function markClaimed(desk: Desk, key: string, claimed: number): Promise<void> {
  return inLaneOf(desk, key, async () => desk.store.save({ ...picked(desk, key), claimed }, Date.now()));
}

/** Once the rest is over, settles as failed whoever was never handed out, which refunds them and undoes their caps. */
async function giveBackUnsent(desk: Desk, reservation: Reservation): Promise<void> {
  if (!hasPeopleToHandOut(reservation) || Date.now() < restEndMs(reservation)) return;
  await settleHeld(desk, reservation, { unsentFrom: reservation.handedOut as number }).catch((error) => {
    // After an outage of days the Ranges have dropped the pick, and trying again cannot help.
    if (!isProblem(error) || error.status !== 410) throw error;
  });
  reservation.handedOut = undefined;
  if (Date.now() < reservation.createdMs + RECOUNT_WINDOW_MS) desk.books.openDay(reservation.day);
}

/** Finishes whatever is open on a reservation, and gives back the people who can no longer be handed out. */
export function finish(desk: Desk, key: string): Promise<void> {
  return inLaneOf(desk, key, async () => {
    const reservation = desk.store.get(key);
    if (!reservation) return;
    await resumePicking(desk, reservation);
    await giveBackUnsent(desk, reservation);
    if (Date.now() >= keptUntilMs(reservation)) return desk.store.delete(key);
    if (isUnfinished(reservation)) {
      await settleHeld(desk, reservation, reservation.paced?.delivering ? { unsentFrom: reservation.claimed } : {});
    }
    desk.store.save({ ...reservation, paced: reservation.paced && { delivering: false } }, Date.now());
  });
}

/** Finishes the reservations that were interrupted, and forgets the old. */
export async function finishDue(desk: Desk): Promise<void> {
  for (const key of desk.store.due(Date.now(), RECOVERED_AT_ONCE)) {
    await finish(desk, key).catch((error) => {
      logFailure("reservation_stuck", error, { space: desk.space.name });
      desk.store.postpone(key, Date.now());
    });
  }
}
