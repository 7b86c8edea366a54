import { z } from "@hono/zod-openapi";
import { streamUpload } from "../../platform/http/body.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { nameSchema, timeSchema } from "../../platform/http/schemas.ts";
import { MAX_ACTIVITY_POINTS, MAX_FUNNEL_STEPS, MAX_ROLLING_PERIODS } from "../../platform/limits/audiences.ts";
import { MB } from "../../platform/units.ts";
import { dayOf, daySchema, resolveDay } from "../calendar.ts";
import { importQuery } from "../devices/schemas.ts";
import { openSpace, readSpace, SPACE_READERS, spaceParams } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { checkKept, keptDays, noteShortDays, shortSchema, turnedAway } from "./activity-days.ts";
import { breakdownFields, withGroups } from "./breakdown.ts";
import { eventImportReply, importEvents } from "./event-import.ts";
import { download } from "./members.ts";
import { planAudience } from "./plan.ts";
import { propertiesSchema, setProperties } from "./properties.ts";
import { activityReport, funnelReport, retentionReport, spanQuery } from "./reports.ts";
import { exporting, replacing } from "./route-parts.ts";
import { resolveSelection, selectionReply, selectionReplySchema, selectionSchema } from "./selection.ts";
import { replaceWithUpload } from "./upload.ts";
import { markDays, receiptOf } from "./writes.ts";

/** A batch's text, its IDs, its columns and what is sent to the Ranges. */
const IMPORT_BYTES = 18 * MB;

const columnName = z.string().min(1).max(200).optional();
const oneDay = { path: "/v1/spaces/{space}/activity/{day}", params: { ...spaceParams, day: daySchema } };
const report = { method: "get", params: spaceParams, access: SPACE_READERS } as const;
const period = z.object({
  period: z.string(),
  from: z.string(),
  to: z.string(),
  partial: z.boolean(),
  short: shortSchema,
});
const periodCount = (most: number) => z.coerce.number("use a number of periods").int().min(1).max(most);

export const activityRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/spaces/{space}/activity",
      summary: "Mark devices active, now or at a given time, and as having done an event or having properties",
      access: ["devices"],
      params: spaceParams,
      listsIds: true,
      body: selectionSchema.safeExtend({
        time: z.union([timeSchema, daySchema], "use RFC 3339, such as 2027-01-02T10:00:00Z, or a day").optional(),
        event: nameSchema.optional(),
        properties: propertiesSchema.optional(),
      }),
      reply: selectionReplySchema.extend({ day: z.string() }),
    },
    async ({ env, request, params, body }) => {
      const space = await openSpace(env, params.space);
      const kept = keptDays(Date.now(), space.timeZone);
      const { time = "today", event, properties } = body;
      const day = time.includes("T") ? dayOf(Date.parse(time), space.timeZone) : resolveDay(time, kept.today);
      checkKept(day, kept);
      const resolution = await resolveSelection(env, space, body);
      const { offsets, errors } = resolution;
      if (turnedAway(space, errors).length > 0) await noteShortDays(env, space, [day]);
      if (errors.length < offsets.length) {
        const details = [body.time ?? "", event ?? "", ...(properties ? [JSON.stringify(properties)] : [])];
        const receipt = receiptOf(request, offsets, ...details);
        if (properties) await setProperties(env, space, offsets, properties, { day, receipt });
        await markDays(env, space, [{ day, event, offsets }], receipt);
      }
      return { day, ...selectionReply(resolution) };
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/spaces/{space}/activity/import",
      summary: "Import a table of events over any days, with the devices' properties",
      description: "Bad rows are reported by line while the rest goes through. It can be sent again.",
      access: ["devices"],
      params: spaceParams,
      query: {
        ...importQuery,
        timeColumn: columnName.describe("The column that has the times"),
        eventColumn: columnName.describe("The column that has the events"),
        event: nameSchema.optional().describe("The event of rows that name none"),
        properties: z.string().optional().describe("The only columns that are properties, separated by commas"),
      },
      upload: "CSV or NDJSON of id, time, optional event and properties, plain or compressed",
      reply: eventImportReply,
    },
    async ({ env, request, memory, params, query }) => {
      const space = await (query.dryRun ? readSpace : openSpace)(env, params.space);
      return importEvents(env, space, streamUpload(request, memory, IMPORT_BYTES), query);
    },
  ),
  defineRoute({ ...replacing, ...oneDay, summary: "Replace who was active on a day, all at once" }, async (context) => {
    const { env, params, query } = context;
    const space = await openSpace(env, params.space);
    const kept = keptDays(Date.now(), space.timeZone);
    const day = resolveDay(params.day, kept.today);
    checkKept(day, kept);
    return replaceWithUpload(context, space, { kind: "day", name: day }, query);
  }),
  defineRoute(
    { ...exporting, ...oneDay, summary: "Export who was active on a day" },
    async ({ env, params, query }) => {
      const space = await readSpace(env, params.space);
      const audience = await planAudience(env, space, { active: { from: params.day, to: params.day } });
      return download(env, space, audience, query.format);
    },
  ),
  defineRoute(
    {
      ...report,
      path: "/v1/spaces/{space}/activity",
      summary: "Active and new devices for each day, week or month",
      description: "Periods are whole. With `rolling`, each point counts that many periods, ending with its own.",
      query: { ...spanQuery, rolling: periodCount(MAX_ROLLING_PERIODS).default(1) },
      reply: withGroups({ timeZone: z.string(), points: z.array(period.extend({ active: z.int(), new: z.int() })) }),
    },
    async (call) => activityReport(call, await readSpace(call.env, call.params.space), call.query),
  ),
  defineRoute(
    {
      ...report,
      path: "/v1/spaces/{space}/retention",
      summary: "How many of each period's new or active devices were active in the periods after it",
      description: "`retained[0]` is the cohort's own period. A period that is not over yet is null.",
      query: {
        ...spanQuery,
        cohort: z.enum(["new", "active"]).default("new"),
        periods: periodCount(MAX_ACTIVITY_POINTS).optional(),
      },
      reply: withGroups({
        timeZone: z.string(),
        cohorts: z.array(period.extend({ size: z.int(), retained: z.array(z.int().nullable()) })),
      }),
    },
    async (call) => retentionReport(call, await readSpace(call.env, call.params.space), call.query),
  ),
  defineRoute(
    {
      ...report,
      method: "post",
      path: "/v1/spaces/{space}/funnel",
      summary: "How many devices did each of some events, on or after the day of the one before",
      body: z.strictObject({
        steps: z.array(nameSchema, "use a list of events").min(1).max(MAX_FUNNEL_STEPS),
        from: daySchema,
        to: daySchema,
        withinDays: z.int().min(0).optional().describe("The most days by which a step may follow the first"),
        ...breakdownFields,
      }),
      reply: withGroups({ counts: z.array(z.int()), short: shortSchema }),
    },
    async (call) => funnelReport(call, await readSpace(call.env, call.params.space), call.body),
  ),
  defineRoute(
    {
      ...report,
      path: "/v1/spaces/{space}/events",
      summary: "List the events, each with its first and last day",
      reply: z.object({
        events: z.array(z.object({ name: z.string(), from: z.string().optional(), to: z.string().optional() })),
      }),
    },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      const events = await callSpace(env, space, (stub) => stub.listCatalogue("event"));
      return { events: events.map(({ name, days }) => ({ name, ...days })) };
    },
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/spaces/{space}/events/{event}",
      summary: "Forget an event. Those who did it stay active",
      access: ["devices"],
      params: { ...spaceParams, event: nameSchema },
    },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      await callSpace(env, space, (stub) => stub.deleteFromCatalogue("event", params.event));
    },
  ),
];
