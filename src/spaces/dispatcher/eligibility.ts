// Counts who could be picked from some audiences, without picking anyone.
import { isProblem, type Problem } from "../../platform/http/problem.ts";
import type { Audience } from "../audiences/audience.ts";
import { openPlanner } from "../audiences/plan.ts";
import { flushOutboxes } from "../devices/dictionary.ts";
import { callRanges } from "../range/calls.ts";
import type { Expression, ReadSnapshot } from "../range/expression.ts";
import { sumEligibility, sumSupply, type Target } from "../range/picks/eligibility.ts";
import { type Context, today } from "./context.ts";
import { sendWindows } from "./policy.ts";

type Planned = { snapshot: ReadSnapshot; expressions: (Expression | Problem)[] };

type Owner = { audience: Audience; delivery?: "webpush" | undefined };

/** The audience of a campaign or a publisher. Web Push can reach only those who have a subscription. */
export const audienceOf = ({ audience, delivery }: Owner): Audience =>
  delivery ? { and: [audience, { subscribed: true }] } : audience;

/**
 * Plans the audiences of some campaigns or publishers on one read snapshot, which has every device acknowledged so far.
 * An audience that cannot be read, for example because its set was deleted, gives a Problem in place of an expression.
 */
export async function planAudiences(context: Context, owners: Owner[]): Promise<Planned> {
  await flushOutboxes(context.env, context.space);
  const audiences = owners.map(audienceOf);
  return planEach(context, audiences);
}

/** One unreadable audience fails the whole call, so the list is halved until each such audience stands alone. */
export async function planEach(context: Context, audiences: Audience[]): Promise<Planned> {
  try {
    const planner = await openPlanner(context.env, context.space, audiences);
    return { snapshot: planner.view.snapshot, expressions: audiences.map((audience) => planner.plan(audience)) };
  } catch (error) {
    if (!isProblem(error) || error.status >= 429 || audiences.length === 0) throw error;
    if (audiences.length === 1) return { snapshot: (await planEach(context, [])).snapshot, expressions: [error] };
    const half = audiences.length >> 1;
    const first = await planEach(context, audiences.slice(0, half));
    const second = await planEach(context, audiences.slice(half));
    return { snapshot: first.snapshot, expressions: [...first.expressions, ...second.expressions] };
  }
}

export function orThrow(planned: Expression | Problem): Expression {
  if (isProblem(planned)) throw planned;
  return planned;
}

/** One target's eligibility, and how many eligible devices each of the snapshot's Ranges has. */
export async function countEligible(context: Context, snapshot: ReadSnapshot, target: Target) {
  const windows = sendWindows(context, today(context));
  const byRange = await callRanges(context.env, context.space, snapshot.ranges, async (range) => {
    return (await range.countEligible(snapshot, [target], { windows })).byTarget[0][0].eligibility;
  });
  return { eligibility: sumEligibility(byRange), eligibleByRange: byRange.map(({ eligible }) => eligible) };
}

/** Each target's supply on the day, in one part or in one for each of the `groups`, and the whole space's reach. */
export async function countTargets(
  context: Context,
  snapshot: ReadSnapshot,
  targets: Target[],
  day: string,
  groups?: Expression[],
) {
  const counting = { windows: sendWindows(context, day), withDay: true, groups };
  const byRange = await callRanges(context.env, context.space, snapshot.ranges, async (range) => {
    return await range.countEligible(snapshot, targets, counting);
  });
  const sum = (figure: "devices" | "reachable" | "reached") => byRange.reduce((all, part) => all + part[figure], 0);
  return {
    byTarget: targets.map((_, at) =>
      Array.from({ length: groups?.length ?? 1 }, (_, group) =>
        sumSupply(byRange.map(({ byTarget }) => byTarget[at][group])),
      ),
    ),
    devices: sum("devices"),
    reachable: sum("reachable"),
    reached: sum("reached"),
  };
}
