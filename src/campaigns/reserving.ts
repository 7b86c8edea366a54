// Holds budget, has the Ranges pick, and turns the hold into a charge. Any step can be run again after a crash.
import { createHash, randomBytes } from "node:crypto";
import { daysBetween } from "../audiences/calendar.ts";
import { pinAudience } from "../audiences/pin.ts";
import { digest } from "../platform/digest.ts";
import { PICKING_DEADLINE_MS } from "../platform/limits/campaigns.ts";
import { Problem } from "../platform/problem.ts";
import { callRange } from "../spaces/range-calls.ts";
import type { PinnedAudience } from "../spaces/range-expression.ts";
import { changeLedger, type Desk, enterPick, inLaneOf, today } from "./desk.ts";
import { type Funnel, sumFunnels } from "./funnel.ts";
import type { Pick } from "./picks/pick-log.ts";
import type { Steering } from "./range.ts";
import type { Reserved } from "./replies.ts";
import { type Reservation, tallyOf } from "./reservation-store.ts";
import type { ReservationRequest } from "./schemas.ts";
import { rulesFor, survey } from "./survey.ts";
import { blockOn, checkUnblocked, termsOf } from "./terms.ts";

/** What the pacer has worked out already. */
interface Paced {
  audience: PinnedAudience;
  steering: Steering;
  deadlineMs: number;
  eligibleByRange: number[];
  funnel: Funnel;
}

/** A number in [0, 1) that follows from the text. */
const fractionOf = (text: string) => createHash("sha256").update(text).digest().readUIntBE(0, 6) / 2 ** 48;

/** The Ranges that have anyone, in turn. Each is the first as often as it holds a share of the eligible. */
function rangesInTurn(ranges: number[], eligible: number[], key: string): number[] {
  let rank = fractionOf(`range ${key}`) * eligible.reduce((sum, count) => sum + count, 0);
  let first = 0;
  for (; first < ranges.length - 1 && rank >= eligible[first]; first++) rank -= eligible[first];
  const turns = ranges.map((_, turn) => (first + turn) % ranges.length);
  return turns.filter((at) => eligible[at] > 0).map((at) => ranges[at]);
}

function reply(count: number, funnel: Funnel, limit: number, quota: number, restUntilMs: number): Reserved {
  const { audience: _, eligible, ...skipped } = funnel;
  const limitedBy = count >= limit ? null : count >= quota ? "budget" : "audience";
  return { count, eligible, skipped, limitedBy, restUntil: new Date(restUntilMs).toISOString() };
}

export function replyFor({ parts, funnel, limit, quota, createdMs, restMs }: Reservation): Reserved {
  return reply(tallyOf(parts).reserved, funnel as Funnel, limit, quota, createdMs + restMs);
}

/** What `reserve` would give now. It stores nothing. */
export async function dryRun(desk: Desk, request: ReservationRequest): Promise<Reserved> {
  const { campaign, restMs, audience } = termsOf(desk, request);
  const { expression, ...pin } = await pinAudience(desk.env, desk.space, audience);
  const day = today(desk);
  const [funnel] = (await survey(desk, pin, [expression], rulesFor(desk, day))).funnels;
  const nowMs = Date.now();
  const block = blockOn(desk, campaign, nowMs);
  const affordable = campaign ? desk.books.purse(day, campaign, nowMs).affordable : request.limit;
  const quota = block ? 0 : Math.min(request.limit, affordable);
  const predicted = reply(Math.min(quota, funnel.eligible), funnel, request.limit, quota, nowMs + restMs);
  return block ? { ...predicted, limitedBy: block.reason } : predicted;
}

export function reserve(desk: Desk, key: string, request: ReservationRequest, paced?: Paced): Promise<Reservation> {
  const bodyHash = digest(JSON.stringify(request));
  const work = async () => {
    const earlier = desk.store.get(key);
    if (earlier && earlier.bodyHash !== bodyHash) {
      throw new Problem(409, `The key ${key} was used with another body. Send that body, or use a new key.`);
    }
    if (earlier) return earlier.picking ? resumePicking(desk, earlier) : earlier;
    const terms = termsOf(desk, request);
    checkUnblocked(desk, terms.campaign);
    const audience = paced?.audience ?? (await pinAudience(desk.env, desk.space, terms.audience));
    const { ranges, funnel } = await planRanges(desk, key, audience, paced);
    await desk.armRecovery();
    const plan = { key, bodyHash, funnel, paced: paced && { delivering: true } };
    const reservation = desk.transaction(() => open(desk, request, ranges, plan));
    return pickPeople(desk, reservation, audience, paced);
  };
  // A campaign's reservations take turns, or budget held by one that finds few people would be denied to the next.
  return inLaneOf(desk, key, () =>
    request.campaign ? desk.lanes.run(`the campaign ${request.campaign}`, work) : work(),
  );
}

/** A lone Range counts as it picks, which saves a call. */
async function planRanges(desk: Desk, key: string, { expression, ...pin }: PinnedAudience, paced?: Paced) {
  if (paced) return { ranges: rangesInTurn(pin.ranges, paced.eligibleByRange, key), funnel: paced.funnel };
  if (pin.ranges.length === 1) return { ranges: pin.ranges, funnel: null };
  const { funnels, byRange } = await survey(desk, pin, [expression], rulesFor(desk, today(desk)));
  const eligible = byRange.map((part) => part.funnels[0].eligible);
  return { ranges: rangesInTurn(pin.ranges, eligible, key), funnel: funnels[0] };
}

/** Stores the reservation and holds its budget. The terms are read afresh, since they may have changed meanwhile. */
function open(
  desk: Desk,
  request: ReservationRequest,
  ranges: number[],
  plan: { [Field in "key" | "bodyHash" | "funnel" | "paced"]: Reservation[Field] },
): Reservation {
  const { books } = desk;
  const { campaign, restMs, audience } = termsOf(desk, request);
  checkUnblocked(desk, campaign);
  const createdMs = Date.now();
  const day = today(desk);
  const picking = { audience, ranges, held: 0 };
  const reservation: Reservation = {
    ...plan,
    id: randomBytes(12).toString("base64url"),
    createdMs,
    day,
    restMs,
    limit: request.limit,
    quota: request.limit,
    publisher: request.publisher ?? null,
    campaign: null,
    picking,
    parts: [],
    claimed: 0,
  };
  if (campaign) {
    const { name, pricing } = campaign;
    const { ledger, affordable } = books.purse(day, campaign, createdMs);
    reservation.quota = Math.min(request.limit, affordable);
    // The messages go on from where the day's last reservation left off, and each day starts with another.
    const firstMessage = ledger.reserved + daysBetween("1970-01-01", day);
    const messages = campaign.messages.map(({ id, weight }) => ({ id, weight }));
    reservation.campaign = { name, pricing, messages, firstMessage };
    picking.held = pricing.per === "send" ? reservation.quota * pricing.amount : 0;
    books.putLedger(day, name, { ...ledger, held: ledger.held + picking.held });
  }
  if (restMs > books.settings.longestRestMs) books.changeSettings({ longestRestMs: restMs });
  books.openDay(day);
  desk.store.add(reservation, createdMs);
  return reservation;
}

/** Finishes an interrupted reservation. If it is late or may no longer send, it keeps those it has and picks no more. */
export async function resumePicking(desk: Desk, reservation: Reservation): Promise<Reservation> {
  const { picking, createdMs, restMs, campaign, paced } = reservation;
  if (!picking) return reservation;
  await desk.armRecovery();
  const nowMs = Date.now();
  const isLate = nowMs >= createdMs + Math.min(restMs, PICKING_DEADLINE_MS);
  const isBlocked = blockOn(desk, campaign ? desk.books.campaigns.get(campaign.name) : undefined, nowMs);
  const audience = isLate || isBlocked || paced ? undefined : await pinAudience(desk.env, desk.space, picking.audience);
  return pickPeople(desk, reservation, audience);
}

/**
 * Asks each Range in turn for all who are still wanted. A Range answers a repeat with its first pick, so a second run
 * gives every Range the same quota as the first, and no quota needs storing.
 */
async function pickPeople(desk: Desk, reservation: Reservation, pinned?: PinnedAudience, paced?: Paced) {
  const { id, key, restMs, publisher, picking } = reservation;
  const picks: [range: number, Pick][] = [];
  const terms = { id, restMs, publisher, start: fractionOf(key), handedOutByMs: paced?.deadlineMs ?? 0 };
  let quota = reservation.quota;
  for (const range of picking?.ranges ?? []) {
    const order = pinned && { ...terms, audience: pinned, quota, steering: paced?.steering };
    const pick = await callRange(desk.env, desk.space, range, async (stub) => {
      return order ? await stub.pick({ ...order, rules: rulesFor(desk, today(desk)) }) : await stub.closePick(id);
    });
    picks.push([range, pick]);
    for (const share of pick.shares) quota -= share.reserved;
    if (quota === 0) break;
  }
  desk.transaction(() => {
    changeLedger(desk.books, reservation, (ledger) => {
      ledger.held -= picking?.held ?? 0;
    });
    for (const [range, pick] of picks) enterPick(desk.books, reservation, range, pick);
    reservation.funnel ??= sumFunnels(picks.map(([, pick]) => pick.funnel));
    reservation.picking = undefined;
    desk.store.save(reservation, Date.now());
  });
  return reservation;
}
