import { expect, test } from "vitest";
import { ndjson, useLogService } from "../../../harness/log-service.ts";
import { setApart } from "../../../harness/partitions.ts";
import { topCounts } from "../../top-counts.ts";
import { read } from "../read.ts";

const logs = useLogService();
const KEY = "a key for these tests";
const put = (source, settings) => logs.service.ok("PUT", `/v1/sources/${source}`, settings);
const post = (query, body) => logs.send(body, query);

test("a custom format and every rule reach the counts, the batch log and the device activity", async () => {
  const settings = {
    logFormat: `log_format edge '$msec|$host|$remote_addr|$http_x_forwarded_for|$request|$status|$http_cookie|$tenant';`,
    rules: {
      trustedProxies: ["private"],
      deviceId: { cookie: "did" },
      dimensions: { tenant: "$tenant" },
      drop: { path: "/healthz" },
      paths: ["/image/:id/*"],
      groupIds: true,
      addresses: "hash",
      hashKey: KEY,
      sampleRate: 0.25,
    },
  };
  await put("edge", { ...settings, retentionSeconds: 3600 });
  const now = new Date();
  const line = (path, device) =>
    `${now.getTime() / 1000}|shop.example|10.0.0.1|192.0.2.7|GET ${path} HTTP/1.1|200|sid=secret; did=${device.repeat(32)}|acme`;
  const lines = [
    line("/image/1/a?token=secret", "a"),
    line("/image/2/b", "a"),
    line("/order/77", "b"),
    line("/healthz", "c"),
  ];
  const { records } = read(settings, lines);

  expect(await post("source=edge&dryRun=true", lines.join("\n"))).toMatchObject({
    records,
    dropped: 1,
    format: "custom",
  });
  expect((await logs.service.request("GET", "/v1/domains/shop.example/summary")).status).toBe(404);
  expect(await post("source=edge", lines.join("\n"))).toMatchObject({ accepted: 3, dropped: 1, rejected: 0 });
  expect(await logs.get("shop.example")).toMatchObject({ requests: 12, estimated: true });
  expect(await topCounts(logs.service, "shop.example", "path")).toEqual({ "/image/:id/*": 8, "/order/:id": 4 });
  expect(await topCounts(logs.service, "shop.example", "tenant")).toEqual({ acme: 12 });
  expect(await topCounts(logs.service, "shop.example", "ip")).toEqual({ [records[0].ip]: 12 });
  const day = now.toISOString().slice(0, 10);
  expect((await logs.service.ok("GET", `/v1/spaces/default/activity?from=${day}&to=${day}`)).points[0].active).toBe(2);
  const { batches } = await logs.service.ok("GET", "/v1/sources/edge/batches");
  const kept = await logs.service.ok("GET", batches[0].url);
  expect(kept).toBe(records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  expect(kept).not.toMatch(/secret|192\.0\.2|10\.0\.0/);
});

test("the hash key is never returned, and outlasts an edit and a restart", async () => {
  const hashOf = async (source) =>
    (await post(`source=${source}&dryRun=true`, '{"status":200,"ip":"192.0.2.7"}')).records[0].ip;
  await put("made", { rules: { addresses: "hash" } });
  const replies = [
    await put("given", { rules: { addresses: "hash", hashKey: KEY } }),
    await logs.service.ok("GET", "/v1/sources/given"),
    await logs.service.ok("GET", "/v1/sources"),
  ];
  expect(JSON.stringify(replies)).not.toContain(KEY);
  const hash = await hashOf("made");
  expect(hash).not.toBe(await hashOf("given"));
  const shown = await logs.service.ok("GET", "/v1/sources/made");
  expect(shown.rules.hashKey).toBe("REDACTED");
  await put("made", shown);
  await put("made", { rules: { addresses: "hash", groupIds: true } });
  await logs.service.restart();
  expect(await hashOf("made")).toBe(hash);
});

test("a bad rule is refused, and the saved ones stay", async () => {
  await put("strict", { logFormat: "$status $uri" });
  for (const settings of [{ logFormat: "$uri" }, { rules: { paths: ["^/a.*"] } }]) {
    expect((await logs.service.request("PUT", "/v1/sources/strict", settings)).status).toBe(400);
  }
  expect((await post("source=strict&dryRun=true", "200 /a")).records).toMatchObject([{ path: "/a" }]);
  expect((await post("source=strict&dryRun=true&format=json", '{"status":201}')).records).toMatchObject([
    { status: 201 },
  ]);
});

test.each([
  ["other paths and weights", { rules: { paths: ["/*"], sampleRate: 0.5 } }],
  ["other hosts", { fields: { host: "origin" } }],
  ["every record dropped", { rules: { drop: { status: 200 } } }],
  ["no time", { fields: { time: [] } }],
  ["a format that reads nothing", { logFormat: "$status|$uri" }],
])("a retry after an edit to %s counts as the first try would have", async (label, edited) => {
  const source = label.replaceAll(" ", "-");
  const [a, b, origin] = ["a", "b", "origin"].map((name) => `${name}.${source}.example`);
  const body = ndjson(
    [a, a, b, b, b].map((host, index) => ({
      time: Date.now() - index,
      host,
      origin,
      status: 200,
      path: `/u/${index}`,
    })),
  );
  await put(source, { rules: { groupIds: true, drop: { path: "/u/4" } } });
  const partition = await setApart(logs.service, b, [a]);
  await logs.service.setFaults([{ call: `PARTITION.append ${partition}$`, when: "before" }]);
  expect((await logs.service.request("POST", `/v1/logs?source=${source}`, body)).status).toBe(503);
  await logs.service.setFaults([]);
  await put(source, edited);

  expect(await post(`source=${source}`, body)).toMatchObject({
    accepted: 4,
    dropped: 1,
    duplicates: 2,
    domains: [a, b],
  });
  expect(await post(`source=${source}`, body)).toMatchObject({ accepted: 4, duplicates: 4 });
  for (const domain of [a, b]) expect(await topCounts(logs.service, domain, "path")).toEqual({ "/u/:id": 2 });
});

test("settings can be tried before they are saved, under the saved hash key, and nothing is stored", async () => {
  const lines = "192.0.2.7 tried.example 200\nnot a request\n";
  const settings = { logFormat: "$remote_addr $host $status", rules: { addresses: "hash" } };
  const attempt = (source, body, options?) =>
    logs.service.request("POST", `/v1/sources/${source}/dry-run`, { settings, lines, ...body }, options);
  await put("tried", { format: "alb", rules: { addresses: "hash", hashKey: KEY } });
  const { records } = read({ ...settings, rules: { addresses: "hash", hashKey: KEY } }, [lines]);

  expect((await attempt("tried", {})).body).toMatchObject({ accepted: 1, records, errors: [{ line: 2 }] });
  expect((await attempt("unsaved", {})).body).toMatchObject({ accepted: 1, domains: ["tried.example"] });
  expect((await attempt("tried", { settings: { logFormat: "$host" } })).body.detail).toContain("no status");
  expect((await attempt("tried", { settings: {} })).body).toMatchObject({ status: 400, rejected: 2 });
  expect((await attempt("tried", {}, await logs.token({ scopes: ["ingest", "read"] }))).status).toBe(403);

  expect(await logs.service.ok("GET", "/v1/sources/tried")).toMatchObject({ format: "alb" });
  expect(await logs.service.ok("GET", "/v1/sources/tried/intake")).toMatchObject({ accepted: 0, rejected: 0 });
  for (const path of ["sources/unsaved", "domains/tried.example/summary"])
    expect((await logs.service.request("GET", `/v1/${path}`)).status).toBe(404);
});
