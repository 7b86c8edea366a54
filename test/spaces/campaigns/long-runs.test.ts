// The short forms of scripts/checks/campaigns-race.ts and scripts/checks/campaigns-simulation.ts.
import { expect, test } from "vitest";
import { MINUTE_MS } from "../../../src/platform/units.ts";
import { simulateDay } from "../../models/campaigns/day.ts";
import { raceReservations } from "../../models/campaigns/race.ts";
import { useService } from "./fixture.ts";

const world = useService();

test("racing reservations over five Ranges, through kill -9, hand nobody out twice and strand no budget", async () => {
  const recover = async (space: string) => {
    await world.at(Date.now() + MINUTE_MS);
    await world.service.callObject("DISPATCHER", await world.keyOf(space), "testAlarm");
  };
  const { interrupted, messaged } = await raceReservations(world.service, { kills: 4, seed: 1, recover });
  expect(interrupted).toBeGreaterThan(4);
  expect(messaged).toBeGreaterThan(100);
});

test("a simulated evening with every rule breaks none, and its results add up to the sends", async () => {
  const sizes = { devices: 4000, publishers: 4, campaigns: 4 };
  const { faults, kpis } = await simulateDay(world.service, { ...sizes, seed: 2, rules: true, fromHour: 20.5 });
  expect(faults).toEqual({});
  for (const { outcomes } of kpis.campaigns) expect(outcomes.sent).toBeGreaterThan(20);
});
