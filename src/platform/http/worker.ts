import { Hono } from "hono";
import { cors } from "hono/cors";
import { Access, authenticate } from "../auth/access.ts";
import { logFailure } from "../log.ts";
import { checkJurisdiction, hasBeenUsed, recordFirstUse } from "../objects/deployment-record.ts";
import { pruneIdle, recordingUses } from "../objects/idle.ts";
import { drain } from "./body.ts";
import type { Exposition, ScrapeQuery } from "./exposition.ts";
import { isProblem, Problem, problemResponse } from "./problem.ts";
import type { Route } from "./route.ts";
import { serviceRoutes } from "./routes.ts";

/** What one folder adds to the service. */
export interface Feature {
  /** Where two paths match, the earlier route answers. */
  routes: Route[];
  /** Adds what this token may see to `GET /metrics`. */
  collect?(exposition: Exposition, env: Env, access: Access, query: ScrapeQuery): Promise<void>;
  /** Whether `collect` divides its series among a scrape's shards. Otherwise the first has them all. */
  isSharded?: boolean;
  /** Runs on the cron trigger. It only wakes objects that a request has created: see created-objects.ts. */
  scheduled?(env: Env): Promise<void>;
}

/** Any page may read the reply, so that a refusal can say why. None may send a token. */
const fromPages = cors({
  origin: (origin) => origin,
  allowMethods: ["POST"],
  allowHeaders: ["content-type"],
  maxAge: 7200,
});

/** Runs every feature even if some fail, and returns how many did. Only a fault in the request itself is thrown. */
async function runEach(features: Feature[], event: string, run: (each: Feature) => Promise<void> | undefined) {
  const results = await Promise.allSettled(features.map(run));
  const failures = results.filter((result) => result.status === "rejected");
  for (const { reason } of failures) {
    if (isProblem(reason) && reason.status === 400) throw reason;
    logFailure(event, reason);
  }
  return failures.length;
}

const isFromPage = (route: Route, { headers }: Request) =>
  route.openToPages && headers.has("origin") && !headers.has("authorization");

async function authorize(route: Route, env: Env, request: Request): Promise<Access> {
  // With no admin secret the service is closed, and `authenticate` says so.
  if (route.access === "public" && (env.EDGETALLY_TOKEN || route.path === "/healthz")) return Access.anonymous;
  // This comes first, because in another jurisdiction a shipper's token is unknown, and a 401 makes it drop its data.
  await checkJurisdiction(env);
  if (isFromPage(route, request) && env.EDGETALLY_TOKEN) return Access.anonymous;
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
  const collect = (exposition: Exposition, env: Env, access: Access, query: ScrapeQuery) =>
    runEach(
      features.filter(({ isSharded }) => isSharded || query.shard.index === 1),
      "collect_failed",
      (each) => each.collect?.(exposition, env, access, query),
    );
  const routes: Route[] = [...serviceRoutes(() => routes, collect), ...features.flatMap((each) => each.routes)];
  const app = new Hono<{ Bindings: Env }>();
  for (const route of routes) {
    const path = route.path.replace(/\{(\w+)\}/g, ":$1");
    if (route.openToPages) app.use(path, fromPages);
    app.on(route.method, path, async ({ env, req }) => {
      const request = req.raw;
      try {
        const access = await authorize(route, env, request);
        return await recordingUses(env, () =>
          route.respond({ env, request, access, params: req.param(), query: req.queries(), body: undefined }),
        );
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
      await pruneIdle(env).catch((error) => logFailure("cron_failed", error));
    },
  };
}
