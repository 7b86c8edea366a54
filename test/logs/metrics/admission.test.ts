import { expect, test } from "vitest";
import { useLogService } from "../../harness/log-service.ts";
import { sumOf } from "../../harness/scrape.ts";

const logs = useLogService();
const listed = async () =>
  Object.fromEntries(
    (await logs.service.ok("GET", "/v1/domains")).domains.map(({ name, requests }) => [name, requests]),
  );
const from = (counts: object) =>
  Object.entries(counts).flatMap(([host, count]) => Array(count).fill({ host, path: `/${host}` }));
const objectsUnder = async (prefix: string) =>
  (await (await logs.service.runtime.miniflare.getR2Bucket("BUCKET")).list({ prefix })).objects.length;

test("past the cap, hosts count under _other, and the busiest and the allowed are admitted", async () => {
  await logs.service.ok("PUT", "/v1/settings", { domainCap: 3, allowedDomains: ["*.vip.example"] });
  await logs.send(
    from({ "x.example": 1, "junk.example": 5, "busy.example": 100, "y.example": 2, "a.vip.example": 1, "bad host": 7 }),
  );
  await logs.send(from({ "b.vip.example": 1 }));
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

test("at the cap, idle junk is folded into _other once, with its snapshots deleted", async () => {
  const tick = async (hours: number) => {
    await logs.service.setClock(Date.now() + hours * 3_600_000, { frozen: true });
    await logs.service.cron();
    await logs.service.runAlarms(Date.now() + (hours + 0.5) * 3_600_000);
  };
  await tick(12);
  expect([(await listed())["junk.example"], await objectsUnder("snapshots/domains/junk.example/")]).toEqual([5, 2]);
  await logs.service.setFaults([{ call: "BUCKET.delete", when: "before", times: 2 }]);
  await tick(25);
  expect(await listed()).toEqual({ "busy.example": 100, _other: 15, "a.vip.example": 1, "b.vip.example": 1 });
  expect((await logs.get("_other", "top/host")).items[1]).toEqual({ key: "junk.example", lower: 5, upper: 5 });
  expect(await objectsUnder("snapshots/domains/junk.example/")).toBe(0);
});

test("a deleted domain is gone, and a write that still remembers it is not lost from sight", async () => {
  const options = { headers: { "idempotency-key": "pinned" } };
  await logs.send(from({ "busy.example": 2 }), "", options);
  await logs.service.ok("DELETE", "/v1/domains/busy.example");
  expect((await logs.service.request("GET", "/v1/domains/busy.example/summary")).status).toBe(404);
  await logs.service.ok("PUT", "/v1/settings", { domainCap: 0 });
  await logs.send(from({ "busy.example": 2 }), "", options);
  expect((await listed())["busy.example"]).toBe(2);
});

test("a list may ask only the busiest domains, and give the rest as the cron trigger saw them", async () => {
  await logs.service.ok("PUT", "/v1/settings", {});
  await logs.service.cron();
  await logs.send(from({ "busy.example": 1, "a.vip.example": 1 }));
  const { domains } = await logs.service.ok("GET", "/v1/domains?ask=2");
  expect(domains.slice(0, 3)).toMatchObject([
    { name: "_other", requests: 15, up: true },
    { name: "busy.example", requests: 3, up: true },
    { name: "a.vip.example", requests: 1, stale: true },
  ]);
});
