// `edgetally send` against plain HTTP, the shippers' protocols, and each command at three sizes.
import { appendFileSync, createReadStream, statSync, writeFileSync } from "node:fs";
import { projectFile } from "../../src/cli/project.ts";
import { DAY_MS } from "../../src/platform/units.ts";
import { mustRun, scratch } from "../../test/harness/commands.ts";
import { inParallel, seconds, send } from "../../test/harness/load.ts";
import { logBatches, recordGenerator } from "../../test/harness/log-generator.ts";
import { eventually, startProgram } from "../../test/harness/programs.ts";
import { ADMIN_TOKEN, type Service } from "../../test/harness/service.ts";
import { deviceIds } from "../../test/models/ids/stream.ts";
import { type BenchOptions, benchService, printTable } from "./bench.ts";
import { BATCH_LINES, CONNECTIONS } from "./ingest.ts";
import { bareLines, SHIPPERS, type Shipper } from "./shipper-bodies.ts";

const LOG_BYTES = 1e9;
const REQUESTS_AT_ONCE = 2;
const SHIPPED_BATCHES = 10;
/** Small, usual, and ten times that. */
const SIZES = [
  { domains: 1, lines: 100, ids: 100 },
  { domains: 100, lines: 30_000, ids: 30_000 },
  { domains: 1000, lines: 300_000, ids: 300_000 },
];
const DAYS = 90;
const BUSIEST = "site0.example.com";
/** Linux's own figure. The one that Node reports starts from the size of the parent process. */
const REPORT_MEMORY = `data:text/javascript,import fs from "node:fs";
  process.on("exit", () => console.log(parseInt(fs.readFileSync("/proc/self/status", "utf8").split("VmHWM:")[1])));`;

type Home = ReturnType<typeof scratch>;

/** Runs the CLI as it is installed. */
async function command(home: Home, url: string, args: string) {
  const words = ["--import", REPORT_MEMORY, projectFile("dist/cli/main.js"), ...args.split(" ")];
  const env = { ...home.options.env, EDGETALLY_URL: url, EDGETALLY_TOKEN: ADMIN_TOKEN };
  let lines: string[];
  const taken = await seconds(async () => {
    lines = (await mustRun(process.execPath, words, { ...home.options, env })).trim().split("\n");
  });
  return { taken, peakMegabytes: Number(lines.at(-1)) / 1000, output: lines[0] };
}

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

async function onFreshService<Result>(work: (url: string, service: Service) => Promise<Result>): Promise<Result> {
  const { service } = await benchService({ profile: false });
  return work(service.url, service).finally(() => service.stop());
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

/** Each command whose work has a size. Returns their seconds. */
async function timeSized(home: Home, service: Service, size: (typeof SIZES)[number], { scale, seed }: BenchOptions) {
  const [domains, lines, ids] = [size.domains, size.lines, size.ids].map((count) => Math.ceil(count * scale));
  const long = { seed, domains: 1, startMs: Date.now() - DAYS * DAY_MS, stepMs: (DAYS * DAY_MS) / lines };
  writeFileSync(home.path("sized.log"), logBatches("json", 1, lines, long).next().value);
  writeFileSync(home.path("ids.csv"), `id\n${deviceIds(0, ids, seed).join("\n")}\n`);
  await send("POST", `${service.url}/v1/logs`, logBatches("json", 1, 20 * domains, { seed, domains }).next().value);
  const column: Record<string, string | number> = { "Domains, lines, IDs": [domains, lines, ids].join(", ") };
  const time = async (args: string, note = "") => {
    column[args + note] = (await command(home, service.url, args)).taken;
  };
  await time("send --from-start sized.log");
  await time("send sized.log", ", with nothing new");
  await time(`top ${BUSIEST} --window 90d`);
  await time(`top ${BUSIEST} path`);
  for (const args of ["ids import ids.csv", "ids export out.csv", "ids verify out.csv"]) await time(args);
  for (const args of ["top", "top --window 1h"]) {
    await service.restart();
    await time(args, ", after a restart");
  }
  return column;
}

async function benchSized(home: Home, options: BenchOptions): Promise<void> {
  const columns = [];
  for (const size of SIZES) columns.push(await onFreshService((_, service) => timeSized(home, service, size, options)));
  const [small, usual, large] = columns;
  printTable(
    Object.keys(small).map((name) => ({
      "Command, s": name,
      Small: small[name],
      Usual: usual[name],
      "Ten times": large[name],
    })),
  );
}

async function benchCommands(home: Home, url: string): Promise<void> {
  const { id } = JSON.parse(String(await send("POST", `${url}/v1/tokens`, '{"name": "old", "scopes": ["read"]}')));
  await send("PUT", `${url}/v1/settings`, '{"allowedDomains": ["*.demo.example"]}');
  const rows = [];
  for (const args of [
    "--version",
    "dashboard",
    "tokens create bench --scopes read --domains *",
    "tokens list",
    `tokens revoke ${id}`,
    "demo",
    "demo --remove",
    "deploy --dry-run",
  ]) {
    const { taken, peakMegabytes } = await command(home, url, args);
    rows.push({ Command: args, Seconds: taken, "Peak MB": peakMegabytes });
  }
  const serving = await seconds(async () => {
    const args = [projectFile("dist/cli/main.js"), "serve", "--port", "0"];
    const server = await startProgram(process.execPath, args, home.options);
    await eventually("serve", () => server.output().includes("Dashboard:")).finally(server.stop);
  });
  printTable([...rows, { Command: "serve, until it answers", Seconds: serving }]);
}

export async function run(options: BenchOptions): Promise<void> {
  await mustRun("npm", ["run", "prepare"], { cwd: projectFile("") });
  const home = scratch();
  try {
    await benchSend(home, options);
    await onFreshService((url) => benchShippers(url, options));
    await benchSized(home, options);
    await onFreshService((url) => benchCommands(home, url));
  } finally {
    home.remove();
  }
}
