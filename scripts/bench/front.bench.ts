// `edgetally send` against plain HTTP, then each command and each dashboard page with 1,000 domains and 90 days.
import { appendFileSync, createReadStream, statSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { signInLink } from "../../src/cli/connection.ts";
import { projectFile } from "../../src/cli/project.ts";
import { Client } from "../../src/client/index.ts";
import { drawn, launchBrowser, openPage } from "../front/browser.ts";
import { mustRun, scratch } from "../front/commands.ts";
import { eventually, startProgram } from "../harness/programs.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { deviceIds } from "../ids/stream.ts";
import { logBatches } from "../log-generator.ts";
import { type BenchOptions, benchService, inParallel, median, printTable, seconds, send } from "./bench.ts";

const LOG_BYTES = 1e9;
const BATCH_LINES = 10_000;
const REQUESTS_AT_ONCE = 2;
const DAYS = 90;
const DAY_MS = 86_400_000;
const BUSIEST = "site0.example.com";
/** Linux's own figure. The one that Node reports starts from the size of the parent process. */
const REPORT_MEMORY = `data:text/javascript,import fs from "node:fs";
  process.on("exit", () => console.log(parseInt(fs.readFileSync("/proc/self/status", "utf8").split("VmHWM:")[1])));`;
/** Objects lose their memory after ten idle seconds. */
const IDLE_MS = 11_000;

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

async function onFreshService<Result>(work: (url: string) => Promise<Result>): Promise<Result> {
  const { service } = await benchService({ profile: false });
  return work(service.url).finally(() => service.stop());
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

/** Many domains with a little traffic, the busiest with 90 days of it, and a space with 90 days and campaigns. */
async function fill(url: string, domains: number, { scale, seed }: BenchOptions): Promise<void> {
  const client = new Client({ url, token: ADMIN_TOKEN });
  const lines = Math.ceil(300_000 * scale);
  const long = { seed, domains: 1, startMs: Date.now() - DAYS * DAY_MS, stepMs: (DAYS * DAY_MS) / lines };
  await client.sendLog(logBatches("json", 1, lines, long).next().value);
  await client.sendLog(logBatches("json", 1, 20 * domains, { seed, domains }).next().value);
  const space = client.space();
  const daily = Math.ceil(20_000 * scale);
  for (let day = 0; day < DAYS; day++) {
    const time = new Date(Date.now() - (DAYS - 1 - day) * DAY_MS).toISOString();
    await space.markActive(deviceIds(Math.floor((day * daily) / 20), daily, seed), { time });
  }
  for (let number = 0; number < 20; number++) {
    const params = { space: "default", name: `campaign-${number}` };
    const body = { audience: { all: true }, dailyBudget: 1e9, pricing: { per: "send", amount: 1000 }, messages: ["a"] };
    await client.call("PUT /v1/spaces/{space}/campaigns/{name}", { params, body });
    await space.reserve(params.name, { campaign: params.name, limit: Math.ceil(daily / 10), restSeconds: 3600 });
  }
}

async function benchPages(url: string): Promise<void> {
  const browser = await launchBrowser();
  const rows = [];
  try {
    const { page, faults } = await openPage(browser, signInLink(url, ADMIN_TOKEN));
    await drawn(page);
    await sleep(IDLE_MS);
    for (const view of ["domains", `domains?domain=${BUSIEST}&window=90d`, "devices", "campaigns", "pipeline"]) {
      const runs = [];
      for (let round = 0; round < 3; round++) {
        await page.goto("about:blank");
        runs.push(await seconds(() => page.goto(`${url}/#/${view}`).then(() => drawn(page))));
        faults.push(...(await page.getByRole("alert").allInnerTexts()));
      }
      rows.push({
        "Page, loaded anew": view,
        "First, s": runs[0],
        "Median, s": median(runs),
        "Target, s": 1,
        Ratio: 1 / median(runs),
      });
    }
    if (faults.length > 0) throw new Error(faults.join("\n"));
  } finally {
    await browser.close();
  }
  console.log("The first load of the first page finds every object asleep.\n");
  printTable(rows);
}

async function benchCommands(home: Home, url: string): Promise<void> {
  await send("PUT", `${url}/v1/spaces/copy`, "{}");
  await send("PUT", `${url}/v1/settings`, '{"allowedDomains": ["*.demo.example"]}');
  const rows = [];
  for (const args of [
    "--version",
    "top",
    `top ${BUSIEST} --window 90d`,
    "tokens create bench --scopes read --domains *",
    "tokens list",
    "ids export ids.csv",
    "ids import ids.csv --space copy",
    "ids verify ids.csv --space copy",
    "demo",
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
    await onFreshService(async (url) => {
      const domains = Math.ceil(1000 * options.scale);
      await fill(url, domains, options);
      console.log(`With ${domains} domains and ${DAYS} days of data:\n`);
      await benchPages(url);
      await benchCommands(home, url);
    });
  } finally {
    home.remove();
  }
}
