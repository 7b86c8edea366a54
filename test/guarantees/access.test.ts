// Every route in /openapi.json is tried, so a new one is covered as soon as it is declared.
import { beforeAll, expect, test } from "vitest";
import { SCOPES } from "../../src/platform/auth/access.ts";
import { serviceForFile } from "../harness/hooks.ts";

/** Opening a route to everyone is a decision, so it is listed here. */
const PUBLIC = [
  "GET /",
  "GET /.well-known/fastly/logging/challenge",
  "GET /healthz",
  "GET /openapi.json",
  "GET /push/{space}/sdk.js",
  "GET /push/{space}/sw.js",
  "GET /push/{space}/click",
  "POST /push/{space}/click",
];
const THEIR_DOMAIN = "theirs.example";
const TODAY = new Date().toISOString().slice(0, 10);
/** Everything here exists and belongs to the other customer. A parameter that is not listed is called `thing`. */
const PARAMETERS = {
  domain: THEIR_DOMAIN,
  space: "theirs",
  source: "edge",
  dimension: "path",
  day: TODAY,
  cursor: "1",
};
const THEIR_LINE = JSON.stringify({ host: THEIR_DOMAIN, path: "/theirs", status: 200, deviceId: "thing" });

const service = serviceForFile();
let routes: { name: string; method: string; path: string; scopes: string[] }[];

const tokenFor = async (grant: object) => (await service.ok("POST", "/v1/tokens", { name: "test", ...grant })).token;

function call({ method, path }, token: string | null, parameters = {}, query = "") {
  const url = path.replace(/\{(\w+)\}/g, (_, name) => ({ ...PARAMETERS, ...parameters })[name] ?? "thing");
  return service.request(method, url + query, method === "GET" ? undefined : THEIR_LINE, { token });
}

/** The routes that do not give `status`, with what they gave. */
async function others(tried: typeof routes, status: number, tokenOf: (route) => unknown) {
  expect(tried.length).toBeGreaterThan(5);
  const found = [];
  for (const route of tried) {
    const reply = await call(route, await tokenOf(route));
    if (reply.status !== status) found.push(`${route.name}: ${reply.status}`);
  }
  return found;
}

const theirData = () =>
  Promise.all(
    [
      `domains/${THEIR_DOMAIN}/top/path`,
      "spaces/theirs/ids/export",
      "spaces/theirs/campaigns",
      "sources/edge/batches",
    ].map(async (path) => ({ ...(await service.request("GET", `/v1/${path}`)), headers: undefined })),
  );

beforeAll(async () => {
  const { paths } = await service.ok("GET", "/openapi.json");
  routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([lower, { security }]) => {
      const method = lower.toUpperCase();
      return { name: `${method} ${path}`, method, path, scopes: security[0]?.token ?? [] };
    }),
  );
  const theirs = (method: string, path: string, body: object) => service.ok(method, `/v1/spaces/theirs${path}`, body);
  const audience = { all: true };
  await theirs("PUT", "", { idFormat: "text" });
  await theirs("POST", "/sets/thing/add", { ids: ["thing"] });
  await theirs("POST", "/activity", { ids: ["thing"], event: "thing" });
  await theirs("PUT", "/push", { subject: "mailto:ops@theirs.example", endpointOrigins: [] });
  await theirs("PUT", "/publishers/thing", { audience, dailyCapacity: 1 });
  await theirs("PUT", "/campaigns/thing", {
    audience,
    dailyBudget: 9,
    pricing: { per: "send", amount: 1 },
    messages: ["m"],
  });
  await theirs("PUT", "/reservations/thing", { campaign: "thing", limit: 1, restSeconds: 3600 });
  await service.ok("PUT", "/v1/sources/edge", { space: "theirs", retentionSeconds: 3600 });
  await service.ok("POST", "/v1/logs?source=edge", THEIR_LINE);
  await service.ok("PUT", "/v1/spaces/ours");
  await service.ok("POST", "/v1/logs", { host: "ours.example", status: 200 });
});

const guarded = () => routes.filter(({ scopes }) => scopes.length > 0);
const neighbour = () => tokenFor({ scopes: SCOPES, domains: ["ours.example", "*.theirs.example"], spaces: ["ours"] });

test("only the listed routes are public", () => {
  const open = routes.filter(({ scopes }) => scopes.length === 0);
  expect(open.map(({ name }) => name).sort()).toEqual(PUBLIC.toSorted());
});

test("no token, an unknown token and a revoked token get 401", async () => {
  const revoked = await service.ok("POST", "/v1/tokens", {
    name: "old",
    scopes: SCOPES,
    domains: ["*"],
    spaces: ["*"],
  });
  await service.ok("DELETE", `/v1/tokens/${revoked.id}`);
  for (const token of [null, "unknown", revoked.token]) expect(await others(guarded(), 401, () => token)).toEqual([]);
});

test("a token with every scope but the route's gets 403", async () => {
  const lacking = ({ scopes }) => SCOPES.filter((scope) => !scopes.includes(scope));
  const tried = guarded().filter((route) => lacking(route).length > 0);
  const tokenOf = (route) => tokenFor({ scopes: lacking(route), domains: ["*"], spaces: ["*"] });
  expect(await others(tried, 403, tokenOf)).toEqual([]);
});

test("the scope metrics reaches only Prometheus routes, and read changes nothing", () => {
  const open = (scope: string) =>
    guarded().filter(({ scopes, path }) => scopes.includes(scope) && path !== "/v1/access");
  expect(open("metrics").filter(({ path }) => !path.endsWith("/metrics"))).toEqual([]);
  expect(open("read").filter(({ method, path }) => method !== "GET" && !/\/(count|funnel)$/.test(path))).toEqual([]);
});

test("another customer's domain, space or source is 404, in the same words as one that does not exist", async () => {
  const token = await neighbour();
  const named = guarded().filter(({ path, scopes }) => /\{(domain|space|source)\}/.test(path) && scopes[0] !== "admin");
  expect(await others(named, 404, () => token)).toEqual([]);
  for (const route of named) {
    const absent = await call(route, token, { domain: "absent.example", space: "absent", source: "absent" });
    expect((await call(route, token)).body.detail.replace(/theirs|edge/, "absent"), route.name).toBe(
      absent.body.detail,
    );
    // The 404 is the token's doing: the admin finds what is there.
    if (route.method === "GET") expect((await call(route, undefined)).status, route.name).toBe(200);
  }
});

test("routes that name no domain or space neither show nor change another customer's data", async () => {
  const token = await neighbour();
  const before = await theirData();
  for (const route of guarded().filter(({ path }) => !/\{(domain|space)\}/.test(path) && path !== "/v1/access")) {
    if (route.method === "GET") {
      expect(JSON.stringify((await call(route, token)).body), route.name).not.toContain("theirs");
    } else {
      for (const query of ["", "?source=edge", `?domain=${THEIR_DOMAIN}`]) await call(route, token, {}, query);
    }
  }
  expect(await theirData()).toEqual(before);
});

test("a record of one's own cannot mark a device in another customer's space", async () => {
  const line = { host: "ours.example", status: 200, deviceId: "intruder" };
  const report = await service.ok("POST", "/v1/logs?source=edge", line, { token: await neighbour() });
  expect(report).toMatchObject({ accepted: 1, devicesRefused: 1 });
  expect((await service.request("GET", "/v1/spaces/theirs/ids/intruder")).status).toBe(404);
});
