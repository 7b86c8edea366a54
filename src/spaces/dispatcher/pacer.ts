// Runs the campaigns that have a webhook or go by Web Push.
// At each tick, each of them gets one turn: a reservation and its delivery.
import { isProblem } from "../../platform/http/problem.ts";
import { MAX_RESERVED, PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import type { Expression, ReadSnapshot } from "../range/expression.ts";
import { sumSupply } from "../range/picks/eligibility.ts";
import { sendsOf } from "../range/picks/outcomes.ts";
import type { Channel, Delivery } from "./channel.ts";
import { type Context, today } from "./context.ts";
import { webhookChannel } from "./delivery.ts";
import { countEligible, planAudiences } from "./eligibility.ts";
import { audiencePace, budgetPace, DELIVERY_MS, publisherOffers, weighTicks } from "./pacing.ts";
import { endMsOf, findBlocker, restMsOf, spanOfDay } from "./policy.ts";
import { pushChannel, reportPushSetUp } from "./pusher.ts";
import { reserve } from "./reserving.ts";
import { countSchedules, type Targeted } from "./schedules.ts";
import type { Campaign, Publisher } from "./schemas.ts";
import { planRules, targetOrProblem } from "./targets.ts";

/** A Worker may wait on six connections at once. */
const SENDERS_AT_ONCE = 6;
/** A campaign that wants this much of what its audience can take is short of devices, so the others pick those last. */
const SCARCE_RATIO = 0.5;

export const tickOf = (timeMs: number) => timeMs - (timeMs % PACER_TICK_MS);
const hasEnded = (campaign: Campaign) => Date.now() >= endMsOf(campaign);
export const isPaced = (campaign: Campaign) =>
  Boolean(campaign.webhook ?? campaign.delivery) && !campaign.paused && !hasEnded(campaign);

type Planned<Owner> = Owner & { expression: Expression };

interface Turn {
  campaign: Targeted;
  channel: Channel;
  sendsToday: number;
  /** The sends that its budget allows at this tick. */
  wanted: number;
  /** How many eligible devices it must leave for later ticks. */
  leftForLater: number;
  isScarce: boolean;
}

/** What the turns of one tick have in common. */
interface Tick {
  snapshot: ReadSnapshot;
  publishers: Planned<Publisher>[];
  turns: Turn[];
  deadlineMs: number;
}

/** The channel through which a campaign is delivered, or why it cannot be. */
function channelOf(context: Context, { name, webhook }: Campaign): Channel | string {
  if (!webhook) return pushChannel(context);
  const secret = context.store.secret(name);
  if (!secret) return "Backups hold no secrets. PUT the campaign again to give it one.";
  return webhookChannel(context, { ...webhook, secret });
}

/** Why a campaign gets no turn now, or undefined if it may have one. */
function reasonToWait(context: Context, campaign: Campaign): string | undefined {
  if (restMsOf(context, campaign.restSeconds) === 0) return "Set restSeconds in the policy or the campaign.";
  const channel = channelOf(context, campaign);
  if (typeof channel === "string") return channel;
  return findBlocker(context, campaign)?.detail ?? lackOfMoney(context, campaign);
}

/** Why a campaign cannot pay for anything on any day, or undefined if it can. */
function lackOfMoney({ store }: Context, { name, dailyBudget, pricing: { per, amount } }: Campaign) {
  const price = `the price of one ${per}, ${amount} millionths`;
  if (dailyBudget < amount) return `The dailyBudget of ${dailyBudget} millionths is less than ${price}.`;
  return store.totalLeft(name) < amount ? `What is left of the totalBudget is less than ${price}.` : undefined;
}

export function pacerStatus(context: Context, campaign: Campaign) {
  if (hasEnded(campaign)) return { state: "ended", detail: null } as const;
  if (!isPaced(campaign)) return { state: campaign.paused ? "paused" : "manual", detail: null } as const;
  const reason = reasonToWait(context, campaign);
  if (reason) return { state: "waiting", detail: reason } as const;
  const { error } = context.store.pacerState(campaign.name);
  return { state: error ? "failing" : "running", detail: error } as const;
}

export async function runTick(context: Context): Promise<void> {
  const { store, space } = context;
  const due = takeDueCampaigns(context, tickOf(Date.now()));
  if (due.length === 0) return;
  await reportPushSetUp(context, due);
  const publishers = store.publishers.values();
  const { snapshot, expressions } = await planAudiences(context, [...due, ...publishers]);
  const deadlineMs = Math.min(Date.now() + DELIVERY_MS, spanOfDay(today(context), space.timeZone).toMs - 1);
  const rules = await planRules(context, due, { untilMs: deadlineMs });
  const targeted = due.flatMap((campaign, at) => {
    const target = targetOrProblem(rules, expressions[at], campaign);
    if (isProblem(target)) store.changePacerState(campaign.name, { error: target.message });
    return isProblem(target) ? [] : { ...campaign, target };
  });
  const readable = publishers.flatMap((publisher, at) => {
    const expression = expressions[due.length + at];
    return isProblem(expression) ? [] : { ...publisher, expression };
  });
  const planned = await planTurns(context, snapshot, targeted);
  const pingedMs = Date.now();
  const turns = await withSendersUp(context, planned);
  const tick = { snapshot, publishers: readable, turns, deadlineMs };

  const recordFailure = (campaign: string) => (error: unknown) => {
    logFailure("pacer_turn_failed", error, { space: space.name, campaign });
    // A 409 means that the campaign was paused or quiet hours began, which its status shows anyway.
    if (isProblem(error) && error.status !== 409) store.changePacerState(campaign, { error: error.message });
  };
  // Every campaign reserves before any is delivered, so that a slow sender does not delay the others' picks.
  const deliveries: (Delivery & { channel: Channel })[] = [];
  for (const turn of turns) {
    const { campaign, channel } = turn;
    const reservation = await reserveForTurn(context, tick, turn).catch(recordFailure(campaign.name));
    if (reservation)
      deliveries.push({
        campaign,
        reservation,
        channel,
        pingedMs,
        deadlineMs: Math.min(deadlineMs, endMsOf(campaign)),
      });
  }
  await fanOut(deliveries, SENDERS_AT_ONCE, (each) =>
    each.channel.deliver(each).catch(recordFailure(each.campaign.name)),
  );
}

/** The campaigns that can run and have not had a turn at this tick. The turn is recorded first, so a crash cannot repeat it. */
function takeDueCampaigns(context: Context, tickMs: number): Campaign[] {
  const { store } = context;
  const paced = store.campaigns.values().filter(isPaced);
  if (paced.length > 0) store.openDay(today(context));
  const served = new Map(store.lastTurns.get()?.filter(([, turnMs]) => turnMs === tickMs));
  const due = paced.filter((campaign) => {
    const isBackingOff = Date.now() < store.pacerState(campaign.name).retryAtMs;
    return !served.has(campaign.name) && !isBackingOff && !reasonToWait(context, campaign);
  });
  for (const { name } of due) served.set(name, tickMs);
  if (due.length > 0) store.lastTurns.put("", [...served]);
  return due;
}

/** A turn for each campaign that has anyone to send to. Those that have sent least today come first. */
async function planTurns(context: Context, snapshot: ReadSnapshot, campaigns: Targeted[]): Promise<Turn[]> {
  const { store } = context;
  const day = today(context);
  const { byCampaign } = await countSchedules(context, snapshot, campaigns, day);
  const turns = campaigns.flatMap((campaign, at) => {
    const parts = byCampaign[at];
    const awake = parts.filter(({ isAwake }) => isAwake);
    const { eligibility } = sumSupply(awake);
    if (eligibility.eligible === 0) return [];
    const { ledger, affordable } = store.budget(day, campaign);
    const sendsToday = sendsOf(ledger);
    const wanted = budgetPace(sendsToday, affordable, weighTicks(parts));
    const supply = awake.reduce((sum, part) => sum + audiencePace(part.eligibility, part.sends, part.schedule), 0);
    const channel = channelOf(context, campaign);
    if (wanted === 0 || supply === 0 || typeof channel === "string") return [];
    const leftForLater = Math.max(0, eligibility.eligible - supply);
    return { campaign, channel, sendsToday, wanted, leftForLater, isScarce: wanted >= SCARCE_RATIO * supply };
  });
  return turns.sort((a, b) => a.sendsToday - b.sendsToday);
}

/** The turns whose senders answer a ping. A sender is pinged once, however many campaigns it serves. */
async function withSendersUp(context: Context, turns: Turn[]): Promise<Turn[]> {
  const down = new Set<Turn>();
  const bySender = Map.groupBy(turns, ({ channel }) => channel.key);
  await fanOut(bySender.values(), SENDERS_AT_ONCE, async (own) => {
    const error = await own[0].channel.ping(own[0].campaign.name);
    for (const turn of own) {
      if (error) down.add(turn);
      context.store.changePacerState(turn.campaign.name, { error: error ?? null });
    }
  });
  return turns.filter((turn) => !down.has(turn));
}

async function reserveForTurn(context: Context, { snapshot, publishers, turns, deadlineMs }: Tick, turn: Turn) {
  const { campaign } = turn;
  const { name, target } = campaign;
  const day = today(context);
  // Counted again, because earlier turns have taken some of the same devices.
  const counted = await countEligible(context, snapshot, target);
  const limit = Math.min(turn.wanted, counted.eligibility.eligible - turn.leftForLater, MAX_RESERVED);
  if (limit <= 0) return undefined;
  const earnings = context.store.earnings(day);
  const withRevenue = publishers.map((each) => ({ ...each, revenue: earnings.get(each.name)?.revenue ?? 0 }));
  const offers = publisherOffers(withRevenue, context.store.budget(day, campaign).cost);
  const priorities = {
    scarce: turns.filter((other) => other !== turn && other.isScarce).map((other) => other.campaign.target.expression),
    publishers: offers.map(({ name, sends, expression }) => ({ name, sends, audience: expression })),
  };
  const paced = { campaign, audience: { ...snapshot, ...target }, counted, priorities, deadlineMs };
  return reserve(context, `pacer:${name}:${crypto.randomUUID()}`, { campaign: name, limit }, paced);
}
