import { expect, test, vi } from "vitest";
import { HOUR_MS } from "../../../../src/platform/units.ts";
import { RANGE_SPAN, ROW_SPAN } from "../../../../src/spaces/range/layout.ts";
import { DeviceCounts } from "../../../../src/spaces/range/picks/device-counts.ts";
import { pickByPreference } from "../../../../src/spaces/range/picks/picking.ts";
import { Roaring } from "../../../../src/structures/roaring/roaring.ts";
import { chiSquare, seededRandom } from "../../../harness/random.ts";
import { NOON, upTo, useService } from "../../campaigns/fixture.ts";

const world = useService();

function countBy(values: Iterable<number>, groups: number, groupOf: (value: number) => number): number[] {
  const counts = Array(groups).fill(0);
  for (const value of values) counts[groupOf(value)]++;
  return counts;
}

test("the pacer samples evenly within a tier, across rows, and within a publisher", ({ onTestFinished }) => {
  const random = vi.spyOn(Math, "random").mockImplementation(seededRandom(1));
  onTestFinished(() => random.mockRestore());
  const rows = [0, 1].map((row) => upTo(10_000, row * ROW_SPAN));
  const those = (row: number, remainder: number) => Roaring.of(rows[row].filter((device) => device % 4 === remainder));
  const candidates = rows.map((people, row) => [row, Roaring.of(people)]);
  const shares = pickByPreference(candidates, 6000, {
    failing: () => new Roaring(),
    sendsToday: (row) => new DeviceCounts([those(row, 0)]),
    demand: () => new DeviceCounts(),
    publishers: [
      { name: "small", sends: 1000, subscribers: (row) => those(row, 1) },
      { name: "large", sends: 5000, subscribers: (row) => Roaring.of(rows[row]) },
    ],
  });
  expect([...shares].map(([name, { size }]) => [name, size])).toEqual([
    ["small", 1000],
    ["large", 5000],
  ]);
  for (const people of shares.values()) {
    const groupOf = (device) => 10 * Math.floor(device / ROW_SPAN) + Math.floor((device % ROW_SPAN) / 1000);
    expect(chiSquare(countBy(people.values(), 20, groupOf))).toBeLessThan(45);
    expect(people.values().some((device) => device % 4 === 0)).toBe(false);
  }
});

// The service's draws are not seeded, so these bounds fail a uniform sample less than once in a million runs.
test.each([
  ["one row", [0]],
  ["rows and Ranges", [0, ROW_SPAN, RANGE_SPAN, 2 ** 32]],
])("1,000 of 20,000 over %s are spread over all of them, and are not neighbours", async (_, starts) => {
  const devices = starts.flatMap((start) => upTo(20_000 / starts.length, start));
  const space = await world.space([0], { capacity: 9e9 });
  await space.putSet("everyone", devices);
  await space.reserve("r", { limit: 1000 });
  const rankOf = new Map(devices.map((device, rank) => [device, rank]));
  const ranks = new Set((await space.recipients("r")).offsets.map((device) => rankOf.get(device)));
  expect(ranks.size).toBe(1000);
  expect(chiSquare(countBy(ranks, 20, (rank) => Math.floor(rank / 1000)))).toBeLessThan(70);
  const neighbours = [...ranks].filter((rank) => ranks.has(rank + 1)).length;
  expect(Math.abs(neighbours - 50)).toBeLessThan(40);
});

test("reservations that race over several Ranges are full until nobody is left", async () => {
  const space = await world.space(
    [0, RANGE_SPAN, 2 ** 32].flatMap((start) => upTo(10, start)),
    { capacity: 9e9 },
  );
  const replies = await Promise.all(upTo(5).map((n) => space.reserve(`r${n}`, { limit: 7 })));
  expect(replies.map(({ count }) => count).sort()).toEqual([2, 7, 7, 7, 7]);
});

test("small samples over several rows rewrite no large bitmap, and rest and count as any others do", async () => {
  const space = await world.space([0], { policy: { caps: [{ sends: 2, windowSeconds: 86_400 }] } });
  await space.putSet(
    "everyone",
    [0, ROW_SPAN].flatMap((start) => upTo(200_000, start)),
  );
  await space.reserve("large", { limit: 300_000 });
  const { rowBytes } = await world.service.meter(() => space.reserve("r0", { limit: 100 }));
  expect(rowBytes.value).toBeLessThan(1000);
  await space.settle("r0", { failed: (await space.recipients("r0")).ids.slice(60) });
  await world.service.resetObject("RANGE", `${await space.key()}/0`);
  // These go past the number of picks that may be pending, and the dry runs past the number of queries.
  for (const n of upTo(18, 1)) {
    expect((await space.reserve(`r${n}`, { limit: 100 })).skipped.resting).toBe(299_960 + 100 * n);
  }
  for (const _ of upTo(34)) expect((await space.dryRun()).skipped.resting).toBe(301_860);
  expect(await world.service.sql("RANGE", `${await space.key()}/0`, "SELECT id FROM pending_picks")).toEqual([]);
  await space.reserve("last", { limit: 140 });
  expect((await space.ok("GET", "/kpis")).reach.reached).toBe(302_000);
  await world.at(NOON + HOUR_MS);
  expect((await space.reserve("all")).count).toBe(400_000);
  expect((await space.dryRun()).skipped).toMatchObject({ capped: 302_000, resting: 98_000 });
});
