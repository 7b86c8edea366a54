// npx tsx scripts/generate/id-stream.ts [--size 1000000] [--stored 5000000] [--known 0.14] [--new 0.06] [--seed 1] > ids.txt
// Writes a stream of device IDs, one to a line. Those neither known nor new repeat an earlier line.
// The known IDs themselves come from the same seed with: --size 5000000 --stored 0 --known 0 --new 1
import { pipeline } from "node:stream/promises";
import { parseArgs } from "node:util";
import { deviceId, deviceStream } from "../../test/models/ids/stream.ts";

const LINES_AT_ONCE = 10_000;
const defaults = { size: 1_000_000, stored: 5_000_000, known: 0.14, new: 0.06, seed: 1 };

const { values } = parseArgs({
  options: Object.fromEntries(
    Object.entries(defaults).map(([name, value]) => [name, { type: "string", default: `${value}` }]),
  ),
});
const [size, stored, known, fresh, seed] = Object.keys(defaults).map((name) => Number(values[name]));
if (![size, stored, known, fresh, seed].every((value) => value >= 0) || known + fresh > 1) {
  throw new Error("Every option is a number from 0 up, and --known and --new are shares that add up to at most 1.");
}

const next = deviceStream({ stored, known, fresh }, seed);
function* lines() {
  for (let left = size; left > 0; left -= LINES_AT_ONCE) {
    yield Array.from({ length: Math.min(left, LINES_AT_ONCE) }, () => `${deviceId(next(), seed)}\n`).join("");
  }
}
await pipeline(lines, process.stdout).catch((error) => {
  // The reader has had enough, as `head` does.
  if (error.code !== "EPIPE") throw error;
});
