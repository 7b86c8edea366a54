import { expect, test } from "vitest";
import { DAYS_KEPT, HOURS_KEPT, MINUTES_KEPT } from "../../../src/platform/limits/metrics.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { useLogService } from "../../harness/log-service.ts";
import { seededRandom, zipf } from "../../harness/random.ts";
import { covered, iso, sumBy } from "./plain-model.ts";

const logs = useLogService();
const exact = (counts: object) =>
  Object.entries(counts).map(([key, count]) => ({ key, lower: count, upper: count, count }));

test("every dimension, by requests and by bytes", async () => {
  const a = {
    ip: "192.0.2.1",
    referer: "https://r.example/?q",
    userAgent: "A",
    country: "de",
    asn: 1,
    contentType: "a/b",
  };
  const b = { ip: "192.0.2.10", path: "/big", bytes: 5_000_000_000, status: 500 };
  await logs.send([{ ...a, path: "/a", bytes: 1 }, { ...a, path: "/a", bytes: 2 }, b, {}], "domain=Dims.Example");
  const expected = {
    path: { "/a": 2, "/big": 1 },
    "path?by=bytes": { "/big": 5e9, "/a": 3 },
    "path?ip=192.0.2.1": { "/a": 2 },
    "ip?limit=1": { "192.0.2.1": 2 },
    "ip?by=bytes": { "192.0.2.10": 5e9, "192.0.2.1": 3 },
    referer: { "https://r.example/": 2 },
    user_agent: { A: 2 },
    country: { DE: 2 },
    asn: { 1: 2 },
    content_type: { "a/b": 2 },
    error_path: { "/big": 1 },
    ip_path: { "192.0.2.1 /a": 2, "192.0.2.10 /big": 1 },
  };
  for (const [query, counts] of Object.entries(expected))
    expect((await logs.get("DIMS.example", `top/${query}`)).items, query).toEqual(exact(counts));
  expect(await logs.get("dims.example")).toMatchObject({
    requests: 4,
    bytes: 5e9 + 3,
    errors: 1,
    statuses: { 200: 3, 500: 1 },
    uniqueClients: 2,
  });
  for (const query of [
    "top/paths",
    "top/asn?by=size",
    "top/asn?ip=1,2",
    "summary?window=1h&from=2027-01-01",
    "summary?window=soon",
  ]) {
    expect((await logs.service.request("GET", `/v1/domains/dims.example/${query}`)).status, query).toBe(400);
  }
});

test("long keys are cut before they are counted, between characters", async () => {
  await logs.send(
    ["a", "b"].map((end) => ({ path: `/${"é".repeat(200)}${end}` })),
    "domain=cut.example",
  );
  expect((await logs.get("cut.example", "top/path")).items).toEqual(exact({ [`/${"é".repeat(127)}`]: 2 }));
});

test("a record from the future takes its arrival time", async () => {
  await logs.send([{ time: iso(Date.now() + DAY_MS) }], "domain=future.example");
  expect((await logs.get("future.example", "summary?window=1m")).requests).toBe(1);
});

const STEPS = [
  ["1m", MINUTE_MS, MINUTES_KEPT],
  ["1h", HOUR_MS, HOURS_KEPT],
  ["1d", DAY_MS, DAYS_KEPT],
] as const;

test.each([
  { from: "rows", seed: 1, rowRetentionSeconds: undefined },
  // Without rows, every fold makes buckets.
  { from: "buckets", seed: 2, rowRetentionSeconds: 0 },
])(
  "answers from $from are exact for the span that they state, with late data and more buckets than are kept",
  async ({ seed, rowRetentionSeconds }) => {
    await logs.service.ok("PUT", "/v1/settings", { rowRetentionSeconds });
    const random = seededRandom(seed);
    const domain = `model${seed}.example`;
    const records = [];
    let headMs = Date.parse("2020-01-01T00:00:00Z");
    const distance = () =>
      random() * [MINUTE_MS, HOUR_MS, 3 * HOUR_MS, 4 * DAY_MS, 600 * DAY_MS][Math.floor(random() * 5)];
    const bucketOf =
      (stepMs: number) =>
      ({ time }) =>
        time - (time % stepMs);
    const bucketCount = (stepMs: number) => new Set(records.map(bucketOf(stepMs))).size;
    for (let round = 0; round < 20; round++) {
      headMs += Math.min(distance(), 5 * DAY_MS);
      const batch = Array.from({ length: 1 + random() * 900 }, (_, n) => ({
        time: Math.floor(headMs - (round % 3 === 0 ? 0 : distance())),
        path: `/${Math.floor(random() * 5)}`,
        requestId: `${round}-${n}`,
      }));
      records.push(...batch);
      await logs.send(batch, `domain=${domain}`);
      if (round % 4 !== 1) await logs.service.ok("POST", "/v1/snapshots");

      const from = Math.floor(headMs - distance());
      const to = Math.ceil(from + distance());
      for (const query of ["", `from=${iso(from)}&to=${iso(to)}`, `from=${iso(from)}`]) {
        const [summary, top, ...series] = await Promise.all(
          ["summary?", "top/path?", ...STEPS.map(([step]) => `series?step=${step}&`)].map((what) =>
            logs.get(domain, what + query),
          ),
        );
        expect(summary.requests).toBe(query ? covered(records, summary).length : records.length);
        expect(new Set(top.items)).toEqual(new Set(exact(sumBy(covered(records, top), ({ path }) => path))));
        if (query && headMs - from < 300 * DAY_MS)
          expect(Date.parse(summary.from)).toSatisfy((start) => start <= from && start > from - DAY_MS);
        for (const [index, [, stepMs, kept]] of STEPS.entries()) {
          const { points } = series[index];
          expect(Object.fromEntries(points.map(({ time, requests }) => [Date.parse(time), requests]))).toEqual(
            sumBy(covered(records, series[index]), bucketOf(stepMs)),
          );
          if (!query) expect(points.length).toBe(Math.min(kept, bucketCount(stepMs)));
        }
      }
    }
    for (const [step, stepMs, kept] of STEPS) expect(bucketCount(stepMs), step).toBeGreaterThan(kept);
  },
);

test("on Zipf traffic over many buckets, the truth lies inside every bound and the top 100 are found", async () => {
  const truth = new Map<string, number>();
  const clients = new Set<string>();
  const rank = zipf(1_000_000, 1.1, seededRandom(3));
  let time = Date.parse("2026-03-01T23:00:00Z");
  for (let batch = 0; batch < 20; batch++) {
    const records = Array.from({ length: 10_000 }, () => {
      const [path, client] = [`/${rank()}`, rank()];
      const ip = `10.${client >> 16}.${(client >> 8) & 255}.${client & 255}`;
      truth.set(path, (truth.get(path) ?? 0) + 1);
      clients.add(ip);
      time += 45;
      return { time, path, ip };
    });
    await logs.send(records, "domain=zipf.example");
  }
  const { total, items, maxError } = await logs.get("zipf.example", "top/path?limit=1024");
  expect(total).toBe(200_000);
  // With no error, the list would have come from rows and not from sketches.
  expect(maxError).toBeGreaterThan(0);
  expect(maxError).toBeLessThanOrEqual(total / 1024);
  expect(
    items.filter(
      ({ key, lower, upper }) => lower > truth.get(key) || truth.get(key) > upper || upper - lower > maxError,
    ),
  ).toEqual([]);
  const listed = new Set(items.slice(0, 100).map(({ key }) => key));
  const trueTop = [...truth].sort((a, b) => b[1] - a[1]).slice(0, 100);
  expect(trueTop.filter(([key]) => listed.has(key)).length).toBeGreaterThanOrEqual(95);
  const { uniqueClients, uniqueClientsError } = await logs.get("zipf.example");
  expect(Math.abs(uniqueClients / clients.size - 1)).toBeLessThan(3 * uniqueClientsError);
});
