// Runs the campaigns that have a webhook: at each tick, one turn for each.

import { isProblem } from "../../platform/http/problem.ts";
import { MAX_RESERVED, PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import type { Expression, Pin } from "../range/expression.ts";
import { type Context, today } from "./context.ts";
import { deliver, NO_TROUBLE, note, ping, type Sender, type Window } from "./delivery.ts";
import { pinWithEveryone, rulesFor, spanOfDay, survey } from "./eligibility.ts";
import { sendsOf } from "./ledger.ts";
import { audiencePace, budgetPace, DELIVERY_MS, publisherOffers, scheduleOf } from "./pacing.ts";
import { openTicks } from "./policy.ts";
import type { Reservation } from "./reservation-store.ts";
import { reserve } from "./reserving.ts";
import type { Campaign, Publisher } from "./schemas.ts";
import { blockOn, restMsOf } from "./terms.ts";

/** A Worker may wait on six connections at once. */
const SENDERS_AT_ONCE = 6;
/** A campaign that wants this share of its audience's sends has no people to spare. */
const SCARCE_SHARE = 0.5;

export const tickOf = (timeMs: number) => timeMs - (timeMs % PACER_TICK_MS);
export const isPaced = ({ webhook, paused }: Campaign) => webhook !== null && !paused;

/** What keeps the pacer from even trying a campaign. */
function obstacleTo(context: Context, campaign: Campaign): string | undefined {
  if (restMsOf(context, campaign.restSeconds) === 0) return "Set restSeconds in the policy or the campaign.";
  if (!context.store.secret(campaign.name)) return "Backups hold no secrets. PUT the campaign again to give it one.";
  return blockOn(context, campaign, Date.now())?.detail;
}

interface PacerStatus {
  state: "manual" | "paused" | "running" | "waiting" | "failing";
  detail: string | null;
}

export function pacerStatus(context: Context, campaign: Campaign): PacerStatus {
  if (!isPaced(campaign)) return { state: campaign.paused ? "paused" : "manual", detail: null };
  const obstacle = obstacleTo(context, campaign);
  if (obstacle) return { state: "waiting", detail: obstacle };
  const { trouble } = context.store.pacerMemos.get(campaign.name) ?? NO_TROUBLE;
  return { state: trouble ? "failing" : "running", detail: trouble };
}

interface Turn {
  campaign: Campaign;
  sender: Sender;
  audience: Expression;
  sendsToday: number;
  /** What its budget allows at this tick. */
  wanted: number;
  /** The eligible people whom it must leave for later ticks. */
  spared: number;
  isScarce: boolean;
}

/** The campaigns that can run and have not had this tick's turn. Their turn is spent here, whatever comes of it. */
function takeDue(context: Context, tickMs: number): Campaign[] {
  const { store } = context;
  const paced = [...store.campaigns.all().values()].filter(isPaced);
  if (paced.length > 0) store.openDay(today(context));
  const served = new Map(store.turns.get("")?.filter(([, turnMs]) => turnMs === tickMs));
  const due = paced.filter((campaign) => {
    const { retryAtMs } = store.pacerMemos.get(campaign.name) ?? NO_TROUBLE;
    return !served.has(campaign.name) && Date.now() >= retryAtMs && !obstacleTo(context, campaign);
  });
  for (const { name } of due) served.set(name, tickMs);
  if (due.length > 0) store.turns.put("", [...served]);
  return due;
}

/** The turns of the campaigns that have anyone to send to, those that have sent least today first. */
async function planTurns(context: Context, pin: Pin, campaigns: Campaign[], audiences: Expression[]): Promise<Turn[]> {
  const { store, space } = context;
  const day = today(context);
  const rules = rulesFor(context, day);
  const { quietHours, caps } = store.settings.policy;
  const ticks = openTicks(quietHours, space.timeZone, rules.day);
  const nowMs = Date.now();
  const { funnels, sends } = await survey(context, pin, audiences, rules, true);
  const turns = campaigns.flatMap((campaign, at) => {
    const schedule = scheduleOf(ticks, nowMs, restMsOf(context, campaign.restSeconds), caps);
    const { ledger, affordable } = store.budget(day, campaign, nowMs);
    if (schedule.ticksLeft === 0 || funnels[at].eligible === 0) return [];
    const sendsToday = sendsOf(ledger);
    const wanted = budgetPace(sendsToday, affordable, schedule);
    const supply = audiencePace(funnels[at], sends[at], schedule);
    if (wanted === 0 || supply === 0) return [];
    const sender = { ...campaign.webhook, secret: store.secret(campaign.name) } as Sender;
    const spared = Math.max(0, funnels[at].eligible - supply);
    const isScarce = wanted >= SCARCE_SHARE * supply;
    return { campaign, sender, audience: audiences[at], sendsToday, wanted, spared, isScarce };
  });
  return turns.sort((a, b) => a.sendsToday - b.sendsToday);
}

/** Pings each sender once, however many campaigns it serves. */
async function withSendersUp(context: Context, turns: Turn[]): Promise<Turn[]> {
  const down = new Set<Turn>();
  const bySender = Map.groupBy(turns, ({ sender }) => `${sender.secret} ${sender.allowPrivate} ${sender.url}`);
  await fanOut(bySender.values(), SENDERS_AT_ONCE, async (own) => {
    const trouble = await ping(context, own[0].campaign.name, own[0].sender);
    for (const turn of own) {
      if (trouble) down.add(turn);
      note(context.store, turn.campaign.name, { trouble: trouble ?? null });
    }
  });
  return turns.filter((turn) => !down.has(turn));
}

type PinnedPublisher = Publisher & { expression: Expression };

/** What the turns of one tick share. */
interface Round extends Window {
  pin: Pin;
  publishers: Map<string, PinnedPublisher>;
  turns: Turn[];
}

async function takeTurn(context: Context, { pin, publishers, turns, deadlineMs }: Round, turn: Turn) {
  const { campaign, audience } = turn;
  const day = today(context);
  // Counted again, because earlier turns have taken some of the same people.
  const { funnels, byRange } = await survey(context, pin, [audience], rulesFor(context, day));
  const limit = Math.min(turn.wanted, funnels[0].eligible - turn.spared, MAX_RESERVED);
  if (limit <= 0) return undefined;
  const earnings = context.store.earnings(day);
  const standings = Array.from(publishers.values(), ({ name, dailyCapacity }) => {
    return { name, dailyCapacity, revenue: earnings.get(name)?.revenue ?? 0 };
  });
  const offers = publisherOffers(standings, context.store.budget(day, campaign, Date.now()).cost).map((offer) => {
    return { ...offer, audience: (publishers.get(offer.name) as PinnedPublisher).expression };
  });
  const scarce = turns.filter((other) => other !== turn && other.isScarce).map((other) => other.audience);
  const key = `pacer:${campaign.name}:${crypto.randomUUID()}`;
  return reserve(
    context,
    key,
    { campaign: campaign.name, limit },
    {
      campaign,
      audience: { ...pin, expression: audience },
      deadlineMs,
      steering: { scarce, publishers: offers },
      eligibleByRange: byRange.map((part) => part.funnels[0].eligible),
      funnel: funnels[0],
    },
  );
}

export async function runTick(context: Context): Promise<void> {
  const { store, space } = context;
  const due = takeDue(context, tickOf(Date.now()));
  if (due.length === 0) return;
  const publishers = [...store.publishers.all().values()];
  const { pin, expressions } = await pinWithEveryone(
    context,
    [...due, ...publishers].map(({ audience }) => audience),
  );
  const readable = <Named>(all: Named[], from: number) =>
    all.flatMap((each, at) => {
      const expression = expressions[from + at];
      return isProblem(expression) ? [] : { ...each, expression };
    });
  for (const [at, { name }] of due.entries()) {
    const expression = expressions[at];
    if (isProblem(expression)) note(store, name, { trouble: expression.message });
  }
  const campaigns = readable(due, 0);
  const audiences = campaigns.map(({ expression }) => expression);
  const planned = await planTurns(context, pin, campaigns, audiences);
  const pingedMs = Date.now();
  const turns = await withSendersUp(context, planned);

  const failed = (turn: Turn) => (error: unknown) => {
    logFailure("pacer_turn_failed", error, { space: space.name, campaign: turn.campaign.name });
    if (isProblem(error) && error.status !== 409) note(store, turn.campaign.name, { trouble: error.message });
  };
  const round: Round = {
    pin,
    publishers: new Map(readable(publishers, due.length).map((publisher) => [publisher.name, publisher])),
    turns,
    pingedMs,
    deadlineMs: Math.min(Date.now() + DELIVERY_MS, spanOfDay(today(context), space.timeZone).toMs - 1),
  };
  const reserved: [Turn, Reservation][] = [];
  for (const turn of turns) {
    const reservation = await takeTurn(context, round, turn).catch(failed(turn));
    if (reservation) reserved.push([turn, reservation]);
  }
  await fanOut(reserved, SENDERS_AT_ONCE, ([turn, reservation]) =>
    deliver(context, reservation, turn.sender, round).catch(failed(turn)),
  );
}
