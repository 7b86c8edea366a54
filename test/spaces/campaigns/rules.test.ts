import { expect, test } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { SECRET, startSender } from "../../models/campaigns/sender.ts";
import { EVERYONE, NOON, perSend, upTo, useService } from "./fixture.ts";

const world = useService();
const count = async (space, audience) => (await space.ok("POST", "/count", { audience })).count;
const publisher = (more = {}) => ({ audience: EVERYONE, dailyCapacity: 1, ...more });

test("a holdout is about its share, stays as it is, only grows with the share, and is another for each campaign", async () => {
  const space = await world.space([0]);
  await space.putSet("everyone", upTo(200_000));
  for (const name of ["one", "two"]) await space.ok("PUT", `/campaigns/${name}`, perSend(10 ** 9, { holdout: 0.1 }));
  const held = await count(space, { holdout: "one" });
  expect(held / 200_000).toBeCloseTo(0.1, 2);
  expect((await count(space, { and: [{ holdout: "one" }, { holdout: "two" }] })) / 200_000).toBeCloseTo(0.01, 2);
  expect(await space.reserve("r", { campaign: "one" })).toMatchObject({
    count: 200_000 - held,
    skipped: { heldOut: held },
  });
  // An upgrade must not move devices into or out of a running test.
  const first = await space.ok("POST", "/members", { audience: { holdout: "one" }, limit: 5 });
  expect([held, first.offsets]).toMatchInlineSnapshot(`
    [
      20275,
      [
        1,
        5,
        22,
        37,
        39,
      ],
    ]
  `);
  await space.ok("PATCH", "/campaigns/one", { holdout: 0.3 });
  expect(await count(space, { not: { or: [{ holdout: "one" }, { received: "one" }] } })).toBe(0);
});

test("a campaign's history outlasts its picks and its deletion, and goes 400 days after that", async () => {
  const space = await world.space(upTo(10));
  const campaign = perSend(10 ** 6, { maxPerDevice: 1, totalBudget: 8000, audience: { not: { clicked: "sale" } } });
  await space.ok("PUT", "/campaigns/sale", campaign);
  await space.reserve("r", { campaign: "sale", limit: 6 });
  await space.settle("r", { clicked: (await space.recipients("r")).offsets.slice(0, 2) });
  await space.ok("DELETE", "/campaigns/sale");
  for (const days of [1, 9, 11]) await world.service.runAlarms(NOON + days * DAY_MS);
  expect(await world.service.sql("RANGE", `${await space.key()}/0`, "SELECT id FROM picks")).toEqual([]);
  expect([await count(space, { received: "sale" }), await count(space, { clicked: "sale" })]).toEqual([6, 2]);
  await space.ok("PUT", "/campaigns/sale", campaign);
  expect(await space.reserve("r", { campaign: "sale" })).toMatchObject({
    count: 2,
    limitedBy: "budget",
    skipped: { maxedOut: 4 },
  });

  await space.ok("DELETE", "/campaigns/sale");
  await world.service.runAlarms(NOON + 420 * DAY_MS);
  await space.reserve("other");
  await world.service.runAlarms(NOON + 421 * DAY_MS);
  expect((await space.request("POST", "/count", { audience: { received: "sale" } })).status).toBe(404);
  expect((await space.request("GET", "/kpis?from=2027-01-01")).body.detail).toMatch(
    /have expired. Start at 2027-01-16/,
  );
  await space.ok("PUT", "/campaigns/sale", campaign);
  expect(await space.reserve("r", { campaign: "sale" })).toMatchObject({ count: 8, skipped: { maxedOut: 0 } });
});

test.each([false, true])(
  "a restore keeps total budgets, sends for each device and results (backup only: %s)",
  async (backupOnly) => {
    const space = await world.space(upTo(10));
    await space.ok(
      "PUT",
      "/campaigns/sale",
      perSend(10 ** 6, { maxPerDevice: 1, totalBudget: 8000, advertiser: "Acme" }),
    );
    await space.reserve("before", { campaign: "sale", limit: 3 });
    await space.ok("POST", "/backups");
    await space.reserve("after", { campaign: "sale", limit: 2 });
    const restored = `/v1/spaces/${space.name}-restored`;
    await world.service.ok("POST", `${restored}/restore`, { from: space.name, backupOnly });
    const sends = backupOnly ? 3 : 5;
    expect(await world.service.ok("GET", `${restored}/kpis?step=hour`)).toMatchObject({
      advertisers: [{ advertiser: "Acme", sends, spent: 1000 * sends }],
      messages: [{ sends }],
    });
    await world.service.ok("DELETE", `${restored}/restore-hold`);
    await world.service.ok("PATCH", `${restored}/campaigns/sale`, { paused: false });
    await world.at(NOON + DAY_MS);
    const reply = await world.service.ok("PUT", `${restored}/reservations/r`, { campaign: "sale", limit: 10 });
    expect(reply).toMatchObject({ count: 8 - sends, skipped: { maxedOut: sends } });
  },
);

test("a claim refunds those whose night has begun, or whose publisher has blocked the advertiser, since the pick", async () => {
  const quietHours = { from: "21:30", to: "08:00", local: true };
  const space = await world.space(upTo(6), { policy: { quietHours } });
  await space.ok("POST", "/activity", { ids: [0, 1], properties: { timeZone: "Asia/Tokyo" } });
  await space.ok(
    "PUT",
    "/campaigns/sale",
    perSend(10 ** 6, { advertiser: "Acme", endsAt: "2027-01-04T13:45:00+01:00" }),
  );
  expect((await space.reserve("r", { campaign: "sale" })).count).toBe(6);
  await space.putSet("news", [2]);
  await space.ok("PUT", "/publishers/news", publisher({ audience: { set: "news" }, blockedAdvertisers: [" acme"] }));
  await world.at(NOON + 30 * MINUTE_MS);
  expect((await space.ok("POST", "/reservations/r/claim")).offsets.sort()).toEqual([3, 4, 5]);
  expect((await space.ledger("sale")).spent).toBe(3000);

  await space.ok("DELETE", "/sets/news");
  expect((await space.tryReserve("blind", { campaign: "sale" })).body.detail).toMatch(
    /publisher news has rules.*no set "news"/,
  );
  await world.at(NOON + 45 * MINUTE_MS);
  expect((await space.request("POST", "/reservations/r/claim")).body.reason).toBe("ended");
});

test("a cancelled reservation frees only those not handed out, even if that is interrupted, and is listed", async () => {
  const space = await world.space(upTo(10));
  await space.ok("PUT", "/campaigns/sale", perSend(10 ** 6));
  await space.reserve("r", { campaign: "sale" });
  const { offsets } = await space.ok("POST", "/reservations/r/claim", { limit: 3 });
  await world.service.setFaults([{ call: "RANGE.settlePick", when: "before" }]);
  expect((await space.request("DELETE", "/reservations/r")).status).toBe(503);
  await world.service.setFaults([]);
  expect((await space.request("POST", "/reservations/r/claim")).body.reason).toBe("cancelled");
  await world.service.runAlarms(NOON + MINUTE_MS);
  expect((await space.ledger("sale")).spent).toBe(3000);
  expect(await space.ok("DELETE", "/reservations/r")).toMatchObject({ cancelled: true, outcomes: { failed: 7 } });
  expect((await space.settle("r", { clicked: offsets })).outcomes.clicked).toBe(3);
  for (const key of ["s", "t"]) await space.reserve(key, { limit: 4 });

  const list = async (query: string) => {
    const { reservations, cursor } = await space.ok("GET", `/reservations?${query}`);
    return [reservations.map(({ key, count }) => `${key} ${count}`), cursor];
  };
  const [newest, cursor] = await list("limit=2");
  expect(newest).toEqual(["t 3", "s 4"]);
  for (const query of [`cursor=${cursor}`, "campaign=sale&limit=1"])
    expect(await list(query)).toEqual([["r 10"], null]);
  expect((await space.request("DELETE", "/reservations/none")).status).toBe(404);
});

test("the pacer spends a total budget between a start and an end, and stops at a reservation that is cancelled", async () => {
  const space = await world.space(upTo(1000));
  const batches = [];
  const sender = await startSender(async ({ data: { ids, reservation } }) => {
    if (ids.length > 0 && batches.push(ids.length) === 1) await space.ok("DELETE", `/reservations/${reservation}`);
    return {};
  });
  const dates = { startsAt: "2027-01-04T13:00:00Z", endsAt: "2027-01-04T13:30:00Z" };
  const webhook = { url: sender.url, secret: SECRET, batchSize: 4 };
  const saved = await space.ok("PUT", "/campaigns/sale", perSend(10 ** 6, { ...dates, totalBudget: 60_000, webhook }));
  expect(saved.pacer).toEqual({ state: "waiting", detail: "The campaign sale starts at 2027-01-04T13:00:00Z." });
  const spent = [];
  for (const tick of upTo(8, -1)) {
    await world.service.runAlarms(NOON + HOUR_MS + tick * 5 * MINUTE_MS);
    spent.push((await space.ledger("sale")).spent / 1000);
  }
  await sender.stop();
  expect(spent).toEqual([0, 4, 16, 27, 38, 49, 60, 60]);
  expect(batches.reduce((sum, size) => sum + size)).toBe(60);
  expect(await space.ledger("sale")).toMatchObject({ spendable: 60_000, share: 1 });
  const shown = await space.ok("GET", "/campaigns/sale");
  expect(shown).toMatchObject({ totalSpent: 60_000, pacer: { state: "ended" } });
  expect(await space.ok("PUT", "/campaigns/sale", shown)).toEqual(shown);
});

test.each([
  ["campaigns", { holdout: 10 }, "10% is 0.1"],
  ["campaigns", { startsAt: "2027-01-04T09:00" }, "RFC 3339 with a zone"],
  ["campaigns", { startsAt: "2027-01-04T09:00:00Z", endsAt: "2027-01-04T09:30:00+01:00" }, "not after its start"],
  ["campaigns", { totalBudget: 99.5 }, "whole millionths"],
  ["campaigns", { advertiser: "A\nB" }, "control characters"],
  ["campaigns", { audience: { received: "tpyo" } }, 'no campaign "tpyo"'],
  ["campaigns", { delivery: "webpush" }, "{title, body, url, icon?}"],
  ["publishers", { revenueShare: 70 }, "70% is 0.7"],
  ["publishers", { origins: ["news.example"] }, "http or https"],
  ["publishers", { origins: ["https://news.example/blog"] }, "no path"],
])("%s refuse %j", async (kind, fields, detail) => {
  const space = await world.space([0]);
  const reply = await space.request("PUT", `/${kind}/x`, kind === "campaigns" ? perSend(1, fields) : publisher(fields));
  expect(reply.body.detail).toContain(detail);
  expect((await space.ok("GET", `/${kind}`))[kind]).toEqual([]);
});

test("publishers share a few rests, and their origins are stored as browsers send them", async () => {
  const space = await world.space([0]);
  const put = (n: number, fields) => space.request("PUT", `/publishers/p${n}`, publisher(fields));
  for (const n of upTo(8, 1)) await put(n, { restSeconds: n });
  expect((await put(9, { restSeconds: 9 })).body.detail).toContain("Use one of 1, 2, 3, 4, 5, 6, 7, 8.");
  const { body } = await put(8, { restSeconds: 9, origins: ["https://News.example:443/"] });
  expect(body).toMatchObject({ restSeconds: 9, origins: ["https://news.example"] });
});
