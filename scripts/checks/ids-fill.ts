// npx tsx scripts/checks/ids-fill.ts [--ids 50000000] [--profile]
// Fills one shard through the HTTP API and reports its speed, memory, pauses and wake-up. It needs 40 bytes of disk an ID.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { DEVICE_IDS_PER_SHARD } from "../../src/platform/limits/devices.ts";
import { MB } from "../../src/platform/units.ts";
import { inspect } from "../../test/harness/inspector.ts";
import { seconds, send } from "../../test/harness/load.ts";
import { freePort } from "../../test/harness/programs.ts";
import { Service } from "../../test/harness/service.ts";
import { drawnBatches, freshBatches, resolveAll } from "../../test/models/ids/load.ts";
import { deviceId, deviceStream, numbersFrom } from "../../test/models/ids/stream.ts";
import { median, printTable } from "../bench/bench.ts";

const STAGES = 10;
const SEED = 1;

const { values } = parseArgs({
  options: { ids: { type: "string", default: "50000000" }, profile: { type: "boolean", default: false } },
});
const stageIds = Math.ceil(Math.min(Number(values.ids), DEVICE_IDS_PER_SHARD) / STAGES);
const total = stageIds * STAGES;

// The harness is here to count rows. It adds little to calls that carry 10,000 IDs.
const inspectorPort = await freePort();
const service = await Service.start({ inspectorPort });
const spaceUrl = `${service.url}/v1/spaces/one-shard`;
const lookUp = (number: number) => send("GET", `${spaceUrl}/ids/${deviceId(number, SEED)}`);

/** Runs `work` beside a client that asks for one known ID again and again, and beside a gauge of the isolate's memory. */
async function watched(inspector, work: () => Promise<unknown>) {
  const waitsMs: number[] = [];
  let peakBytes = 0;
  let isDone = false;
  const watching = (async () => {
    for (; !isDone; await sleep(25)) {
      waitsMs.push(1000 * (await seconds(() => lookUp(0))));
      peakBytes = Math.max(peakBytes, await inspector.memoryBytes());
    }
  })();
  const taken = await seconds(work);
  isDone = true;
  await watching;
  return { taken, waitsMs, peakBytes };
}

async function fill() {
  const inspector = await inspect(inspectorPort);
  await resolveAll(spaceUrl, [[0]], SEED);
  const stages = [];
  let fillSeconds = 0;
  for (let stage = 0; stage < STAGES; stage++) {
    const work = () => resolveAll(spaceUrl, freshBatches(stage * stageIds, stageIds), SEED);
    const profiled = async () => console.log(await inspector.profile(work));
    const { taken, waitsMs, peakBytes } = await watched(
      inspector,
      values.profile && stage === STAGES - 1 ? profiled : work,
    );
    fillSeconds += taken;
    const stored = (stage + 1) * stageIds;
    const { storedBytes } = JSON.parse(String(await send("GET", `${spaceUrl}/ids/audit`)));
    stages.push({
      Stored: stored,
      "New IDs/s": stageIds / taken,
      "Median wait (ms)": median(waitsMs),
      "Longest pause (ms)": Math.max(...waitsMs),
      "Peak memory with garbage (MB)": peakBytes / MB,
      "Memory in use (MB)": (await inspector.liveBytes()) / MB,
      "Bytes an ID": storedBytes / stored,
    });
    console.error(`${stored.toLocaleString("en")} stored`);
  }
  inspector.close();
  printTable(stages);
  const rows = Object.values((await service.counts()).rowsWritten).reduce(
    (sum: number, count: number) => sum + count,
    0,
  );
  return { "New IDs/s, whole fill": total / fillSeconds, "New IDs a row written": total / rows };
}

async function afterRestart() {
  await service.restart();
  // The Worker and the Registry start first, so that what is timed is the shard.
  await send("GET", spaceUrl);
  const wakeSeconds = await seconds(() => lookUp(total >> 1));
  const cold = drawnBatches(deviceStream({ stored: total, known: 1, fresh: 0 }, SEED), total / 100);
  let created = 0;
  const coldSeconds = await seconds(async () => {
    created = await resolveAll(spaceUrl, cold, SEED);
  });
  const offsets = numbersFrom(0, 1000).map((step) => Math.floor((step * total) / 1000));
  const { ids } = await service.ok("POST", "/v1/spaces/one-shard/ids/reverse", { offsets });
  const back = await service.ok("POST", "/v1/spaces/one-shard/ids/lookup", { ids });
  const { assigned } = await service.ok("GET", "/v1/spaces/one-shard/ids/audit");
  if (created > 0 || assigned !== total || back.offsets.join() !== offsets.join())
    throw new Error("Mappings were lost.");
  return { "Wake-up (ms)": 1000 * wakeSeconds, "Known but cold IDs/s": cold.flat().length / coldSeconds };
}

try {
  await send("PUT", spaceUrl, JSON.stringify({ capacity: DEVICE_IDS_PER_SHARD }));
  printTable([{ ...(await fill()), ...(await afterRestart()) }]);
} finally {
  await service.stop();
}
