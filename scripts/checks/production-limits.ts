// npx tsx scripts/checks/production-limits.ts [SCENARIO...] [--scale 1] [--cpu]
// Measures the largest jobs against the limits that production enforces and local workerd does not.
import { parseArgs } from "node:util";
import { excesses, measure, type Row } from "../../test/models/production-limits/measure.ts";
import { SCENARIOS } from "../../test/models/production-limits/scenarios.ts";
import { printTable } from "../bench/bench.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: "string", default: "1" }, cpu: { type: "boolean", default: false } },
});
const names = Object.keys(SCENARIOS);
const unknown = positionals.find((name) => !names.includes(name));
if (unknown) throw new Error(`There is no scenario ${unknown}. Choose from: ${names.join(", ")}.`);

const rows: Row[] = [];
const failures: string[] = [];
for (const name of positionals.length > 0 ? positionals : names) {
  console.error(`Running ${name}`);
  try {
    rows.push(...(await measure(SCENARIOS[name], { scale: Number(values.scale), cpu: values.cpu })));
  } catch (error) {
    failures.push(`${name} failed: ${error.stack} ${error.cause ?? ""}`);
  }
}
printTable(rows);
failures.push(...excesses(rows));
console.log(failures.join("\n") || "Everything is within production's limits.");
process.exitCode = failures.length > 0 ? 1 : 0;
