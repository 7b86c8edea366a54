// Gives a reservation's recipients to a sender, as pages that can be read again or as claims that cannot.
import { Problem } from "../../platform/http/problem.ts";
import { callRange } from "../range/calls.ts";
import { type PickPage, restIsOver } from "../range/picks/picks.ts";
import { type Context, pickedReservation, withReservationLock } from "./context.ts";
import { checkMaySend } from "./policy.ts";
import type { Page } from "./recipients.ts";
import { positionsByRange, type Reservation, restEndMs } from "./reservation-store.ts";
import { settleLocked } from "./settling.ts";

interface PageRequest {
  first: number;
  limit: number;
  /** The position at which to stop. */
  before?: number | undefined;
  includeSent?: boolean;
}

/** Up to `limit` recipients from position `first` on. Whoever is settled, or may no longer be messaged, is passed over. */
export async function readPage(
  { env, space }: Context,
  reservation: Reservation,
  { first, limit, before = Number.POSITIVE_INFINITY, includeSent = false }: PageRequest,
): Promise<Page> {
  const { id, campaign, parts } = reservation;
  if (Date.now() >= restEndMs(reservation)) throw restIsOver();
  const pieces: { page: PickPage; start: number }[] = [];
  let next = first;
  let wanted = limit;
  for (const { range, start, end } of positionsByRange(reservation)) {
    if (wanted === 0 || next >= Math.min(end, before)) continue;
    const page = (await callRange(env, space, range, async (stub) => {
      return await stub.pickPage(id, next - start, Math.min(end, before) - start, wanted, includeSent);
    })) as PickPage;
    pieces.push({ page, start });
    next = start + page.next;
    wanted -= page.offsets.length;
  }
  // A Range counts positions from the start of its own pick, so those are shifted.
  const joined = (list: Exclude<keyof PickPage, "next">, { shift = false } = {}) => {
    const lists = pieces.map(({ page, start }) =>
      shift && start > 0 ? page[list].map((at) => at + start) : page[list],
    );
    return lists.length === 1 ? lists[0] : new Float64Array(lists.flatMap((each) => [...each]));
  };
  let total = 0;
  const publishers = parts.flatMap(({ shares }) =>
    shares.map(({ reserved, publisher }) => {
      total += reserved;
      return { end: total, publisher };
    }),
  );
  return {
    offsets: joined("offsets"),
    positions: joined("positions", { shift: true }),
    withheld: joined("withheld"),
    withheldPositions: joined("withheldPositions", { shift: true }),
    next,
    remaining: Math.max(0, total - next),
    campaign,
    publishers,
  };
}

/** A page that may be read again. Its recipients count as handed out from then on. */
export function listRecipients(context: Context, key: string, first: number, limit: number): Promise<Page> {
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    const page = await readPage(context, reservation, { first, limit, includeSent: true });
    const { handedOut = Number.POSITIVE_INFINITY } = reservation;
    // Those whom an earlier page listed are not refunded: they may have been messaged before they opted out.
    const failed = page.withheld.filter((_, at) => page.withheldPositions[at] >= handedOut);
    if (failed.length > 0) await settleLocked(context, reservation, { failed });
    // This comes after the last wait, so that nobody is handed out once a pause has been acknowledged.
    checkMaySend(context, reservation.campaign);
    if (page.next > Math.max(first, handedOut)) context.reservations.save({ ...reservation, handedOut: page.next });
    return page;
  });
}

/** The next recipients, whom no other claim gets. The same token gets the same ones, less those settled since. */
export function claim(context: Context, key: string, limit: number, token: string): Promise<Page> {
  const { reservations } = context;
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    if (reservation.paced) throw new Problem(409, "The pacer hands this reservation's people out itself.");
    const earlier = reservations.getClaim(key, token);
    const first = earlier?.first ?? reservation.claimed;
    const page = await readPage(context, reservation, { first, limit, before: earlier?.next });
    if (!earlier && page.withheld.length > 0) await settleLocked(context, reservation, { failed: page.withheld });
    checkMaySend(context, reservation.campaign);
    if (earlier || page.next === first) return page;
    if (reservation.handedOut !== undefined) reservation.handedOut = Math.max(reservation.handedOut, page.next);
    context.transaction(() => {
      reservations.addClaim(key, token, first, page.next);
      reservations.save({ ...reservation, claimed: page.next });
    });
    return page;
  });
}
