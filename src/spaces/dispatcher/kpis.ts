import { isProblem } from "../../platform/http/problem.ts";
import { KPI_DAYS_KEPT } from "../../platform/limits/campaigns.ts";
import { addDays } from "../calendar.ts";
import { type Context, today } from "./context.ts";
import { pinWithEveryone, rulesFor, survey } from "./eligibility.ts";
import { type Funnel, reachable } from "./funnel.ts";
import { emptyLedger } from "./ledger.ts";
import { REVENUE_TARGET, scheduleOf } from "./pacing.ts";
import { openTicks } from "./policy.ts";
import { restMsOf } from "./terms.ts";

const SPEND_TARGET = 0.95;
const REACH_TARGET = 0.9;

/** What the ledgers cannot say about a day: who was there to be messaged, and what was planned. */
export interface DayCounts {
  timeMs: number;
  devices: number;
  /** Absent from the dayCounts of release 0.2.0. */
  reachable?: number;
  reached: number;
  campaigns: { name: string; budget: number; absorbable: number | null; funnel: Funnel | null }[];
  publishers: { name: string; dailyCapacity: number }[];
}

export async function countDay(context: Context, day: string): Promise<DayCounts> {
  const { store, space } = context;
  const campaigns = [...store.campaigns.all().values()];
  const { pin, expressions } = await pinWithEveryone(
    context,
    campaigns.map(({ audience }) => audience),
  );
  const rules = rulesFor(context, day);
  const audiences = expressions.map((expression) => (isProblem(expression) ? { or: [] } : expression));
  const { funnels, ...reach } = await survey(context, pin, audiences, rules, true);
  const { quietHours, caps } = store.settings.policy;
  const ticks = openTicks(quietHours, space.timeZone, rules.day);
  const timeMs = Date.now();
  return {
    timeMs,
    devices: reach.devices,
    reachable: reach.reachable,
    reached: reach.reached,
    campaigns: campaigns.map((campaign, at) => {
      const { name, dailyBudget: budget } = campaign;
      if (isProblem(expressions[at])) return { name, budget, absorbable: null, funnel: null };
      const { roundsInDay } = scheduleOf(ticks, timeMs, restMsOf(context, campaign.restSeconds), caps);
      const absorbable = Math.floor(reachable(funnels[at]) * roundsInDay * store.budget(day, campaign, timeMs).cost);
      return { name, budget, absorbable, funnel: funnels[at] };
    }),
    publishers: Array.from(store.publishers.all().values(), ({ name, dailyCapacity }) => ({ name, dailyCapacity })),
  };
}

/** A day that was closed and then opened again, because people were given back, changes only in its reach. */
export async function countOpenDay(context: Context, day: string): Promise<DayCounts> {
  const fresh = await countDay(context, day);
  const closed = context.store.dayCounts.get(day);
  return closed ? { ...closed, reached: Math.min(closed.reached, fresh.reached) } : fresh;
}

/** Takes the last counts of each day that has ended, while the Ranges still hold its picks. */
export async function closeDays(context: Context): Promise<void> {
  const { store } = context;
  const current = today(context);
  for (const day of store.openDays.names().filter((each) => each < current)) {
    store.dayCounts.put(day, await countOpenDay(context, day));
    store.openDays.delete(day);
    store.forgetDaysBefore(addDays(current, -KPI_DAYS_KEPT));
  }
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
    const earned = earnings.get(name) ?? { sends: 0, clicks: 0, revenue: 0 };
    return { name, dailyCapacity, ...earned, multiple: shareOf(earned.revenue, dailyCapacity), target: REVENUE_TARGET };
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
