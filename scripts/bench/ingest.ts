import { setTimeout as sleep } from "node:timers/promises";
import { inParallel, send } from "../../test/harness/load.ts";
import { cpuSeconds } from "../../test/harness/programs.ts";

export const BATCH_LINES = 10_000;
export const CONNECTIONS = 4;

const counted = async (url: string) => JSON.parse(await send("GET", `${url}/v1/domains?limit=1`)).requests;

/** Work to be timed: posting `batches`, which hold `lines` in all, until the list of domains shows them. */
export async function ingestion(url: string, batches: Uint8Array[], lines: number, query = "") {
  const expected = (await counted(url)) + lines;
  return async () => {
    await inParallel(batches, CONNECTIONS, (batch) => send("POST", `${url}/v1/logs?${query}`, batch));
    const shown = await counted(url);
    if (shown !== expected) throw new Error(`The list shows ${shown} requests, not ${expected}.`);
  };
}

/** Longer than a fold pauses between its steps. */
const IDLE_MS = 60;

export const cpuSecondsOf = (pids: number[]) => pids.reduce((sum, pid) => sum + cpuSeconds(pid), 0);

/** How long some processes go on working. A fold runs in the background, and its time belongs to the lines that began it. */
export async function backgroundSeconds(pids: number[]): Promise<number> {
  const startMs = performance.now();
  let [used, busyMs] = [cpuSecondsOf(pids), startMs];
  while (performance.now() < busyMs + IDLE_MS) {
    await sleep(5);
    if (cpuSecondsOf(pids) > used) [used, busyMs] = [cpuSecondsOf(pids), performance.now()];
  }
  return (busyMs - startMs) / 1000;
}
