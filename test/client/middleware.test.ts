import { Hono } from "hono";
import { Miniflare } from "miniflare";
import { expect, test } from "vitest";
import { bundleWorker } from "../../src/cli/bundle.ts";
import { edgetally } from "../../src/client/middleware.ts";
import { useLogService } from "../harness/log-service.ts";
import { eventually } from "../harness/programs.ts";

const logs = useLogService();

test("a Worker's requests are reported in batches, once each, though a write fails", async () => {
  const { token } = await logs.token({ scopes: ["ingest"], domains: ["app.example"] });
  const worker = new Miniflare({
    modules: true,
    script: await bundleWorker("test/client/example-app.ts"),
    compatibilityDate: "2026-04-26",
    host: "127.0.0.1",
    cf: false,
    bindings: { URL: logs.service.url, TOKEN: token },
  });
  try {
    await logs.service.setFaults([{ call: "PARTITION.append", when: "after", times: 1, retryable: false }]);
    const paths = [...Array(18).fill("/ok?secret=1"), "/broken", "/absent"];
    const headers = { "cf-connecting-ip": "203.0.113.9" };
    const visit = async (path) => (await worker.dispatchFetch(`http://app.example${path}`, { headers })).text();
    await Promise.all(paths.map(visit));
    const intake = () => logs.service.ok("GET", "/v1/sources/default/intake");
    await eventually(
      "the reports",
      async () => (await logs.get("app.example")).requests >= 20 && (await intake()).duplicates,
    );
    expect((await logs.get("app.example")).statuses).toEqual({ 200: 18, 404: 1, 500: 1 });
    expect((await logs.get("app.example", "top/path?limit=1")).items).toMatchObject([{ key: "/ok", lower: 18 }]);
    expect((await logs.get("app.example", "top/ip")).items).toMatchObject([{ key: "203.0.113.9", lower: 20 }]);
  } finally {
    await worker.dispose();
  }
});

test("outside Workers it batches too, can leave requests out, and never fails one", async () => {
  const [bodies, errors] = [[], []];
  const fetch = async (_, { body }) => {
    bodies.push(body.split("\n").map((line) => JSON.parse(line)));
    return Response.json({ detail: "The token is unknown." }, { status: 401 });
  };
  const options = {
    url: logs.service.url,
    token: "t",
    fetch,
    maxRecords: 2,
    onError: (error) => errors.push(error.message),
  };
  const app = new Hono()
    .use(edgetally(({ req }) => (req.path === "/health" ? undefined : { ...options, record: { deviceId: "d" } })))
    .get("*", (c) => c.text("ok"));
  for (const path of ["/a?secret", "/health", "/b"]) {
    const response = await app.request(path, { headers: { referer: "https://ref.example/?secret" } });
    expect(await response.text()).toBe("ok");
  }
  await eventually("the refusal", () => errors.length);
  expect(errors).toEqual(["The token is unknown."]);
  expect(bodies).toMatchObject([[{ path: "/a", deviceId: "d", referer: "https://ref.example/" }, { path: "/b" }]]);
});

test("outside Cloudflare a client cannot choose its address, and the app can give one", async () => {
  const records = [];
  const fetch = async (_, { body }) => Response.json({ accepted: records.push(JSON.parse(body)) });
  const options = { url: logs.service.url, token: "t", fetch, maxRecords: 1 };
  const app = new Hono()
    .use(edgetally(({ req }) => ({ ...options, record: req.path === "/given" ? { ip: "192.0.2.1" } : {} })))
    .get("*", (c) => c.text("ok"));
  const headers = { "cf-connecting-ip": "203.0.113.9", "cf-ray": "chosen" };
  for (const path of ["/", "/given"]) await app.request(path, { headers });
  await eventually("the reports", () => records.length === 2);
  expect(records.map(({ ip, requestId }) => [ip, requestId])).toEqual([
    [undefined, undefined],
    ["192.0.2.1", undefined],
  ]);
});
