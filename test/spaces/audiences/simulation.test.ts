import { expect, test } from "vitest";
import { serviceForTest } from "../../harness/hooks.ts";
import { loadLargeDay } from "../../models/audiences/large-day.ts";
import { simulate } from "../../models/audiences/simulation.ts";

test.each([
  ["offset", 90],
  ["device", 15],
])("with %s IDs, %i days agree with plain Sets on every count", async (idFormat, days) => {
  const service = await serviceForTest();
  expect(await simulate(service, { seed: 7, days, devices: 1500, idFormat })).toBeGreaterThan(1000);
});

test("a day spread over several Ranges is loaded and counted within an isolate's memory", async () => {
  const steps = await loadLargeDay({ active: 3e6, offsets: 135e6, marked: 20_000 });
  expect(Math.max(...steps.map((step) => step["peak MB"]))).toBeLessThan(100);
});
