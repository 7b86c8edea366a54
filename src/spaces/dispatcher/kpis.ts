// A day's spend, reach and publishers' revenue, from its ledgers and from a count of its devices.
import { isProblem } from "../../platform/http/problem.ts";
import { KPI_DAYS_KEPT } from "../../platform/limits/campaigns.ts";
import { addDays } from "../calendar.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { sumSupply } from "../range/picks/eligibility.ts";
import { sendsOf } from "../range/picks/outcomes.ts";
import type { CampaignCounts, DayCounts } from "./campaign-store.ts";
import { type Context, today } from "./context.ts";
import { planAudiences } from "./eligibility.ts";
import { emptyLedger, NO_EARNINGS } from "./ledger.ts";
import { REVENUE_TARGET } from "./pacing.ts";
import { endMsOf, recountUntilMs, spanOfDay } from "./policy.ts";
import { countSchedules, elapsedShare, type ScheduledGroup } from "./schedules.ts";
import type { Campaign } from "./schemas.ts";
import { planRules, targetOrProblem } from "./targets.ts";

const SPEND_TARGET = 0.95;
const REACH_TARGET = 0.9;
const NOBODY = { expression: { or: [] } };

const sumOf = <Each>(all: Each[], figure: (each: Each) => number) => all.reduce((sum, each) => sum + figure(each), 0);

export type Kpis = ReturnType<typeof kpisOf>;

/** Why a campaign can spend no more on the day, as things stand now or stood at its end. */
function stoppedBy({ space }: Context, campaign: Campaign, day: string): CampaignCounts["stopped"] {
  if (endMsOf(campaign) <= Math.min(Date.now(), spanOfDay(day, space.timeZone).toMs - 1)) return "ended";
  return campaign.paused ? "paused" : undefined;
}

/** The price of sending to the whole audience as often as the rules allow, within any total budget. */
function absorbableBy({ store }: Context, campaign: Campaign, groups: ScheduledGroup[], day: string): number {
  const { ledger, cost, budget } = store.budget(day, campaign);
  const byRounds = sumOf(
    groups,
    (each) => (each.devices + (each.eligibility.maxedOut ?? 0)) * each.schedule.roundsInDay,
  );
  // `maxPerDevice` leaves at most so many sends for those who have not had them all.
  const byMax = campaign.maxPerDevice
    ? sendsOf(ledger) + sumOf(groups, ({ devices }) => devices) * campaign.maxPerDevice
    : Number.POSITIVE_INFINITY;
  const price = Math.floor(Math.min(byRounds, byMax) * cost);
  return campaign.totalBudget === undefined ? price : Math.min(price, budget);
}

export async function countDay(context: Context, day: string): Promise<DayCounts> {
  const { store } = context;
  const [campaigns, publishers] = [store.campaigns.values(), store.publishers.values()];
  const { snapshot, expressions } = await planAudiences(context, [...campaigns, ...publishers]);
  const rules = await planRules(context, campaigns);
  const targets = campaigns.map((campaign, at) => targetOrProblem(rules, expressions[at], campaign));
  const readable = targets.map((target, at) => ({ ...campaigns[at], target: isProblem(target) ? NOBODY : target }));
  // This is read before the count, because the Ranges keep the day for as long as that call tells them to.
  const keptUntilMs = recountUntilMs(context, day);
  const { byCampaign, reach } = await countSchedules(context, snapshot, readable, day);
  const counted = campaigns.map((campaign, at): CampaignCounts => {
    const [target, groups] = [targets[at], byCampaign[at]];
    const own = { name: campaign.name, budget: campaign.dailyBudget, stopped: stoppedBy(context, campaign, day) };
    if (isProblem(target)) return { ...own, absorbable: null, funnel: null, problem: target.message };
    const absorbable = absorbableBy(context, campaign, groups, day);
    return { ...own, absorbable, funnel: sumSupply(groups).eligibility, elapsed: elapsedShare(groups) };
  });
  const deleted = [...store.ledgers(day)].flatMap(([name, { budget }]): CampaignCounts[] =>
    campaigns.some((each) => each.name === name) || store.campaigns.get(name)
      ? []
      : [{ name, budget, absorbable: null, funnel: null, stopped: "deleted" }],
  );
  return {
    timeMs: Date.now(),
    ...reach,
    recountUntilMs: keptUntilMs,
    elapsed: elapsedShare(byCampaign.filter((_, at) => !counted[at].stopped).flat()),
    campaigns: [...counted, ...deleted],
    publishers: publishers.map(({ name, dailyCapacity }, at) => {
      const planned = expressions[campaigns.length + at];
      return { name, dailyCapacity, problem: isProblem(planned) ? planned.message : undefined };
    }),
  };
}

/** A closed day is opened again when some of its recipients are given back. Only its reach changes then. */
export async function countOpenDay(context: Context, day: string): Promise<DayCounts> {
  const fresh = await countDay(context, day);
  const closed = context.store.dayCounts.get(day);
  return closed ? { ...closed, reached: Math.min(closed.reached, fresh.reached) } : fresh;
}

/** Stores the counts of each day that has ended, because the Ranges keep its picks for only about a week. */
export async function closeDays(context: Context): Promise<void> {
  const { store } = context;
  const current = today(context);
  for (const day of store.openDays.names().filter((each) => each < current)) {
    store.dayCounts.put(day, await countOpenDay(context, day));
    store.openDays.delete(day);
    await forgetBefore(context, addDays(current, -KPI_DAYS_KEPT));
  }
}

/**
 * Deletes old days, and the history of campaigns that were deleted on them. The Ranges go first, so that after a failure the
 * Dispatcher still knows what is left to delete.
 */
async function forgetBefore({ env, space, store, transaction }: Context, day: string): Promise<void> {
  const names = store.deleted.names().filter((name) => (store.deleted.get(name)?.day as string) < day);
  if (names.length === 0 && !store.lastDayBefore(day)) return;
  await callRanges(env, space, await listRanges(env, space), (stub) => {
    // A restore can bring a deleted campaign back.
    return stub.forgetHistory(
      day,
      names.filter((name) => !store.campaigns.get(name)),
    );
  });
  transaction(() => store.forget(day, names));
}

const shareOf = (part: number, whole: number) => (whole > 0 ? part / whole : null);
const sortedNames = (...lists: Iterable<string>[]) => [...new Set(lists.flatMap((names) => [...names]))].sort();
const byName = <Named extends { name: string }>(all: Named[] = []) => new Map(all.map((each) => [each.name, each]));

function campaignKpis({ store }: Context, day: string, counts: DayCounts | undefined, isOver: boolean) {
  const ledgers = store.ledgers(day);
  const counted = byName(counts?.campaigns);
  return sortedNames(counted.keys(), ledgers.keys()).map((name) => {
    const own = counted.get(name);
    const ledger = ledgers.get(name) ?? emptyLedger(own?.budget ?? 0);
    const { budget, spent, held, waived, reserved, sent, failed, invalid, clicked } = ledger;
    const spendable = Math.max(spent, Math.min(budget, own?.absorbable ?? budget));
    return {
      name,
      budget,
      spendable,
      spent,
      held,
      waived,
      budgetShare: shareOf(spent, budget),
      share: shareOf(spent, spendable),
      target: SPEND_TARGET,
      elapsed: isOver ? 1 : (own?.elapsed ?? null),
      stopped: own?.stopped,
      problem: own?.problem,
      funnel: own?.funnel ?? null,
      outcomes: { reserved, sent, failed, invalid, clicked },
    };
  });
}

function publisherKpis({ store }: Context, day: string, counts: DayCounts | undefined) {
  const earnings = store.earnings(day);
  const planned = byName(counts?.publishers);
  return sortedNames(planned.keys(), earnings.keys()).map((name) => {
    const own = planned.get(name);
    const { sends, clicks, revenue, lastCapacity } = earnings.get(name) ?? NO_EARNINGS;
    const dailyCapacity = own?.dailyCapacity ?? lastCapacity ?? 0;
    return {
      name,
      dailyCapacity,
      sends,
      clicks,
      revenue,
      multiple: shareOf(revenue, dailyCapacity),
      target: REVENUE_TARGET,
      deleted: own ? undefined : (true as const),
      problem: own?.problem,
    };
  });
}

/** A campaign or publisher that was deleted still shows on the days when it had money. */
export function kpisOf(context: Context, day: string, counts: DayCounts | undefined) {
  const isOver = day < today(context);
  const campaigns = campaignKpis(context, day, counts, isOver);
  const elapsed = isOver ? 1 : (counts?.elapsed ?? null);
  const [budget, spent] = [sumOf(campaigns, (each) => each.budget), sumOf(campaigns, (each) => each.spent)];
  // What a stopped campaign has left can no longer be spent, so nothing more is due from it.
  const spendable = sumOf(campaigns, (each) => (each.stopped ? each.spent : each.spendable));
  const due = sumOf(campaigns, (each) => (each.stopped ? each.spent : each.spendable * (each.elapsed ?? elapsed ?? 0)));
  const { devices = 0, reached = 0, reachable = devices } = counts ?? {};
  return {
    day,
    timeZone: context.space.timeZone,
    surveyed: counts ? new Date(counts.timeMs).toISOString() : null,
    elapsed,
    spend: { budget, spendable, spent, due: Math.round(due), share: shareOf(spent, spendable), target: SPEND_TARGET },
    reach: { devices, reachable, reached, share: shareOf(reached, reachable), target: REACH_TARGET },
    campaigns,
    publishers: publisherKpis(context, day, counts),
  };
}
