import { z } from "@hono/zod-openapi";
import { Hono } from "hono";
import { Access, authenticate } from "../auth/access.ts";
import { tokenRoutes } from "../auth/token-routes.ts";
import { logFailure } from "../log.ts";
import { checkJurisdiction, hasBeenUsed, recordFirstUse } from "../objects/deployment-record.ts";
import { drain } from "./body.ts";
import { EXPOSITION_TYPE, Exposition, gauge } from "./exposition.ts";
import { openApiDocument } from "./openapi.ts";
import { Problem, problemResponse } from "./problem.ts";
import { defineRoute, type Route } from "./route.ts";

const FAILED_PARTS = gauge(
  "scrape_failed_parts",
  "Parts of the service whose series this scrape lacks. Absent when there are none.",
);

/** What one folder adds to the service. */
export interface Feature {
  /** Where two paths match, the earlier route answers. */
  routes: Route[];
  /** Adds what this token may see to `GET /metrics`. */
  collect?(exposition: Exposition, env: Env, access: Access): Promise<void>;
  /** Runs on the cron trigger. It only wakes objects that a request has made: see created-objects.ts. */
  scheduled?(env: Env): Promise<void>;
}

/** One feature's failure must not cost the others their turn. Returns how many failed. */
async function runEach(features: Feature[], event: string, run: (each: Feature) => Promise<void> | undefined) {
  const results = await Promise.allSettled(features.map(run));
  const failures = results.filter((result) => result.status === "rejected");
  for (const { reason } of failures) logFailure(event, reason);
  return failures.length;
}

function serviceRoutes(features: Feature[], allRoutes: () => Route[]): Route[] {
  return [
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
      async () => Response.json(openApiDocument(allRoutes())),
    ),
    defineRoute(
      {
        method: "get",
        path: "/metrics",
        summary: "Prometheus metrics for everything that the token may see",
        access: ["metrics", "read"],
        download: EXPOSITION_TYPE,
      },
      async ({ env, access }) => {
        const exposition = new Exposition();
        const failed = await runEach(features, "collect_failed", (each) => each.collect?.(exposition, env, access));
        // With nothing to show, Prometheus must see the target as down and not as empty.
        if (failed > 0 && exposition.isEmpty)
          throw new Problem(503, "No metrics could be read just now. Scrape again.");
        if (failed > 0) exposition.add(FAILED_PARTS, {}, failed);
        return exposition.toResponse();
      },
    ),
  ];
}

async function authorize(route: Route, env: Env, request: Request): Promise<Access> {
  // With no admin secret the service is closed, and `authenticate` says so.
  if (route.access === "public" && (env.EDGETALLY_TOKEN || route.path === "/healthz")) return Access.anonymous;
  // This comes first, because in another jurisdiction a shipper's token is unknown, and a 401 makes it drop its data.
  await checkJurisdiction(env);
  const access = await authenticate(env, route.credentials(request));
  await recordFirstUse(env);
  if (access.isAdmin) return access;
  if (typeof route.access === "string") throw new Problem(403, "This route needs the admin token.");
  if (route.access.some((scope) => access.has(scope))) return access;
  throw new Problem(403, `This route needs a token with the scope ${route.access.join(" or ")}.`);
}

async function refuse(error: unknown, request: Request, loggedPath?: string): Promise<Response> {
  await drain(request);
  return problemResponse(error, request, loggedPath);
}

export function createWorker(features: Feature[]): ExportedHandler<Env> {
  const routes: Route[] = [
    ...serviceRoutes(features, () => routes),
    ...tokenRoutes,
    ...features.flatMap((each) => each.routes),
  ];
  const app = new Hono<{ Bindings: Env }>();
  for (const route of routes) {
    app.on(route.method, route.path.replace(/\{(\w+)\}/g, ":$1"), async ({ env, req }) => {
      const request = req.raw;
      try {
        const access = await authorize(route, env, request);
        return await route.respond({
          env,
          request,
          access,
          params: req.param(),
          query: req.queries(),
          body: undefined,
        });
      } catch (error) {
        // A device's ID stays out of the log, where it would outlast its erasure.
        const loggedPath = route.path.replace(/\{(?!id\})(\w+)\}/g, (_, name) => req.param(name) ?? "");
        const problem = await refuse(error, request, loggedPath);
        return route.reformatProblem?.(problem, request) ?? problem;
      }
    });
  }
  app.notFound(({ req }) =>
    refuse(new Problem(404, `There is no route ${req.method} ${req.path}. /openapi.json lists them all.`), req.raw),
  );
  return {
    fetch: app.fetch,
    async scheduled(_, env) {
      if (!(await hasBeenUsed(env))) return;
      await checkJurisdiction(env);
      await runEach(features, "cron_failed", (each) => each.scheduled?.(env));
    },
  };
}
