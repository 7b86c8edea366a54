// `edgetally send` against plain HTTP, and the shippers' protocols.
import { appendFileSync, createReadStream, statSync, writeFileSync } from "node:fs";
import { scratch } from "../../test/harness/commands.ts";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { logBatches, recordGenerator } from "../../test/harness/log-generator.ts";
import { eventually } from "../../test/harness/programs.ts";
import { type BenchOptions, onFreshService, printTable } from "./bench.ts";
import { command, compileCli, type Home } from "./cli.ts";
import { BATCH_LINES, CONNECTIONS } from "./ingest.ts";
import { bareLines, SHIPPERS, type Shipper } from "./shipper-bodies.ts";

const LOG_BYTES = 1e9;
const REQUESTS_AT_ONCE = 2;
const SHIPPED_BATCHES = 10;

/** Returns the length of each batch in it. */
function writeLog(file: string, bytes: number, seed: number): number[] {
  const lengths = [];
  writeFileSync(file, "");
  for (const batch of logBatches("vhost-combined", Number.POSITIVE_INFINITY, BATCH_LINES, { seed, stepMs: 0.02 })) {
    appendFileSync(file, batch);
    lengths.push(batch.length);
    if (statSync(file).size >= bytes) break;
  }
  return lengths;
}

async function benchSend(home: Home, { scale, seed }: BenchOptions): Promise<void> {
  const file = home.path("big.log");
  const lengths = writeLog(file, LOG_BYTES * scale, seed);
  const [lines, megabytes] = [lengths.length * BATCH_LINES, statSync(file).size / 1e6];
  // Plain HTTP has its batches cut and in memory before its clock starts.
  const batches = [];
  for (let start = 0; batches.length < lengths.length; start += batches.at(-1).length) {
    const end = start + lengths[batches.length] - 1;
    batches.push(Buffer.concat(await createReadStream(file, { start, end, highWaterMark: 2 ** 22 }).toArray()));
  }
  const plain = await onFreshService((url) =>
    seconds(() => inParallel(batches, REQUESTS_AT_ONCE, (batch) => send("POST", `${url}/v1/logs`, batch))),
  );
  writeFileSync(home.path("tenth.log"), Buffer.concat(batches.splice(0).slice(0, Math.ceil(lengths.length / 10))));
  const [tenth, whole] = [
    await onFreshService((url) => command(home, url, "send --json --from-start tenth.log")),
    await onFreshService((url) => command(home, url, "send --json --from-start big.log")),
  ];
  if (JSON.parse(whole.output).accepted !== lines) throw new Error(`Not every line was counted: ${whole.output}`);
  const rates = (taken: number) => ({ MB: megabytes, "Lines/s": lines / taken, "MB/s": megabytes / taken });
  printTable([
    { Sender: "Plain HTTP, from memory", ...rates(plain) },
    {
      Sender: "edgetally send",
      ...rates(whole.taken),
      "Peak MB": whole.peakMegabytes,
      Target: 0.8,
      Ratio: plain / whole.taken,
    },
    {
      Sender: "edgetally send, a tenth of it",
      MB: statSync(home.path("tenth.log")).size / 1e6,
      "Peak MB": tenth.peakMegabytes,
    },
  ]);
}

/** The first batch of each only warms the code. With a sink, the clock runs until the sink has everything. */
async function benchShippers(url: string, { scale, seed }: BenchOptions): Promise<void> {
  const next = recordGenerator({ seed });
  const count = Math.ceil(SHIPPED_BATCHES * scale);
  const cases: [string, Shipper, object?][] = [
    ["Bare lines", bareLines],
    ...Object.entries(SHIPPERS),
    ["Bare lines, to an R2 sink", bareLines, { sinks: [{ name: "archive", type: "r2" }] }],
  ];
  const rows = [];
  for (const [index, [name, ship, settings = {}]] of cases.entries()) {
    const source = `${url}/v1/sources/s${index}`;
    const read = async (path: string) => JSON.parse(String(await send("GET", source + path)));
    const post = ({ body, headers }) => send("POST", `${url}/v1/logs?source=s${index}`, body, headers);
    await send("PUT", source, JSON.stringify(settings));
    const [first, ...batches] = Array.from({ length: count + 1 }, () =>
      ship(Array.from({ length: BATCH_LINES }, next)),
    ).map(({ body, headers }) => ({ body: Buffer.from(body), headers }));
    // A read folds the journals, which each case must pay for itself.
    const fold = () => send("GET", `${url}/metrics`);
    await post(first).then(fold);
    const taken = await seconds(async () => {
      await inParallel(batches, CONNECTIONS, post).then(fold);
      await eventually("the sink", async () => (await read("")).status.backlog.batches === 0);
    });
    const { accepted } = await read("/intake");
    if (accepted !== (count + 1) * BATCH_LINES) throw new Error(`${name}: ${accepted} lines were counted.`);
    const megabytes = batches.reduce((sum, { body }) => sum + body.length, 0) / 1e6;
    rows.push({ Shipper: name, "Lines/s": (count * BATCH_LINES) / taken, "MB/s": megabytes / taken });
  }
  printTable(rows);
}

export async function run(options: BenchOptions): Promise<void> {
  await compileCli();
  const home = scratch();
  try {
    await benchSend(home, options);
    await onFreshService((url) => benchShippers(url, options));
  } finally {
    home.remove();
  }
}
