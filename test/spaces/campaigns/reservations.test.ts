import { expect, test } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { RANGE_SPAN, ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { EVERYONE, NOON, perSend, upTo, useService } from "./fixture.ts";

const world = useService();
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
const SPREAD = [3, 70_000, ROW_SPAN + 1, RANGE_SPAN - 1, RANGE_SPAN, 2 ** 32 + 6, 2 ** 33 + 6];
const wide = { capacity: 9_000_000_000 };

test("two reservations of 7 among ten, at once and then again, are disjoint, repeatable and debit ten", async () => {
  const space = await world.space(upTo(10));
  await space.ok("PUT", "/campaigns/c", perSend(1_000_000));
  const both = () => Promise.all(["x", "y"].map((key) => space.reserve(key, { limit: 7, campaign: "c" })));
  const lists = () => Promise.all(["x", "y"].map(async (key) => (await space.recipients(key)).offsets));
  const [replies, first] = [await both(), await lists()];
  expect(sorted(replies.map(({ count }) => count))).toEqual([3, 7]);
  expect(sorted(first.flat())).toEqual(upTo(10));
  expect([await both(), await lists()]).toEqual([replies, first]);
  expect(await space.ledger("c")).toMatchObject({ spent: 10_000, held: 0 });
  expect((await space.tryReserve("x", { limit: 8, campaign: "c" })).status).toBe(409);
});

test("A is sent, B fails and the sender dies before C: only B is free and refunded, and only once", async () => {
  const space = await world.space(["A", "B", "C"]);
  await space.ok("PUT", "/campaigns/c", perSend(1_000_000));
  await space.reserve("first", { campaign: "c" });
  await space.ok("POST", "/reservations/first/claim", { limit: 3 });
  await space.settle("first", { sent: ["A"], failed: ["B"] });
  expect((await space.ledger("c")).spent).toBe(2000);
  expect(await space.reserve("second", { campaign: "c" })).toMatchObject({ count: 1, skipped: { resting: 2 } });
  expect((await space.recipients("second")).ids).toEqual(["B"]);
  expect((await space.recipients("first")).ids.sort()).toEqual(["A", "C"]);

  await space.settle("first", { failed: ["B"] });
  expect(await space.dryRun()).toMatchObject({ count: 0, skipped: { resting: 3 } });
  expect((await space.ledger("c")).spent).toBe(3000);
});

test("a large reservation is paged, settled and freed whole, and a settlement rewrites only its own part", async () => {
  const space = await world.space([0]);
  const everyone = upTo(400_000).map((n) => 3 * n);
  await space.putSet("everyone", everyone);
  await space.reserve("large");
  expect(sorted((await space.recipients("large", 70_001)).offsets).join()).toBe(everyone.join());
  const failed = everyone.filter((_, n) => n % 40_000 === 0);
  await space.settle("large", { sent: everyone.filter((_, n) => n % 10 === 1), failed });
  const { rowBytes } = await world.service.meter(() => space.settle("large", { sent: [6] }));
  expect(rowBytes.value).toBeLessThan(15_000);
  expect((await space.ok("GET", "/reservations/large")).outcomes).toMatchObject({ sent: 40_001, failed: 10 });
  await space.reserve("rest");
  expect(sorted((await space.recipients("rest")).offsets)).toEqual(failed);
  await world.at(NOON + 2 * HOUR_MS);
  expect((await space.dryRun()).count).toBe(400_000);
});

test("a failure reported after its rest is over refunds, and leaves a newer rest standing", async () => {
  const space = await world.space([1]);
  await space.ok("PUT", "/campaigns/c", perSend(1_000_000));
  await space.reserve("old", { campaign: "c" });
  await world.at(NOON + DAY_MS);
  await space.reserve("new", { campaign: "c" });
  await space.settle("old", { failed: [1] });
  expect((await space.dryRun()).count).toBe(0);
  expect([(await space.ledger("c", "?day=2027-01-04")).spent, (await space.ledger("c")).spent]).toEqual([0, 1000]);
});

test("a cap of two a week, used up, skips the device as capped until the first send is a week old", async () => {
  const space = await world.space(["A", "B"], { policy: { caps: [{ sends: 2, windowSeconds: 7 * 86_400 }] } });
  await space.ok("POST", "/sets/a/add", { ids: ["A"] });
  const audience = { set: "a" };
  await space.reserve("one", { audience });
  await world.at(NOON + DAY_MS);
  await space.reserve("two", { audience });
  await world.at(NOON + 7 * DAY_MS - 1);
  expect(await space.reserve("three", { audience })).toMatchObject({ count: 0, skipped: { capped: 1, resting: 0 } });
  await world.at(NOON + 7 * DAY_MS);
  expect((await space.reserve("four", { audience })).count).toBe(1);
});

test("a new cap and a longer gap count the sends that came before them", async () => {
  const space = await world.space([1]);
  await space.reserve("one");
  await world.at(NOON + 2 * HOUR_MS);
  for (const policy of [{ restSeconds: 1, caps: [{ sends: 1, windowSeconds: 86_400 }] }, { restSeconds: 3 * 3600 }]) {
    await space.ok("PUT", "/policy", policy);
    expect((await space.dryRun()).count).toBe(0);
  }
  await world.at(NOON + 3 * HOUR_MS);
  expect((await space.dryRun()).count).toBe(1);
});

test("the longer rest applies, to the millisecond, and recipients are 410 once it is over", async () => {
  const space = await world.space([1]);
  expect((await space.reserve("short", { restSeconds: 5 })).restUntil).toBe("2027-01-04T13:00:00.000Z");
  expect((await space.recipients("short")).ids).toEqual(["1"]);
  await world.at(NOON + HOUR_MS - 1);
  expect((await space.dryRun()).count).toBe(0);
  await world.at(NOON + HOUR_MS);
  expect((await space.request("GET", "/reservations/short/recipients")).status).toBe(410);
  expect((await space.request("POST", "/reservations/short/claim", {})).status).toBe(410);
  expect(await space.reserve("long", { restSeconds: 7200 })).toMatchObject({
    count: 1,
    restUntil: "2027-01-04T15:00:00.000Z",
  });
});

test("a dry run says what the reservation then does, and takes nothing", async () => {
  const space = await world.space(upTo(20));
  await space.ok("PUT", "/campaigns/c", perSend(5500));
  await space.ok("POST", "/opt-outs/add", { ids: [0, 1] });
  await space.reserve("earlier", { limit: 3 });
  const predicted = await space.dryRun({ campaign: "c" });
  expect(predicted).toMatchObject({
    count: 5,
    eligible: 15,
    limitedBy: "budget",
    skipped: { optedOut: 2, resting: 3 },
  });
  expect(await space.reserve("dry", { campaign: "c" })).toEqual(predicted);
});

test("quiet hours stop reserving, listing and claiming, by the space's clock", async () => {
  const policy = { quietHours: { from: "21:30", to: "08:00" } };
  const space = await world.space([1, 2], { timeZone: "Asia/Tokyo", policy });
  await space.reserve("early", { limit: 1 });
  await world.at(NOON + 30 * MINUTE_MS);
  const refusals = [
    await space.tryReserve("late"),
    await space.request("GET", "/reservations/early/recipients"),
    await space.request("POST", "/reservations/early/claim", {}),
  ];
  for (const refusal of refusals) expect(refusal).toMatchObject({ status: 409, body: { reason: "quietHours" } });
  expect(await space.dryRun()).toMatchObject({ count: 0, eligible: 1, limitedBy: "quietHours" });
  await world.at("2027-01-05T08:00:00+09:00");
  expect((await space.reserve("late")).count).toBe(2);
});

test("opt-outs hold for unseen IDs and for people already reserved, whom a claim refunds", async () => {
  const space = await world.space(["A", "B", "C"]);
  await space.ok("PUT", "/campaigns/c", perSend(1_000_000, { audience: { all: true } }));
  await space.ok("POST", "/opt-outs/add", { ids: ["unseen"] });
  await space.ok("POST", "/ids/resolve", { ids: ["unseen", "D"] });
  const request = { audience: undefined, campaign: "c" };
  expect(await space.reserve("r", request)).toMatchObject({ count: 4, skipped: { optedOut: 1 } });
  await space.ok("POST", "/opt-outs/add", { ids: ["B"] });
  await space.ok("DELETE", "/ids/C");
  expect((await space.recipients("r", 1)).ids.sort()).toEqual(["A", "D"]);
  expect((await space.ok("POST", "/reservations/r/claim", {})).ids.sort()).toEqual(["A", "D"]);
  expect((await space.ledger("c")).spent).toBe(2000);
  await space.ok("POST", "/opt-outs/remove", { ids: ["unseen"] });
  await space.reserve("again", request);
  expect((await space.recipients("again")).ids).toEqual(["unseen"]);
});

test("a device's first outcome stands, a send wins within one call, and invalid suppresses until lifted", async () => {
  const space = await world.space(upTo(6));
  await space.reserve("r");
  expect(await space.settle("r", { sent: [0, 0, 1], failed: [1, 2, 99], invalid: [3], clicked: [4] })).toEqual({
    outcomes: { reserved: 6, sent: 3, failed: 1, invalid: 1, clicked: 1 },
    ignored: 2,
  });
  expect(await space.settle("r", { failed: [0], sent: [2], clicked: [0, 2, 4] })).toEqual({
    outcomes: { reserved: 6, sent: 3, failed: 1, invalid: 1, clicked: 2 },
    ignored: 3,
  });
  expect(await space.dryRun()).toMatchObject({ count: 1, skipped: { suppressed: 1, resting: 4 } });
  await space.ok("POST", "/suppressions/remove", { ids: [3] });
  expect((await space.dryRun()).count).toBe(2);
});

test("pages and racing claims cross rows, Ranges and 2^32, and hand each device out once", async () => {
  const space = await world.space(SPREAD, wide);
  await space.reserve("r");
  expect(sorted((await space.recipients("r", 2)).offsets)).toEqual(SPREAD);
  await space.settle("r", { sent: [RANGE_SPAN] });
  const claim = (headers?) => space.ok("POST", "/reservations/r/claim", { limit: 2 }, { headers });
  const keyed = await claim({ "idempotency-key": "k" });
  await world.service.setFaults([{ call: "DISPATCHER.claim", when: "after", times: 1 }]);
  const others = await Promise.all(upTo(4).map(() => claim()));
  expect(await claim({ "idempotency-key": "k" })).toEqual(keyed);
  const claimed = [keyed, ...others].flatMap(({ offsets }) => offsets);
  expect(sorted(claimed)).toEqual(SPREAD.filter((offset) => offset !== RANGE_SPAN));
  expect(await claim()).toMatchObject({ ids: [], remaining: 0 });
});

test("an interrupted reservation holds its budget, and the alarm finishes it with nobody picked twice", async () => {
  const space = await world.space(SPREAD, wide);
  await space.ok("PUT", "/campaigns/c", perSend(20_000));
  await world.service.setFaults([{ call: "RANGE.pick .*/64$", when: "after" }]);
  expect((await space.tryReserve("r", { campaign: "c" })).status).toBe(503);
  expect(await space.ledger("c")).toMatchObject({ held: 20_000, spent: 0 });
  await world.service.setFaults([]);
  await world.service.runAlarms(NOON + MINUTE_MS);
  expect(await space.ledger("c")).toMatchObject({ held: 0, spent: 7000 });
  expect(sorted((await space.recipients("r")).offsets)).toEqual(SPREAD);

  await world.service.setFaults([{ call: "RANGE.settlePick", when: "after" }]);
  expect((await space.request("POST", "/reservations/r/settle", { failed: [3, RANGE_SPAN] })).status).toBe(503);
  await world.service.setFaults([]);
  await world.service.runAlarms(NOON + 2 * MINUTE_MS);
  expect((await space.ledger("c")).spent).toBe(5000);
});

test("a reservation that cannot be finished gives its budget back", async () => {
  const space = await world.space([1, 2]);
  await space.ok("PUT", "/campaigns/c", perSend(20_000));
  await world.service.setFaults([{ call: "RANGE.pick ", when: "before" }]);
  await space.tryReserve("r", { campaign: "c" });
  await world.service.runAlarms(NOON + 11 * MINUTE_MS);
  await world.service.setFaults([]);
  expect(await space.ledger("c")).toMatchObject({ held: 0, spent: 0, funnel: { eligible: 2 } });
});

test("old reservations are forgotten, and leave nothing behind, though a long rest outlives the others", async () => {
  const space = await world.space([1, 2], { policy: { caps: [{ sends: 5, windowSeconds: 86_400 }] } });
  await space.reserve("long", { limit: 1, restSeconds: 30 * 86_400 });
  await space.reserve("short");
  await space.ok("POST", "/reservations/short/claim", {});
  await world.service.runAlarms(NOON + 29 * DAY_MS);
  expect((await space.request("GET", "/reservations/short")).status).toBe(404);
  expect((await space.recipients("long")).ids).toHaveLength(1);
  expect((await space.dryRun()).count).toBe(1);
  await world.service.runAlarms(NOON + 62 * DAY_MS);
  const key = await space.key();
  const left = `SELECT key FROM blobs WHERE key LIKE '%resting' OR key LIKE '%sends/%'
    UNION SELECT id FROM picks UNION SELECT id FROM pick_bitmaps`;
  expect(await world.service.sql("RANGE", `${key}/0`, left)).toEqual([]);
  const rows = "SELECT key FROM reservations UNION SELECT key FROM claims";
  expect(await world.service.sql("DISPATCHER", key, rows)).toEqual([]);
});

test.each([
  [{ audience: EVERYONE, limit: 1 }, 400, "restSeconds"],
  [{ limit: 1, restSeconds: 1 }, 400, "name an audience"],
  [{ audience: EVERYONE, limit: 0, restSeconds: 1 }, 400, "limit"],
  [{ audience: { not: { set: "typo" } }, limit: 1, restSeconds: 1 }, 404, "typo"],
  [{ campaign: "constructor", limit: 1, restSeconds: 1 }, 404, "constructor"],
  [{ publisher: "nobody", limit: 1, restSeconds: 1 }, 404, "nobody"],
])("%j is refused with %i, and does not use up its key", async (body, status, cause) => {
  const space = await world.space([1], { policy: { restSeconds: 0 } });
  const refusal = await space.request("PUT", "/reservations/r", body);
  expect([refusal.status, refusal.body.detail]).toEqual([status, expect.stringContaining(cause)]);
  expect((await space.reserve("r", { restSeconds: 1 })).count).toBe(1);
});

test("a token that may only read sees figures, but neither recipients nor another space", async () => {
  const [space, other] = [await world.space([1]), await world.space([1])];
  await space.reserve("r");
  const { token } = await world.service.ok("POST", "/v1/tokens", { name: "t", scopes: ["read"], spaces: [space.name] });
  const status = async (from, method, path) => (await from.request(method, path, undefined, { token })).status;
  expect(await status(space, "GET", "/kpis")).toBe(200);
  expect(await status(space, "GET", "/reservations/r/recipients")).toBe(403);
  expect(await status(space, "PUT", "/policy")).toBe(403);
  expect(await status(other, "GET", "/kpis")).toBe(404);
  const scrape = await world.service.ok("GET", "/metrics", undefined, { token });
  expect(scrape).toContain(`edgetally_campaigns_up{space="${space.name}"} 1`);
  expect(scrape).not.toContain(`"${other.name}"`);
});
