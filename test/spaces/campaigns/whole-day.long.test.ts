import { expect, test } from "vitest";
import { simulateDay } from "../../models/campaigns/day.ts";
import { useService } from "./fixture.ts";

const world = useService();

test("a simulated day spends 95% of what can be spent, reaches 90% of devices and breaks no rule", async () => {
  const day = await simulateDay(world.service, { devices: 20_000, publishers: 8, campaigns: 5, seed: 1 });
  expect(day.faults).toEqual({});
  expect(day.spent / day.spendable).toBeGreaterThanOrEqual(0.95);
  expect(day.reached / day.reachable).toBeGreaterThanOrEqual(0.9);
});
