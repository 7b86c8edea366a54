import fc from "fast-check";
import { expect, test } from "vitest";
import { DAY_MS, HOUR_MS } from "../../../src/platform/units.ts";
import {
  audiencePace,
  budgetPace,
  DELIVERY_MS,
  publisherOffers,
  scheduleOf,
  weighTicks,
} from "../../../src/spaces/dispatcher/pacing.ts";
import { isQuiet, openTicks } from "../../../src/spaces/dispatcher/policy.ts";

const night = { from: "22:00", to: "08:00" };
const ticks = openTicks(night, "UTC", { fromMs: 0, toMs: DAY_MS });

test("quiet hours follow the local clock, across midnight and a change of the clocks", () => {
  const quiet = (time, hours = night) => isQuiet(hours, "America/New_York", Date.parse(time));
  expect(["02:59", "03:00", "12:59", "13:00"].map((time) => quiet(`2027-03-13T${time}Z`))).toEqual([
    false,
    true,
    true,
    false,
  ]);
  expect([quiet("2027-03-14T11:59Z"), quiet("2027-03-14T12:00Z")]).toEqual([true, false]);
  const lunch = { from: "12:00", to: "13:00" };
  expect([quiet("2027-01-02T17:30Z", lunch), quiet("2027-01-02T18:00Z", lunch)]).toEqual([true, false]);
});

test.each([
  [4, [], 4],
  [4, [{ sends: 3, windowSeconds: 86_400 }], 3],
  [1, [{ sends: 2, windowSeconds: 6 * 3600 }], 6],
  [48, [], 1],
  [0, [], 1],
])("a rest of %i hours and the caps %j allow %i sends in a day of 14 hours", (hours, caps, rounds) => {
  expect(scheduleOf(ticks, 0, hours * HOUR_MS, caps).roundsInDay).toBe(rounds);
});

test("a budget is all spent, never ahead of the day, from whichever tick it starts", () => {
  const total = fc.oneof(fc.nat(300), fc.nat(10_000_000));
  fc.assert(
    fc.property(total, fc.nat(ticks.length - 1), (total, first) => {
      let sent = 0;
      for (let tick = first; tick < ticks.length; tick++) {
        const sends = budgetPace(sent, total - sent, scheduleOf(ticks, ticks[tick] + 900, HOUR_MS, []));
        sent += sends;
        expect(sends).toBeLessThanOrEqual(Math.ceil(total / (ticks.length - first)) + 1);
        expect(sent).toBeLessThanOrEqual(Math.ceil((total * (tick + 1)) / ticks.length));
      }
      expect(sent).toBe(total);
    }),
    { numRuns: 30 },
  );
});

test("a budget is spent in proportion to the devices that are awake", () => {
  const groups = [
    ["UTC", 900],
    ["Asia/Tokyo", 100],
  ].map(([zone, devices]) => {
    return { devices, own: openTicks(night, zone, { fromMs: 0, toMs: DAY_MS }) };
  });
  let sent = 0;
  for (const nowMs of openTicks(null, "UTC", { fromMs: 0, toMs: DAY_MS })) {
    const parts = groups.map(({ devices, own }) => {
      return { devices, isAwake: own.includes(nowMs), schedule: scheduleOf(own, nowMs, HOUR_MS, []) };
    });
    const awake = parts.reduce((sum, { devices, isAwake }) => sum + (isAwake ? devices : 0), 0);
    const sends = awake && budgetPace(sent, 168_000 - sent, weighTicks(parts));
    expect(Math.abs(sends - awake)).toBeLessThanOrEqual(1);
    sent += sends;
  }
  expect(sent).toBe(168_000);
});

test("an audience's first round ends in time for the last to fit", () => {
  const everyone = { audience: 2400, optedOut: 0, suppressed: 0 };
  let sent = 0;
  // Four sends four hours apart fit in 14 hours only if the first goes within two.
  const restMs = 4 * HOUR_MS - DELIVERY_MS;
  for (const nowMs of ticks.slice(0, 24))
    sent += audiencePace({ ...everyone, eligible: 2400 - sent }, sent, scheduleOf(ticks, nowMs, restMs, []));
  expect(sent).toBe(2400);
});

test("publishers are offered sends by how far they are from their target", () => {
  const standings = [
    { name: "done", dailyCapacity: 1000, revenue: 2500 },
    { name: "nearly", dailyCapacity: 1000, revenue: 1980 },
    { name: "behind", dailyCapacity: 4000, revenue: 3000 },
  ];
  expect(publisherOffers(standings, 10).map(({ name, sends }) => [name, sends])).toEqual([
    ["behind", 40],
    ["nearly", 2],
    ["done", 0],
  ]);
});
