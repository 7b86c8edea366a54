// npx tsx scripts/checks/push-kill.ts [--kills 50] [--per-kill 1000] [--seed 1]
// Sends by Web Push through kill -9s, to stand-ins on loopback. It throws if anyone gets two messages.
import { parseArgs } from "node:util";
import { Service } from "../../test/harness/service.ts";
import { runKills } from "../../test/models/push/kill-run.ts";

const number = (value: string) => ({ type: "string", default: value }) as const;
const { values } = parseArgs({ options: { kills: number("50"), "per-kill": number("1000"), seed: number("1") } });

const service = await Service.start({ harness: false });
try {
  const options = { kills: Number(values.kills), perKill: Number(values["per-kill"]), seed: Number(values.seed) };
  console.log(await runKills(service, options));
} finally {
  await service.stop();
}
