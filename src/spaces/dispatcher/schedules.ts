// Who a campaign can send to on a day, and when. The pacer spends by this, and the KPIs judge the spending by it.
import type { ReadSnapshot } from "../range/expression.ts";
import { reachable, type Target } from "../range/picks/eligibility.ts";
import type { Context } from "./context.ts";
import { countTargets, orThrow, planEach } from "./eligibility.ts";
import { scheduleOf } from "./pacing.ts";
import { isQuiet, openTicks, restMsOf, spanOfDay, ticksOf } from "./policy.ts";
import type { Campaign } from "./schemas.ts";
import { groupByClock } from "./zones.ts";

export type Targeted = Campaign & { target: Target };

/**
 * Counts each campaign's audience, in one group for each set of devices that have the same quiet hours. It also gives the
 * whole space's reach.
 */
export async function countSchedules(context: Context, snapshot: ReadSnapshot, campaigns: Targeted[], day: string) {
  const { store, space } = context;
  const { quietHours, caps } = store.settings.policy;
  const clocks = campaigns.length > 0 ? await groupByClock(context) : [];
  const audiences = clocks.map(({ audience }) => audience);
  const groups = clocks.length > 1 ? (await planEach(context, audiences)).expressions.map(orThrow) : undefined;
  const ticks = clocks.map(({ timeZone }) => openTicks(quietHours, timeZone, spanOfDay(day, space.timeZone)));
  const nowMs = Date.now();
  const targets = campaigns.map(({ target }) => target);
  const { byTarget, ...reach } = await countTargets(context, snapshot, targets, day, groups);
  const byCampaign = campaigns.map((campaign, at) =>
    byTarget[at].map((supply, group) => {
      const restMs = restMsOf(context, campaign.restSeconds);
      const schedule = scheduleOf(ticksOf(campaign, ticks[group]), nowMs, restMs, caps);
      const isAwake = schedule.ticksLeft > 0 && !isQuiet(quietHours, clocks[group].timeZone, nowMs);
      return { ...supply, devices: reachable(supply.eligibility), schedule, isAwake };
    }),
  );
  return { byCampaign, reach };
}

export type ScheduledGroup = Awaited<ReturnType<typeof countSchedules>>["byCampaign"][number][number];

/** The share of the groups' sending time that has passed, with each device counting the same. Null if they have none. */
export function elapsedShare(groups: ScheduledGroup[]): number | null {
  const weigh = (field: "ticksInDay" | "ticksLeft") =>
    groups.reduce((sum, { devices, schedule }) => sum + devices * schedule[field], 0);
  const whole = weigh("ticksInDay");
  return whole > 0 ? (whole - weigh("ticksLeft")) / whole : null;
}
