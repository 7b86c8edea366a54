// One busy domain through a week: from kept rows to samples, with its usage exact throughout.
import { expect, test } from "vitest";
import { DAY_MS } from "../../../src/platform/units.ts";
import { useLogService } from "../../harness/log-service.ts";
import { seededRandom } from "../../harness/random.ts";

const logs = useLogService();
const { service } = logs;
const NOW_MS = Date.parse("2027-01-02T00:00:00Z");
const random = seededRandom(1);
const records = Array.from({ length: 150_000 }, (_, n) => ({
  time: NOW_MS - 3 * DAY_MS + Math.floor(n * 1728),
  host: n % 50 === 1 ? "quiet.example" : n % 50 === 2 ? "" : "busy.example",
  path: n % 10_000 === 7 ? "/api/checkout" : `/${Math.floor(random() ** 3 * 500)}`,
  status: n % 10_000 === 7 ? 502 : random() < 0.1 ? 404 : 200,
  bytes: Math.floor(random() * 5000),
}));
const busy = records.filter(({ host }) => host === "busy.example");

async function cronAt(timeMs: number) {
  await service.setClock(timeMs, { frozen: true });
  await service.cron();
  await service.runAlarms();
}

async function expectUsage() {
  for (const [timeZone, from, to] of [
    ["UTC", "2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z"],
    ["Asia/Katmandu", "2026-11-30T18:15:00Z", "2026-12-31T18:15:00Z"],
  ]) {
    const [fromMs, toMs] = [Date.parse(from), Date.parse(to)];
    const domains = ["", "busy.example", "quiet.example"].map((host) => {
      const own = records.filter((record) => record.host === host && record.time < toMs);
      const periods = Array(31 * 288).fill(0);
      for (const { time, bytes } of own) periods[Math.floor((time - fromMs) / 300_000)] += bytes;
      const p95 = periods.toSorted((a, b) => a - b)[Math.ceil(0.95 * periods.length) - 1];
      return {
        name: host || "_other",
        requests: own.length,
        bytes: periods.reduce((sum, bytes) => sum + bytes),
        p95BitsPerSecond: (8 * p95) / 300,
      };
    });
    expect(domains[1].p95BitsPerSecond).toBeGreaterThan(0);
    expect(await service.ok("GET", `/v1/usage?month=2026-12&timeZone=${timeZone}`)).toEqual({
      from,
      to,
      timeZone,
      domains,
    });
    expect(
      (await service.ok("GET", `/v1/usage?month=2026-12&timeZone=${timeZone}&format=csv&domain=quiet.example`)).split(
        "\n",
      )[1],
    ).toBe(`${Object.values(domains[2])},false`);
  }
}

const notFound = busy.filter(({ status, path }) => status === 404 && path === "/0").length;

test("rows that are in buckets are kept beside them, so an old file's filters are exact", async () => {
  await service.setClock(NOW_MS, { frozen: true });
  await logs.send(records);
  await cronAt(NOW_MS + 60_000);
  expect(await service.sql("PARTITION", "0", "SELECT 1 FROM blobs WHERE key LIKE '%/sample/1d/%'")).not.toEqual([]);
  expect(await logs.get("busy.example", "top/path?status=404&limit=1")).toMatchObject({
    estimated: false,
    items: [{ key: "/0", lower: notFound, upper: notFound }],
  });
  expect((await logs.get("busy.example", "records?path=/api/checkout")).records).toHaveLength(15);
  await expectUsage();
});

test("a week later they are estimates, and an error of one request in 10,000 is still found exactly", async () => {
  await cronAt(NOW_MS + 7 * DAY_MS);
  expect((await logs.get("*", "records")).records).toEqual([]);
  const { estimated, items } = await logs.get("busy.example", "top/path?status=404&limit=1&window=30d");
  expect([estimated, items[0].key]).toEqual([true, "/0"]);
  // The samples are drawn anew in each run, so this allows for far more than the interval's own 1%.
  expect(Math.abs(items[0].count - notFound)).toBeLessThan(items[0].upper - items[0].lower);
  expect(items[0].upper - items[0].lower).toBeLessThan(notFound / 2);
  expect(await logs.get("busy.example", "top/path?status=5xx")).toMatchObject({
    estimated: false,
    items: [{ key: "/api/checkout", lower: 15, upper: 15 }],
  });
  const { points } = await logs.get("busy.example", "series?step=1d&timeZone=Asia/Katmandu");
  expect(points.reduce((sum, { requests }) => sum + requests, 0)).toBe(busy.length);
  await expectUsage();
});

test("with a retention of 0 no rows or samples stay, filters say so, and totals and usage hold", async () => {
  await service.ok("PUT", "/v1/settings", { rowRetentionSeconds: 0 });
  await cronAt(NOW_MS + 8 * DAY_MS);
  const query = "SELECT key FROM blobs WHERE key LIKE '%/sample/%' OR key LIKE '%/rows/%' OR key LIKE '%/shared/%'";
  expect(await service.sql("PARTITION", "0", query)).toEqual([]);
  for (const path of ["busy.example/top/path?status=404", "quiet.example/top/bot", "busy.example/records"]) {
    expect((await service.request("GET", `/v1/domains/${path}`)).status, path).toBe(400);
  }
  expect((await logs.get("*", "top/status")).items.at(-1)).toMatchObject({ key: "502", lower: 15 });
  await expectUsage();
});
