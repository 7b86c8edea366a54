// Makes a reservation: holds budget, has the Ranges pick, and turns the hold into a charge.
// Any step can be run again after a crash.
import { randomBytes } from "node:crypto";
import { digest } from "../../platform/digest.ts";
import { Problem } from "../../platform/http/problem.ts";
import { PICKING_DEADLINE_MS } from "../../platform/limits/campaigns.ts";
import { HOUR_MS } from "../../platform/units.ts";
import { splitSample } from "../../structures/roaring/sampling.ts";
import type { Audience } from "../audiences/audience.ts";
import { planAudience } from "../audiences/plan.ts";
import { callRange } from "../range/calls.ts";
import type { ReadSnapshot } from "../range/expression.ts";
import { type Eligibility, sumEligibility, type Target } from "../range/picks/eligibility.ts";
import type { PickRecord } from "../range/picks/pick-log.ts";
import type { PickPriorities } from "../range/picks/picks.ts";
import { accountForPick } from "./accounting.ts";
import { type Context, today, withReservationLock } from "./context.ts";
import { audienceOf, countEligible } from "./eligibility.ts";
import { checkMaySend, findBlocker, findHandOutBlocker, restMsOf, sendWindows, spanOfDay } from "./policy.ts";
import { outcomesOf, type Reservation, restEndMs } from "./reservation-store.ts";
import type { Campaign, ReservationRequest } from "./schemas.ts";
import { planRules, targetOf } from "./targets.ts";

type Counted = Awaited<ReturnType<typeof countEligible>>;
type PlannedTarget = ReadSnapshot & Target;

/** What the pacer has already worked out for a reservation of its own. */
interface Paced {
  campaign: Campaign;
  audience: PlannedTarget;
  counted: Counted;
  priorities: PickPriorities;
  deadlineMs: number;
}

/** The campaign, the rest and the audience that a request comes to under the current settings. */
function resolveRequest(context: Context, request: ReservationRequest) {
  const campaign = request.campaign ? context.store.campaign(request.campaign) : undefined;
  const publisher = request.publisher ? context.store.publisher(request.publisher) : undefined;
  const restMs = restMsOf(context, request.restSeconds, campaign?.restSeconds, publisher?.restSeconds);
  if (restMs === 0) {
    throw new Problem(
      400,
      "Nothing would stop these devices being picked again. Give restSeconds here or in PUT /policy.",
    );
  }
  const named = [request.audience, campaign && audienceOf(campaign), publisher?.audience].filter(Boolean) as Audience[];
  return { campaign, publisher, restMs, audience: named.length === 1 ? named[0] : { and: named } };
}

type Targeting = Omit<ReturnType<typeof resolveRequest>, "restMs">;

async function planTarget(context: Context, { audience, campaign, publisher }: Targeting): Promise<PlannedTarget> {
  const planned = await planAudience(context.env, context.space, audience);
  const rules = await planRules(context, campaign ? [campaign] : [], { named: publisher !== undefined });
  return { ...planned, ...targetOf(rules, planned.expression, campaign, publisher) };
}

function reply(count: number, eligibility: Eligibility, limit: number, quota: number, restUntilMs: number) {
  const { audience: _, eligible, ...skipped } = eligibility;
  const limitedBy = count >= limit ? null : count >= quota ? "budget" : "audience";
  return { count, eligible, skipped, limitedBy, restUntil: new Date(restUntilMs).toISOString() } as const;
}

export function replyFor(reservation: Reservation) {
  const { parts, funnel, limit, quota } = reservation;
  return reply(outcomesOf(parts).reserved, funnel as Eligibility, limit, quota, restEndMs(reservation));
}

/** What `reserve` would give now. It stores nothing. */
export async function dryRun(context: Context, request: ReservationRequest) {
  const resolved = resolveRequest(context, request);
  const { campaign, restMs } = resolved;
  const target = await planTarget(context, resolved);
  const { eligibility } = await countEligible(context, target, target);
  const blocker = findBlocker(context, campaign, request.publisher);
  const affordable = campaign ? context.store.budget(today(context), campaign).affordable : request.limit;
  const quota = blocker ? 0 : Math.min(request.limit, affordable);
  const count = Math.min(quota, eligibility.eligible);
  const predicted = reply(count, eligibility, request.limit, quota, Date.now() + restMs);
  return blocker ? { ...predicted, limitedBy: blocker.reason } : predicted;
}

export function reserve(context: Context, key: string, request: ReservationRequest, paced?: Paced) {
  const work = () => reserveLocked(context, key, request, paced);
  // A campaign's reservations run one at a time. Otherwise one that finds few devices would hold budget that the next needs.
  return withReservationLock(context, key, () =>
    request.campaign ? context.mutexes.run(`the campaign ${request.campaign}`, work) : work(),
  );
}

async function reserveLocked(context: Context, key: string, request: ReservationRequest, paced?: Paced) {
  const bodyHash = digest(JSON.stringify(request));
  const earlier = context.reservations.get(key);
  if (earlier && earlier.bodyHash !== bodyHash) {
    throw new Problem(409, `The key ${key} was used with another body. Send that body, or use a new key.`);
  }
  if (earlier) return resumePicking(context, earlier);
  const resolved = resolveRequest(context, request);
  const campaign = paced?.campaign ?? resolved.campaign;
  checkMaySend(context, campaign, request.publisher);
  const audience = paced?.audience ?? (await planTarget(context, resolved));
  const { ranges } = audience;
  const countAndPick = async () => {
    // A lone Range counts as it picks, which saves a call.
    const counted = paced?.counted ?? (ranges.length === 1 ? null : await countEligible(context, audience, audience));
    await context.armRecovery(resolved.restMs);
    checkMaySend(context, campaign, request.publisher);
    const plan = { key, bodyHash, ranges, counted, isPaced: paced !== undefined };
    const reservation = context.transaction(() => holdBudget(context, request, plan));
    return pickDevices(context, reservation, audience, paced);
  };
  // Each Range's quota follows from the count, so no other reservation may take devices between the count and the pick.
  return ranges.length > 1 ? context.mutexes.run("this space's Ranges", countAndPick) : countAndPick();
}

/** Splits a sample among the Ranges that have anyone. The largest comes last, where it can make up for a shortfall. */
function splitAmongRanges(ranges: number[], eligible: number[], quota: number) {
  const order = [...ranges.keys()].filter((at) => eligible[at] > 0).sort((a, b) => eligible[a] - eligible[b]);
  const sizes = order.map((at) => eligible[at]);
  return { ranges: order.map((at) => ranges[at]), quotas: splitSample(sizes, quota) };
}

/** Stores a new reservation and sets its price aside. It reads the settings again, since the caller has waited. */
function holdBudget(
  context: Context,
  request: ReservationRequest,
  plan: { key: string; bodyHash: string; ranges: number[]; counted: Counted | null; isPaced: boolean },
): Reservation {
  const { store } = context;
  const { key, bodyHash, ranges, counted, isPaced } = plan;
  const { campaign, restMs, audience } = resolveRequest(context, request);
  const day = today(context);
  let held = 0;
  const reservation: Reservation = {
    key,
    bodyHash,
    id: randomBytes(12).toString("base64url"),
    createdMs: Date.now(),
    day,
    hour: Math.floor((Date.now() - spanOfDay(day, context.space.timeZone).fromMs) / HOUR_MS),
    restMs,
    limit: request.limit,
    quota: request.limit,
    publisher: request.publisher ?? null,
    campaign: null,
    funnel: counted?.eligibility ?? null,
    parts: [],
    rotation: Math.random(),
    claimed: 0,
    ...(isPaced ? { paced: { delivering: true } } : { handedOut: 0 }),
  };
  if (campaign) {
    const { name, advertiser, pricing } = campaign;
    const { ledger, affordable } = store.budget(day, campaign);
    reservation.quota = Math.min(request.limit, affordable);
    const messages = campaign.messages.map(({ id, weight }) => ({ id, weight }));
    reservation.campaign = { name, id: campaign.id, advertiser, pricing, messages };
    held = pricing.per === "send" ? reservation.quota * pricing.amount : 0;
    store.putLedger(day, name, { ...ledger, held: ledger.held + held });
  }
  const split = counted ? splitAmongRanges(ranges, counted.eligibleByRange, reservation.quota) : { ranges };
  reservation.picking = { audience, ...split, held };
  if (restMs > store.settings.longestRestMs) store.changeSettings({ longestRestMs: restMs });
  store.openDay(day);
  context.reservations.add(reservation);
  return reservation;
}

/** Finishes picking if it was interrupted. A reservation that is late, blocked or the pacer's keeps only those it has. */
export async function resumePicking(context: Context, reservation: Reservation): Promise<Reservation> {
  const { picking, createdMs, restMs, campaign, publisher, paced } = reservation;
  if (!picking) return reservation;
  await context.armRecovery(restMs);
  const isLate = Date.now() >= createdMs + Math.min(restMs, PICKING_DEADLINE_MS);
  if (isLate || paced || findHandOutBlocker(context, reservation)) return pickDevices(context, reservation);
  const { store } = context;
  const target = await planTarget(context, {
    audience: picking.audience,
    campaign: campaign ? store.campaign(campaign.name) : undefined,
    publisher: publisher === null ? undefined : store.publishers.get(publisher),
  });
  return pickDevices(context, reservation, target);
}

/**
 * Asks each Range in turn for all who are still wanted, less the quotas of the Ranges after it, so that a shortfall
 * passes to the next. A Range answers a repeat with its first pick, so a second run asks each for the same number.
 * Without an `audience`, it only collects the picks that were made before.
 */
async function pickDevices(context: Context, reservation: Reservation, audience?: PlannedTarget, paced?: Paced) {
  const { env, space, store } = context;
  const { id, day, hour, restMs, campaign, publisher, picking } = reservation;
  const { ranges = [], quotas = [], held = 0 } = picking ?? {};
  const picks: [range: number, PickRecord][] = [];
  const recorded =
    campaign && hour !== undefined ? { name: campaign.name, messages: campaign.messages, day, hour } : undefined;
  const common = {
    id,
    restMs,
    publisher,
    campaign: recorded,
    handedOutByMs: paced?.deadlineMs ?? 0,
    priorities: paced?.priorities,
  };
  let wanted = reservation.quota;
  for (const [at, range] of ranges.entries()) {
    const quota = quotas.slice(at + 1).reduce((left, later) => left - later, wanted);
    // A lone Range is asked even for nobody, because its reply is the only count of the eligible.
    if (quota === 0 && reservation.funnel) continue;
    const pick = await callRange(env, space, range, async (stub) => {
      if (!audience) return await stub.closePick(id);
      return await stub.pick({ ...common, audience, quota, windows: sendWindows(context, today(context)) });
    });
    picks.push([range, pick]);
    for (const share of pick.shares) wanted -= share.reserved;
  }
  context.transaction(() => {
    if (campaign) store.changeLedger(day, campaign.name, (ledger) => (ledger.held -= held));
    for (const [range, pick] of picks) accountForPick(context, reservation, range, pick);
    reservation.funnel ??= sumEligibility(picks.map(([, pick]) => pick.funnel));
    reservation.picking = undefined;
    context.reservations.save(reservation);
  });
  return reservation;
}
