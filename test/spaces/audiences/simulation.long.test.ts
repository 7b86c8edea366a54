import { expect, test } from "vitest";
import { serviceForTest } from "../../harness/hooks.ts";
import { loadLargeDay } from "../../models/audiences/large-day.ts";
import { simulate } from "../../models/audiences/simulation.ts";

test("with offset IDs, 90 days and two restarts agree with plain Sets on every count", async () => {
  const service = await serviceForTest();
  expect(await simulate(service, { seed: 7, days: 90, devices: 1500, idFormat: "offset" })).toBeGreaterThan(1000);
});

test("a day spread over several Ranges is loaded and counted within an isolate's memory", async () => {
  const steps = await loadLargeDay({ active: 3e6, offsets: 135e6, marked: 20_000 });
  expect(Math.max(...steps.map((step) => step["peak MB"]))).toBeLessThan(100);
});
