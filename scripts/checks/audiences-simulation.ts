// npx tsx scripts/checks/audiences-simulation.ts [--seed 1] [--days 90] [--devices 50000]
// Months of activity, properties, late events, imports, replaced days, erasures and restarts, with every count checked against plain Sets.
import { parseArgs } from "node:util";
import { Service } from "../../test/harness/service.ts";
import { simulate } from "../../test/models/audiences/simulation.ts";

const option = (value: number) => ({ type: "string", default: String(value) }) as const;
const { values } = parseArgs({ options: { seed: option(1), days: option(90), devices: option(50_000) } });
for (const idFormat of ["device", "offset"] as const) {
  const service = await Service.start();
  try {
    const [seed, days, devices] = [values.seed, values.days, values.devices].map(Number);
    const compared = await simulate(service, { seed, days, devices, idFormat });
    console.log(`${idFormat} IDs: ${compared} values over ${days} days agree with the model.`);
  } finally {
    await service.stop();
  }
}
