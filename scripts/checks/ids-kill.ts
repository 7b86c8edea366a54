// npx tsx scripts/checks/ids-kill.ts [--kills 50] [--seed N]
// Proves that `kill -9` changes, shares and burns no offset. It starts a service of its own.
import { parseArgs } from "node:util";
import { killRun } from "../../test/models/ids/kill-run.ts";

const { values } = parseArgs({
  options: {
    kills: { type: "string", default: "50" },
    seed: { type: "string", default: String(Date.now() % 2 ** 31) },
  },
});
console.log(`Seed ${values.seed}`);
console.log(await killRun(Number(values.kills), Number(values.seed)));
