import { expect, test } from "vitest";
import { MAX_RANGE_BYTES } from "../../../src/platform/limits/audiences.ts";
import { ndjson } from "../../harness/log-service.ts";
import { parseScrape, sumOf } from "../../harness/scrape.ts";
import { newSpace } from "../../models/campaigns/space.ts";
import { NOON, upTo, useService } from "../campaigns/fixture.ts";

const [YESTERDAY, TODAY] = ["2027-01-03", "2027-01-04"];
const world = useService();

async function spaceFedByLogs(settings: object) {
  await world.at(NOON);
  const space = await newSpace(world.service, settings);
  await world.service.ok("PUT", `/v1/sources/${space.name}`, { space: space.name });
  return {
    ...space,
    log: (day: string, ids: unknown[]) =>
      world.service.ok(
        "POST",
        `/v1/logs?source=${space.name}`,
        ndjson(ids.map((id) => ({ time: `${day}T09:00:00Z`, host: "a.example", path: "/", deviceId: String(id) }))),
      ),
    points: async (query = "") => {
      const { points } = await space.ok("GET", `/activity?from=${YESTERDAY}${query}`);
      return points.map(({ active, short }) => [active, short]);
    },
    gauge: async (name: string) =>
      sumOf(parseScrape(await world.service.ok("GET", "/metrics")), name, { space: space.name }),
  };
}

test.each(["text", "offset"])("a full %s space warns first, and then says which counts are short", async (idFormat) => {
  const space = await spaceFedByLogs({ idFormat, capacity: 1000 });
  await space.log(YESTERDAY, upTo(850));
  expect(await space.gauge("space_capacity_used_ratio")).toBeGreaterThanOrEqual(0.85);
  expect(await space.gauge("space_capacity_used_ratio")).toBeLessThan(0.95);
  expect(await space.gauge("activity_short")).toBe(0);

  expect((await space.log(TODAY, upTo(1500))).devicesRefused).toBe(500);
  expect(await space.points()).toEqual([
    [850, undefined],
    [1000, true],
  ]);
  expect(await space.points("&step=month")).toEqual([[1000, true]]);
  expect([await space.gauge("activity_short"), await space.gauge("space_capacity_used_ratio")]).toEqual([1, 1]);
  const count = (term: string, day: string) =>
    space.ok("POST", "/count", { audience: { [term]: { from: day, to: day } } });
  expect(await count("active", YESTERDAY)).toEqual({ count: 850 });
  expect(await count("active", TODAY)).toEqual({ count: 1000, short: true });
  expect(await count("new", TODAY)).toEqual({ count: 150, short: true });
  const { cohorts } = await space.ok("GET", `/retention?from=${YESTERDAY}`);
  expect(cohorts.map(({ short }) => short)).toEqual([undefined, true]);
});

test("a paused space's day is short until it is replaced, and a malformed ID makes no day short", async () => {
  const space = await spaceFedByLogs({ idFormat: "text" });
  await space.log(YESTERDAY, ["ann", "x".repeat(200)]);
  await space.ok("PATCH", "", { assign: false });
  await space.ok("POST", "/activity", { ids: ["ann", "bob"] });
  expect(await space.points()).toEqual([
    [1, undefined],
    [1, true],
  ]);
  await space.ok("PATCH", "", { assign: true });
  await space.ok("PUT", `/activity/${TODAY}`, "ann\nbob\n");
  expect((await space.points())[1]).toEqual([2, undefined]);
});

test("an offset that no device can have makes no day short", async () => {
  const space = await spaceFedByLogs({ idFormat: "text", capacity: 1000 });
  await space.log(TODAY, ["ann"]);
  expect(await space.ok("POST", "/activity", { offsets: [0, 1000] })).toMatchObject({ accepted: 1, rejected: 1 });
  expect((await space.points())[1]).toEqual([1, undefined]);
});

test("a day whose logs met a full Range is short", async () => {
  const space = await spaceFedByLogs({ idFormat: "text" });
  await space.log(YESTERDAY, ["ann"]);
  await world.service.callObject("RANGE", `${(await space.ok("GET", "")).key}/0`, "testDatabaseBytes", MAX_RANGE_BYTES);
  expect((await space.log(TODAY, ["ann"])).devicesRefused).toBe(1);
  expect((await space.points())[1]).toEqual([0, true]);
});
