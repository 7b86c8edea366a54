// Reservations as users see them.
import type { Context } from "./context.ts";
import { keptUntilMs, outcomesOf, type Reservation } from "./reservation-store.ts";
import { replyFor } from "./reserving.ts";

/** A page ends after looking at this many, even if few of them were wanted. */
const MAX_SCANNED = 10_000;

export function describe(reservation: Reservation) {
  const { key, createdMs, day, campaign, publisher, claimed, parts, push, cancelled = false } = reservation;
  const names = { key, campaign: campaign?.name ?? null, publisher };
  const created = new Date(createdMs).toISOString();
  return { ...names, ...replyFor(reservation), created, day, claimed, cancelled, outcomes: outcomesOf(parts), push };
}

export interface ListRequest {
  campaign?: string | undefined;
  cursor?: string | undefined;
  limit: number;
}

/** The newest first. Those whose devices are still being picked are left out. */
export function listReservations(context: Context, { campaign, cursor, limit }: ListRequest) {
  const reservations: ReturnType<typeof describe>[] = [];
  let scanned = 0;
  for (const { rowId, reservation } of context.reservations.newestFirst(Number(cursor || Number.MAX_SAFE_INTEGER))) {
    const isWanted = campaign === undefined || reservation.campaign?.name === campaign;
    const isListed = isWanted && !reservation.picking && Date.now() < keptUntilMs(reservation);
    if (++scanned > MAX_SCANNED || (isListed && reservations.length === limit))
      return { reservations, cursor: String(rowId + 1) };
    if (isListed) reservations.push(describe(reservation));
  }
  return { reservations, cursor: null };
}
