import { setTimeout as sleep } from "node:timers/promises";
import { seededRandom } from "../../harness/random.ts";
import { ADMIN_TOKEN, Service } from "../../harness/service.ts";
import { Verifier } from "./verifier.ts";

const CLIENTS = 4;
const MAX_BATCH = 12_000;
const MAX_DEVICES = 30_000_000;

/** Sends overlapping batches from several clients while workerd is killed again and again, then checks every mapping. */
export async function killRun(kills: number, seed: number) {
  const service = await Service.start({ harness: false });
  try {
    const random = seededRandom(seed);
    const verifier = new Verifier({ url: service.url, token: ADMIN_TOKEN, space: "default", seed }, MAX_DEVICES);
    await verifier.start();
    let isRunning = true;
    let answered = 0;
    const client = async () => {
      for (; isRunning; answered++) await verifier.sendBatch(Math.ceil(random() ** 2 * MAX_BATCH));
    };
    const killer = async () => {
      for (let killed = 0; killed < kills && isRunning; killed++) {
        // Waiting for answers, and not for a time, puts the kill among writes however busy the machine is.
        for (const due = answered + 1 + random() * 30; answered < due && isRunning; ) await sleep(1);
        await sleep(random() * 10);
        await service.restart();
      }
    };
    const stop = () => {
      isRunning = false;
    };
    const outcomes = await Promise.allSettled(
      [killer, ...Array(CLIENTS).fill(client)].map((run) => run().finally(stop)),
    );
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    const report = await verifier.check();
    if (report.gaps > 0) throw new Error(`${report.gaps} offsets were burnt.`);
    return { kills, ...report };
  } finally {
    await service.stop();
  }
}
