// Every command at a small size, the usual one and ten times that. It fails if a command has no step.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { DAY_MS } from "../../src/platform/units.ts";
import { CLI, mustRun, scratch } from "../../test/harness/commands.ts";
import { seconds } from "../../test/harness/load.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { asnFile } from "../../test/harness/mmdb.ts";
import { eventually, startProgram } from "../../test/harness/programs.ts";
import { Service } from "../../test/harness/service.ts";
import { deviceIds } from "../../test/models/ids/stream.ts";
import { subscriptionAt, tableOf } from "../../test/models/push/browsers.ts";
import { CAMPAIGN, SUBJECT } from "../../test/models/push/space.ts";
import { type BenchOptions, printTable } from "./bench.ts";
import { command, compileCli, type Home } from "./cli.ts";
import { backgroundSeconds } from "./ingest.ts";

const ROWS = [100, 30_000, 300_000];
const DAYS = 90;
const BUSIEST = "site0.example.com";
const SPACE = "/v1/spaces/default";

/** `rows` is the length of the log and of each table of devices. */
const sizesFor = (rows: number) => ({
  rows,
  domains: Math.ceil(rows / 300),
  subscriptions: Math.ceil(rows / 10),
  campaigns: Math.ceil(rows / 3000),
});
type Sizes = ReturnType<typeof sizesFor>;

/** The commands that `--help` lists, such as "ids import". */
async function listCommands(parent: string[] = []): Promise<string[]> {
  const [, listed] = (await mustRun(process.execPath, [...CLI, ...parent, "--help"])).split("\nCommands:\n");
  if (!listed) return [parent.join(" ")];
  const commands = [];
  for (const [, name] of listed.matchAll(/^ {2}(?!help )([\w-]+)/gm)) {
    commands.push(...(await listCommands([...parent, name])));
  }
  return commands;
}

function writeFiles(home: Home, { rows, subscriptions }: Sizes, seed: number): string {
  const ids = deviceIds(0, rows, seed);
  const startMs = Date.now() - DAYS * DAY_MS;
  const dayOf = (row: number) => new Date(startMs + (row % DAYS) * DAY_MS).toISOString().slice(0, 10);
  const browsers = Array.from({ length: subscriptions }, (_, n) => subscriptionAt(`http://127.0.0.1:1/${n}`));
  const files = {
    "sized.log": logBatches("json", 1, rows, { seed, domains: 1, startMs, stepMs: (DAYS * DAY_MS) / rows }).next()
      .value,
    "ids.csv": `id\n${ids.join("\n")}\n`,
    "events.csv": `id,time,event,os\n${ids.map((id, row) => `${id},${dayOf(row)},open,os${row % 10}\n`).join("")}`,
    "subscriptions.csv": tableOf(browsers),
    "asn.mmdb": asnFile(rows),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(home.path(name), content);
  return ids[0];
}

/** Runs a command and notes its seconds. `name` stands for arguments that differ from one size to the next. */
type Time = (args: string, name?: string) => Promise<void>;

async function timeLogCommands(time: Time, service: Service, { domains }: Sizes, seed: number) {
  await service.ok("POST", "/v1/logs", logBatches("json", 1, 20 * domains, { seed, domains }).next().value);
  await service.ok("PUT", "/v1/sources/archived", { sinks: [{ name: "all", type: "r2" }], retentionSeconds: 3600 });
  const archived = () =>
    eventually("the archive", async () => !(await service.ok("GET", "/v1/sources/archived")).status.backlog.batches);
  await time("send --dry-run sized.log");
  await time("send sized.log");
  await time("send sized.log", "send sized.log, with nothing new");
  await time("send --source archived sized.log");
  await archived();
  for (const args of [
    `top ${BUSIEST} --window 90d`,
    `top ${BUSIEST} path`,
    `top ${BUSIEST} path --status 5xx --window 90d`,
    "top * network --by bytes",
    `changes ${BUSIEST} --window 7d`,
    "changes",
    `tail ${BUSIEST} --no-follow --limit 1000`,
    "tail --no-follow --status 5xx",
    "usage",
    "archive list",
    "archive download saved",
    "replay archived all --from 1h",
  ]) {
    await time(args);
  }
  await archived();
  for (const args of ["geo asn asn.mmdb", "geo", "geo asn --remove"]) await time(args);
  for (const args of ["top", "top --window 1h"]) {
    await service.restart();
    await time(args, `${args}, after a restart`);
  }
}

async function timeSpaceCommands(time: Time, service: Service, { rows, campaigns }: Sizes, id: string) {
  await time("ids import ids.csv --dry-run");
  for (const args of ["ids import ids.csv", "ids export out.csv", "ids verify out.csv"]) await time(args);
  await time("activity import events.csv --dry-run");
  await time("activity import events.csv");
  await time(`ids profile ${id}`, "ids profile ID");
  await time(`push setup ${SUBJECT}`);
  await service.ok("PUT", `${SPACE}/push`, { subject: SUBJECT, endpointOrigins: ["http://127.0.0.1:1"] });
  await time("push import subscriptions.csv");
  await service.ok("PUT", `${SPACE}/policy`, { restSeconds: 3600 });
  const limit = Math.ceil(rows / 2 / campaigns);
  for (let n = 0; n < campaigns; n++) {
    await service.ok("PUT", `${SPACE}/campaigns/c${n}`, CAMPAIGN);
    await service.ok("PUT", `${SPACE}/reservations/r${n}`, { campaign: `c${n}`, limit });
    const { ids } = await service.ok("POST", `${SPACE}/reservations/r${n}/claim`, { limit });
    await service.ok("POST", `${SPACE}/reservations/r${n}/settle`, { sent: ids });
  }
  await service.ok("PUT", `${SPACE}/reservations/unsent`, { campaign: "c0", limit: Math.ceil(rows / 4) });
  for (const args of [
    "results",
    "results --from -7d --step hour --by message --csv",
    "reservations list",
    "reservations cancel unsent",
    "backup whole.backup",
    "restore whole.backup --dry-run --skip spaces --overwrite",
    "restore whole.backup --skip spaces --overwrite",
    "restore whole.backup --space default --as grown --capacity 1000000000",
    "ids erase ids.csv --dry-run",
    "ids erase ids.csv",
  ]) {
    await time(args);
  }
}

/** These are given no input that grows, so only what the service holds differs between the sizes. */
async function timeOtherCommands(time: Time, service: Service) {
  const { id } = await service.ok("POST", "/v1/tokens", { name: "old", scopes: ["read"] });
  await service.ok("PUT", "/v1/settings", { domainCap: 10_000, allowedDomains: ["*.demo.example"] });
  await time("tokens create bench --scopes read --domains *");
  await time(`tokens revoke ${id}`, "tokens revoke ID");
  for (const args of ["tokens list", "--version", "dashboard", "demo", "demo --remove", "deploy --dry-run"]) {
    await time(args);
  }
}

async function secondsToServe(home: Home): Promise<number> {
  let server: Awaited<ReturnType<typeof startProgram>>;
  return seconds(async () => {
    server = await startProgram(process.execPath, [...CLI, "serve", "--port", "0", "--data", "data"], home.options);
    await eventually("serve", () => server.output().includes("Dashboard:"));
  }).finally(() => server.stop());
}

async function timeCommands(sizes: Sizes, seed: number) {
  const home = scratch();
  const service = await Service.start({ harness: false, dataDirectory: home.path("data") });
  const results: Record<string, { taken: number; peakMegabytes?: number }> = {};
  const time: Time = async (args, name = args) => {
    await backgroundSeconds(service.pids);
    results[name] = await command(home, service.url, args);
  };
  try {
    const id = writeFiles(home, sizes, seed);
    await timeLogCommands(time, service, sizes, seed);
    await timeSpaceCommands(time, service, sizes, id);
    await timeOtherCommands(time, service);
    await service.stop();
    results["serve on that data, until it answers"] = { taken: await secondsToServe(home) };
    return results;
  } finally {
    await service.stop();
    home.remove();
  }
}

export async function run({ scale, seed }: BenchOptions): Promise<void> {
  await compileCli();
  const commands = await listCommands();
  const sizes = ROWS.map((rows) => sizesFor(Math.max(20, Math.ceil(rows * scale))));
  const columns = [];
  for (const each of sizes) {
    columns.push(await timeCommands(each, seed));
    const timed = Object.keys(columns[0]);
    const missing = commands.filter((name) => !timed.some((args) => `${args} `.startsWith(`${name} `)));
    assert(missing.length === 0, `No step times ${missing.join(", ")}.`);
  }
  printTable(sizes);
  const [small, usual, large] = columns;
  printTable(
    Object.keys(small).map((name) => ({
      Command: name,
      "Small, s": small[name].taken,
      "Usual, s": usual[name].taken,
      "Large, s": large[name].taken,
      "Large, peak MB": large[name].peakMegabytes,
    })),
  );
}
