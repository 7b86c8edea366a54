// Times a list of requests at three sizes, and fails if the list leaves a route out.
import assert from "node:assert/strict";
import { send } from "../../test/harness/load.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";

export const ROUNDS = 3;

/**
 * A request such as "GET /v1/domains", in which `#` is the round. Its `unit` is the size that its work follows.
 * The body may be a function of the round, which is not timed. If that is a generator, each value that it yields is
 * one request's body, and the times are added up.
 */
export type Step = [request: string, unit: string, body?: unknown, note?: string] & { rounds?: number };

/** For a step that is slow, or that cannot be repeated. */
export const once = (step: Step): Step => Object.assign(step, { rounds: 1 });

export interface Plan {
  /** Later steps may use what earlier ones make. */
  steps: Step[];
  /** Gives the value of each `{name}` in a request, by round. It is not timed. */
  values: Record<string, (round: number) => unknown>;
}

interface Suite<Sizes> {
  /** The small, the usual and the large sizes. */
  sizes: Sizes[];
  /** Goes before each path that does not start with a slash. */
  base: string;
  /** Says which of the service's paths need a step. */
  covers(path: string): boolean;
  /** Steps that match and have no note are also timed once after a restart. */
  coldReads: RegExp;
  /** Fills a fresh service, and says what to time in it. */
  prepare(api: Api, sizes: Sizes): Promise<Plan>;
}

export const isSpaceRoute = (path: string) => /^\/(v1\/spaces|push\/)/.test(path);

const encode = (body) =>
  body === undefined || body instanceof Uint8Array
    ? body
    : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));

function caller(service, base: string) {
  function parse(request: string) {
    const [method, path = ""] = request.split(" ");
    return { method, path: path.startsWith("/") ? path : `${base}/${path}`.replace(/\/$/, "") };
  }
  function call(request: string, body?: unknown) {
    const { method, path } = parse(request);
    return send(method, service.url + path, encode(body));
  }
  return { service, parse, call, json: async (request, body?) => JSON.parse(String(await call(request, body))) };
}
export type Api = ReturnType<typeof caller>;

async function checkCovered(api: Api, covers: (path: string) => boolean, steps: Step[]): Promise<void> {
  const { paths } = await api.json("GET /openapi.json");
  const called = steps.map(([request]) => api.parse(request)).map(({ method, path }) => `${method} ${path}`);
  const routes = Object.keys(paths)
    .filter(covers)
    .flatMap((path) => Object.keys(paths[path]).map((method) => `${method.toUpperCase()} ${path}`));
  // A request such as GET ids/export would also match GET ids/{id}, so it counts for the route with the fewest parameters.
  const byParameters = routes.toSorted((a, b) => a.split("{").length - b.split("{").length);
  const routeOf = (request: string) =>
    byParameters.find((route) => RegExp(`^${route.replace(/\{\w+\}/g, "[^/?]+")}(\\?|$)`).test(request));
  const timed = new Set(called.map(routeOf));
  const missing = routes.filter((route) => !timed.has(route));
  assert(missing.length === 0, `No step times ${missing.join(", ")}.`);
}

async function millisecondsOf(api: Api, seconds, { values }: Plan, [template, , body]: Step, round: number) {
  let request = template.replaceAll("#", String(round));
  for (const [blank, name] of template.matchAll(/\{(\w+)\}/g))
    request = request.replace(blank, String(await values[name](round)));
  let [taken, reply] = [0, undefined];
  async function time(value: unknown) {
    const bytes = encode(value);
    taken += await seconds(async () => {
      reply = await api.call(request, bytes);
    });
  }
  const made = typeof body === "function" ? await body(round) : body;
  if (!made?.next) await time(made);
  else for (let next = made.next(); !next.done; next = made.next(reply)) await time(next.value);
  return 1000 * taken;
}

export async function timeRoutes<Sizes>(options: BenchOptions, suite: Suite<Sizes>): Promise<void> {
  const rows = new Map<string, Record<string, string | number>>();
  for (const [index, column] of ["Small, ms", "Usual, ms", "Large, ms"].entries()) {
    const { service, seconds } = await benchService(options);
    const [api, sizes] = [caller(service, suite.base), suite.sizes[index]];
    function record([request, unit]: Step, note: string | undefined, ms: number) {
      const name = `${request.replace(/-?#/, "").replace(/^\w+$/, `$& ${suite.base}`)}${note ? ` (${note})` : ""}`;
      const row = rows.get(name) ?? { Route: name, Sizes: "", Of: unit };
      assert(!(column in row), `Two steps are called ${name}.`);
      row.Sizes += `${row.Sizes && " / "}${sizes[unit].toLocaleString("en")}`;
      rows.set(name, { ...row, [column]: ms });
    }
    try {
      const plan = await suite.prepare(api, sizes);
      await checkCovered(api, suite.covers, plan.steps);
      for (const step of plan.steps) {
        const taken = [];
        for (let round = 0; round < (step.rounds ?? ROUNDS); round++)
          taken.push(await millisecondsOf(api, seconds, plan, step, round));
        record(step, step[3], median(taken));
      }
      for (const step of plan.steps.filter(([request, , , note]) => !note && suite.coldReads.test(request))) {
        await service.restart();
        // Starts the isolate and the Registry, so that only the objects that hold the data are cold.
        await api.call("GET /v1/spaces");
        record(step, "cold", await millisecondsOf(api, seconds, plan, step, 0));
      }
    } finally {
      await service.stop();
    }
  }
  printTable([...rows.values()]);
}
