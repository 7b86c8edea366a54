import { expect, test } from "vitest";
import { runSeeds } from "../../scripts/faults/run.ts";

test("through failing calls, resets and kills, nothing acknowledged is lost, counted twice or sent twice", async () => {
  const tally = await runSeeds({ first: 0, seeds: 12, killEvery: 6 });
  expect(tally).toMatchObject({ seeds: 12, kills: 2, "restores checked": 1 });
  for (const what of [
    "resets",
    "requests sent again",
    "devices messaged",
    "failed: RANGE after",
    "failed: BUCKET before",
  ]) {
    expect(tally[what], what).toBeGreaterThan(0);
  }
});
