// Gives a reservation's recipients to a sender, as pages that can be read again or as claims that cannot.
import { Problem } from "../../platform/http/problem.ts";
import { callRanges } from "../range/calls.ts";
import { restIsOver, STATE } from "../range/picks/picks.ts";
import { type Context, pickedReservation, withReservationLock } from "./context.ts";
import { runsAt } from "./order.ts";
import { checkMayHandOut } from "./policy.ts";
import type { Page } from "./recipients.ts";
import { outcomesOf, type Reservation, restEndMs } from "./reservation-store.ts";
import { settleLocked } from "./settling.ts";
import { planWithheld } from "./targets.ts";

const MAX_SCANNED_AT_ONCE = 250_000;

const sentByPush = () => new Problem(409, "This reservation goes by Web Push, so its recipients cannot be read.");
export const sentByPacer = () => new Problem(409, "This reservation is the pacer's, which sends it itself.");

interface PageRequest {
  first: number;
  limit: number;
  /** The position at which to stop. */
  before?: number | undefined;
  includeSent?: boolean;
  /** If the page may be sent as late as this, its rests and caps run from then. */
  sentByMs?: number;
}

/** Up to `limit` recipients from position `first` on. Whoever is settled, or may no longer be messaged, is passed over. */
export async function readPage(
  context: Context,
  reservation: Reservation,
  { first, limit, before = Number.POSITIVE_INFINITY, includeSent = false, sentByMs = 0 }: PageRequest,
) {
  const { id, campaign, parts } = reservation;
  if (Date.now() >= restEndMs(reservation)) throw restIsOver();
  // Reading starts the rests again, which a request that is refused must not do.
  checkMayHandOut(context, reservation);
  const options = { includeSent, sentByMs, withheld: await planWithheld(context, reservation, sentByMs) };
  const total = outcomesOf(parts).reserved;
  const last = Math.min(total, before);
  const room = Math.max(0, Math.min(limit, last - first));
  const [offsets, numbers] = [new Float64Array(room), new Float64Array(room)];
  const withheld: { offset: number; position: number }[] = [];
  let count = 0;
  let next = first;
  while (next < last && count < limit) {
    // The more recipients have been passed over, the more are scanned at once, so that the calls stay few.
    const scanned = Math.min(last - next, Math.max(limit, 4 * (next - first - count)), MAX_SCANNED_AT_ONCE);
    const runs = runsAt(reservation, next, next + scanned);
    const byRange = Map.groupBy(runs, ({ range }) => range);
    const replies = await callRanges(context.env, context.space, byRange.keys(), async (stub, range) => {
      return { range, read: 0, ...(await stub.pickPage(id, byRange.get(range) ?? [], options)) };
    });
    for (const { range, start, end, number } of runs) {
      const reply = replies.find((each) => each.range === range) as (typeof replies)[number];
      for (let at = 0; at < end - start && count < limit; at++, next++, reply.read++) {
        const state = reply.states[reply.read];
        if (state === STATE.withheld) withheld.push({ offset: reply.offsets[reply.read], position: next });
        if (state !== STATE.sendable) continue;
        offsets[count] = reply.offsets[reply.read];
        numbers[count++] = number + at;
      }
    }
  }
  let end = 0;
  const publishers = parts.flatMap(({ shares }) =>
    shares.map(({ reserved, publisher }) => {
      end += reserved;
      return { end, publisher };
    }),
  );
  const page: Page = {
    offsets: offsets.slice(0, count),
    numbers: numbers.slice(0, count),
    next,
    remaining: Math.max(0, total - next),
    campaign,
    publishers,
  };
  /** Those from a position on who were passed over although they have no outcome. They are to be refunded. */
  const withheldFrom = (from: number) =>
    new Float64Array(withheld.filter(({ position }) => position >= from).map(({ offset }) => offset));
  return { page, withheldFrom };
}

/** A page that may be read again. Its recipients count as handed out from then on. */
export function listRecipients(context: Context, key: string, first: number, limit: number): Promise<Page> {
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    if (reservation.push) throw sentByPush();
    const { page, withheldFrom } = await readPage(context, reservation, { first, limit, includeSent: true });
    const { handedOut = Number.POSITIVE_INFINITY } = reservation;
    // Those whom an earlier page listed are not refunded: they may have been messaged before they opted out.
    const failed = withheldFrom(handedOut);
    if (failed.length > 0) await settleLocked(context, reservation, { failed });
    // This comes after the last wait, so that nobody is handed out once a pause has been acknowledged.
    checkMayHandOut(context, reservation);
    if (page.next > Math.max(first, handedOut)) context.reservations.save({ ...reservation, handedOut: page.next });
    return page;
  });
}

/** The next recipients, whom no other claim gets. The same token gets the same ones, less those settled since. */
export function claim(context: Context, key: string, limit: number, token: string): Promise<Page> {
  const { reservations } = context;
  return withReservationLock(context, key, async () => {
    const reservation = pickedReservation(context, key);
    if (reservation.paced) throw sentByPacer();
    const earlier = reservations.getClaim(key, token);
    if (reservation.push && !earlier) throw sentByPush();
    const first = earlier?.first ?? reservation.claimed;
    const { page, withheldFrom } = await readPage(context, reservation, { first, limit, before: earlier?.next });
    const failed = withheldFrom(first);
    if (!earlier && failed.length > 0) await settleLocked(context, reservation, { failed });
    checkMayHandOut(context, reservation);
    if (earlier || page.next === first) return page;
    if (reservation.handedOut !== undefined) reservation.handedOut = Math.max(reservation.handedOut, page.next);
    context.transaction(() => {
      reservations.addClaim(key, token, first, page.next);
      reservations.save({ ...reservation, claimed: page.next });
    });
    return page;
  });
}
