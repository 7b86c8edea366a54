import { expect, test } from "vitest";
import { useLogService } from "../../harness/log-service.ts";
import { select, sumOf } from "../../harness/scrape.ts";
import { topCounts } from "../top-counts.ts";

const logs = useLogService();
const batch = (path: string) => [1, 2].map((n) => ({ host: "a.example", path, time: `2026-06-01T10:0${n}:00Z` }));
const snapshotNow = async () => (await logs.service.ok("POST", "/v1/snapshots")).snapshots;
const restore = (body: object) => logs.service.request("POST", "/v1/domains/a.example/restore", body);
const paths = () => topCounts(logs.service, "a.example");

test("the cron trigger snapshots what has changed, and only that", async () => {
  await logs.send(batch("/first"));
  await logs.service.cron();
  await expect
    .poll(async () => select(await logs.scrape(), "snapshot_age_seconds").length, { timeout: 20_000 })
    .toBe(1);
  expect([(await logs.get("a.example", "snapshots")).snapshots.length, await snapshotNow()]).toEqual([1, []]);
});

test("a restore rolls buckets and receipts back together, and the counters do not fall", async () => {
  const [{ id }] = (await logs.get("a.example", "snapshots")).snapshots;
  await logs.send(batch("/second"));
  expect(await snapshotNow()).toMatchObject([{ domain: "a.example" }]);
  expect((await restore({ id })).status).toBe(200);
  expect([await paths(), sumOf(await logs.scrape(), "http_requests_total")]).toEqual([{ "/first": 2 }, 4]);
  expect([(await logs.send(batch("/first"))).duplicates, (await logs.send(batch("/second"))).duplicates]).toEqual([
    2, 0,
  ]);
  expect([await paths(), sumOf(await logs.scrape(), "http_requests_total")]).toEqual([
    { "/first": 2, "/second": 2 },
    4,
  ]);
  expect((await logs.send(batch("/second"))).duplicates).toBe(2);
});

test("what is written during a snapshot is left for the next one", async () => {
  await logs.service.setFaults([{ call: "BUCKET.put", when: "delay", delayMs: 1000, times: 1 }]);
  const { calls } = await logs.service.counts();
  const taking = snapshotNow();
  await expect.poll(async () => (await logs.service.counts()).calls["BUCKET.put"]).toBeGreaterThan(calls["BUCKET.put"]);
  await logs.send(batch("/during"));
  expect((await paths())["/during"]).toBe(2);
  const [during] = await taking;
  const [after] = await snapshotNow();
  await restore({ id: during.id });
  expect(await paths()).toEqual({ "/first": 2, "/second": 2 });
  await restore({ id: after.id });
  expect((await paths())["/during"]).toBe(2);
});

test("a domain that cannot be reached has its last summary served, marked stale", async () => {
  await logs.service.setFaults([{ call: "PARTITION.(answer|list)", when: "before" }]);
  expect(await logs.get("a.example")).toMatchObject({ requests: 6, stale: true });
  expect((await logs.service.ok("GET", "/v1/domains")).domains).toMatchObject([
    { requests: 6, stale: true, up: false },
  ]);
  expect((await logs.service.request("GET", "/v1/domains/a.example/summary?window=5m")).status).toBe(503);
});

test("a snapshot stands though KV fails, and one that R2 fails is taken next time", async () => {
  await logs.send(batch("/third"));
  await logs.service.setFaults([{ call: "BUCKET.put", when: "before" }]);
  expect((await logs.service.request("POST", "/v1/snapshots")).status).toBe(503);
  await logs.service.setFaults([{ call: "SUMMARIES.put", when: "before" }]);
  expect(await snapshotNow()).toHaveLength(1);
});

test("a damaged snapshot is refused and changes nothing", async () => {
  await logs.send(batch("/last"));
  const before = await paths();
  const bucket = await logs.service.runtime.miniflare.getR2Bucket("BUCKET");
  for (const { key } of (await bucket.list({ prefix: "snapshots/partitions/0/packs/" })).objects)
    await bucket.put(key, "damaged");
  expect(await restore({})).toMatchObject({ status: 422, body: { detail: expect.stringContaining("checksum") } });
  expect((await restore({ id: "none" })).status).toBe(404);
  expect(await paths()).toEqual(before);
});
