import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { useLogService } from "../../harness/log-service.ts";
import { splitAll } from "../../harness/partitions.ts";
import { seededRandom } from "../../harness/random.ts";
import { select } from "../../harness/scrape.ts";
import { iso, sumBy } from "./plain-model.ts";

const logs = useLogService();
const { service } = logs;
const START_MS = Date.parse("2026-03-28T00:00:00Z");

const berlinDay = new Intl.DateTimeFormat("en", { timeZone: "Europe/Berlin" });
const dayOf = (time: string) => berlinDay.format(new Date(time));

const AGENTS = {
  "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)": { bot: "Googlebot" },
  "curl/8.5.0": { bot: "curl" },
  "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0": { browser: "Firefox", os: "Linux" },
};
const NETWORKS = {
  "192.0.2.1": "192.0.2.0/24",
  "192.0.2.77": "192.0.2.0/24",
  "203.0.113.9": "203.0.113.0/24",
  "2001:db8:7:1::9": "2001:db8:7::/48",
};

const random = seededRandom(1);
const pick = (values) => values[Math.floor(random() * values.length)];
const records = Array.from({ length: 3000 }, () => ({
  time: iso(START_MS + 1000 * Math.floor(random() * 3 * 86_400)),
  host: pick(["a.example", "b.example", "c.example"]),
  path: pick(["/", "/api/a", "/api/*", "/é"]),
  ip: pick([...Object.keys(NETWORKS), undefined]),
  userAgent: pick([...Object.keys(AGENTS), undefined]),
  method: pick(["GET", "POST"]),
  status: pick([200, 200, 404, 500, 503]),
  bytes: Math.floor(random() * 1000),
  duration: pick([0.01, 0.2, 3]),
  upstream: pick(["10.0.0.1:80", "10.0.0.2:80"]),
}));

const dimensions = new Map(
  records.map((record) => [
    record,
    { ...record, ...AGENTS[record.userAgent], user_agent: record.userAgent, network: NETWORKS[record.ip] },
  ]),
);
const dimensionOf = (record, dimension: string) => dimensions.get(record)[dimension]?.toString();

/** For each dimension, what may be asked for, and what that means. */
const CHOICES = {
  status: { 200: /^200$/, "=503": /^503$/, "5xx": /^5/, "4XX": /^4/ },
  method: { get: /^GET$/, POST: /^POST$/ },
  path: { "/": /^\/$/, "/api/*": /^\/api\//, "*é": /é$/, "=/api/a": /^\/api\/a$/, "=/api/*": /^\/api\/\*$/ },
  ip: { "192.0.2.1": /^192.0.2.1$/, "=192.0.2.77": /77$/, "192.0.0.0/16": /^192/, "2001:DB8::/32": /^2001/, "*": /./ },
  network: { "203.0.113.0/24": /^203/, "2001:db8:7::/48": /^2001/, "=192.0.2.0/24": /^192/ },
  user_agent: { "*Googlebot*": /Googlebot/, "curl/8.5.0": /^curl/ },
  bot: { googlebot: /^Googlebot$/, "=Googlebot": /^Googlebot$/, "*": /./ },
  browser: { Firefox: /^Firefox$/ },
  host: { "A.example": /^a/, "b.*": /^b/ },
  upstream: { "10.0.0.2:80": /2:80/ },
};

const term = fc.constantFrom(...Object.keys(CHOICES)).chain((dimension) =>
  fc.record({
    dimension: fc.constant(dimension),
    value: fc.constantFrom(...Object.keys(CHOICES[dimension])),
    isNegated: fc.boolean(),
  }),
);

function passes(record, terms): boolean {
  const has = ({ dimension, value }) => CHOICES[dimension][value].test(dimensionOf(record, dimension) ?? "");
  return terms.every((each) =>
    each.isNegated
      ? !has(each)
      : terms.some((other) => other.dimension === each.dimension && !other.isNegated && has(other)),
  );
}

async function allRecords(domain: string, query: string, options = {}) {
  const found = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await service.ok("GET", `/v1/domains/${domain}/records?cursor=${cursor}&${query}`, undefined, options);
    found.push(...page.records);
    cursor = page.cursor;
  }
  return found;
}

beforeAll(async () => {
  await logs.send(records.slice(0, 2000));
  await splitAll(service, 2);
  await logs.send(records.slice(2000));
});

test("random filters agree with a plain filter over the same records", async () => {
  const dimension = fc.constantFrom(...Object.keys(CHOICES), "os");
  const hours = fc.tuple(fc.nat(30), fc.integer({ min: 31, max: 80 }));
  await fc.assert(
    fc.asyncProperty(fc.array(term, { maxLength: 4 }), dimension, hours, async (terms, ranked, [from, to]) => {
      const span = [from, to].map((hour) => iso(START_MS + hour * 3_600_000));
      const query = new URLSearchParams([
        ...terms.map(({ dimension, value, isNegated }) => [dimension, (isNegated ? "!" : "") + value]),
        ["from", span[0]],
        ["to", span[1]],
      ]);
      const wanted = records.filter(
        (record) => record.time >= span[0] && record.time < span[1] && passes(record, terms),
      );
      const count = wanted.length;
      expect(await logs.get("*", `summary?${query}`)).toMatchObject({
        requests: count,
        lower: count,
        upper: count,
        estimated: false,
      });
      for (const [by, measure] of Object.entries({
        requests: () => 1,
        bytes: ({ bytes }) => bytes,
        duration: ({ duration }) => duration * 1e6,
      })) {
        const { items } = await logs.get("*", `top/${ranked}?by=${by}&${query}`);
        const sums = sumBy(wanted, (record) => dimensionOf(record, ranked), measure);
        for (const bound of ["lower", "upper"]) {
          expect(
            Object.fromEntries(
              items.map((item) => [item.key, Math.round(item[bound] * (by === "duration" ? 1e6 : 1))]),
            ),
          ).toEqual(sums);
        }
      }
      // Berlin's clocks go forward on the second day.
      const { points, ...covered } = await logs.get("*", `series?step=1d&timeZone=Europe/Berlin&${query}`);
      const inDays = records.filter(
        (record) => record.time >= covered.from && record.time < covered.to && passes(record, terms),
      );
      expect(Object.fromEntries(points.map(({ time, requests }) => [dayOf(time), requests]))).toEqual(
        sumBy(inDays, ({ time }) => dayOf(time)),
      );
      const listed = await allRecords("*", `limit=700&${query}`);
      expect(listed.map(({ time }) => time)).toEqual(
        wanted
          .map(({ time }) => time)
          .sort()
          .reverse(),
      );
    }),
    { numRuns: 25 },
  );
});

test("records come back whole, and pages lose none of those that are alike", async () => {
  const record = { ...records[0], host: "alike.example", ip: "192.0.2.1", userAgent: "A", asn: 64512, cache: "hit" };
  await logs.send([...Array(7).fill(record), ...[1, 2, 3].map((bytes) => ({ ...record, bytes }))]);
  const listed = await allRecords("alike.example", "limit=3");
  expect(listed.filter(({ bytes }) => bytes === record.bytes)).toEqual(Array(7).fill(record));
  expect(listed).toHaveLength(10);
});

test("by=duration gives each key's quantiles", async () => {
  const timed = (path: string, duration: number, count: number) => Array(count).fill({ path, duration });
  await logs.send(
    [...timed("/slow", 2, 10), ...timed("/quick", 0.01, 98), ...timed("/quick", 1, 2), { path: "/untimed" }],
    "domain=timed",
  );
  expect((await logs.get("timed", "top/path?by=duration")).items).toMatchObject([
    { key: "/slow", lower: 20, duration: { count: 10, p50: 2 } },
    { key: "/quick", lower: 2.98, duration: { count: 100, p50: 0.01, p99: expect.closeTo(1, 1) } },
  ]);
  expect((await logs.get("timed", "top/slow_path")).items).toMatchObject([{ key: "/slow", lower: 10 }]);
});

test("a customer's filters, lists and records reach only its own rows, and never the upstream", async () => {
  const customer = await logs.token({ scopes: ["read"], domains: ["a.example"] });
  const usageStatus = async (domain: string) =>
    (await service.request("GET", `/v1/usage?domain=${domain}`, undefined, customer)).status;
  expect(await Promise.all(["a.example", "b.example", "none.example"].map(usageStatus))).toEqual([200, 404, 404]);
  const get = (path: string) => service.request("GET", `/v1/domains/*/${path}`, undefined, customer);
  expect((await get("summary?host=b.example")).body.requests).toBe(0);
  const listed = await allRecords("*", "limit=1000", customer);
  expect(new Set(listed.map(({ host, upstream }) => `${host} ${upstream}`))).toEqual(new Set(["a.example undefined"]));
  for (const path of ["top/upstream", "summary?upstream=10.*", "top/upstream?by=duration"])
    expect((await get(path)).status, path).toBe(400);
  expect(JSON.stringify((await get(`changes?from=${iso(START_MS + 86_400_000)}`)).body)).not.toContain("10.0.0");
});

test.each([
  ["stauts=500", "no dimension or parameter stauts"],
  ["status=bad", "no number"],
  ["method=FETCH", "Choose from"],
  ["path=api", "begin with /"],
  ["ip=192.0.2.0/99", "network such as"],
  ["network=192.0.2.1", "such as 203.0.113.0/24"],
  ["timeZone=Mars", "IANA"],
])("the filter %s is refused", async (query, advice) => {
  expect(await service.request("GET", `/v1/domains/a.example/top/path?${query}`)).toMatchObject({
    status: 400,
    body: { detail: expect.stringContaining(advice) },
  });
});

test("changes and the scrape name the failing path beside a scanner's 404s", async () => {
  const usual = (count: number, agoMs: number) =>
    Array.from({ length: count }, (_, n) => ({
      time: Date.now() - agoMs,
      path: n % 5 ? `/page/${n % 9}` : "/api/checkout",
      ip: `192.0.2.${n % 200}`,
    }));
  const scanner = Array.from({ length: 4000 }, (_, n) => ({
    path: `/wp-${n % 40}.php`,
    status: 404,
    ip: "198.51.100.7",
  }));
  await logs.send(
    [
      ...usual(4000, 30 * 60_000),
      ...usual(1000, 0),
      ...scanner,
      ...Array(35).fill({ path: "/api/checkout", status: 500 }),
    ],
    "domain=shop",
  );
  const { items } = await logs.get("shop", "changes");
  expect(items).toContainEqual({
    dimension: "server_error_path",
    key: "/api/checkout",
    requests: 35,
    share: 35 / 5035,
    baselineShare: 0,
  });
  expect(
    items
      .slice(0, 3)
      .map(({ key }) => key)
      .sort(),
  ).toEqual(["198.51.100.0/24", "198.51.100.7", "404"]);
  expect(items.filter(({ key }) => key.endsWith(".php")).map(({ dimension }) => dimension)).toEqual(
    Array(3).fill("error_path"),
  );
  expect((await logs.get("shop", "changes?status=200")).items).toEqual([]);
  expect(select(await logs.scrape(), "top_requests", { domain: "shop", dimension: "server_error_path" })).toMatchObject(
    [{ labels: { key: "/api/checkout" }, value: 35 }],
  );
});

test("a source's own dimension goes before a derived one of its name", async () => {
  await service.ok("PUT", "/v1/sources/apps", { rules: { dimensions: { os: { query: "os" } } } });
  await logs.send([{ path: "/?os=ios" }, { path: "/?os=android" }], "source=apps&domain=apps");
  expect([(await logs.get("apps", "top/os")).total, (await logs.get("apps", "summary?os=ios")).requests]).toEqual([
    2, 1,
  ]);
});
