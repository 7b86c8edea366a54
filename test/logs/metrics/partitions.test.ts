// Enough rows that they move through every place: the journal, shared and own segments, and buckets.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { SLOTS, slotOf } from "../../../src/logs/metrics/slots.ts";
import { ndjson, useLogService } from "../../harness/log-service.ts";
import { partitionsOf, setApart, split, splitAll } from "../../harness/partitions.ts";
import { seededRandom, zipf } from "../../harness/random.ts";
import { parseScrape, select, sumOf } from "../../harness/scrape.ts";
import { covered, iso, sumBy } from "./plain-model.ts";

const logs = useLogService();
const { service } = logs;
const START_MS = Date.parse("2026-03-01T00:00:00Z");

const random = seededRandom(1);
const rank = zipf(3000, 1.1, random);
const sent = [];
let serial = 0;
let sentAtLastSnapshot: number;

/** Ten requests a second, by default over sites of very different sizes. Each is also noted in `sent`. */
function batch(lines: number, hostOf = () => `site${rank()}.example`) {
  const records = Array.from({ length: lines }, () => ({
    host: hostOf(),
    time: START_MS + 100 * serial++,
    path: `/${Math.floor(random() * 7)}`,
    status: random() < 0.1 ? 500 : 200,
    bytes: Math.floor(random() * 1000),
  }));
  for (const record of records) sent.push(record);
  return ndjson(records);
}

const matching = (pattern: string) => sent.filter(({ host }) => pattern === "*" || host === pattern);
const scrapedTotals = (samples) =>
  sumBy(
    select(samples, "http_requests_total"),
    ({ labels }) => labels.domain,
    ({ value }) => value,
  );

async function listAll(query = "") {
  const domains = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await service.ok("GET", `/v1/domains?limit=1100&cursor=${cursor}&${query}`);
    domains.push(...page.domains);
    cursor = page.cursor;
  }
  return domains;
}

async function expectModel() {
  const byHost = sumBy(sent, ({ host }) => host);
  expect(scrapedTotals(parseScrape(await service.ok("GET", "/metrics?top=false")))).toEqual(byHost);
  const busiestFirst = Object.entries(byHost).sort(([a, x], [b, y]) => y - x || (a < b ? -1 : 1));
  expect((await listAll()).map(({ name, requests }) => [name, requests])).toEqual(busiestFirst);
  const lengthMs = 100 * serial;
  for (const span of [
    "",
    ...[0.1, 0.9].map((at) => `from=${iso(START_MS + at * lengthMs)}&to=${iso(START_MS + (at + 0.07) * lengthMs)}`),
  ]) {
    for (const domain of ["*", "site0.example", "site9.example", "site99.example"]) {
      const [summary, top, series] = await Promise.all(
        ["summary", "top/path", "series"].map((what) => logs.get(domain, `${what}?${span}`)),
      );
      const own = matching(domain);
      const records = covered(own, summary);
      expect(summary, `${domain} ${span}`).toMatchObject({
        requests: span ? records.length : own.length,
        bytes: records.reduce((sum, { bytes }) => sum + bytes, 0),
        errors: records.filter(({ status }) => status === 500).length,
      });
      expect(Object.fromEntries(top.items.map(({ key, upper }) => [key, upper]))).toEqual(
        sumBy(covered(own, top), ({ path }) => path),
      );
      const stepMs = { "1m": 60_000, "1h": 3_600_000 }[series.step];
      expect(Object.fromEntries(series.points.map(({ time, requests }) => [Date.parse(time), requests]))).toEqual(
        sumBy(covered(own, series), ({ time }) => time - (time % stepMs)),
      );
    }
    const hosts = await logs.get("*", `top/host?limit=3&${span}`);
    const inSpan = sumBy(covered(sent, hosts), ({ host }) => host);
    for (const { key, lower, upper } of hosts.items)
      expect(inSpan[key]).toSatisfy((truth) => lower <= truth && truth <= upper);
    for (const listed of (await listAll(span)).slice(0, 12))
      expect(listed.requests).toBe(covered(matching(listed.name), listed).length);
  }
}

const keysLike = async (pattern: string, partition = 0) =>
  (await service.sql("PARTITION", `${partition}`, "SELECT key FROM blobs WHERE key LIKE ?", pattern)).length;

test("a chunk for thousands of new domains is one call and one row, and reading them writes nothing", async () => {
  await service.ok("PUT", "/v1/settings", { domainCap: 10_000 });
  await logs.send(batch(2));
  const before = await service.counts();
  expect((await logs.send(batch(15_000))).domains.length).toBeGreaterThan(1000);
  await expectModel();
  await logs.scrape();
  const after = await service.counts();
  expect(after.calls["PARTITION.append"] - before.calls["PARTITION.append"]).toBe(1);
  expect(after.rowsWritten.PARTITION - before.rowsWritten.PARTITION).toBe(1);
});

test("answers stay exact as rows move into segments and buckets, and through kill -9", async () => {
  // Site 0 gets enough for its rows to become buckets.
  for (let round = 0; round < 7; round++) {
    await logs.send(batch(15_000, () => (random() < 0.6 ? "site0.example" : `site${rank()}.example`)));
    if (round % 3 === 0) await service.ok("POST", "/v1/snapshots");
  }
  // Quiet domains share their slot's segments, and get their own once those are too large.
  const crowd = Array.from({ length: 10_000 }, (_, n) => `crowd${n}.example`).filter((host) => slotOf(host) === 7);
  await logs.send(batch(18_000, () => crowd[serial % crowd.length]));
  await service.ok("POST", "/v1/snapshots");
  sentAtLastSnapshot = sent.length;
  await logs.send(batch(500));
  await service.restart();
  for (const keys of ["%/shared/%", "%/own/site1.example/rows/%", "%/own/crowd%", "%/own/site0.example/tops/1h/%"])
    expect(await keysLike(keys), keys).toBeGreaterThan(0);
  await expectModel();
});

test("a split beside writes loses nothing, though its calls fail, and a retry across it counts once", async () => {
  const earlier = batch(3000);
  await logs.send(earlier);
  await service.setFaults([{ call: "PARTITION.takeOver", when: "after", times: 1, retryable: false }]);
  await expect(split(service, 0)).rejects.toThrow();
  const listed = await partitionsOf(service);
  // The alarm of the half-made partition must not add it to the list.
  await service.callObject("PARTITION", `${(listed[1] ?? SLOTS) / 2}`, "testAlarm");
  expect(await partitionsOf(service)).toEqual(listed);
  await service.setFaults([
    { call: "PARTITION.takeOver", when: "after", times: 1 },
    { call: "PARTITION.takeOver", when: "delay", delayMs: 40 },
  ]);
  let isSplit = false;
  const splitting = split(service, 0).finally(() => {
    isSplit = true;
  });
  while (!isSplit) await Promise.all([logs.send(batch(200)), logs.get("*")]);
  await splitting;
  await service.setFaults([]);
  await splitAll(service);
  expect((await partitionsOf(service)).length).toBeGreaterThanOrEqual(4);
  expect((await logs.send(earlier)).duplicates).toBe(3000);
  // A blob's key begins with its slot, and the first partition keeps none of the slots that it handed over.
  expect(await keysLike("2%")).toBe(0);
  await expectModel();
});

test("shards divide a scrape, and only the first has the series without a domain", async () => {
  await logs.send([{ host: "not a host" }]);
  const shards = await Promise.all(
    [1, 2, 3].map(async (n) => parseScrape(await service.ok("GET", `/metrics?shard=${n}/3`))),
  );
  expect(scrapedTotals(shards.flat())).toEqual({ ...sumBy(sent, ({ host }) => host), _other: 1 });
  for (const samples of shards) expect(select(samples, "domain_up").length).toBeGreaterThan(500);
  expect(shards.map((samples) => samples.some(({ labels }) => !labels.domain))).toEqual([true, false, false]);
  for (const shard of ["0/3", "4/3", "1/999", "2"])
    expect((await service.request("GET", `/metrics?shard=${shard}`)).status).toBe(400);
  await service.ok("DELETE", "/v1/domains/_other");
});

test("a pattern, a search and a scrape reach only the token's own domains", async () => {
  await logs.send(["a.shop", "b.shop", "x.a.shop", "shop"].map((host) => ({ host, path: `/${host}` })));
  const customer = await logs.token({ scopes: ["read"], domains: ["*.a.shop", "b.shop"] });
  const get = (path: string) => service.ok("GET", path, undefined, customer);
  const keysOf = async (pattern: string) => (await get(`/v1/domains/${pattern}/top/host`)).items.map(({ key }) => key);
  expect(await Promise.all(["*", "*.shop", "*.a.shop", "*.example"].map(keysOf))).toEqual([
    ["b.shop", "x.a.shop"],
    ["b.shop", "x.a.shop"],
    ["x.a.shop"],
    [],
  ]);
  expect(await get("/v1/domains?q=A.SHOP")).toMatchObject({ total: 1, domains: [{ name: "x.a.shop" }] });
  expect(sumOf(await logs.scrape(customer), "top_requests")).toBe(2);
  expect((await service.request("GET", "/v1/domains?cursor=nonsense")).status).toBe(400);
});

test("one domain is restored or deleted alone, from snapshots that another partition took", async () => {
  const hosts = ["site0.example", "site9.example", "site99.example"];
  const requestsOf = () => Promise.all(hosts.map(async (host) => (await logs.get(host)).requests));
  const beforeRestores = await requestsOf();
  for (const host of hosts) {
    const { snapshots } = await logs.get(host, "snapshots");
    const expected = await requestsOf();
    await service.ok("POST", `/v1/domains/${host}/restore`, { id: snapshots[0].id });
    expected[hosts.indexOf(host)] = sent.slice(0, sentAtLastSnapshot).filter((record) => record.host === host).length;
    expect(await requestsOf()).toEqual(expected);
  }
  expect(sumOf(await logs.scrape(), "http_requests_total", { domain: hosts[0] })).toBe(beforeRestores[0]);

  await logs.send([{ host: "site99.example", path: "/a-secret-path" }]);
  await service.ok("POST", "/v1/snapshots");
  await setApart(service, "site99.example", ["site98.example", "site97.example", "site0.example"]);
  await service.ok("DELETE", "/v1/domains/site99.example");
  expect((await service.request("GET", "/v1/domains/site99.example/snapshots")).status).toBe(404);
  expect(spawnSync("grep", ["-rlaE", "a-secret-path|site99\\.", "r2"], { cwd: service.dataDirectory }).status).toBe(1);
  await service.ok("POST", "/v1/domains/site9.example/restore");
});

test("a chunk that two customers' tokens each send a part of counts whole, once", async () => {
  const body = ndjson(["one.example", "two.example", "three.example"].map((host) => ({ host, time: START_MS })));
  const [one, two] = await Promise.all(
    ["one.example", "two.example"].map((host) => logs.token({ scopes: ["ingest"], domains: [host] })),
  );
  const duplicates = [];
  for (const token of [one, one, two, {}, {}, two]) duplicates.push((await logs.send(body, "", token)).duplicates);
  expect(duplicates).toEqual([0, 1, 0, 2, 3, 1]);
});
