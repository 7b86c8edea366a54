import { expect, test } from "vitest";
import { logBatches } from "../../harness/log-generator.ts";
import { useLogService } from "../../harness/log-service.ts";
import { seededRandom } from "../../harness/random.ts";

const logs = useLogService();
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const iso = (timeMs: number) => new Date(timeMs).toISOString();
const exact = (counts: object) =>
  Object.entries(counts).map(([key, count]) => ({ key, lower: count, upper: count, count }));

function countBy(records: object[], keyOf: (record) => string): Record<string, number> {
  const counts = {};
  for (const record of records) counts[keyOf(record)] = (counts[keyOf(record)] ?? 0) + 1;
  return counts;
}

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
  await logs.send([{ time: iso(Date.now() + DAY) }], "domain=future.example");
  expect((await logs.get("future.example", "summary?window=1m")).requests).toBe(1);
});

test.each([1, 2, 3])(
  "any span is exact for the span that it says it covers, with late data and full rings (seed %i)",
  async (seed) => {
    // Without rows, every fold makes buckets.
    await logs.service.ok("PUT", "/v1/settings", { rowRetentionSeconds: seed === 1 ? undefined : 0 });
    const random = seededRandom(seed);
    const domain = `model${seed}.example`;
    const records = [];
    let headMs = Date.parse("2020-01-01T00:00:00Z");
    const distance = () => random() * [MINUTE, HOUR, 3 * HOUR, 4 * DAY, 600 * DAY][Math.floor(random() * 5)];
    for (let round = 0; round < 25; round++) {
      headMs += Math.min(distance(), 5 * DAY);
      const batch = Array.from({ length: 1 + random() ** 2 * 600 }, (_, n) => ({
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
        const within = (reply) =>
          records.filter(({ time }) => time >= Date.parse(reply.from) && time < Date.parse(reply.to));
        const [summary, top] = [
          await logs.get(domain, `summary?${query}`),
          await logs.get(domain, `top/path?${query}`),
        ];
        expect(summary.requests).toBe(query ? within(summary).length : records.length);
        expect(top.items).toEqual(expect.arrayContaining(exact(countBy(within(top), ({ path }) => path))));
        if (query && headMs - from < 300 * DAY)
          expect(Date.parse(summary.from)).toSatisfy((start) => start <= from && start > from - DAY);
        for (const [step, stepMs, kept] of [
          ["1m", MINUTE, 180],
          ["1h", HOUR, 72],
          ["1d", DAY, 400],
        ]) {
          const series = await logs.get(domain, `series?step=${step}&${query}`);
          const points = Object.fromEntries(series.points.map(({ time, requests }) => [Date.parse(time), requests]));
          const bucketOf = ({ time }) => Math.floor(time / stepMs) * stepMs;
          expect(points).toEqual(countBy(within(series), bucketOf));
          if (!query) expect(series.points.length).toBe(Math.min(kept, new Set(records.map(bucketOf)).size));
        }
      }
    }
  },
);

test("on Zipf traffic over many buckets, the truth lies inside every bound and the top 100 are found", async () => {
  const truth = new Map<string, number>();
  const clients = new Set<string>();
  for (const batch of logBatches("combined", 30, 10_000, {
    seed: 3,
    startMs: Date.parse("2026-03-01T23:00:00Z"),
    stepMs: 30,
  })) {
    await logs.send(batch, "domain=zipf.example");
    for (const [, client, path] of batch.toString().matchAll(/^(\S+) .*?"\w+ (\S+)/gm)) {
      truth.set(path, (truth.get(path) ?? 0) + 1);
      clients.add(client);
    }
  }
  const { total, items, maxError } = await logs.get("zipf.example", "top/path?limit=1024");
  expect(total).toBe(300_000);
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
