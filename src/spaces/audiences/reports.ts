import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_ACTIVITY_POINTS, MAX_AUDIENCE_BITMAPS, MAX_RETENTION_CELLS } from "../../platform/limits/audiences.ts";
import { type Days, daySchema, daysBetween, eachDay, Periods, resolveDay, resolveDays, STEPS } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import type { Expression } from "../range/expression.ts";
import type { Window } from "../range/reports.ts";
import { type Audience, audienceParameter } from "./audience.ts";
import { type BreakdownOptions, breakdownFields, openReport, type ReportCall } from "./breakdown.ts";

/** Periods shown when `from` is left out. */
const USUAL_PERIODS = { day: 30, week: 12, month: 12 };

export const spanQuery = {
  from: daySchema.optional(),
  to: daySchema.optional(),
  step: z.enum(STEPS).default("day"),
  event: nameSchema.optional(),
  audience: audienceParameter.optional(),
  by: breakdownFields.by,
};
type Span = z.output<z.ZodObject<typeof spanQuery>>;

function checkInOrder({ from, to }: Days): void {
  if (from > to) throw new Problem(400, `from (${from}) is after to (${to}). Give the earlier day as from.`);
}

async function openPeriods(call: ReportCall, space: SpaceInfo, span: Span) {
  const { step, event } = span;
  const { planner, run } = await openReport(call, space, span, event === undefined ? [] : [event]);
  const { today } = planner.kept;
  const [from, to] = [span.from && resolveDay(span.from, today), resolveDay(span.to ?? "today", today)];
  if (from) checkInOrder({ from, to });
  const periods = new Periods(step, space.weekStart);
  const last = periods.numberOf(to);
  const first = from ? periods.numberOf(from) : last - USUAL_PERIODS[step] + 1;
  return { planner, run, today, periods, first, last };
}

const newOn = ({ from, to }: Days): Expression => ({ new: { from, to } });

/** Each point counts the `rolling` periods that end with its own. */
export async function activityReport(call: ReportCall, space: SpaceInfo, query: Span & { rolling: number }) {
  const { event, rolling, step } = query;
  const { planner, run, today, periods, first, last } = await openPeriods(call, space, query);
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
  const labels = windows.map(([start, end]) => {
    const [{ from }, { period, to }] = [covered[start], covered[end - 1]];
    return { period, from, to, partial: to >= today, ...planner.short([{ from, to }]) };
  });
  return run({ lists: [active, fresh], windows }, (counts) => ({
    timeZone: space.timeZone,
    points: labels.map((label, at) => ({ ...label, active: counts[at], new: counts[labels.length + at] })),
  }));
}

/** With `event`, a device is retained by doing it. Cohorts do not depend on it. */
export async function retentionReport(
  call: ReportCall,
  space: SpaceInfo,
  query: Span & { cohort: "new" | "active"; periods?: number },
) {
  const { planner, run, today, periods, first, last } = await openPeriods(call, space, query);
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
  const labels = cohorts.map((cohort, row) => ({
    ...cohort,
    partial: cohort.to >= today,
    ...planner.short([cohort, ...over.slice(row, row + columns)]),
  }));
  return run(table, (counts) => ({
    timeZone: space.timeZone,
    cohorts: labels.map((label, row) => ({
      ...label,
      size: counts[row * (columns + 1)],
      retained: Array.from({ length: columns }, (_, column) =>
        row + column < over.length ? counts[row * (columns + 1) + 1 + column] : null,
      ),
    })),
  }));
}

export async function funnelReport(
  call: ReportCall,
  space: SpaceInfo,
  query: Days & BreakdownOptions & { steps: string[]; withinDays?: number },
) {
  const { steps, withinDays } = query;
  const { planner, run } = await openReport(call, space, query, steps);
  const span = resolveDays(query, planner.kept.today);
  checkInOrder(span);
  const recorded = planner.recorded(span);
  if (steps.length * (daysBetween(recorded.from, recorded.to) + 1) > MAX_AUDIENCE_BITMAPS) {
    throw new Problem(
      422,
      `A funnel's steps times its days may be ${MAX_AUDIENCE_BITMAPS} at most. Use a shorter span.`,
    );
  }
  const days = eachDay(recorded).map((day) => steps.map((event) => planner.active({ from: day, to: day }, event)));
  return run({ days, steps: steps.length, withinDays }, (counts) => ({
    counts: [...counts],
    ...planner.short([span]),
  }));
}

export async function countByProperty(call: ReportCall, space: SpaceInfo, audience: Audience, by: string) {
  const { planner, within, run } = await openReport(call, space, { audience, by });
  // The audience is the one term that is counted, so it need not narrow the count as well.
  const report = { lists: [[within as Expression]], windows: [[0, 1] as Window] };
  return run(report, ([count]) => ({ count, ...planner.short() }), { within: undefined });
}
