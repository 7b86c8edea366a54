import { expect, test } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/platform/units.ts";
import { useLogService } from "../harness/log-service.ts";
import { sumOf } from "../harness/scrape.ts";
import { callsDuring } from "../models/crowd.ts";

const logs = useLogService();
const { service } = logs;
let nowMs = Date.parse("2027-03-01T12:00:00Z");

/** Lets time go by, with its alarms, and then as long again as those keep anything in use. */
async function pass(durationMs: number) {
  nowMs += durationMs;
  await service.runAlarms(nowMs);
  nowMs += MINUTE_MS;
  await service.setClock(nowMs, { frozen: true });
}

const scraped = async (name: string, labels: object) => sumOf(await logs.scrape(), name, labels);
const scrapeAndCron = () => logs.scrape().then(() => service.cron());

test("an idle space and source are not woken, not even at midnight, and a write shows at once", async () => {
  await service.setClock(nowMs, { frozen: true });
  const mark = (ids: string[], time?: string) => service.ok("POST", "/v1/spaces/app/activity", { ids, time });
  const backups = async () => (await service.ok("GET", "/v1/spaces/app/backups")).backups.length;
  await service.ok("PUT", "/v1/spaces/app", { idFormat: "text", capacity: 1000 });
  await mark(["ann", "bob"]);
  await mark(["ann"], "2027-03-02T01:00:00Z");
  await logs.send([{ host: "a.example" }]);
  await pass(3 * HOUR_MS);
  await scrapeAndCron();
  await service.restart();
  expect(await callsDuring(service, scrapeAndCron)).toEqual({});
  expect([await scraped("active_devices", { space: "app" }), await backups()]).toEqual([2, 1]);

  await mark(["cy"]);
  await logs.send([{ host: "a.example", path: "/2" }]);
  for (const _ of ["in use", "idle", "kept"]) {
    await scrapeAndCron();
    expect([await scraped("active_devices", { space: "app" }), await backups()]).toEqual([3, 2]);
    expect(await scraped("ingest_lines_total", { result: "accepted" })).toBe(2);
    await pass(10 * MINUTE_MS);
  }
  nowMs += 12 * HOUR_MS;
  await service.setClock(nowMs, { frozen: true });
  const check = async () => expect(await scraped("active_devices", { space: "app" })).toBe(1);
  expect(await callsDuring(service, check)).toEqual({});
});

test("what an alarm changes in an idle space shows too", async () => {
  const space = (method: string, path: string, body?: object) => service.ok(method, `/v1/spaces/push${path}`, body);
  await space("PUT", "", { idFormat: "text", capacity: 1000 });
  await space("POST", "/activity", { ids: ["ann"] });
  const campaign = {
    audience: { all: true },
    dailyBudget: 9e6,
    pricing: { per: "send", amount: 1e6 },
    messages: ["m"],
  };
  await space("PUT", "/campaigns/sale", campaign);
  await space("PUT", "/reservations/unread", { campaign: "sale", limit: 1, restSeconds: 300 });
  await pass(2 * MINUTE_MS);
  await scrapeAndCron();
  const check = async () => expect(await scraped("campaign_spent", { space: "push" })).toBe(1);
  expect(await callsDuring(service, check)).toEqual({});
  await pass(2.5 * MINUTE_MS);
  expect(await scraped("campaign_spent", { space: "push" })).toBe(0);
});

test("a write is not acknowledged until its use is recorded, and steady use seldom writes that", async () => {
  await pass(HOUR_MS);
  await logs.send([{ host: "a.example", path: "/warm" }]);
  nowMs += 5000;
  await service.setClock(nowMs, { frozen: true });
  await service.setFaults([{ call: "^REGISTRY.write", when: "before" }]);
  expect((await service.request("POST", "/v1/logs", { host: "a.example", status: 200 })).status).toBe(503);
  await service.setFaults([]);
  const writes = async () => (await service.counts()).calls["REGISTRY.write"];
  const before = await writes();
  for (let post = 0; post < 60; post++, nowMs += 30_000) {
    await service.setClock(nowMs, { frozen: true });
    await logs.send([{ host: "a.example", path: `/${post}` }]);
  }
  expect((await writes()) - before).toBeLessThan(15);
});

test("what is kept of a space goes with it, and its period of use some days later", async () => {
  const entries = (pattern: string) =>
    service.sql("REGISTRY", "registry", "SELECT * FROM entries WHERE section || json LIKE ?", pattern);
  await logs.scrape();
  expect(await entries("idle/%sale%")).toHaveLength(1);
  await service.ok("DELETE", "/v1/spaces/push");
  expect(await entries("%sale%")).toEqual([]);
  for (const _ of ["the second deletion", "the pruning"]) {
    await pass(6 * DAY_MS);
    await service.cron();
  }
  expect(await entries("uses%")).toEqual([]);
});
