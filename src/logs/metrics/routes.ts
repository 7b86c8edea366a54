import { z } from "@hono/zod-openapi";
import { EXPOSITION_TYPE, Exposition } from "../../platform/http/exposition.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { MAX_LISTED_DOMAINS } from "../../platform/limits/metrics.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { domainParams, domainsParams } from "./domain-params.ts";
import { deleteDomain } from "./lifecycle.ts";
import { listDomains, listSchema, positionOf } from "./listing.ts";
import { spanOf, spanQuery } from "./questions/spans.ts";
import { scrapeDomains } from "./scrape.ts";
import { isPattern, select } from "./selection.ts";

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
      return listDomains(env, { ...select(access), search: q }, spanOf(time), { limit, after });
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
      method: "get",
      params: domainsParams,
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
