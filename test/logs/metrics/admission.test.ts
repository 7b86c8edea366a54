import { describe, expect, test } from "vitest";
import { useLogService } from "../../harness/log-service.ts";
import { splitAll } from "../../harness/partitions.ts";
import { sumOf } from "../../harness/scrape.ts";

const logs = useLogService();
const listed = async () =>
  Object.fromEntries(
    (await logs.service.ok("GET", "/v1/domains")).domains.map(({ name, requests }) => [name, requests]),
  );
const requestsTo = (counts: object) =>
  Object.entries(counts).flatMap(([host, count]) => Array(count).fill({ host, path: `/${host}` }));

test("past the cap, hosts count under _other, and the busiest and the allowed are admitted", async () => {
  await logs.service.ok("PUT", "/v1/settings", { domainCap: 3, allowedDomains: ["*.vip.example"] });
  await logs.send(
    requestsTo({
      "x.example": 1,
      "junk.example": 5,
      "busy.example": 100,
      "y.example": 2,
      "a.vip.example": 1,
      "bad host": 7,
    }),
  );
  await logs.send(requestsTo({ "b.vip.example": 1 }));
  const expected = { "busy.example": 100, _other: 10, "junk.example": 5, "a.vip.example": 1, "b.vip.example": 1 };
  expect(await listed()).toEqual(expected);
  await logs.service.restart();
  expect([await listed(), sumOf(await logs.scrape(), "http_requests_total")]).toEqual([expected, 117]);
  expect((await logs.get("_other", "top/host")).items.map(({ key }) => key)).toEqual([
    "bad host",
    "y.example",
    "x.example",
  ]);
});

test("at the cap, idle junk is folded into _other once", async () => {
  const tick = async (hours: number) => {
    await logs.service.setClock(Date.now() + hours * 3_600_000, { frozen: true });
    await logs.service.cron();
    await logs.service.runAlarms(Date.now() + (hours + 0.5) * 3_600_000);
  };
  await tick(12);
  expect((await listed())["junk.example"]).toBe(5);
  await logs.service.setFaults([{ call: "BUCKET.put", when: "before", times: 2 }]);
  await tick(25);
  expect(await listed()).toEqual({ "busy.example": 100, _other: 15, "a.vip.example": 1, "b.vip.example": 1 });
  expect((await logs.get("_other", "top/host")).items[1]).toMatchObject({ key: "junk.example", lower: 5, upper: 5 });
  expect(sumOf(await logs.scrape(), "http_requests_total", { domain: "_other" })).toBe(15);
});

test("a deleted domain is gone, and what was sent for it can be sent again, once", async () => {
  const send = () =>
    logs.send(requestsTo({ "busy.example": 2, "a.vip.example": 1 }), "", { headers: { "idempotency-key": "k" } });
  await send();
  await logs.service.ok("DELETE", "/v1/domains/busy.example");
  expect((await logs.service.request("GET", "/v1/domains/busy.example/summary")).status).toBe(404);
  expect([(await send()).duplicates, (await send()).duplicates]).toEqual([1, 3]);
  expect(await listed()).toMatchObject({ "busy.example": 2, "a.vip.example": 2 });
});

describe.each([0, 2])("under a flood of junk hosts, after %i rounds of splits", (splits) => {
  const logs = useLogService();
  const junk = (count: number, suffix: string) =>
    Array.from({ length: count }, (_, n) => ({ host: `junk${n}.${suffix}` }));
  const domainsOf = async (records: object[], query = "") => (await logs.send(records, query)).domains;
  const count = async (query = "") => (await logs.service.ok("GET", `/v1/domains?limit=1&${query}`)).total;

  test("the cap is reached exactly, and the scrape says so", async () => {
    await splitAll(logs.service, splits);
    await logs.service.ok("PUT", "/v1/settings", { domainCap: 200, deniedDomains: ["*.denied"] });
    expect(await domainsOf(junk(3, "denied"))).toEqual(["_other"]);
    await Promise.all(["a", "b", "c"].map((suffix) => logs.send(junk(150, suffix))));
    const samples = await logs.scrape();
    expect(["domains", "domain_cap", "http_requests_total"].map((name) => sumOf(samples, name))).toEqual([
      200, 200, 453,
    ]);
  });

  test("a host that a token names has its figures, and a wildcard has a share and no more", async () => {
    await logs.token({ scopes: ["read"], domains: ["named.example", "*.wild"] });
    expect(await domainsOf([{ host: "named.example" }, { host: "stranger.example" }])).toEqual([
      "_other",
      "named.example",
    ]);
    await logs.send(junk(500, "wild"));
    expect(await count("q=.wild")).toBe(20);
  });

  test("a busy newcomer takes a junk host's place at once, and a dry run foresees it", async () => {
    const before = await count();
    const records = requestsTo({ "new.example": 100 });
    expect([await domainsOf(records, "dryRun=true"), await count("q=new.example")]).toEqual([["new.example"], 0]);
    expect(await domainsOf(records)).toEqual(["new.example"]);
    expect([await count(), await count("q=.wild"), await count("q=named")]).toEqual([before, 20, 1]);
  });

  test("a newcomer whose requests come a few at a time gets a place once the cron trigger has seen them", async () => {
    for (let batch = 0; batch < 4; batch++)
      await logs.send([...requestsTo({ "slow.example": 30 }), ...junk(300, `more${batch}`)]);
    await logs.service.setClock(Date.now(), { frozen: true });
    await logs.service.cron();
    await logs.service.runAlarms();
    expect(await domainsOf([{ host: "slow.example" }, { host: "junk.more" }])).toEqual(["_other", "slow.example"]);
    expect((await logs.get("*")).requests).toBe(453 + 2 + 500 + 100 + 4 * 330 + 2);
  });
});
