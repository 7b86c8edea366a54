// Each format's bytes a second against those of `combined`: the same requests, through the whole service, with no settings.

import { inParallel, send } from "../../test/harness/load.ts";
import { recordGenerator } from "../../test/harness/log-generator.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";
import { FORMAT_LINES } from "./format-lines.ts";
import { BATCH_LINES, backgroundSeconds } from "./ingest.ts";

const ROUNDS = 5;
/** Every seventh batch has its domain's rows sketched, so each round has as many of those. */
const BATCHES = 14;
const TARGET = 0.8;

export async function run({ scale, profile, seed }: BenchOptions): Promise<void> {
  const { service, seconds } = await benchService({ profile });
  const batches = Math.max(1, Math.round(BATCHES * scale));
  // Lines that name no host all count under one domain, so every format is given one domain to count.
  const next = recordGenerator({ seed, domains: 1, stepMs: 1 });
  const records = Array.from({ length: batches }, () => Array.from({ length: BATCH_LINES }, next));
  const bodiesOf = (label: string) =>
    records.map((batch) => Buffer.from(batch.map((record) => `${FORMAT_LINES[label](record)}\n`).join("")));
  const bytesOf = (bodies: Buffer[]) => bodies.reduce((sum, { length }) => sum + length, 0);

  async function post(label: string, bodies: Buffer[]): Promise<void> {
    await inParallel(bodies, 2, async (body) => {
      const url = `${service.url}/v1/logs?domain=site0.example.com`;
      const reply = JSON.parse(`${await send("POST", url, body, { "idempotency-key": crypto.randomUUID() })}`);
      if (reply.accepted !== BATCH_LINES || reply.duplicates > 0 || reply.format !== label.split(",")[0])
        throw new Error(`${label} was not counted as such: ${JSON.stringify(reply)}`);
    });
  }
  const timed = async (label: string, bodies: Buffer[]) =>
    (await seconds(() => post(label, bodies))) + (await backgroundSeconds(service.pids));

  const rows = [];
  try {
    const combined = bodiesOf("combined");
    await timed("combined", combined);
    for (const label of Object.keys(FORMAT_LINES)) {
      const bodies = bodiesOf(label);
      await timed(label, bodies);
      if (profile) console.log(label);
      const [speeds, ratios] = [[], []];
      // The two take turns, so that a drift in the machine's speed touches both alike.
      for (let round = 0; round < (profile ? 1 : ROUNDS); round++) {
        speeds.push(bytesOf(bodies) / (await timed(label, bodies)));
        if (!profile) ratios.push(speeds[round] / (bytesOf(combined) / (await timed("combined", combined))));
      }
      const lineBytes = bytesOf(bodies) / batches / BATCH_LINES;
      rows.push({
        Format: label,
        "Bytes a line": lineBytes,
        "Thousand lines/s": median(speeds) / lineBytes / 1000,
        "MB/s": median(speeds) / 1e6,
        "Ratio to combined": median(ratios),
        Target: label === "combined" ? "1, to show the noise" : `${TARGET} or more`,
      });
    }
  } finally {
    await service.stop();
  }
  printTable(rows);
}
