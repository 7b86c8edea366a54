import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { MAX_HOURLY_RESULT_DAYS } from "../../platform/limits/campaigns.ts";
import { type Days, dayOf, daySchema, daysBetween, resolveDay } from "../calendar.ts";
import { readSpace } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { GROUPINGS, type Results } from "../dispatcher/results.ts";
import { resultsAsCsv, resultsSchema } from "./results.ts";
import { inSpace, outcomeCountsSchema, READERS, skippedSchema } from "./route-parts.ts";

const eligibility = z
  .object({ audience: z.int(), ...skippedSchema.shape, eligible: z.int() })
  .describe("The audience, what each filter removed from it, and who is left");
const share = z.number().nullable().describe("null where there is nothing to divide by");
const elapsed = share.describe("How much of the day's sending time has passed, by each device's own quiet hours");
const problem = z.string().optional().describe("Why its audience cannot be read");

const kpisSchema = z.object({
  day: z.string(),
  timeZone: z.string(),
  surveyed: z.string().nullable().describe("When the funnels and the reach were counted"),
  elapsed,
  spend: z.object({
    budget: z.number(),
    spendable: z.number().describe("The campaigns' spendable, less what the stopped ones have left"),
    spent: z.number(),
    due: z.number().describe("What an even pace would have spent by now"),
    share,
    target: z.number(),
  }),
  reach: z.object({
    devices: z.int(),
    reachable: z.int().describe("The devices, less those that are opted out or suppressed and were not reached"),
    reached: z.int(),
    share: share.describe("reached / reachable"),
    target: z.number(),
  }),
  campaigns: z.array(
    z.object({
      name: z.string(),
      budget: z.int(),
      spendable: z.int().describe("The budget, or what the audience could absorb under the policy if that is less"),
      spent: z.int(),
      held: z.int(),
      waived: z.number().describe("The worth of clicks past the budget, which were not charged"),
      budgetShare: share,
      share: share.describe("spent / spendable"),
      target: z.number(),
      elapsed,
      stopped: z.enum(["paused", "ended", "deleted"]).optional().describe("Why it can spend no more on the day"),
      problem,
      funnel: eligibility.nullable().describe("null if the audience could not be counted"),
      outcomes: outcomeCountsSchema,
    }),
  ),
  publishers: z.array(
    z.object({
      name: z.string(),
      dailyCapacity: z.int(),
      revenue: z.number(),
      sends: z.int(),
      clicks: z.int(),
      multiple: share.describe("revenue / dailyCapacity"),
      target: z.number(),
      deleted: z.literal(true).optional(),
      problem,
    }),
  ),
});

const query = {
  day: daySchema.optional().describe("The day whose KPIs are wanted, in the space's time zone. Left out, today"),
  from: daySchema.optional().describe("The first day of the results. Left out, the same as `to`"),
  to: daySchema.optional().describe("Their last day. Left out, today"),
  step: z.enum(["hour", "day"]).optional().describe("Left out, each row covers all the days"),
  by: z
    .enum(GROUPINGS)
    .optional()
    .describe("The one table that is wanted. Left out, all of them, or for CSV `campaign`"),
  format: z.enum(["json", "csv"]).optional().describe("In CSV, money is in whole units with six decimals"),
};

function checkDays({ from, to }: Days, step: string | undefined): void {
  if (from > to) throw new Problem(400, `from (${from}) is after to (${to}). Swap them.`);
  if (step !== "hour" || daysBetween(from, to) < MAX_HOURLY_RESULT_DAYS) return;
  throw new Problem(
    400,
    `Results by hour cover ${MAX_HOURLY_RESULT_DAYS} days at most. Ask for fewer, or use step=day.`,
  );
}

export const kpiRoute = defineRoute(
  {
    method: "get",
    ...inSpace("kpis"),
    summary: "A day's spend, reach and revenue against their targets, or the results of any days",
    description:
      "With `from`, `to`, `step`, `by` or `format=csv`, the reply is results by campaign, message, advertiser and publisher.",
    access: READERS,
    query,
    reply: z.union([kpisSchema.meta({ id: "Kpis" }), resultsSchema]),
    download: "text/csv",
  },
  async ({ env, params, query: { day, from, to, step, format, by = format === "csv" ? "campaign" : undefined } }) => {
    if (day && (from ?? to)) throw new Problem(400, "Give either day, or from and to.");
    const space = await readSpace(env, params.space);
    const today = dayOf(Date.now(), space.timeZone);
    const last = resolveDay(to ?? day ?? today, today);
    if (!(from ?? to ?? step ?? by)) return callDispatcher(env, space, async (stub) => await stub.kpis(space, last));
    const days = { from: resolveDay(from ?? last, today), to: last };
    checkDays(days, step);
    const results: Results = await callDispatcher(
      env,
      space,
      async (stub) => await stub.results(space, { ...days, step, by }),
    );
    return by && format === "csv" ? resultsAsCsv(results, by) : results;
  },
);
