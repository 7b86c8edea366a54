import { z } from "@hono/zod-openapi";
import type { Access } from "../../platform/auth/access.ts";
import { shardSchema } from "../../platform/http/exposition.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { MAX_RECORDS_PAGE, SKETCH_SLOTS } from "../../platform/limits/metrics.ts";
import { DERIVED_DIMENSIONS, DIMENSIONS } from "./dimensions.ts";
import { domainsParams } from "./domain-params.ts";
import { exists } from "./lifecycle.ts";
import type { Subject } from "./questions/asking.ts";
import { changesSchema, findChanges } from "./questions/changes.ts";
import { chart, summarize } from "./questions/figures.ts";
import { filterQuery, parseFilter } from "./questions/filter.ts";
import { listRecords, recordsSchema } from "./questions/records.ts";
import { lengthSchema, type SpanQuery, secondsIn, spanOf, spanQuery, timeZoneQuery } from "./questions/spans.ts";
import { rank } from "./questions/top.ts";
import { monthSpan, readUsage, usageCsv, usageSchema } from "./questions/usage.ts";
import { seriesSchema, summarySchema, topSchema } from "./replies.ts";
import { isPattern, select, slotsOfShard } from "./selection.ts";
import { visibleDimensions } from "./visible-dimensions.ts";

const DEFAULT_CHANGES_WINDOW = "15m";

interface Call {
  env: Env;
  access: Access;
  params: { domain: string };
  query: SpanQuery;
  filters: Record<string, string[]>;
}

async function subjectOf({ env, access, params: { domain }, query, filters }: Call): Promise<Subject> {
  const [span, filter] = [spanOf(query), parseFilter(filters)];
  return { domain, selection: select(access, domain), span, filter, visible: await visibleDimensions(env, access) };
}

const question = { method: "get", access: ["read"], params: domainsParams, filters: filterQuery } as const;
const limit = (most: number, usual: number) => z.coerce.number<number>().int().min(1).max(most).default(usual);

export const questionRoutes = [
  defineRoute(
    {
      ...question,
      path: "/v1/domains/{domain}/summary",
      summary: "Counts, statuses, clients and durations",
      description: "If the domain cannot be reached, the all-time summary comes from its last snapshot, marked stale.",
      query: spanQuery,
      reply: summarySchema,
    },
    async (call) => summarize(call.env, await subjectOf(call)),
  ),
  defineRoute(
    {
      ...question,
      path: "/v1/domains/{domain}/top/{dimension}",
      summary: "A top list, with bounds between which each key's true count lies",
      params: {
        ...domainsParams,
        dimension: z
          .string()
          .describe(`${[...DIMENSIONS, ...DERIVED_DIMENSIONS].join(", ")}, host, upstream, or a source's extra one`),
      },
      query: {
        ...spanQuery,
        limit: limit(SKETCH_SLOTS, 10),
        by: z.enum(["requests", "bytes", "duration"]).default("requests").describe("With duration, by total seconds"),
      },
      reply: topSchema,
    },
    async (call) => rank(call.env, await subjectOf(call), { ...call.query, dimension: call.params.dimension }),
  ),
  defineRoute(
    {
      ...question,
      path: "/v1/domains/{domain}/series",
      summary: "The summary's figures for each minute, five minutes, hour or day",
      query: {
        ...spanQuery,
        step: z.enum(["1m", "5m", "1h", "1d"]).optional().describe("Left out, the finest of 1m, 1h and 1d that fits"),
      },
      reply: seriesSchema,
    },
    async (call) => chart(call.env, await subjectOf(call), call.query.step, call.query.timeZone),
  ),
  defineRoute(
    {
      ...question,
      path: "/v1/domains/{domain}/changes",
      summary: "What sets a span's requests apart from those before it, most telling first",
      query: {
        ...spanQuery,
        window: lengthSchema
          .optional()
          .describe(`The time up to now. With neither this nor from and to, ${DEFAULT_CHANGES_WINDOW}`),
        baseline: lengthSchema
          .optional()
          .describe("How much of the time before it to compare with. Left out, four times its length"),
        limit: limit(100, 20),
      },
      reply: changesSchema,
    },
    async (call) => {
      const { from, to, window = from || to ? undefined : DEFAULT_CHANGES_WINDOW, baseline } = call.query;
      const subject = await subjectOf({ ...call, query: { ...call.query, window } });
      return findChanges(call.env, subject, call.query.limit, baseline ? secondsIn(baseline) : undefined);
    },
  ),
  defineRoute(
    {
      ...question,
      path: "/v1/domains/{domain}/records",
      summary: "The kept rows, newest first",
      query: {
        ...spanQuery,
        limit: limit(MAX_RECORDS_PAGE, 100),
        cursor: z.string().optional().describe("From the page before"),
      },
      reply: recordsSchema,
    },
    async (call) => listRecords(call.env, await subjectOf(call), call.query.limit, call.query.cursor),
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/usage",
      summary: "Each domain's exact requests, bytes and 95th-percentile bandwidth in a month",
      access: ["read"],
      query: {
        month: z
          .string()
          .regex(/^2\d{3}-(0[1-9]|1[0-2])$/, "use a month such as 2026-12")
          .optional()
          .describe("Left out, the current one"),
        ...timeZoneQuery,
        domain: domainsParams.domain.optional(),
        shard: shardSchema.describe("One of some stable parts of the domains, as in 2/8"),
        format: z.enum(["json", "csv"]).default("json"),
      },
      reply: usageSchema,
      download: "text/csv",
    },
    async ({ env, access, query: { month, timeZone, domain, shard, format } }) => {
      const selection = { ...select(access, domain), shard: slotsOfShard(shard) };
      const usage = await readUsage(env, selection, monthSpan(month, timeZone), timeZone);
      if (
        domain &&
        usage.domains.length === 0 &&
        !isPattern(domain) &&
        !(access.seesDomain(domain) && (await exists(env, domain)))
      )
        throw notFound("domain", domain);
      return format === "csv"
        ? new Response(usageCsv(usage), { headers: { "content-type": "text/csv; charset=utf-8" } })
        : usage;
    },
  ),
];
