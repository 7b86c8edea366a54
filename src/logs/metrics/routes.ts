import { z } from "@hono/zod-openapi";
import { EXPOSITION_TYPE, Exposition } from "../../platform/http/exposition.ts";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { SKETCH_SLOTS } from "../../platform/limits/metrics.ts";
import { callObject } from "../../platform/objects/call.ts";
import { cleanAddress, cleanHost, isClient } from "../parse/records/clean.ts";
import { admittedDomains, isHostName } from "./admission.ts";
import { staleSummary } from "./backup.ts";
import { BYTES_DIMENSIONS, DIMENSIONS, OTHER_DOMAIN } from "./dimensions.ts";
import type { Domain } from "./domain.ts";
import { listDomains, listedSchema } from "./listing.ts";
import { askEach } from "./reach.ts";
import { catchUpOrFail, discardRelayed, unreachable } from "./relay/calls.ts";
import { type Summary, seriesSchema, summarySchema, topSchema } from "./replies.ts";
import { scrapeDomains } from "./scrape.ts";
import { spanOf, spanQuery } from "./span-query.ts";
import { isVisible, visibleDimensions } from "./visible-dimensions.ts";

export const domainSchema = z
  .string()
  .overwrite(cleanHost)
  .refine((name) => name === OTHER_DOMAIN || isHostName(name), "use a host name, such as www.example.com");
export const domainParams = { domain: domainSchema };

/** A network, a pattern or a list would be looked up as one client's name, and so match nothing. */
const clientSchema = z
  .string()
  .trim()
  .refine(
    (given) => !/[\s,]/.test(given) && isClient(cleanAddress(given)),
    "give one address as top/ip lists it, such as 203.0.113.7, and no network, pattern or list",
  )
  .overwrite(cleanAddress);

/** Only a listed domain is ever called, so that asking about a name makes no object. */
async function checkListed(env: Env, domain: string): Promise<void> {
  if (domain !== OTHER_DOMAIN && !(await admittedDomains.get(env, domain))) throw notFound("domain", domain);
}

async function ask<Reply>(env: Env, domain: string, call: (stub: DurableObjectStub<Domain>) => Promise<Reply>) {
  await checkListed(env, domain);
  await catchUpOrFail(env, domain);
  return callObject(env.DOMAIN, domain, call);
}

const query = { method: "get", access: ["read"], params: domainParams } as const;

export const domainRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/domains",
      summary: "The domains that the token may see, busiest first",
      access: ["read"],
      query: {
        ...spanQuery,
        ask: z.coerce
          .number<number>()
          .int()
          .min(0)
          .optional()
          .describe(
            "Ask only this many, those that the cron trigger last found busiest, and list the rest as it found them",
          ),
      },
      reply: z.object({ domains: z.array(listedSchema) }),
    },
    async ({ env, access, query }) => ({
      domains: await listDomains(env, access, spanOf(query, Date.now()), query.ask),
    }),
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/domains/{domain}",
      summary: "Forget a domain, with its snapshots",
      access: "admin",
      params: domainParams,
    },
    async ({ env, params: { domain } }) => {
      await checkListed(env, domain);
      await discardRelayed(env, domain);
      await callObject(env.DOMAIN, domain, (stub) => stub.forget());
    },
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
    async ({ env, access, params: { domain }, query }) => {
      const span = spanOf(query, Date.now());
      await checkListed(env, domain);
      let summary: Summary | undefined;
      await askEach(
        env,
        { domains: [domain] },
        (stub) => stub.summary(span),
        (_, reply, isBehind) => {
          if (!isBehind) summary = reply;
        },
      );
      summary ??= span ? undefined : await staleSummary(env, domain);
      if (!summary) throw unreachable(domain);
      const visible = await visibleDimensions(env, access);
      return { ...summary, dimensions: summary.dimensions.filter((dimension) => isVisible(dimension, visible)) };
    },
  ),
  defineRoute(
    {
      ...query,
      path: "/v1/domains/{domain}/top/{dimension}",
      summary: "A top list, with bounds between which each key's true count lies",
      params: { ...domainParams, dimension: z.string().describe(`${DIMENSIONS.join(", ")}, or a source's extra one`) },
      query: {
        ...spanQuery,
        limit: z.coerce.number<number>().int().min(1).max(SKETCH_SLOTS).default(10),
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
      const span = spanOf(time, Date.now());
      const visible = await visibleDimensions(env, access);
      return ask(env, domain, (stub) => stub.top(span, { dimension, by, limit, ip }, visible));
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
    async ({ env, params, query }) => {
      const span = spanOf(query, Date.now());
      return ask(env, params.domain, (stub) => stub.series(span, query.step));
    },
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
      await checkListed(env, domain);
      const exposition = new Exposition();
      await scrapeDomains(exposition, env, access, { domains: [domain] });
      return exposition.toResponse();
    },
  ),
];
