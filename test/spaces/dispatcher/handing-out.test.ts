// Who is handed out, with which message, and what the figures then say.
import { expect, test } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { RANGE_SPAN, ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { NOON, perSend, upTo, useService } from "../campaigns/fixture.ts";

const world = useService();

async function withCampaign(ids: unknown[], more = {}, settings = {}) {
  const space = await world.space(ids, settings);
  await space.ok("PUT", "/campaigns/c", perSend(10 ** 9, more));
  const figures = async (query = "") => {
    const { spend, reach } = await space.ok("GET", `/kpis${query}`);
    return { spent: spend.spent, reached: reach.reached };
  };
  return { ...space, figures };
}

test("whoever was never handed out is refunded when the rest ends, is not reached and is not capped", async () => {
  const policy = { caps: [{ sends: 1, windowSeconds: 86_400 }] };
  const space = await withCampaign([...upTo(20), ...upTo(20, RANGE_SPAN)], {}, { policy, capacity: 9e9 });
  await space.ok("PUT", "/publishers/p", { audience: { all: true }, dailyCapacity: 1 });
  for (const key of ["unread", "claimed", "listed", "both"]) {
    await space.reserve(key, { campaign: "c", publisher: "p", limit: 10 });
  }
  for (const key of ["claimed", "both"]) await space.ok("POST", `/reservations/${key}/claim`, { limit: 3 });
  for (const key of ["listed", "both"]) await space.ok("GET", `/reservations/${key}/recipients?limit=4`);
  await space.ok("GET", "/reservations/unread/recipients?cursor=999");
  await world.service.runAlarms(NOON + HOUR_MS - 1);
  expect(await space.figures()).toEqual({ spent: 40_000, reached: 40 });
  await world.service.runAlarms(NOON + HOUR_MS);
  expect(await space.figures()).toEqual({ spent: 11_000, reached: 11 });
  expect((await space.ok("GET", "/kpis")).publishers[0]).toMatchObject({ sends: 11, revenue: 11_000 });
  expect(await space.dryRun()).toMatchObject({ count: 29, skipped: { capped: 11 } });
});

test("a rest of two seconds is refunded after two seconds, but not for someone who was settled as sent", async () => {
  const space = await withCampaign(upTo(10), {}, { policy: { restSeconds: 2 } });
  await world.service.runAlarms(NOON);
  await space.reserve("r", { campaign: "c" });
  await space.settle("r", { sent: [4] });
  await world.service.runAlarms(NOON + 2000);
  expect(await space.figures()).toEqual({ spent: 1000, reached: 1 });
});

test("a rest that ends on a later day corrects its own day, and one that outlasts the key is refunded too", async () => {
  const space = await withCampaign(upTo(10));
  await space.reserve("day", { campaign: "c", restSeconds: 86_400 });
  await space.ok("POST", "/reservations/day/claim", { limit: 2 });
  await world.service.runAlarms(NOON + DAY_MS);
  expect(await space.figures("?day=2027-01-04")).toEqual({ spent: 2000, reached: 2 });
  expect((await space.ledger("c", "?day=2027-01-04")).funnel.resting).toBe(10);

  await space.reserve("month", { campaign: "c", restSeconds: 30 * 86_400 });
  await world.service.runAlarms(NOON + 31 * DAY_MS - MINUTE_MS);
  // A query ends the Range's rest before the Dispatcher's alarm comes.
  await world.at(NOON + 31 * DAY_MS);
  await space.dryRun();
  await world.service.runAlarms(NOON + 31 * DAY_MS);
  expect((await space.figures("?day=2027-01-05")).spent).toBe(0);
});

test("a day's reach loses those who are given back after a month, and nobody else in any Range", async () => {
  const space = await withCampaign([...upTo(10), ...upTo(5, RANGE_SPAN)], {}, { capacity: 9e9 });
  await space.ok("POST", "/sets/long/add", { ids: upTo(10) });
  await space.ok("POST", "/sets/morning/add", { ids: [0, 1, 2, ...upTo(5, RANGE_SPAN)] });
  await space.reserve("morning", { campaign: "c", audience: { set: "morning" } });
  await space.recipients("morning");
  await world.service.runAlarms(NOON + HOUR_MS);
  await space.reserve("month", { campaign: "c", audience: { set: "long" }, restSeconds: 30 * 86_400 });
  await world.service.runAlarms(NOON + 20 * DAY_MS);
  await space.dryRun();
  expect(await space.figures("?day=2027-01-04")).toEqual({ spent: 18_000, reached: 15 });
  await world.service.runAlarms(NOON + 30 * DAY_MS + HOUR_MS);
  expect(await space.figures("?day=2027-01-04")).toEqual({ spent: 8000, reached: 8 });
});

test.each([
  ["claim", 1, (space) => space.ok("POST", "/reservations/r/claim", { limit: 2 })],
  ["page", 20 * 24, (space) => space.ok("GET", "/reservations/r/recipients?limit=2")],
])("a %s in the last second of a rest of %i hours is followed by a whole rest", async (_, hours, handOut) => {
  const space = await withCampaign([...upTo(3), ...upTo(3, ROW_SPAN)]);
  await space.reserve("r", { restSeconds: hours * 3600 });
  const lateMs = NOON + hours * HOUR_MS - 1000;
  await world.service.runAlarms(lateMs);
  const { ids } = await handOut(space);
  await world.service.runAlarms(lateMs + hours * HOUR_MS - 1);
  expect(await space.dryRun()).toMatchObject({ count: 4, skipped: { resting: 2 } });
  await space.reserve("next");
  expect((await space.recipients("next")).ids.filter((id) => ids.includes(id))).toEqual([]);
  await world.at(lateMs + hours * HOUR_MS);
  expect((await space.dryRun()).count).toBe(2);
});

test("caps and a raised rest run from a late claim, whose reach stays with the day of the reservation", async () => {
  const caps = [60, 3 * 86_400].map((windowSeconds) => ({ sends: 1, windowSeconds }));
  const capped = await withCampaign([1], {}, { policy: { restSeconds: 86_400, caps } });
  const raised = await withCampaign([1], {}, { policy: { restSeconds: 86_400 } });
  for (const space of [capped, raised]) await space.reserve("r", { campaign: "c" });
  await raised.ok("PATCH", "/policy", { restSeconds: 3 * 86_400 });
  const lateMs = NOON + 23 * HOUR_MS;
  await world.service.runAlarms(lateMs);
  for (const space of [capped, raised]) {
    await space.ok("POST", "/reservations/r/claim", {});
    expect([(await space.figures("?day=2027-01-04")).reached, (await space.figures()).reached]).toEqual([1, 0]);
  }
  const counts = async () => [(await capped.dryRun()).count, (await raised.dryRun()).count];
  await world.service.runAlarms(lateMs + 3 * DAY_MS - 1);
  expect(await counts()).toEqual([0, 0]);
  await world.at(lateMs + 3 * DAY_MS);
  expect(await counts()).toEqual([1, 1]);
});

test("a page that is refused lengthens no rest", async () => {
  const space = await withCampaign([1]);
  await space.reserve("r", { campaign: "c" });
  await space.ok("POST", "/reservations/r/claim", {});
  await space.ok("PATCH", "/campaigns/c", { paused: true });
  await world.at(NOON + 30 * MINUTE_MS);
  expect((await space.request("GET", "/reservations/r/recipients")).status).toBe(409);
  await world.at(NOON + HOUR_MS);
  expect((await space.dryRun()).count).toBe(1);
});

test("the first claim is spread over old and new devices, and exactly the others are given back", async () => {
  const space = await world.space([0], { capacity: 9e9 });
  await space.putSet("everyone", [...upTo(150_000), ...upTo(106_000, RANGE_SPAN)]);
  await space.reserve("r");
  const { offsets } = await space.ok("POST", "/reservations/r/claim", { limit: 32_000 });
  const quarterOf = (offset) => Math.floor((offset < RANGE_SPAN ? offset : offset - RANGE_SPAN + 150_000) / 64_000);
  expect(upTo(4).map((n) => offsets.filter((offset) => quarterOf(offset) === n).length)).toEqual(Array(4).fill(8000));
  await world.service.runAlarms(NOON + HOUR_MS);
  await space.settle("r", { sent: offsets });
  expect((await space.ok("GET", "/reservations/r")).outcomes).toMatchObject({ sent: 32_000, failed: 224_000 });
});

test("a list refunds whoever opted out before it first passed them, and nobody whom it had shown", async () => {
  const space = await withCampaign(upTo(6));
  await space.reserve("r", { campaign: "c" });
  const { offsets: shown } = await space.ok("GET", "/reservations/r/recipients?limit=3");
  const ids = [shown[1], upTo(6).find((offset) => !shown.includes(offset))];
  await space.ok("POST", "/opt-outs/add", { ids });
  expect((await space.recipients("r")).offsets.sort()).toEqual(upTo(6).filter((offset) => !ids.includes(offset)));
  expect(await space.figures()).toEqual({ spent: 5000, reached: 5 });
});

test("invalid after another outcome suppresses once, and the first outcome's money and rest stand", async () => {
  const space = await withCampaign(upTo(5));
  await space.reserve("r", { campaign: "c", audience: { all: true } });
  await space.recipients("r");
  await space.settle("r", { sent: [0, 3], failed: [1], clicked: [2], invalid: [3] });
  const late = { invalid: [0, 1, 2, 99] };
  expect(await space.settle("r", late)).toEqual({
    outcomes: { reserved: 5, sent: 3, failed: 1, invalid: 0, clicked: 1 },
    ignored: 1,
  });
  expect([(await space.dryRun()).skipped.suppressed, (await space.figures()).spent]).toEqual([4, 4000]);
  await space.ok("POST", "/suppressions/remove", { ids: [0] });
  await space.settle("r", late);
  expect((await space.dryRun()).skipped).toMatchObject({ suppressed: 3, resting: 2 });
});

test("reach is over those who may be messaged, and a later opt-out does not push it past 100%", async () => {
  const space = await withCampaign(upTo(100));
  await space.ok("POST", "/opt-outs/add", { ids: upTo(30) });
  await space.reserve("r", { campaign: "c" });
  await space.recipients("r");
  await space.settle("r", { invalid: [99] });
  await space.ok("POST", "/opt-outs/add", { ids: [50] });
  expect((await space.ok("GET", "/kpis")).reach).toMatchObject({ devices: 100, reachable: 69, reached: 69, share: 1 });
  expect(await world.service.ok("GET", "/metrics")).toContain(`reach_reachable_devices{space="${space.name}"} 69`);
});

test("a device gets the same message from every send, and messages are split by weight", async () => {
  const space = await withCampaign(upTo(4000), { messages: ["a", "b", { id: "c", weight: 2 }] });
  const armOf = new Map();
  for (const [n, limit] of [4000, 1, 333, 2000].entries()) {
    await world.at(NOON + n * HOUR_MS);
    await space.reserve(`r${n}`, { campaign: "c", limit });
    const { ids, messages } =
      n % 2 ? await space.ok("POST", `/reservations/r${n}/claim`, {}) : await space.recipients(`r${n}`);
    if (n === 0) for (const [at, id] of ids.entries()) armOf.set(id, messages[at]);
    expect(messages).toEqual(ids.map((id) => armOf.get(id)));
  }
  for (const [id, share] of Object.entries({ a: 0.25, b: 0.25, c: 0.5 })) {
    expect([...armOf.values()].filter((each) => each === id).length / 4000).toBeCloseTo(share, 1);
  }
});

test("a paused or deleted campaign hands nobody out, even once it is made again, and is refunded", async () => {
  const space = await withCampaign(upTo(10));
  await space.reserve("r", { campaign: "c" });
  const claim = () =>
    space.request("POST", "/reservations/r/claim", { limit: 2 }, { headers: { "idempotency-key": "k" } });
  const reasons = async () =>
    [await claim(), await space.request("GET", "/reservations/r/recipients")].map(({ status, body }) => [
      status,
      body.reason,
    ]);
  await space.ok("PUT", "/campaigns/c", perSend(10 ** 8));
  expect((await claim()).body.ids).toHaveLength(2);
  await space.ok("PATCH", "/campaigns/c", { paused: true });
  expect(await reasons()).toEqual(Array(2).fill([409, "paused"]));
  await space.ok("DELETE", "/campaigns/c");
  expect(await reasons()).toEqual(Array(2).fill([409, "deleted"]));
  await space.ok("PUT", "/campaigns/c", perSend(10 ** 8));
  expect(await reasons()).toEqual(Array(2).fill([409, "deleted"]));
  await world.service.runAlarms(NOON + HOUR_MS);
  expect(await space.figures()).toEqual({ spent: 2000, reached: 2 });
});
