import { beforeAll, expect, test } from "vitest";
import { RELAY_ROWS } from "../../../src/platform/limits/metrics.ts";
import { DAY_MS } from "../../../src/platform/units.ts";
import { logBatches } from "../../harness/log-generator.ts";
import { useLogService } from "../../harness/log-service.ts";
import { select, sumOf } from "../../harness/scrape.ts";

const logs = useLogService();
let serial = 0;
/** One record for each of three domains, which is enough to be relayed. */
const batch = (group: string) =>
  ["a", "b", "c"].map((name) => ({ host: `${name}.${group}`, time: "2026-06-01T10:00:00Z", requestId: `${serial++}` }));
const GROUPS = ["again", "unsure", "twice", "gone", "raced", "late", "full", "stuck"];
// A domain's first batch is never relayed. This one lies outside the span that the tests ask about.
beforeAll(() => logs.send(GROUPS.flatMap(batch).map((record) => ({ ...record, time: "2026-01-01T10:00:00Z" }))));
const SPAN = "from=2026-05-01&to=2030-01-01";
const requestsOf = async (domain: string) => (await logs.get(domain, `summary?${SPAN}`)).requests;
async function callsIn(work: () => Promise<unknown>) {
  const { calls: before } = await logs.service.counts();
  await work();
  const { calls } = await logs.service.counts();
  return (name: string) => (calls[name] ?? 0) - (before[name] ?? 0);
}

test("batches for many known domains call none of them, and a read after kill -9 has every record", async () => {
  const batches = [...logBatches("json", 6, 5000, { seed: 1, domains: 40 })];
  expect((await callsIn(() => logs.send(batches[0])))("DOMAIN.append")).toBe(40);
  const writing = await callsIn(() => Promise.all(batches.slice(1, 5).map((body) => logs.send(body))));
  expect(["RELAY.hold", "DOMAIN.append", "DOMAIN.receive"].map(writing)).toEqual([4, 0, 0]);
  await logs.service.restart();
  await logs.send(batches[5]);
  const expected = new Map<string, number>();
  for (const [, host] of Buffer.concat(batches)
    .toString()
    .matchAll(/"host":"(.*?)"/g))
    expected.set(host, (expected.get(host) ?? 0) + 1);
  const reading = await callsIn(async () => {
    for (const _ of [1, 2]) expect(await requestsOf("site7.example.com")).toBe(expected.get("site7.example.com"));
  });
  expect(reading("DOMAIN.receive")).toBe(1);
  const { domains } = await logs.service.ok("GET", "/v1/domains");
  const sites = domains.filter(({ name }) => name.startsWith("site"));
  expect(new Map(sites.map(({ name, requests }) => [name, requests]))).toEqual(expected);
});

test("a batch that is sent again while it waits counts once, and says so", async () => {
  const records = batch("again");
  await logs.send(records);
  expect((await logs.send(records)).duplicates).toBe(3);
  expect(await requestsOf("a.again")).toBe(1);
});

test("a batch that the relay stored without saying so goes to its domains too, and counts once", async () => {
  await logs.service.setFaults([{ call: "RELAY.hold", when: "after" }]);
  expect((await logs.send(batch("unsure"))).duplicates).toBe(0);
  expect(await requestsOf("a.unsure")).toBe(1);
});

test("what one domain was handed is not counted again, though its receipts have expired or been rolled back", async () => {
  await logs.send(batch("twice"));
  await logs.service.ok("POST", "/v1/snapshots");
  await logs.send(batch("twice"));
  expect(await requestsOf("a.twice")).toBe(2);
  await logs.service.ok("POST", "/v1/domains/b.twice/restore");
  await logs.service.restart();
  await logs.service.setClock(Date.now() + 2 * DAY_MS);
  await logs.send([{ host: "a.twice" }]);
  await logs.service.callObject("DOMAIN", "a.twice", "summary");
  await logs.scrape();
  await logs.service.setClock(Date.now());
  expect(await Promise.all(["a.twice", "b.twice", "c.twice"].map(requestsOf))).toEqual([3, 1, 2]);
});

test("what waited for a deleted domain does not bring it back", async () => {
  await logs.send(batch("gone"));
  await logs.service.ok("DELETE", "/v1/domains/b.gone");
  await logs.scrape();
  const { domains } = await logs.service.ok("GET", `/v1/domains?${SPAN}`);
  expect(domains.filter(({ name }) => name.endsWith(".gone"))).toMatchObject([
    { name: "a.gone", requests: 1 },
    { name: "c.gone", requests: 1 },
  ]);
});

test("a delivery that is under way while its domain is deleted does not bring it back", async () => {
  await logs.send(batch("raced"));
  await logs.service.setFaults([{ call: "DOMAIN.receive b.raced", when: "delay", delayMs: 1000, times: 1 }]);
  const deliveries = async () => (await logs.service.counts()).calls["DOMAIN.receive"] ?? 0;
  const before = await deliveries();
  const reading = logs.service.request("GET", "/v1/domains/b.raced/summary");
  await expect.poll(deliveries).toBeGreaterThan(before);
  await logs.service.ok("DELETE", "/v1/domains/b.raced");
  await reading;
  expect((await logs.service.request("GET", "/v1/domains/b.raced/summary")).status).toBe(404);
});

test("a read that may lack a write fails or says so", async () => {
  await logs.send(batch("late"));
  await logs.service.setFaults([{ call: "DOMAIN.receive b.late", when: "before", retryable: false }]);
  expect(select(await logs.scrape(), "domain_behind")).toMatchObject([{ labels: { domain: "b.late" } }]);
  const statusOf = async (path: string) => (await logs.service.request("GET", `/v1/domains/${path}`)).status;
  expect(await Promise.all(["b.late/summary?window=1h", "b.late/top/path", "a.late/summary"].map(statusOf))).toEqual([
    503, 503, 200,
  ]);
  await logs.service.setFaults([{ call: "RELAY.deliver", when: "before", retryable: false }]);
  expect([await statusOf("a.late/series"), sumOf(await logs.scrape(), "domain_behind", { domain: "a.late" })]).toEqual([
    503, 1,
  ]);
  await logs.service.setFaults([]);
  expect([await requestsOf("b.late"), select(await logs.scrape(), "domain_behind")]).toEqual([1, []]);
});

test("a full relay empties itself, and one that a domain has blocked sends writers to the domains", async () => {
  const fill = async (group: string) => {
    for (let sent = 0; sent <= RELAY_ROWS; sent++) await logs.send(batch(group));
  };
  expect((await callsIn(() => fill("full")))("DOMAIN.receive")).toBe(3);
  await logs.scrape();
  await logs.service.setFaults([{ call: "DOMAIN.receive b.stuck", when: "before", retryable: false }]);
  expect((await callsIn(() => fill("stuck")))("DOMAIN.append")).toBe(3);
  await logs.service.setFaults([]);
  const totals = await Promise.all(["a.full", "a.stuck", "b.stuck"].map(requestsOf));
  expect(totals).toEqual(Array(3).fill(RELAY_ROWS + 1));
});
