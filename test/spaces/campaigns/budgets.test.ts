import { expect, test } from "vitest";
import { DAY_MS, HOUR_MS } from "../../../src/platform/units.ts";
import { newSpace } from "../../models/campaigns/space.ts";
import { EVERYONE, NOON, perSend, upTo, useService } from "./fixture.ts";

const world = useService();

test("racing reservations spend a per-send budget exactly, and it renews at the space's midnight", async () => {
  const space = await world.space(upTo(500), { timeZone: "America/New_York" });
  await space.ok("PUT", "/campaigns/c", perSend(100_500));
  const replies = await Promise.all(upTo(20).map((n) => space.reserve(`r${n}`, { campaign: "c", limit: 7 })));
  expect(replies.reduce((sum, { count }) => sum + count, 0)).toBe(100);
  await space.ok("DELETE", "/campaigns/c");
  await space.ok("PUT", "/campaigns/c", perSend(101_000));
  await world.at("2027-01-04T23:59:59-05:00");
  expect(await space.reserve("last", { campaign: "c" })).toMatchObject({ count: 1, limitedBy: "budget" });
  await world.at("2027-01-05T00:00:00-05:00");
  expect((await space.reserve("first", { campaign: "c" })).count).toBe(101);
});

test("clicks are charged to their send's day and price, once, and never past the budget", async () => {
  const space = await world.space(upTo(100));
  const pricing = { per: "click", amount: 1000, clickRate: 0.1 };
  await space.ok("PUT", "/campaigns/c", perSend(5000, { pricing }));
  await space.ok("PUT", "/publishers/p", { audience: EVERYONE, dailyCapacity: 2500 });
  expect((await space.reserve("r", { campaign: "c", publisher: "p" })).count).toBe(50);
  expect((await space.ledger("c")).spent).toBe(0);
  const { ids } = await space.recipients("r");
  await world.at(NOON + DAY_MS);
  await space.ok("PUT", "/campaigns/c", perSend(9000, { pricing: { per: "click", amount: 1 } }));
  for (const clicks of [3, 3, 8]) await space.settle("r", { clicked: ids.slice(0, clicks) });
  const { campaigns, publishers } = await space.ok("GET", "/kpis?day=2027-01-04");
  expect(campaigns[0]).toMatchObject({ budget: 5000, spent: 5000, waived: 3000 });
  expect(publishers[0]).toMatchObject({ revenue: 5000, clicks: 8, multiple: 2 });
  expect((await space.ledger("c")).spent).toBe(0);
});

test("a paused campaign neither reserves nor hands out, but is still settled", async () => {
  const space = await world.space(upTo(4));
  await space.ok("PUT", "/campaigns/c", perSend(9000));
  await space.reserve("before", { campaign: "c", limit: 2 });
  expect((await space.ok("PATCH", "/campaigns/c", { paused: true })).pacer.state).toBe("paused");
  expect((await space.tryReserve("during", { campaign: "c" })).body).toMatchObject({ status: 409, reason: "paused" });
  expect((await space.request("POST", "/reservations/before/claim", {})).status).toBe(409);
  await space.settle("before", { failed: upTo(4) });
  await space.ok("PATCH", "/campaigns/c", { paused: false });
  expect((await space.reserve("during", { campaign: "c" })).count).toBe(4);
});

test("a reservation keeps its messages when the campaign's change", async () => {
  const space = await world.space(upTo(40));
  await space.ok("PUT", "/campaigns/c", perSend(1_000_000, { messages: ["a", "b", { id: "c", weight: 2 }] }));
  await space.reserve("r5", { campaign: "c" });
  const before = await space.recipients("r5");
  await space.ok("POST", "/opt-outs/add", { ids: [before.ids[0]] });
  await space.ok("PUT", "/campaigns/c", perSend(1_000_000, { messages: ["z"] }));
  expect((await space.recipients("r5")).messages).toEqual(before.messages.slice(1));
});

test("KPIs show spend, reach, revenue and the funnel, in JSON and to Prometheus, and outlast the day", async () => {
  const space = await world.space(upTo(100), { policy: { caps: [{ sends: 2, windowSeconds: 86_400 }] } });
  await space.putSet("site", upTo(30, 90 - 20));
  await space.putSet("few", upTo(10, 70));
  await space.ok("PUT", "/campaigns/big", perSend(5_000_000));
  await space.ok("PUT", "/publishers/site", { audience: { set: "site" }, dailyCapacity: 20_000 });
  await space.ok("POST", "/opt-outs/add", { ids: upTo(5) });
  await space.reserve("one", { campaign: "big", audience: { set: "few" } });
  await space.recipients("one");
  await world.at(NOON + HOUR_MS);
  await space.reserve("two", { campaign: "big", publisher: "site" });
  await space.recipients("two");
  await space.settle("two", { sent: [70], failed: [99], invalid: [97, 98] });

  const kpis = await space.ok("GET", "/kpis");
  expect(kpis).toMatchObject({
    day: "2027-01-04",
    spend: { budget: 5_000_000, spendable: 186_000, spent: 37_000, target: 0.95 },
    reach: { devices: 100, reachable: 93, reached: 27, share: 27 / 93, target: 0.9 },
    campaigns: [
      {
        funnel: { audience: 100, optedOut: 5, suppressed: 2, capped: 10, resting: 17, eligible: 66 },
        outcomes: { reserved: 40, sent: 1, failed: 1, invalid: 2, clicked: 0 },
      },
    ],
    publishers: [{ name: "site", sends: 27, revenue: 27_000, multiple: 1.35, target: 2 }],
  });
  const lines = (await world.service.ok("GET", "/metrics")).split("\n");
  const labels = `space="${space.name}"`;
  expect(lines).toEqual(
    expect.arrayContaining([
      `edgetally_campaign_spent{${labels},campaign="big"} 0.037`,
      `edgetally_campaign_funnel_devices{${labels},campaign="big",stage="capped"} 10`,
      `edgetally_reach_reached_devices{${labels}} 27`,
      `edgetally_publisher_revenue{${labels},publisher="site"} 0.027`,
    ]),
  );

  await world.service.runAlarms(NOON + 20 * DAY_MS);
  await space.ok("DELETE", "/publishers/site");
  const { spend, reach, publishers } = kpis;
  expect(await space.ok("GET", "/kpis?day=2027-01-04")).toMatchObject({
    spend: { ...spend, due: spend.spendable },
    reach,
    publishers,
  });
  expect(await space.ok("GET", "/kpis")).toMatchObject({ spend: { spent: 0 }, reach: { reached: 0 } });
});

test.each([
  ["campaigns/c", perSend(1.5), "millionths"],
  ["campaigns/c", perSend(1, { messages: ["a", "a"] }), "same id"],
  ["campaigns/c", perSend(1, { audience: { set: "typo" } }), "typo"],
  ["campaigns/c", perSend(1, { webhook: "ftp://127.0.0.1/" }), "http or https"],
  ["campaigns/c", perSend(1, { paused: true, webhook: { url: "http://127.0.0.1/", secret: "short" } }), "whsec_"],
  ["campaigns/c", perSend(1, { webhook: "not a URL" }), "http or https"],
  ["policy", { quietHours: { from: "10pm", to: "08:00" } }, "HH:MM"],
  ["policy", { caps: [{ sends: 2 }] }, "windowSeconds"],
  ["publishers/p", { audience: EVERYONE, capacity: 1 }, '"capacity"'],
])("PUT /%s %j is refused with its cause", async (path, body, cause) => {
  const space = await world.space([1]);
  expect((await space.request("PUT", `/${path}`, body)).body.detail).toContain(cause);
});

test("content that is too long or nests too deep is refused", async () => {
  const space = await world.space([1]);
  const campaign = JSON.stringify(perSend(1, { messages: [{ id: "m", content: "CONTENT" }] }));
  for (const content of [`"${"x".repeat(5000)}"`, "[".repeat(20_000) + "]".repeat(20_000)]) {
    const { status, body } = await space.request("PUT", "/campaigns/c", campaign.replace('"CONTENT"', content));
    expect([status, body.detail]).toEqual([400, expect.stringContaining("4096 bytes")]);
  }
});

test("what GET shows of a campaign, a publisher and the policy is what was put", async () => {
  const space = await world.space([1]);
  const campaign = await space.ok("PUT", "/campaigns/c", perSend(1, { messages: [{ id: "a", content: { x: [1] } }] }));
  const publisher = await space.ok("PUT", "/publishers/p", { audience: EVERYONE, dailyCapacity: 5 });
  await world.service.resetObject("DISPATCHER", await space.key());
  const shown = ["/campaigns", "/campaigns/c", "/publishers", "/publishers/p", "/policy"];
  expect(await Promise.all(shown.map((path) => space.ok("GET", path)))).toEqual([
    { campaigns: [campaign] },
    campaign,
    { publishers: [publisher] },
    publisher,
    { restSeconds: 3600, caps: [], quietHours: null },
  ]);
});

test("a deleted space's Dispatcher keeps nothing", async () => {
  const space = await world.space(upTo(3));
  await space.ok("PUT", "/campaigns/c", perSend(9000));
  await space.reserve("r", { campaign: "c" });
  const key = await space.key();
  await space.ok("DELETE", "");
  await world.service.runAlarms(NOON + DAY_MS);
  const tables = "SELECT name FROM sqlite_master WHERE name IN ('blobs', 'reservations', 'secrets')";
  expect(await world.service.sql("DISPATCHER", key, tables)).toEqual([]);
});

test("a space with no devices reserves nobody", async () => {
  const space = await newSpace(world.service);
  const body = { audience: { all: true }, limit: 5, restSeconds: 60 };
  expect(await space.ok("PUT", "/reservations/r", body)).toMatchObject({ count: 0, limitedBy: "audience" });
  expect((await space.recipients("r")).ids).toEqual([]);
  expect((await space.ok("GET", "/kpis")).reach.share).toBeNull();
});
