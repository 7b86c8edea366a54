// How many people each campaign may take at one tick of the pacer, and for which publishers.
import { PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { type Funnel, reachable } from "./funnel.ts";
import type { Cap } from "./policy.ts";

/** A publisher's target, as a multiple of its daily capacity. */
export const REVENUE_TARGET = 2;
/** At one turn a publisher is first offered this part of its target, so that the needy rise together. */
const PUBLISHER_STEP = 1 / 20;

/**
 * How long after a tick its batches may be posted. The pacer's rests and windows run from the end of this, so that no
 * delay in posting shortens them.
 */
export const DELIVERY_MS = 0.8 * PACER_TICK_MS;

/** The day as the pacer sees it, in ticks outside quiet hours. */
export interface Schedule {
  ticksInDay: number;
  /** The current tick included. */
  ticksLeft: number;
  /** The most sends that the rest and the caps allow one person in the whole day. */
  roundsInDay: number;
  /** For each send that still fits, the last first: within how many ticks it must go for those after it to fit. */
  roundDeadlines: number[];
}

/** `openTicksMs` are the times of the day's ticks, in order. Without a rest, a person counts for one send a day. */
export function scheduleOf(openTicksMs: number[], nowMs: number, restMs: number, caps: readonly Cap[]): Schedule {
  const limits = [{ sends: 1, windowSeconds: (restMs || Number.POSITIVE_INFINITY) / 1000 }, ...caps];
  const ticksPast = openTicksMs.filter((tickMs) => tickMs + PACER_TICK_MS <= nowMs).length;
  // One person, sent to as late and as often as the limits allow.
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

/** This tick's even part of `remaining`. Rounding up must not run a small total ahead of the day. */
function evenPace(done: number, remaining: number, { ticksInDay, ticksLeft }: Schedule): number {
  const dueByNow = Math.ceil(((done + remaining) * (ticksInDay - ticksLeft + 1)) / ticksInDay);
  return Math.max(0, Math.min(Math.ceil(remaining / ticksLeft), dueByNow - done));
}

/** The sends that spread what is left of a budget evenly over what is left of the day. */
export function budgetPace(sendsToday: number, affordable: number, schedule: Schedule): number {
  if (!Number.isFinite(affordable)) return affordable;
  return evenPace(sendsToday, affordable, schedule);
}

/**
 * The sends that an audience should get at this tick from all campaigns together. A budget far beyond its audience
 * would otherwise use up everyone's caps in the morning, and leave nobody for the campaigns that are paced.
 */
export function audiencePace(funnel: Funnel, sendsToday: number, schedule: Schedule): number {
  const people = reachable(funnel);
  const { roundsInDay, roundDeadlines, ticksLeft } = schedule;
  const room = Math.min(people * roundsInDay - sendsToday, people * roundDeadlines.length);
  // Sends with a shorter rest than this schedule's can fill the day's rounds and still leave people free.
  const remaining = Math.max(room, funnel.eligible);
  const needed = Math.max(...roundDeadlines.map((ticks, roundsAfter) => (remaining - roundsAfter * people) / ticks));
  // An early round is hurried so that the later ones fit, but one that only just fits is not worth a burst.
  const hurried = Math.floor(Math.min(needed, (2 * remaining) / ticksLeft));
  return Math.max(hurried, evenPace(sendsToday, remaining, schedule));
}

export interface PublisherStanding {
  name: string;
  dailyCapacity: number;
  revenue: number;
}

/** Publishers, the furthest from their target first, each with the sends that it is offered before anyone gets more. */
export function publisherOffers(publishers: readonly PublisherStanding[], cost: number) {
  const attained = ({ revenue, dailyCapacity }: PublisherStanding) =>
    dailyCapacity > 0 ? revenue / dailyCapacity : Number.MAX_VALUE;
  return publishers
    .toSorted((a, b) => attained(a) - attained(b))
    .map(({ name, dailyCapacity, revenue }) => {
      const target = REVENUE_TARGET * dailyCapacity;
      const step = Math.min(Math.max(0, target - revenue), target * PUBLISHER_STEP);
      return { name, sends: cost > 0 ? Math.ceil(step / cost) : 0 };
    });
}
