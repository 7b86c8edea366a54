// Holds budget, has the Ranges pick, and turns the hold into a charge. Any step can be run again after a crash.
import { randomBytes } from "node:crypto";
import { digest } from "../../platform/digest.ts";
import { Problem } from "../../platform/http/problem.ts";
import { PICKING_DEADLINE_MS } from "../../platform/limits/campaigns.ts";
import { splitSample } from "../../structures/roaring/sampling.ts";
import { pinAudience } from "../audiences/pin.ts";
import { callRange } from "../range/calls.ts";
import type { PinnedAudience } from "../range/expression.ts";
import type { Pick } from "../range/picks/pick-log.ts";
import type { Steering } from "../range/picks/picks.ts";
import { type Context, changeLedger, enterPick, today, withReservationLock } from "./context.ts";
import { rulesFor, survey } from "./eligibility.ts";
import { type Funnel, sumFunnels } from "./funnel.ts";
import { outcomesOf, type Reservation } from "./reservation-store.ts";
import type { Campaign, ReservationRequest } from "./schemas.ts";
import { blockOn, checkUnblocked, termsOf } from "./terms.ts";

/** What the pacer has worked out already. */
interface Paced {
  campaign: Campaign;
  audience: PinnedAudience;
  steering: Steering;
  deadlineMs: number;
  eligibleByRange: number[];
  funnel: Funnel;
}

/** The Ranges to ask in turn, with each one's part of the sample. A lone Range needs no `quotas`. */
interface RangePlan {
  ranges: number[];
  quotas?: number[];
}

/** Splits a sample among the Ranges that have anyone. The largest comes last, where it can make up for a shortfall. */
function splitAmongRanges(ranges: number[], eligible: number[] | undefined, quota: number): RangePlan {
  if (!eligible) return { ranges };
  const order = [...ranges.keys()].filter((at) => eligible[at] > 0).sort((a, b) => eligible[a] - eligible[b]);
  const quotas = splitSample(
    order.map((at) => eligible[at]),
    quota,
  );
  return { ranges: order.map((at) => ranges[at]), quotas };
}

function reply(count: number, funnel: Funnel, limit: number, quota: number, restUntilMs: number) {
  const { audience: _, eligible, ...skipped } = funnel;
  const limitedBy = count >= limit ? null : count >= quota ? ("budget" as const) : ("audience" as const);
  return { count, eligible, skipped, limitedBy, restUntil: new Date(restUntilMs).toISOString() };
}

export function replyFor({ parts, funnel, limit, quota, createdMs, restMs }: Reservation) {
  return reply(outcomesOf(parts).reserved, funnel as Funnel, limit, quota, createdMs + restMs);
}

/** What `reserve` would give now. It stores nothing. */
export async function dryRun(context: Context, request: ReservationRequest) {
  const { campaign, restMs, audience } = termsOf(context, request);
  const { expression, ...pin } = await pinAudience(context.env, context.space, audience);
  const day = today(context);
  const [funnel] = (await survey(context, pin, [expression], rulesFor(context, day))).funnels;
  const nowMs = Date.now();
  const block = blockOn(context, campaign, nowMs);
  const affordable = campaign ? context.store.budget(day, campaign, nowMs).affordable : request.limit;
  const quota = block ? 0 : Math.min(request.limit, affordable);
  const predicted = reply(Math.min(quota, funnel.eligible), funnel, request.limit, quota, nowMs + restMs);
  return block ? { ...predicted, limitedBy: block.reason } : predicted;
}

export function reserve(
  context: Context,
  key: string,
  request: ReservationRequest,
  paced?: Paced,
): Promise<Reservation> {
  const bodyHash = digest(JSON.stringify(request));
  const work = async () => {
    const earlier = context.reservations.get(key);
    if (earlier && earlier.bodyHash !== bodyHash) {
      throw new Problem(409, `The key ${key} was used with another body. Send that body, or use a new key.`);
    }
    if (earlier) return earlier.picking ? resumePicking(context, earlier) : earlier;
    const terms = termsOf(context, request);
    const campaign = paced?.campaign ?? terms.campaign;
    checkUnblocked(context, campaign);
    const audience = paced?.audience ?? (await pinAudience(context.env, context.space, terms.audience));
    const countAndPick = async () => {
      const { eligible, funnel } = await countByRange(context, audience, paced);
      await context.armRecovery(terms.restMs);
      checkUnblocked(context, campaign);
      const plan = { key, bodyHash, funnel, paced: paced && { delivering: true } };
      const split = (quota: number) => splitAmongRanges(audience.ranges, eligible, quota);
      return pickPeople(
        context,
        context.transaction(() => open(context, request, split, plan)),
        audience,
        paced,
      );
    };
    // Each Range's quota follows from the count, so no other reservation may take people between the count and the pick.
    return audience.ranges.length > 1 ? context.mutexes.run("this space's Ranges", countAndPick) : countAndPick();
  };
  // A campaign's reservations take turns, or budget held by one that finds few people would be denied to the next.
  return withReservationLock(context, key, () =>
    request.campaign ? context.mutexes.run(`the campaign ${request.campaign}`, work) : work(),
  );
}

/** A lone Range counts as it picks, which saves a call. */
async function countByRange(context: Context, { expression, ...pin }: PinnedAudience, paced?: Paced) {
  if (paced) return { eligible: paced.eligibleByRange, funnel: paced.funnel };
  if (pin.ranges.length === 1) return { eligible: undefined, funnel: null };
  const { funnels, byRange } = await survey(context, pin, [expression], rulesFor(context, today(context)));
  return { eligible: byRange.map((part) => part.funnels[0].eligible), funnel: funnels[0] };
}

/** Stores the reservation and holds its budget. The terms are read afresh, since they may have changed meanwhile. */
function open(
  context: Context,
  request: ReservationRequest,
  split: (quota: number) => RangePlan,
  plan: { [Field in "key" | "bodyHash" | "funnel" | "paced"]: Reservation[Field] },
): Reservation {
  const { store } = context;
  const { campaign, restMs, audience } = termsOf(context, request);
  const createdMs = Date.now();
  const day = today(context);
  let held = 0;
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
    parts: [],
    claimed: 0,
    handedOut: plan.paced ? undefined : 0,
  };
  if (campaign) {
    const { name, pricing } = campaign;
    const { ledger, affordable } = store.budget(day, campaign, createdMs);
    reservation.quota = Math.min(request.limit, affordable);
    const messages = campaign.messages.map(({ id, weight }) => ({ id, weight }));
    reservation.campaign = { name, id: campaign.id, pricing, messages };
    held = pricing.per === "send" ? reservation.quota * pricing.amount : 0;
    store.putLedger(day, name, { ...ledger, held: ledger.held + held });
  }
  reservation.picking = { audience, ...split(reservation.quota), held };
  if (restMs > store.settings.longestRestMs) store.changeSettings({ longestRestMs: restMs });
  store.openDay(day);
  context.reservations.add(reservation, createdMs);
  return reservation;
}

/** Finishes an interrupted reservation. If it is late or may no longer send, it keeps those it has and picks no more. */
export async function resumePicking(context: Context, reservation: Reservation): Promise<Reservation> {
  const { picking, createdMs, restMs, campaign, paced } = reservation;
  if (!picking) return reservation;
  await context.armRecovery(restMs);
  const nowMs = Date.now();
  const isLate = nowMs >= createdMs + Math.min(restMs, PICKING_DEADLINE_MS);
  const isBlocked = blockOn(context, campaign, nowMs);
  const audience =
    isLate || isBlocked || paced ? undefined : await pinAudience(context.env, context.space, picking.audience);
  return pickPeople(context, reservation, audience);
}

/**
 * Asks each Range in turn for all who are still wanted, less the quotas of the Ranges after it, so that a shortfall
 * passes to the next. A Range answers a repeat with its first pick, so a second run asks each for the same number.
 */
async function pickPeople(context: Context, reservation: Reservation, pinned?: PinnedAudience, paced?: Paced) {
  const { id, restMs, publisher, picking } = reservation;
  const { ranges = [], quotas = [] } = picking ?? {};
  const picks: [range: number, Pick][] = [];
  const terms = { id, restMs, publisher, handedOutByMs: paced?.deadlineMs ?? 0 };
  let wanted = reservation.quota;
  for (const [at, range] of ranges.entries()) {
    const quota = quotas.slice(at + 1).reduce((left, later) => left - later, wanted);
    // A lone Range is asked even for nobody, because its reply holds the funnel.
    if (quota === 0 && reservation.funnel) continue;
    const order = pinned && { ...terms, audience: pinned, quota, steering: paced?.steering };
    const pick = await callRange(context.env, context.space, range, async (stub) => {
      return order ? await stub.pick({ ...order, rules: rulesFor(context, today(context)) }) : await stub.closePick(id);
    });
    picks.push([range, pick]);
    for (const share of pick.shares) wanted -= share.reserved;
  }
  context.transaction(() => {
    changeLedger(context.store, reservation, (ledger) => {
      ledger.held -= picking?.held ?? 0;
    });
    for (const [range, pick] of picks) enterPick(context.store, reservation, range, pick);
    reservation.funnel ??= sumFunnels(picks.map(([, pick]) => pick.funnel));
    reservation.picking = undefined;
    context.reservations.save(reservation, Date.now());
  });
  return reservation;
}
