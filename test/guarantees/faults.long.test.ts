import { expect, test } from "vitest";
import { runSeeds } from "../models/faults/run.ts";

test("through failing calls, resets and kills, nothing acknowledged is lost, counted twice or sent twice", async () => {
  const tally = await runSeeds({ first: 0, seeds: 12, killEvery: 6 });
  expect(tally).toMatchObject({ seeds: 12, kills: 2, "restores checked": 1 });
  const wanted = [
    "resets",
    "requests sent again",
    "devices messaged",
    "pushed messages that arrived",
    "splits",
    "pauses checked",
    "restores among faults",
    "failed: RANGE after",
    "failed: BUCKET before",
  ];
  const missing = () => wanted.filter((what) => !tally[what]);
  // A seed does not fix the timing, so twelve may miss one of these.
  for (let first = 12; first < 48 && missing().length > 0; first += 6)
    await runSeeds({ first, seeds: 6, killEvery: 6 }, tally);
  expect(missing()).toEqual([]);
});
