// npx tsx scripts/checks/campaigns-simulation.ts [--devices 1000000] [--publishers 200] [--campaigns 40] [--seed 1] [--rules] [--push] [--profile]
// One day of paced campaigns in real workerd. Exits with 1 if a target is missed or the send log breaks a rule.
// --push sends by Web Push to a stand-in, which decrypts every message. Give it fewer devices.
// --rules adds holdouts, dates, local quiet hours and the like. The targets do not allow for those, so only faults count.
import { parseArgs } from "node:util";
import { inspect } from "../../test/harness/inspector.ts";
import { freePort } from "../../test/harness/programs.ts";
import { Service } from "../../test/harness/service.ts";
import { simulateDay } from "../../test/models/campaigns/day.ts";
import { printTable } from "../bench/bench.ts";

const DEFAULTS = { devices: "1000000", publishers: "200", campaigns: "40", seed: "1" };
const numbers = Object.entries(DEFAULTS).map(([name, value]) => [name, { type: "string", default: value }]);
const { profile, rules, push, ...given } = parseArgs({
  options: {
    ...Object.fromEntries(numbers),
    profile: { type: "boolean" },
    rules: { type: "boolean" },
    push: { type: "boolean" },
  },
}).values;
const options = Object.fromEntries(Object.entries(given).map(([name, value]) => [name, Number(value)]));

const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
const total = (rows, field: string) => rows.reduce((sum, row) => sum + row[field], 0);

function report({ market, kpis, log, spendable, spent, reached, reachable, faults }): boolean {
  const oversized = new Set(market.campaigns.filter(({ isOversized }) => isOversized).map(({ name }) => name));
  printTable(
    kpis.campaigns.map(({ name, budget, spent, budgetShare, share, waived }) => ({
      Campaign: name + (oversized.has(name) ? " (oversized)" : ""),
      Per: market.campaigns.find((each) => each.name === name).pricing.per,
      Budget: budget / 1e6,
      Spent: spent / 1e6,
      "Of budget": percent(budgetShare),
      "Of what it could absorb": percent(share),
      Waived: waived / 1e6,
    })),
  );
  const multiples = kpis.publishers.map(({ multiple }) => multiple).sort((a, b) => a - b);
  const multipleAt = (share: number) => multiples[Math.floor(share * (multiples.length - 1))].toFixed(2);
  const overall = total(kpis.publishers, "revenue") / total(kpis.publishers, "dailyCapacity");
  const [spend, reach] = [spent / spendable, reached / reachable];
  printTable([
    { Figure: "Recipients posted", Result: String(log.reduce((sum, { handedOut }) => sum + handedOut.length, 0)) },
    { Figure: "Spent, of the most that any schedule could spend", Result: percent(spend), Target: "95%" },
    { Figure: "Reached, of the devices that may be messaged", Result: percent(reach), Target: "90%" },
    { Figure: "Publishers' revenue over capacity", Result: overall.toFixed(2), Target: "2" },
    {
      Figure: "The most that any schedule could give them",
      Result: (spendable / total(kpis.publishers, "dailyCapacity")).toFixed(2),
    },
    {
      Figure: "Revenue over capacity by publisher: lowest, median, highest",
      Result: [0, 0.5, 1].map(multipleAt).join(", "),
    },
    {
      Figure: "Publishers at their target",
      Result: `${multiples.filter((each) => each >= 2).length} of ${multiples.length}`,
    },
    {
      Figure: "Faults in the send log",
      Result: Object.keys(faults).length > 0 ? JSON.stringify(faults) : "none",
      Target: "none",
    },
  ]);
  return (rules || (spend >= 0.95 && reach >= 0.9)) && Object.keys(faults).length === 0;
}

const inspectorPort = profile ? await freePort() : undefined;
const service = await Service.start({ inspectorPort });
try {
  const run = async () => {
    process.exitCode = report(await simulateDay(service, { ...options, rules, webPush: push })) ? 0 : 1;
    for (const line of service.output) console.error(line);
  };
  if (inspectorPort) {
    const inspector = await inspect(inspectorPort);
    console.log(await inspector.profile(run).finally(inspector.close));
  } else await run();
} finally {
  await service.stop();
}
