// The pacer's arithmetic: how many devices each campaign may take at one tick, and for which publishers.
import { PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { type Eligibility, reachable } from "../range/picks/eligibility.ts";
import type { Cap } from "../range/picks/rests.ts";

/** A publisher's target, as a multiple of its daily capacity. */
export const REVENUE_TARGET = 2;
/** A turn first offers each publisher only this part of its target, so that all who are behind catch up together. */
const PUBLISHER_STEP = 1 / 20;

/**
 * How long after a tick its batches may be posted. The pacer's rests and caps run from the end of this, so that no
 * delay in posting shortens them.
 */
export const DELIVERY_MS = 0.8 * PACER_TICK_MS;

interface Ticks {
  ticksInDay: number;
  /** The current tick included. */
  ticksLeft: number;
}

/** A day's ticks outside quiet hours, and the rounds that fit in them. A round is one send to everyone in an audience. */
interface Schedule extends Ticks {
  /** The most sends that the rest and the caps allow one device in the whole day. */
  roundsInDay: number;
  /** For each round that still fits, the last one first: within how many ticks it must end for the later ones to fit. */
  roundDeadlines: number[];
}

/** `openTicksMs` are the times of the day's ticks, in order. Without a rest, one round a day is assumed. */
export function scheduleOf(openTicksMs: number[], nowMs: number, restMs: number, caps: readonly Cap[]): Schedule {
  const limits = [{ sends: 1, windowSeconds: (restMs || Number.POSITIVE_INFINITY) / 1000 }, ...caps];
  const ticksPast = openTicksMs.filter((tickMs) => tickMs + PACER_TICK_MS <= nowMs).length;
  // Going backwards from the end of the day, each round takes the latest tick that the rest and the caps allow.
  const rounds: number[] = [];
  for (let tick = openTicksMs.length - 1; tick >= 0; tick--) {
    const fits = limits.every(({ sends, windowSeconds }) => {
      const later = rounds.at(-sends);
      return later === undefined || openTicksMs[later] - openTicksMs[tick] >= windowSeconds * 1000 + DELIVERY_MS;
    });
    if (fits) rounds.push(tick);
  }
  return {
    ticksInDay: openTicksMs.length,
    ticksLeft: openTicksMs.length - ticksPast,
    roundsInDay: rounds.length,
    roundDeadlines: rounds.map((tick) => tick - ticksPast + 1).filter((ticks) => ticks > 0),
  };
}

/** This tick's even part of `remaining`. It is rounded up, but not so far that a small total is used up early in the day. */
function evenPace(done: number, remaining: number, { ticksInDay, ticksLeft }: Ticks): number {
  const dueByNow = Math.ceil(((done + remaining) * (ticksInDay - ticksLeft + 1)) / ticksInDay);
  return Math.max(0, Math.min(Math.ceil(remaining / ticksLeft), dueByNow - done));
}

/**
 * The ticks of an audience whose groups have their own quiet hours. Each tick weighs as much as the devices that are
 * awake at it, and the current one weighs 1, so a budget is spent when there is someone to spend it on.
 */
export function weighTicks(groups: { devices: number; isAwake: boolean; schedule: Ticks }[]): Ticks {
  const awake = groups.reduce((sum, { devices, isAwake }) => sum + (isAwake ? devices : 0), 0);
  const weigh = (field: keyof Ticks) =>
    groups.reduce((sum, each) => sum + each.devices * each.schedule[field], 0) / awake;
  return { ticksInDay: weigh("ticksInDay"), ticksLeft: weigh("ticksLeft") };
}

/** The sends that spread what is left of a budget evenly over what is left of the day. */
export function budgetPace(sendsToday: number, affordable: number, schedule: Ticks): number {
  if (!Number.isFinite(affordable)) return affordable;
  return evenPace(sendsToday, affordable, schedule);
}

/**
 * The sends that an audience should get at this tick from all campaigns together. A budget far beyond its audience
 * would otherwise use up everyone's caps in the morning, and leave nobody for the campaigns that are paced.
 */
export function audiencePace(eligibility: Eligibility, sendsToday: number, schedule: Schedule): number {
  const devices = reachable(eligibility);
  const { roundsInDay, roundDeadlines, ticksLeft } = schedule;
  const room = Math.min(devices * roundsInDay - sendsToday, devices * roundDeadlines.length);
  // Sends with a shorter rest than this campaign's can use up the day's rounds and still leave devices eligible.
  const remaining = Math.max(room, eligibility.eligible);
  const needed = Math.max(...roundDeadlines.map((ticks, roundsAfter) => (remaining - roundsAfter * devices) / ticks));
  // An early round goes faster so that the later ones fit, but at no more than twice the even pace.
  const hurried = Math.floor(Math.min(needed, (2 * remaining) / ticksLeft));
  return Math.max(hurried, evenPace(sendsToday, remaining, schedule));
}

/** Sorts publishers, the furthest from its target first, and adds the sends that each is offered before any gets more. */
export function publisherOffers<
  Each extends { dailyCapacity: number; revenue: number; revenueShare?: number | undefined },
>(all: Each[], cost: number) {
  const attained = ({ revenue, dailyCapacity, revenueShare }: Each) =>
    dailyCapacity > 0 && revenueShare !== 0 ? revenue / dailyCapacity : Number.MAX_VALUE;
  return all
    .toSorted((a, b) => attained(a) - attained(b))
    .map((publisher) => {
      const target = REVENUE_TARGET * publisher.dailyCapacity;
      const step = Math.min(Math.max(0, target - publisher.revenue), target * PUBLISHER_STEP);
      const earned = cost * (publisher.revenueShare ?? 1);
      return { ...publisher, sends: earned > 0 ? Math.ceil(step / earned) : 0 };
    });
}
