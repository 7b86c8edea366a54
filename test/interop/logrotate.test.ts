// Real logrotate against `send --follow`. Every mode has a log and a follower of its own, and all go through the same outages.
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CLI, mustRun, scratch } from "../harness/commands.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { eventually, startProgram } from "../harness/programs.ts";

const DATED = "dateext\ndateformat -%Y%m%d-%s";
const ZSTD = "compress\ncompresscmd /usr/bin/zstd\ncompressext .zst";

/** Each mode's directives, and what `send` is given in the log's directory. */
const MODES = {
  create: ["create", "access.log"],
  nocreate: ["nocreate", "*.log"],
  copytruncate: ["copytruncate", "access.log"],
  copy: ["copy", "."],
  renamecopy: ["renamecopy", "access.log"],
  compress: ["create\ncompress", "access.log*"],
  delaycompress: ["create\ncompress\ndelaycompress", "."],
  "copytruncate-compress": ["copytruncate\ncompress", "."],
  zstd: [`create\n${ZSTD}`, "*.log"],
  dateext: [`create\ncompress\n${DATED}`, "."],
  "copytruncate-dateext": [`copytruncate\n${DATED}`, "*.log"],
  olddir: ["create\ncompress\nolddir old\ncreateolddir", "access.log"],
  extension: ["create\nextension .log", "*.log"],
  addextension: ["copytruncate\naddextension .old", "access.log"],
};
const modes = Object.keys(MODES);

const service = serviceForFile({ harness: false });
let home: ReturnType<typeof scratch>;
let followers: Awaited<ReturnType<typeof startProgram>>[] = [];
const outputs = Object.fromEntries(modes.map((mode) => [mode, ""]));
/** The same for every mode. Each line has a size of its own, so none can stand for another. */
const written = { requests: 0, bytes: 0 };

function write(count: number): void {
  for (let line = 0; line < count; line++) {
    const bytes = (++written.requests) ** 2;
    written.bytes += bytes;
    const text = `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${bytes} HTTP/1.1" 200 ${bytes} "-" "-"\n`;
    for (const mode of modes) fs.appendFileSync(home.path(mode, "access.log"), text);
  }
}

let rotatedSecond = 0;
async function rotate(): Promise<void> {
  // Two rotations in one second would give a dated file the same name.
  while (Math.floor(Date.now() / 1000) === rotatedSecond) await sleep(50);
  await mustRun("logrotate", ["--force", "--state", "logrotate.state", "logrotate.conf"], home.options);
  rotatedSecond = Math.floor(Date.now() / 1000);
}

async function rotateTwice(): Promise<void> {
  for (const _ of [1, 2]) {
    write(3);
    await rotate();
  }
  write(2);
}

async function startFollowers(): Promise<void> {
  const start = (mode: string) =>
    startProgram(process.execPath, [...CLI, "send", "-f", "--domain", `${mode}.example`, MODES[mode][1]], {
      ...home.options,
      cwd: home.path(mode),
    });
  followers = await Promise.all(modes.map(start));
}

async function stopFollowers(signal: NodeJS.Signals): Promise<void> {
  await Promise.all(followers.map(({ stop }) => stop(signal)));
  for (const [index, { output }] of followers.entries()) outputs[modes[index]] += output();
  followers = [];
}

const counted = (mode: string) => service.ok("GET", `/v1/domains/${mode}.example/summary`);

/** A mode that stays behind fails in its own test. */
async function catchUp(): Promise<void> {
  const hasAll = async (mode: string) => (await counted(mode)).requests >= written.requests;
  await eventually("every line", async () => (await Promise.all(modes.map(hasAll))).every(Boolean), 40_000).catch(
    () => {},
  );
}

beforeAll(async () => {
  home = scratch(service.url);
  for (const mode of modes) fs.mkdirSync(home.path(mode));
  const sections = modes.map((mode) => `${home.path(mode, "access.log")} {\nrotate 20\n${MODES[mode][0]}\n}\n`);
  fs.writeFileSync(home.path("logrotate.conf"), sections.join(""), { mode: 0o644 });
  write(2);
  await startFollowers();
  await catchUp();

  await rotateTwice();
  await catchUp();

  await service.kill();
  await rotateTwice();
  await service.resume();
  await catchUp();

  // The followers are killed with lines under way, and come back before the service does.
  await service.kill();
  write(1);
  await sleep(1500);
  await stopFollowers("SIGKILL");
  await rotateTwice();
  await startFollowers();
  await rotate();
  write(1);
  await service.resume();
  await catchUp();

  // Time for a line to be sent twice, or for a loss to be reported.
  await sleep(4000);
  await stopFollowers("SIGTERM");
}, 240_000);
afterAll(async () => {
  await stopFollowers("SIGKILL");
  home.remove();
});

test.each(modes)("each line counts once under %s", async (mode) => {
  expect(await counted(mode), outputs[mode]).toMatchObject(written);
  expect(
    outputs[mode]
      .split("\n")
      .filter((line) => !/^(No reply from|Nothing matches|Counted|Passed over|\d+ of them|$)/.test(line)),
  ).toEqual([]);
});

test("a log that zstd compressed in any way is known as the log that was sent", async () => {
  const line = (index: number) =>
    `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${(index * 7919) % 10_007} HTTP/1.1" 200 ${index}\n`;
  fs.writeFileSync(home.path("big.log"), Array.from({ length: 40_000 }, (_, index) => line(index)).join(""));
  const ways = ["zstd -1 big.log -o 1.zst", "zstd -12 --long=24 < big.log > 2.zst", "pzstd -1 -p2 big.log -o 3.zst"];
  await mustRun("sh", ["-ec", ways.join(";")], home.options);
  const args = [...CLI, "send", "--json", "--domain", "big.example", "2.zst", "big.log", "1.zst", "3.zst"];
  expect(JSON.parse(await mustRun(process.execPath, args, home.options))).toMatchObject({
    accepted: 40_000,
    skippedBytes: 3 * fs.statSync(home.path("big.log")).size,
  });
});
