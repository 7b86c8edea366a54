// npx tsx scripts/checks/faults.ts [--seeds 1000] [--first 0] [--kill-every 5]
// Logs, IDs, activity, reservations and Web Push against a plain model, through failing calls, resets and kill -9.
import { parseArgs } from "node:util";
import { runSeeds, type Tally } from "../../test/models/faults/run.ts";

/** The seeds that share one data directory. */
const STRETCH = 25;

const { values } = parseArgs({
  options: {
    seeds: { type: "string", default: "1000" },
    first: { type: "string", default: "0" },
    "kill-every": { type: "string", default: "5" },
  },
});
const end = Number(values.first) + Number(values.seeds);
const tally: Tally = {};
let failures = 0;
for (let first = Number(values.first); first < end; first += STRETCH) {
  const seeds = Math.min(STRETCH, end - first);
  try {
    await runSeeds({ first, seeds, killEvery: Number(values["kill-every"]) }, tally);
    console.error(`Seeds ${first} to ${first + seeds - 1} passed.`);
  } catch (error) {
    console.error(error);
    failures++;
  }
}
console.log(Object.fromEntries(Object.entries(tally).sort()));
console.log(failures > 0 ? `${failures} stretches failed.` : "Nothing was lost, counted twice or sent twice.");
process.exitCode = failures > 0 ? 1 : 0;
