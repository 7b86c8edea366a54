// npx tsx scripts/checks/audiences-large-day.ts [--scale 0.1]
// One day of 200 million active devices among nine billion offsets, loaded and put through every kind of query within an isolate's memory.
import { parseArgs } from "node:util";
import { loadLargeDay } from "../../test/models/audiences/large-day.ts";
import { printTable } from "../bench/bench.ts";

/** An isolate has 128 MB. The rest is left for what one synchronous step takes and drops. */
const MAX_LIVE_MB = 100;

const { values } = parseArgs({ options: { scale: { type: "string", default: "1" } } });
const scaled = (size: number) => 2 * Math.ceil((size * Number(values.scale)) / 2);
const steps = await loadLargeDay({ active: scaled(200e6), offsets: scaled(9e9), marked: scaled(2e6) });
printTable(steps);
const peakMB = Math.max(...steps.map((step) => step["peak MB"]));
console.log(`Every count is right. The isolate held at most ${Math.ceil(peakMB)} MB, and may hold ${MAX_LIVE_MB}.`);
if (peakMB > MAX_LIVE_MB) process.exitCode = 1;
