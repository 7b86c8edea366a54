// ulimit -n 1024; npx tsx scripts/checks/crowd.ts [--spaces 1000] [--sources 200] [--scrape-seconds 15]
// Reaches the limits on spaces and on sources with a scrape going, and checks that nothing wakes them once they are idle.
import { parseArgs } from "node:util";
import { openObjectLimit } from "../../src/cli/serve/open-files.ts";
import { MAX_SPACES } from "../../src/platform/limits/devices.ts";
import { MAX_SOURCES } from "../../src/platform/limits/forwarding.ts";
import { Service } from "../../test/harness/service.ts";
import { runCrowd } from "../../test/models/crowd.ts";

const { values } = parseArgs({
  options: {
    spaces: { type: "string", default: String(MAX_SPACES) },
    sources: { type: "string", default: String(MAX_SOURCES) },
    "scrape-seconds": { type: "string", default: "15" },
  },
});
console.error(`At most ${openObjectLimit()} objects are kept open.`);
const service = await Service.start();
try {
  const sizes = { spaces: Number(values.spaces), sources: Number(values.sources) };
  console.log(
    await runCrowd(service, { ...sizes, scrapeMs: 1000 * Number(values["scrape-seconds"]), log: console.error }),
  );
  console.log("Every request succeeded, the figures are right, and nothing idle was woken.");
} catch (error) {
  console.error(service.output.slice(0, 10), {
    signal: service.workerd.signalCode,
    exitCode: service.workerd.exitCode,
  });
  throw error;
} finally {
  await service.stop();
}
