import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { logBatches } from "../../harness/log-generator.ts";
import { ndjson, useLogService } from "../../harness/log-service.ts";
import { select, sumOf } from "../../harness/scrape.ts";

const logs = useLogService();
const time = "2026-06-01T10:00:00Z";

test("a key makes identical lines count once, across a restart, and an earlier line still counts", async () => {
  const now = Date.now();
  const line = (agoMs: number) => ({ host: "key.example", path: "/a", bytes: 10, duration: 0.1, time: now - agoMs });
  const headers = { "idempotency-key": "k1" };
  await logs.send([line(1000), line(1000)], "", { headers });
  await logs.service.restart();
  expect(await logs.send([line(1000), line(1000)], "", { headers })).toMatchObject({ accepted: 2, duplicates: 2 });
  await logs.send([line(70_000)]);
  const samples = select(await logs.scrape(), "http_requests_total", { domain: "key.example" });
  expect(samples).toMatchObject([{ value: 3 }]);
  expect(await logs.get("key.example")).toMatchObject({ requests: 3, bytes: 30, duration: { count: 3 } });
  expect((await logs.get("key.example", "top/path?window=5m")).items).toEqual([
    { key: "/a", lower: 3, upper: 3, count: 3 },
  ]);
  expect((await logs.get("key.example", "series?step=1m")).points.map(({ requests }) => requests)).toEqual([1, 2]);
});

test.each([
  [
    "different-lines",
    [
      { time, path: "/a" },
      { time, path: "/b" },
    ],
    1,
  ],
  ["request-id", [{ time, requestId: "r1" }], 1],
  ["identical-lines", [{ time }, { time }], 2],
  ["no-times", [{ path: "/a" }, { path: "/b" }], 2],
])(
  "without a key, a batch of %s is sent twice, and is a retry only if it cannot be new traffic",
  async (domain, batch, times) => {
    await logs.send(batch, `domain=${domain}`);
    expect((await logs.send(batch, `domain=${domain}`)).duplicates).toBe(times === 1 ? batch.length : 0);
    expect((await logs.get(domain)).requests).toBe(times * batch.length);
  },
);

test("a key that is used again for other lines loses none", async () => {
  for (const path of ["/a", "/b"])
    await logs.send([{ path }], "domain=reused", { headers: { "idempotency-key": "same" } });
  expect((await logs.get("reused")).requests).toBe(2);
});

test("a retry lands where the first try did, though the clock and the cap have moved", async () => {
  const batch = ndjson([{ host: "key.example" }, { host: "late.example" }]);
  const options = { headers: { "idempotency-key": "moved" } };
  await logs.service.ok("PUT", "/v1/settings", { domainCap: 0 });
  await logs.service.setFaults([{ call: "PARTITION.append", when: "after" }]);
  const firstTryMs = Date.now();
  expect((await logs.service.request("POST", "/v1/logs", batch, options)).status).toBe(503);
  await logs.service.setFaults([]);
  await logs.service.ok("PUT", "/v1/settings", {});
  await logs.service.setClock(firstTryMs + 23 * 3_600_000);
  await logs.service.runAlarms();
  const report = await logs.send(batch, "", options);
  await logs.service.setClock(Date.now());
  expect(report).toMatchObject({ duplicates: 2, domains: ["_other", "key.example"] });
  expect(Date.parse(report.to)).toBeLessThan(firstTryMs + 3_600_000);
});

test("after kill -9 under load and a resend of everything, each line is counted once", async () => {
  const batches = [...logBatches("logpush", 40, 1000, { seed: 2, keys: 1000 })];
  const before = sumOf(await logs.scrape(), "http_requests_total");
  for (const killAfter of [3, 11, 24]) {
    const pending = batches.values();
    let acknowledged = 0;
    const senders = Array.from({ length: 4 }, async () => {
      for (const batch of pending) if (await logs.send(batch).catch(() => false)) acknowledged++;
    });
    while (acknowledged < killAfter) await sleep(3);
    await logs.service.kill();
    await Promise.all(senders);
    await logs.service.resume();
    expect(sumOf(await logs.scrape(), "http_requests_total") - before).toBeGreaterThanOrEqual(1000 * acknowledged);
  }
  for (const batch of batches) await logs.send(batch);
  const samples = await logs.scrape();
  expect(sumOf(samples, "http_requests_total") - before).toBe(40_000);
  expect(sumOf(samples, "ingest_lines_total", { result: "duplicate" })).toBeGreaterThan(0);
});

test("a source's first sink gets every batch, though this isolate has not heard of it yet", async () => {
  await logs.service.callObject("SOURCE", "default", "configureForwarding", { retentionSeconds: 60 });
  await logs.send([{ requestId: "r2" }]);
  const { batches } = await logs.service.callObject("SOURCE", "default", "listBatches", 0, 10);
  expect(batches).toMatchObject([{ records: 1 }]);
});
