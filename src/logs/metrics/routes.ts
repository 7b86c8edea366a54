import { z } from "@hono/zod-openapi";
import type { Access } from "../../platform/auth/access.ts";
import { EXPOSITION_TYPE, Exposition } from "../../platform/http/exposition.ts";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { MAX_LISTED_DOMAINS, SKETCH_SLOTS } from "../../platform/limits/metrics.ts";
import { cleanAddress, isClient } from "../parse/records/clean.ts";
import { BYTES_DIMENSIONS, DIMENSIONS, OTHER_DOMAIN } from "./dimensions.ts";
import { domainParams, domainsParams } from "./domain-params.ts";
import { deleteDomain } from "./lifecycle.ts";
import { listDomains, listSchema, positionOf } from "./listing.ts";
import { chart, rank, type Subject, summarize } from "./queries.ts";
import { seriesSchema, summarySchema, topSchema } from "./replies.ts";
import { scrapeDomains } from "./scrape.ts";
import { isPattern, select } from "./selection.ts";
import { spanOf, spanQuery } from "./span-query.ts";
import { visibleDimensions } from "./visible-dimensions.ts";

/** A network, a pattern or a list would be looked up as one client's name, and so match nothing. */
const clientSchema = z
  .string()
  .trim()
  .refine(
    (given) => !/[\s,]/.test(given) && isClient(cleanAddress(given)),
    "give one address as top/ip lists it, such as 203.0.113.7, and no network, pattern or list",
  )
  .overwrite(cleanAddress);

async function subjectOf(env: Env, access: Access, domain: string): Promise<Subject> {
  return { domain, selection: select(access, domain), visible: await visibleDimensions(env, access) };
}

const query = { method: "get", access: ["read"], params: domainsParams } as const;
const count = z.coerce.number<number>().int();

export const domainRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/domains",
      summary: "The domains that the token may see, busiest first",
      access: ["read"],
      query: {
        ...spanQuery,
        q: z.string().trim().toLowerCase().max(253).optional().describe("Only the domains whose names hold this text"),
        limit: count.min(1).max(MAX_LISTED_DOMAINS).default(MAX_LISTED_DOMAINS),
        cursor: z.string().optional().describe("From the page before"),
        ask: count
          .min(0)
          .optional()
          .meta({ deprecated: true, description: "Has no effect: every domain's figures are current" }),
      },
      reply: listSchema,
    },
    ({ env, access, query: { q, limit, cursor, ...time } }) => {
      const after = cursor ? positionOf(cursor) : undefined;
      return listDomains(env, { ...select(access), search: q }, spanOf(time, Date.now()), { limit, after });
    },
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/domains/{domain}",
      summary: "Forget a domain, with its snapshots",
      access: "admin",
      params: domainParams,
    },
    ({ env, params }) => deleteDomain(env, params.domain),
  ),
  defineRoute(
    {
      ...query,
      path: "/v1/domains/{domain}/summary",
      summary: "Counts, statuses, clients and durations",
      description: "If the domain cannot be reached, the all-time summary comes from its last snapshot, marked stale.",
      query: spanQuery,
      reply: summarySchema,
    },
    async ({ env, access, params, query }) =>
      summarize(env, await subjectOf(env, access, params.domain), spanOf(query, Date.now())),
  ),
  defineRoute(
    {
      ...query,
      path: "/v1/domains/{domain}/top/{dimension}",
      summary: "A top list, with bounds between which each key's true count lies",
      params: { ...domainsParams, dimension: z.string().describe(`${DIMENSIONS.join(", ")}, or a source's extra one`) },
      query: {
        ...spanQuery,
        limit: count.min(1).max(SKETCH_SLOTS).default(10),
        by: z.enum(["requests", "bytes"]).default("requests"),
        ip: clientSchema.optional().describe("With path: what this address fetched"),
      },
      reply: topSchema,
    },
    async ({ env, access, params: { domain, dimension }, query: { limit, by, ip, ...time } }) => {
      if (by === "bytes" && !BYTES_DIMENSIONS.includes(dimension)) {
        throw new Problem(400, `by=bytes serves only ${BYTES_DIMENSIONS.join(" and ")}. Leave it out.`);
      }
      if (ip !== undefined && (dimension !== "path" || by === "bytes")) {
        throw new Problem(400, "ip narrows only the paths by requests. Ask for top/path, without by.");
      }
      return rank(env, await subjectOf(env, access, domain), spanOf(time, Date.now()), { dimension, by, limit, ip });
    },
  ),
  defineRoute(
    {
      ...query,
      path: "/v1/domains/{domain}/series",
      summary: "The summary's figures for each minute, hour or day",
      query: { ...spanQuery, step: z.enum(["1m", "1h", "1d"]).optional().describe("Left out, the finest that fits") },
      reply: seriesSchema,
    },
    async ({ env, access, params, query }) =>
      chart(env, await subjectOf(env, access, params.domain), spanOf(query, Date.now()), query.step),
  ),
  defineRoute(
    {
      ...query,
      path: "/v1/domains/{domain}/metrics",
      summary: "Prometheus metrics for one domain",
      access: ["metrics", "read"],
      download: EXPOSITION_TYPE,
    },
    async ({ env, access, params: { domain } }) => {
      const exposition = new Exposition();
      const { isEmpty } = await scrapeDomains(exposition, env, access, select(access, domain));
      if (isEmpty && domain !== OTHER_DOMAIN && !isPattern(domain)) throw notFound("domain", domain);
      return exposition.toResponse();
    },
  ),
];
