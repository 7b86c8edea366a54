import { MB } from "../../../src/platform/units.ts";
import { inspect } from "../../harness/inspector.ts";
import { cpuSeconds, freePort } from "../../harness/programs.ts";
import { Service } from "../../harness/service.ts";

/** What production allows. CPU time and subrequests are those of wrangler.toml; memory leaves 28 MB of the 128 spare. */
const ALLOWED = {
  "Live (MB)": 100,
  "CPU (s)": 300,
  Subrequests: 1_000_000,
  "KV operations": 1000,
  "Row (MB)": 2,
  "Call (MB)": 32,
};

export interface Bench {
  service: Service;
  /** `full` at the full scale, and never less than `least`. */
  sized(full: number, least?: number): number;
  /** Measures `work`, which makes one row of the table. */
  step(name: string, work: () => Promise<unknown>): Promise<void>;
  liveBytes(): Promise<number>;
}

export type Scenario = (bench: Bench) => Promise<void>;
export type Row = Record<string, string | number>;

/**
 * Runs a scenario on a fresh service. Locally the Worker and every object share one isolate, so its memory bounds that
 * of each. Sampling memory costs CPU time, so a run measures one or the other.
 */
export async function measure(scenario: Scenario, { scale = 1, cpu = false }): Promise<Row[]> {
  const inspectorPort = await freePort();
  const service = await Service.start({ inspectorPort });
  const inspector = await inspect(inspectorPort);
  const rows: Row[] = [];

  async function timeCpu(work: () => Promise<unknown>): Promise<Row> {
    const before = cpuSeconds(service.workerd.pid);
    await work();
    return { "CPU (s)": cpuSeconds(service.workerd.pid) - before };
  }

  async function sizeUp(work: () => Promise<unknown>): Promise<Row> {
    let memory: Awaited<ReturnType<typeof inspector.peakMemory>>;
    // A pause at each call lets the inspector in just when the caller holds most, as the network does in production.
    await service.setFaults([{ call: "", when: "delay", delayMs: 2 }]);
    const peaks = await service.meter(async () => {
      memory = await inspector.peakMemory(work);
    });
    await service.setFaults([]);
    return {
      "Live (MB)": memory.liveBytes / MB,
      "With garbage (MB)": memory.withGarbageBytes / MB,
      Samples: memory.samples,
      Subrequests: peaks.subrequests.value,
      "KV operations": peaks.kvOperations.value,
      "Row (MB)": peaks.rowBytes.value / MB,
      "Call (MB)": peaks.callBytes.value / MB,
      "Largest call": peaks.callBytes.where,
    };
  }

  try {
    await scenario({
      service,
      liveBytes: inspector.liveBytes,
      sized: (full, least = 1) => Math.max(least, Math.round(full * scale)),
      step: async (name, work) => void rows.push({ Step: name, ...(await (cpu ? timeCpu : sizeUp)(work)) }),
    });
    return rows;
  } finally {
    inspector.close();
    await service.stop();
  }
}

/** What is past production's limits, in words. */
export const excesses = (rows: Row[]) =>
  rows.flatMap((row) =>
    Object.entries(ALLOWED)
      .filter(([what, allowed]) => Number(row[what]) > allowed)
      .map(([what, allowed]) => `${row.Step}: ${what} is ${row[what]}, over ${allowed}`),
  );

/** Sends a request again for as long as it gets 429, as a shipper does. */
export async function patiently(service: Service, method: string, path: string, body: unknown) {
  for (;;) {
    try {
      return await service.ok(method, path, body);
    } catch (error) {
      if (!error.message.includes(" gave 429: ")) throw error;
    }
  }
}

export const atOnce = <Result>(count: number, work: (index: number) => Promise<Result>) =>
  Promise.all(Array.from({ length: count }, (_, index) => work(index)));

export const counted = (count: number) => count.toLocaleString("en");
export const megabytes = (bytes: number) => `${counted(Math.round(bytes / MB))} MB`;
