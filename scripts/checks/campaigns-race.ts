// npx tsx scripts/checks/campaigns-race.ts [--kills 50] [--seed 1]
// Racing reservations over five Ranges, through kill -9. It waits for the real alarm to finish what was interrupted.
import { parseArgs } from "node:util";
import { Service } from "../../test/harness/service.ts";
import { raceReservations } from "../../test/models/campaigns/race.ts";

const { values } = parseArgs({
  options: { kills: { type: "string", default: "50" }, seed: { type: "string", default: "1" } },
});
const service = await Service.start();
try {
  const totals = await raceReservations(service, { kills: Number(values.kills), seed: Number(values.seed) });
  console.log("Nobody was handed out twice, and no budget is stranded.", totals);
} finally {
  await service.stop();
}
