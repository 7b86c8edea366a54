import { expect, test } from "vitest";
import { MB } from "../../src/platform/units.ts";
import { excesses, measure } from "../models/production-limits/measure.ts";
import { SCENARIOS } from "../models/production-limits/scenarios.ts";

/** Eight uploads of one chunk each already fill the buffers, and eight batches of this size would overrun them. */
const SCALES = {
  body: 0.02,
  uploads: 0.1,
  domains: 0.02,
  snapshot: 0.02,
  flood: 0.015,
  import: 0.01,
  batches: 0.3,
  audiences: 0.02,
  push: 0.01,
};

test.each(Object.entries(SCALES))("%s, at a scale of %d, is within production's limits", async (name, scale) => {
  const rows = await measure(SCENARIOS[name], { scale });
  expect(excesses(rows)).toEqual([]);
  for (const row of rows) expect(row.Subrequests * row["Live (MB)"], row.Step).toBeGreaterThan(0);
});

test("the gauge of live memory sees array buffers that are held, and not those that were dropped", async () => {
  await measure(async ({ service, liveBytes }) => {
    const before = await liveBytes();
    await service.hold(64 * MB);
    expect((await liveBytes()) - before).toBeGreaterThan(63 * MB);
    await service.hold(0);
    expect((await liveBytes()) - before).toBeLessThan(MB);
  }, {});
});
