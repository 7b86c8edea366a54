import dashboard from "edgetally:dashboard";
import { z } from "@hono/zod-openapi";
import type { Access } from "../auth/access.ts";
import { EXPOSITION_TYPE, Exposition, gauge, type ScrapeQuery, shardSchema } from "./exposition.ts";
import { openApiDocument } from "./openapi.ts";
import { Problem } from "./problem.ts";
import { defineRoute, type Route } from "./route.ts";

/** Making it takes a tenth of a second, and anyone may ask for it. */
let openApiJson: string | undefined;

/** Only the page's own script and style may run, and it may talk only to this service. */
const POLICY = [
  "default-src 'none'",
  `script-src ${dashboard.scriptHash}`,
  `style-src ${dashboard.styleHash}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const DASHBOARD_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

const FAILED_PARTS = gauge(
  "scrape_failed_parts",
  "Parts of the service whose series this scrape lacks. Absent when there are none.",
);

/** The routes of the service as a whole. `collect` fills a scrape, and returns how many features failed to. */
export function serviceRoutes(
  allRoutes: () => Route[],
  collect: (exposition: Exposition, env: Env, access: Access, query: ScrapeQuery) => Promise<number>,
): Route[] {
  return [
    defineRoute(
      {
        method: "get",
        path: "/",
        summary: "The dashboard, which asks for a token",
        access: "public",
        download: "text/html",
      },
      async () => new Response(dashboard.html, { headers: DASHBOARD_HEADERS }),
    ),
    defineRoute(
      {
        method: "get",
        path: "/healthz",
        summary: "Whether the service answers",
        access: "public",
        reply: z.object({ ok: z.boolean() }),
      },
      async () => ({ ok: true }),
    ),
    defineRoute(
      {
        method: "get",
        path: "/openapi.json",
        summary: "This document",
        access: "public",
        download: "application/json",
      },
      async () => {
        openApiJson ??= JSON.stringify(openApiDocument(allRoutes()));
        return new Response(openApiJson, { headers: { "content-type": "application/json" } });
      },
    ),
    defineRoute(
      {
        method: "get",
        path: "/metrics",
        summary: "Prometheus metrics for everything that the token may see",
        access: ["metrics", "read"],
        query: {
          shard: shardSchema.describe(
            "A fixed part of the domains, as in 2/8. The first part also has the series that belong to no domain",
          ),
          top: z.stringbool().default(true).describe("Whether to include the top lists"),
        },
        download: EXPOSITION_TYPE,
      },
      async ({ env, access, query }) => {
        const exposition = new Exposition();
        const failed = await collect(exposition, env, access, query);
        // With nothing to show, Prometheus must see the target as down and not as empty.
        if (failed > 0 && exposition.isEmpty)
          throw new Problem(503, "No metrics could be read just now. Scrape again.");
        if (failed > 0) exposition.add(FAILED_PARTS, {}, failed);
        return exposition.toResponse();
      },
    ),
  ];
}
