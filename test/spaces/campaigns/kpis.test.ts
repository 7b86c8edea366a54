import { expect, test } from "vitest";
import { EVERYONE, perSend, upTo, useService } from "./fixture.ts";

const world = useService();

test("a deleted publisher keeps the capacity that its revenue is measured against", async () => {
  const space = await world.space(upTo(10));
  await space.ok("PUT", "/campaigns/c", perSend(10_000));
  for (const name of ["earned", "idle"])
    await space.ok("PUT", `/publishers/${name}`, { audience: EVERYONE, dailyCapacity: 2000 });
  await space.reserve("r", { campaign: "c", publisher: "earned", limit: 4 });
  const { ids } = await space.recipients("r");
  for (const name of ["earned", "idle", "earned"]) await space.ok("DELETE", `/publishers/${name}`);
  await space.settle("r", { failed: [ids[0]] });
  const publishers = [{ name: "earned", deleted: true, dailyCapacity: 2000, multiple: 1.5 }];
  expect(await space.ok("GET", "/kpis")).toMatchObject({ publishers });
  await world.at("2027-01-05T01:00:00Z");
  await world.service.runAlarms();
  expect(await space.ok("GET", "/kpis?day=2027-01-04")).toMatchObject({ publishers, elapsed: 1 });
});

test.each([
  ["paused", "PATCH", { paused: true }],
  ["ended", "PATCH", { endsAt: "2027-01-04T12:00:00Z" }],
  ["deleted", "DELETE", undefined],
])("what a %s campaign has left is not expected to be spent", async (stopped, method, body) => {
  const space = await world.space(upTo(100));
  for (const name of ["a", "b"]) {
    await space.ok("PUT", `/campaigns/${name}`, perSend(10_000, { endsAt: "2027-01-05T00:00:00Z" }));
    await space.reserve(name, { campaign: name, limit: 2 });
    await space.recipients(name);
  }
  await space.ok(method, "/campaigns/b", body);
  const today = await space.ok("GET", "/kpis");
  expect(today.spend).toMatchObject({ spent: 4000, spendable: 12_000, due: 7000 });
  await world.at("2027-01-05T01:00:00Z");
  await world.service.runAlarms();
  const closed = await space.ok("GET", "/kpis?day=2027-01-04");
  expect(closed.spend).toMatchObject({ spent: 4000, spendable: 12_000, due: 12_000 });
  for (const { campaigns } of [today, closed])
    expect(campaigns.map((each) => each.stopped)).toEqual([undefined, stopped]);
});

test("the time that has passed follows each device's quiet hours and the campaign's own start", async () => {
  const space = await world.space(upTo(4), { policy: { quietHours: { from: "20:00", to: "08:00", local: true } } });
  // At noon in UTC, Tokyo has had 11 of its 12 open hours of this day, and UTC has had 4.
  await space.ok("POST", "/properties", { ids: [0, 1, 2], properties: { timeZone: "Asia/Tokyo" } });
  await space.ok("PUT", "/campaigns/all", perSend(10_000));
  await space.ok("PUT", "/campaigns/late", perSend(10_000, { startsAt: "2027-01-04T14:00:00Z" }));
  const [all, late] = (await space.ok("GET", "/kpis")).campaigns;
  expect([all.elapsed, late.elapsed]).toEqual([(3 * 11 + 4) / 48, 0]);
  expect(all.funnel).toMatchObject({ audience: 4, quiet: 3, eligible: 1 });
});

test("an audience that cannot be read is reported with its cause", async () => {
  const space = await world.space(upTo(4));
  await space.ok("PUT", "/campaigns/c", perSend(10_000));
  await space.ok("PUT", "/publishers/p", { audience: EVERYONE, dailyCapacity: 2000 });
  await space.ok("DELETE", "/sets/everyone");
  const broken = [{ problem: expect.stringContaining("everyone") }];
  expect(await space.ok("GET", "/kpis")).toMatchObject({ campaigns: broken, publishers: broken });
});
