import { expect, test } from "vitest";
import { slotOf } from "../../../src/logs/metrics/slots.ts";
import { useLogService } from "../../harness/log-service.ts";
import { setApart } from "../../harness/partitions.ts";
import { parseScrape, select, sumOf } from "../../harness/scrape.ts";

const logs = useLogService();
const scrapeOf = async (domain: string) => parseScrape(await logs.get(domain, "metrics"));
const keysOf = async (domain: string, dimension = "path") =>
  Object.fromEntries(
    select(await scrapeOf(domain), "top_requests", { dimension }).map(({ labels, value }) => [labels.key, value]),
  );
const times = (count: number, record: object | ((n: number) => object)) =>
  Array.from({ length: count }, (_, n) => (typeof record === "function" ? record(n) : record));

test("any path is one well-formed series", async () => {
  await logs.send([{ path: '/a"b\\c\n' }, { path: "/x\ud800" }, { path: "/x\ud801" }], "domain=odd");
  expect(await keysOf("odd")).toEqual({ '/a"b\\c\n': 1, "/x\ufffd": 2 });
});

test("a duration on a bound falls inside it, and a missing one adds nothing", async () => {
  await logs.send([{ duration: 0 }, { duration: 0.1 }, { duration: 7 }, {}], "domain=bounds");
  await logs.send(
    ["0.250, 0.125 : 0.500", "-"].map((upstream_response_time) => ({ upstream_response_time })),
    "domain=bounds",
  );
  const samples = await scrapeOf("bounds");
  expect(["0.1", "1", "+Inf"].map((le) => sumOf(samples, "http_request_duration_seconds_bucket", { le }))).toEqual([
    2, 2, 3,
  ]);
  expect(["count", "sum"].map((part) => sumOf(samples, `http_upstream_duration_seconds_${part}`))).toEqual([1, 0.875]);
});

test("methods and cache results come from closed sets, and their combinations are capped", async () => {
  await logs.send([{ method: "get", cache: "HIT" }, { method: "hello", cache: "who" }, {}], "domain=labels");
  expect(
    select(await scrapeOf("labels"), "http_requests_total").map(({ labels }) => `${labels.method} ${labels.cache}`),
  ).toEqual(["GET hit", "_other _other", "none none"]);
  await logs.send(
    times(3000, (n) => ({ status: n % 1000, method: ["GET", "PUT", "POST"][n % 3] })),
    "domain=labels",
  );
  const samples = await scrapeOf("labels");
  expect(select(samples, "http_requests_total").length).toBeLessThanOrEqual(512 + 1000);
  expect([sumOf(samples, "http_requests_total"), sumOf(samples, "http_requests_total", { status: "999" })]).toEqual([
    3003, 3,
  ]);
});

test("addresses become labels only where the operator asks", async () => {
  await logs.send([{ ip: "192.0.2.7", path: "/" }], "domain=private");
  expect(await logs.service.ok("GET", "/metrics")).not.toContain("192.0.2.7");
  await logs.service.ok("PUT", "/v1/settings", { addressLabels: true });
  expect(await keysOf("private", "ip")).toEqual({ "192.0.2.7": 1 });
});

test("a key gets its series at 1%, keeps it down to half of that, and loses it after five minutes", async () => {
  await logs.send([...times(2, { path: "/holder" }), ...times(198, (n) => ({ path: `/noise/${n}` }))], "domain=earn");
  expect(await keysOf("earn")).toEqual({ "/holder": 2 });
  await logs.send(
    [...times(3, { path: "/challenger" }), ...times(197, (n) => ({ path: `/more/${n}` }))],
    "domain=earn",
  );
  await logs.service.resetObject("PARTITION", "0");
  expect(await keysOf("earn")).toEqual({ "/holder": 2 });
  await logs.service.setClock(Date.now() + 7 * 60_000);
  expect([await keysOf("earn"), sumOf(await scrapeOf("earn"), "http_requests_total")]).toEqual([{}, 400]);
});

test("once a scrape has read its share of rows, the quieter domains go without top lists, and keep the rest", async () => {
  const hosts = Array.from({ length: 9999 }, (_, n) => `share${n}.example`).filter((host) => slotOf(host) === 7);
  const [busy, quiet] = hosts;
  await logs.send(times(35_000, { path: "/", ip: "192.0.2.1" }), `domain=${busy}`);
  await logs.send(times(2000, { path: "/", ip: "192.0.2.1" }), `domain=${quiet}`);
  await logs.service.ok("POST", "/v1/snapshots");
  const read = (topRows: number) =>
    logs.service.callObject("PARTITION", "0", "scrape", { from: 0, to: 256 }, { patterns: [busy, quiet] }, [7], {
      topLists: 10,
      topRows,
    });
  expect(await read(1_000_000)).toMatchObject({ names: [busy, quiet], omitted: 0 });
  const cut = await read(1);
  expect([cut.names, cut.omitted > 0]).toEqual([[busy, quiet], true]);
});

test("a domain that cannot be reached has no series but domain_up, and spoils no other", async () => {
  const partition = await setApart(logs.service, "odd", ["earn"]);
  await logs.service.ok("POST", "/v1/snapshots");
  await logs.service.setFaults([{ call: `PARTITION.(scrape|status) ${partition}$`, when: "before" }]);
  const samples = await logs.scrape();
  expect(samples.filter(({ labels }) => labels.domain === "odd")).toEqual([
    { name: "edgetally_domain_up", labels: { domain: "odd" }, value: 0 },
  ]);
  expect(sumOf(samples, "domain_up", { domain: "earn" })).toBe(1);
  expect(select(samples, "partition_up", { partition: `${partition}` })).toMatchObject([{ value: 0 }]);
  expect(sumOf(samples, "scrape_failed_parts")).toBe(1);
});

test("a customer's scrape and list hold its own domains and nothing else", async () => {
  const customer = await logs.token({ scopes: ["read"], domains: ["bounds", "odd"] });
  expect(new Set((await logs.scrape(customer)).map(({ labels }) => labels.domain))).toEqual(new Set(["bounds", "odd"]));
  const { domains } = await logs.service.ok("GET", "/v1/domains", undefined, customer);
  expect(domains).toMatchObject([
    { name: "bounds", requests: 6 },
    { name: "odd", requests: 3 },
  ]);
});

test("a scrape is 503 when the Registry cannot be read, and counts a source that cannot as a failed part", async () => {
  const customer = await logs.token({ scopes: ["metrics"], domains: ["odd"] });
  await logs.scrape(customer);
  await logs.service.setClock(Date.now() + 60 * 60_000);
  await logs.service.setFaults([{ call: "REGISTRY.read", when: "before" }]);
  expect((await logs.service.request("GET", "/metrics", undefined, customer)).status).toBe(503);
  await logs.service.setFaults([{ call: "SOURCE.scrape", when: "before" }]);
  // A scrape does not call a source that is idle.
  await logs.send([{ host: "odd", status: 200 }]);
  expect(sumOf(await logs.scrape(), "scrape_failed_parts")).toBe(1);
});
