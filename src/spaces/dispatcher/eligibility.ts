// What the Dispatcher asks the Space and the Ranges before it decides anything.

import { isProblem, type Problem } from "../../platform/http/problem.ts";
import { type Audience, termsOf } from "../audiences/audience.ts";
import { openPlanner } from "../audiences/pin.ts";
import { addDays, startOfDayMs } from "../calendar.ts";
import { flushAssigned } from "../devices/dictionary.ts";
import { callRanges } from "../range/calls.ts";
import type { Expression, Pin } from "../range/expression.ts";
import type { Rules } from "../range/picks/rests.ts";
import type { Context } from "./context.ts";
import { sumFunnels } from "./funnel.ts";
import type { Span } from "./policy.ts";

/** Working a day's span out takes a dozen time zone look-ups, and nearly every call asks about the same day. */
let lastSpan = { day: "", timeZone: "", span: { fromMs: 0, toMs: 0 } };

export function spanOfDay(day: string, timeZone: string): Span {
  if (day !== lastSpan.day || timeZone !== lastSpan.timeZone) {
    const span = { fromMs: startOfDayMs(day, timeZone), toMs: startOfDayMs(addDays(day, 1), timeZone) };
    lastSpan = { day, timeZone, span };
  }
  return lastSpan.span;
}

export function rulesFor({ store, space }: Context, day: string): Rules {
  const { policy, gapRaisedUntilMs } = store.settings;
  // Rests under way may be shorter than a gap that has just been raised, so for a while the gap is also a cap.
  const gap = Date.now() < gapRaisedUntilMs ? [{ sends: 1, windowSeconds: policy.restSeconds }] : [];
  return { caps: [...policy.caps, ...gap], day: spanOfDay(day, space.timeZone) };
}

type Pinned = { pin: Pin; expressions: (Expression | Problem)[] };

/** Pins audiences together. One that can no longer be read, such as a deleted set's, gives its Problem and spares the rest. */
async function pinEach(context: Context, audiences: Audience[]): Promise<Pinned> {
  const { env, space } = context;
  const terms = audiences.flatMap(termsOf);
  const sets = [...new Set(terms.flatMap((term) => term.set ?? []))];
  const events = [...new Set(terms.flatMap((term) => term.active?.event ?? []))];
  try {
    const planner = await openPlanner(env, space, sets, events);
    return { pin: planner.view.pin, expressions: audiences.map((audience) => planner.plan(audience)) };
  } catch (error) {
    if (!isProblem(error) || error.status >= 429 || audiences.length === 0) throw error;
    if (audiences.length === 1) return { pin: (await pinEach(context, [])).pin, expressions: [error] };
    const half = audiences.length >> 1;
    const first = await pinEach(context, audiences.slice(0, half));
    const second = await pinEach(context, audiences.slice(half));
    return { pin: first.pin, expressions: [...first.expressions, ...second.expressions] };
  }
}

/** As `pinEach`, for work that must see every device that has been acknowledged. */
export async function pinWithEveryone(context: Context, audiences: Audience[]): Promise<Pinned> {
  await flushAssigned(context.env, context.space);
  return pinEach(context, audiences);
}

/** For each audience its funnel and sends, and the reach: added up over the Ranges, and for each of them. */
export async function survey(
  { env, space }: Context,
  pin: Pin,
  audiences: Expression[],
  rules: Rules,
  withDay = false,
) {
  const byRange = await callRanges(env, space, pin.ranges, async (range) => {
    return await range.survey(pin, audiences, rules, withDay);
  });
  const sum = (count: (part: (typeof byRange)[number]) => number) =>
    byRange.reduce((all, part) => all + count(part), 0);
  return {
    funnels: audiences.map((_, at) => sumFunnels(byRange.map(({ funnels }) => funnels[at]))),
    sends: audiences.map((_, at) => sum(({ sends }) => sends[at])),
    devices: sum(({ devices }) => devices),
    reachable: sum(({ reachable }) => reachable),
    reached: sum(({ reached }) => reached),
    byRange,
  };
}
