import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_ACTIVITY_POINTS, MAX_RETENTION_CELLS } from "../../platform/limits/audiences.ts";
import { type Days, daySchema, Periods, STEPS } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges } from "../range/calls.ts";
import type { Expression } from "../range/expression.ts";
import type { Window } from "../range/reports.ts";
import { shortField } from "./activity-days.ts";
import { openPlanner } from "./plan.ts";

/** Periods shown when `from` is left out. */
const USUAL_PERIODS = { day: 30, week: 12, month: 12 };

export const spanQuery = {
  from: daySchema.optional(),
  to: daySchema.optional(),
  step: z.enum(STEPS).default("day"),
  event: nameSchema.optional(),
};
type Span = z.output<z.ZodObject<typeof spanQuery>>;

async function openReport(env: Env, space: SpaceInfo, { from, to, step, event }: Span) {
  const planner = await openPlanner(env, space, [], event === undefined ? [] : [event]);
  const { today } = planner.kept;
  const periods = new Periods(step, space.weekStart);
  const last = periods.numberOf(to ?? today);
  const first = from === undefined ? last - USUAL_PERIODS[step] + 1 : periods.numberOf(from);
  if (from !== undefined && from > (to ?? today)) {
    throw new Problem(400, `from (${from}) is after to (${to ?? today}). Give the earlier day as from.`);
  }
  return { planner, snapshot: planner.view.snapshot, today, periods, first, last };
}

const sumAt = (replies: Float64Array[], index: number) => replies.reduce((sum, counts) => sum + counts[index], 0);
const newOn = ({ from, to }: Days): Expression => ({ new: { from, to } });

/** Each point counts the `rolling` periods that end with its own. */
export async function activityReport(env: Env, space: SpaceInfo, query: Span & { rolling: number }) {
  const { event, rolling, step } = query;
  const { planner, snapshot, today, periods, first, last } = await openReport(env, space, query);
  if (last - first >= MAX_ACTIVITY_POINTS) {
    throw new Problem(
      422,
      `That is ${last - first + 1} ${step}s, and a series has at most ${MAX_ACTIVITY_POINTS}. Use a shorter span or a longer step.`,
    );
  }
  const covered = periods.list(first - rolling + 1, last);
  const windows = covered.slice(rolling - 1).map((_, at): Window => [at, at + rolling]);
  const active = covered.map((period) => planner.active(period, event));
  const fresh = covered.map((period, at) => (event ? { and: [newOn(period), active[at]] } : newOn(period)));
  const replies = await callRanges(env, space, snapshot.ranges, (range) =>
    range.countWindows(snapshot, [active, fresh], windows),
  );
  const [activeCounts, newCounts] = [0, 1].map((list) => replies.map((reply) => reply[list]));
  return windows.map(([start, end], at) => ({
    period: covered[end - 1].period,
    from: covered[start].from,
    to: covered[end - 1].to,
    partial: covered[end - 1].to >= today,
    ...shortField(planner.view.shortDays, [{ from: covered[start].from, to: covered[end - 1].to }]),
    active: sumAt(activeCounts, at),
    new: sumAt(newCounts, at),
  }));
}

/** With `event`, a device is retained by doing it. Cohorts do not depend on it. */
export async function retentionReport(
  env: Env,
  space: SpaceInfo,
  query: Span & { cohort: "new" | "active"; periods?: number },
) {
  const { planner, snapshot, today, periods, first, last } = await openReport(env, space, query);
  const rows = last - first + 1;
  const fitting = Math.max(1, Math.floor(MAX_RETENTION_CELLS / rows));
  const columns = query.periods ?? Math.min(Math.max(rows, USUAL_PERIODS[query.step] + 1), fitting);
  if (rows > MAX_ACTIVITY_POINTS || rows * columns > MAX_RETENTION_CELLS) {
    throw new Problem(
      422,
      `That is ${rows} cohorts of ${columns} periods, and a table has at most ${MAX_ACTIVITY_POINTS} cohorts and ${MAX_RETENTION_CELLS} cells. Use a shorter span, a longer step or fewer periods.`,
    );
  }
  const cohorts = periods.list(first, last);
  const over = periods.list(first, Math.min(last + columns - 1, periods.numberOf(today) - 1));
  const table = {
    cohorts: cohorts.map((period) => (query.cohort === "new" ? newOn(period) : planner.active(period))),
    periods: over.map((period) => planner.active(period, query.event)),
    columns,
  };
  const replies = await callRanges(env, space, snapshot.ranges, (range) => range.countCohorts(snapshot, table));
  return cohorts.map((cohort, row) => ({
    ...cohort,
    partial: cohort.to >= today,
    ...shortField(planner.view.shortDays, [cohort, ...over.slice(row, row + columns)]),
    size: sumAt(replies, row * (columns + 1)),
    retained: Array.from({ length: columns }, (_, column) =>
      row + column < over.length ? sumAt(replies, row * (columns + 1) + 1 + column) : null,
    ),
  }));
}
