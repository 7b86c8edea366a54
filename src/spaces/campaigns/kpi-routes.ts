import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { dayOf, daySchema, resolveDay } from "../calendar.ts";
import { askDispatcher, inSpace, outcomeCountsSchema, READERS, skippedSchema } from "./route-parts.ts";

const eligibility = z
  .object({ audience: z.int(), ...skippedSchema.shape, eligible: z.int() })
  .describe("The audience, what each filter removed from it in this order, and who is left");
const share = z.number().nullable().describe("null where there is nothing to divide by");

const kpisSchema = z.object({
  day: z.string(),
  timeZone: z.string(),
  surveyed: z.string().nullable().describe("When the funnels and the reach were counted"),
  spend: z.object({ budget: z.number(), spendable: z.number(), spent: z.number(), share, target: z.number() }),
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
    }),
  ),
});

export const kpiRoute = defineRoute(
  {
    method: "get",
    ...inSpace("kpis"),
    summary: "A day's spend, reach and publishers' revenue against their targets, with each campaign's funnel",
    access: READERS,
    query: { day: daySchema.optional().describe("In the space's time zone. Left out, today") },
    reply: kpisSchema,
  },
  (call) =>
    askDispatcher(call, async (stub, space) => {
      return await stub.kpis(space, resolveDay(call.query.day ?? "today", dayOf(Date.now(), space.timeZone)));
    }),
);
