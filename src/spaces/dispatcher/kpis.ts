// A day's spend, reach and publishers' revenue, from its ledgers and from a count of its devices.
import { isProblem } from "../../platform/http/problem.ts";
import { KPI_DAYS_KEPT } from "../../platform/limits/campaigns.ts";
import { addDays } from "../calendar.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { reachable } from "../range/picks/eligibility.ts";
import { sendsOf } from "../range/picks/outcomes.ts";
import type { DayCounts } from "./campaign-store.ts";
import { type Context, today } from "./context.ts";
import { countTargets, planAudiences } from "./eligibility.ts";
import { emptyLedger, NO_EARNINGS } from "./ledger.ts";
import { REVENUE_TARGET, scheduleOf } from "./pacing.ts";
import { openTicks, recountUntilMs, restMsOf, spanOfDay, ticksOf } from "./policy.ts";
import { planRules, targetOrProblem } from "./targets.ts";

const SPEND_TARGET = 0.95;
const REACH_TARGET = 0.9;
const NOBODY = { expression: { or: [] } };

export type Kpis = ReturnType<typeof kpisOf>;

export async function countDay(context: Context, day: string): Promise<DayCounts> {
  const { store, space } = context;
  const campaigns = store.campaigns.values();
  const { snapshot, expressions } = await planAudiences(context, campaigns);
  const rules = await planRules(context, campaigns);
  const targets = campaigns.map((campaign, at) => targetOrProblem(rules, expressions[at], campaign));
  const readable = targets.map((target) => (isProblem(target) ? NOBODY : target));
  const recounting = { recountUntilMs: recountUntilMs(context, day) };
  const { byTarget, ...reach } = await countTargets(context, snapshot, readable, day);
  const { quietHours, caps } = store.settings.policy;
  const ticks = openTicks(quietHours, space.timeZone, spanOfDay(day, space.timeZone));
  const timeMs = Date.now();
  return {
    timeMs,
    ...reach,
    ...recounting,
    campaigns: campaigns.map((campaign, at) => {
      const { name, dailyBudget: budget } = campaign;
      if (isProblem(targets[at])) return { name, budget, absorbable: null, funnel: null };
      const [{ eligibility }] = byTarget[at];
      const { roundsInDay } = scheduleOf(
        ticksOf(campaign, ticks),
        timeMs,
        restMsOf(context, campaign.restSeconds),
        caps,
      );
      const { ledger, cost, budget: allowed } = store.budget(day, campaign);
      const devices = reachable(eligibility);
      // `maxPerDevice` leaves at most so many sends for those who have not had them all.
      const byMax = campaign.maxPerDevice
        ? sendsOf(ledger) + devices * campaign.maxPerDevice
        : Number.POSITIVE_INFINITY;
      const sends = Math.min((devices + (eligibility.maxedOut ?? 0)) * roundsInDay, byMax);
      const absorbable = Math.min(
        Math.floor(sends * cost),
        campaign.totalBudget === undefined ? Number.MAX_VALUE : allowed,
      );
      return { name, budget, absorbable, funnel: eligibility };
    }),
    publishers: store.publishers.values().map(({ name, dailyCapacity }) => ({ name, dailyCapacity })),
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

/** Deletes old days, and the history of campaigns that were deleted on them. The Ranges go first, so a failure is made good. */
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

/** A campaign or publisher that was deleted still shows on the days when it had money. */
export function kpisOf({ store, space }: Context, day: string, counts: DayCounts | undefined) {
  const ledgers = store.ledgers(day);
  const counted = byName(counts?.campaigns);
  const campaigns = sortedNames(counted.keys(), ledgers.keys()).map((name) => {
    const ledger = ledgers.get(name) ?? emptyLedger(counted.get(name)?.budget ?? 0);
    const { budget, spent, held, waived, reserved, sent, failed, invalid, clicked } = ledger;
    const spendable = Math.max(spent, Math.min(budget, counted.get(name)?.absorbable ?? budget));
    return {
      ...{ name, budget, spendable, spent, held, waived },
      ...{ budgetShare: shareOf(spent, budget), share: shareOf(spent, spendable), target: SPEND_TARGET },
      funnel: counted.get(name)?.funnel ?? null,
      outcomes: { reserved, sent, failed, invalid, clicked },
    };
  });
  const earnings = store.earnings(day);
  const planned = byName(counts?.publishers);
  const publishers = sortedNames(planned.keys(), earnings.keys()).map((name) => {
    const dailyCapacity = planned.get(name)?.dailyCapacity ?? 0;
    const { sends, clicks, revenue } = earnings.get(name) ?? NO_EARNINGS;
    return {
      name,
      dailyCapacity,
      sends,
      clicks,
      revenue,
      multiple: shareOf(revenue, dailyCapacity),
      target: REVENUE_TARGET,
    };
  });
  const [budget, spendable, spent] = (["budget", "spendable", "spent"] as const).map((field) =>
    campaigns.reduce((sum, campaign) => sum + campaign[field], 0),
  );
  const { devices = 0, reached = 0, reachable: mayReach = devices } = counts ?? {};
  return {
    day,
    timeZone: space.timeZone,
    surveyed: counts ? new Date(counts.timeMs).toISOString() : null,
    spend: { budget, spendable, spent, share: shareOf(spent, spendable), target: SPEND_TARGET },
    reach: { devices, reachable: mayReach, reached, share: shareOf(reached, mayReach), target: REACH_TARGET },
    campaigns,
    publishers,
  };
}
