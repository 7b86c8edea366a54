import {
  appendFileSync,
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  write,
  writeFileSync,
} from "node:fs";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { withPauses } from "../../../src/cli/files/input.ts";
import { PAUSE } from "../../../src/client/parts.ts";
import { mustRun, run, scratch } from "../../harness/commands.ts";
import { useLogService } from "../../harness/log-service.ts";
import { eventually, startProgram } from "../../harness/programs.ts";
import { QUICK_CLI } from "../short-waits.ts";

const logs = useLogService();
let home: ReturnType<typeof scratch>;
const cli = (args: string, input?) =>
  run(process.execPath, [...QUICK_CLI, ...args.split(" ")], { ...home.options, input });
const json = async (args: string, input?) => JSON.parse((await cli(`${args} --json`, input)).stdout);
const requests = async (domain) => (await logs.get(domain)).requests;
const reaches = (domain, count) => eventually(`${count} requests`, async () => (await requests(domain)) >= count);

let written = 0;
const lines = (count: number) =>
  Array.from(
    { length: count },
    () => `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${written++} HTTP/1.1" 200 5 "-" "-"\n`,
  ).join("");

beforeAll(() => {
  home = scratch(logs.service.url);
});
afterAll(() => home.remove());

test("a log counts once, though it grows, is renamed, is compressed or is sent from the start", async () => {
  writeFileSync(home.path("a.log"), `${lines(5)}junk\n`);
  const { stdout } = await cli("send --domain a.example a.log");
  expect(stdout).toMatch(
    /Counted 5 requests as combined[\s\S]*a\.log:6: [\s\S]*192\.0\.2\.7[\s\S]*#\/domains\?domain=a\.example/,
  );
  expect(await json("send --domain a.example --from-start a.log")).toMatchObject({ accepted: 5, duplicates: 5 });
  appendFileSync(home.path("a.log"), `${lines(3)}junk\n`);
  const log = readFileSync(home.path("a.log"));
  writeFileSync(
    home.path("a.log.1.gz"),
    Buffer.concat([log.subarray(0, 100), log.subarray(100)].map((half) => gzipSync(half))),
  );
  expect(await json("send --domain a.example a.log.1.gz a.log")).toMatchObject({ accepted: 3, errors: [{ line: 10 }] });
  expect(await requests("a.example")).toBe(8);
});

test("another log that only starts alike is sent whole, and a dry run leaves no mark", async () => {
  const first = lines(1);
  writeFileSync(home.path("b.log"), first + lines(2));
  writeFileSync(home.path("c.log"), first + lines(2));
  expect((await json("send --domain b.example --dry-run b.log")).records).toHaveLength(3);
  expect(await json("send --domain b.example b.log c.log")).toMatchObject({ accepted: 6, skippedBytes: 0 });
  for (const name of ["b.log", "c.log"]) appendFileSync(home.path(name), lines(1));
  expect(await json("send --domain b.example b.log c.log")).toMatchObject({ accepted: 2 });
  expect(await requests("b.example")).toBe(8);
});

test("--settings tries settings in a dry run, and only in one", async () => {
  writeFileSync(home.path("own.log"), "200|/orders/81\n");
  writeFileSync(home.path("own.json"), '\ufeff{"logFormat": "$status|$uri", "rules": {"groupIds": true}}');
  const { records } = await json("send --dry-run --settings own.json --domain own.example own.log");
  expect(records).toMatchObject([{ host: "own.example", path: "/orders/:id" }]);
  expect(JSON.stringify(await json("send --settings own.json own.log"))).toContain("needs --dry-run");
});

test("a follower goes through half lines, rotation, truncation, an outage and its own kill -9", async () => {
  const file = home.path("live.log");
  const follow = () =>
    startProgram(process.execPath, [...QUICK_CLI, "send", "-f", "--domain", "f.example", "live.log"], home.options);
  const halved = lines(1);
  writeFileSync(file, lines(2) + halved.slice(0, 30));
  let follower = await follow();
  try {
    await reaches("f.example", 2);
    renameSync(file, `${file}.1`);
    appendFileSync(`${file}.1`, halved.slice(30) + lines(1));
    writeFileSync(file, lines(2));
    await reaches("f.example", 6);
    writeFileSync(file, lines(3));
    await reaches("f.example", 9);
    // The next part is stored, but its sender never hears so.
    await logs.service.setFaults([{ call: "^PARTITION.append", when: "after", retryable: false }]);
    appendFileSync(file, lines(1));
    await eventually("a retry", () => follower.output().includes("Trying again"));
    await follower.stop("SIGKILL");
    await logs.service.setFaults([]);
    expect(await requests("f.example")).toBe(10);
    appendFileSync(file, lines(2));
    follower = await follow();
    await reaches("f.example", 12);
  } finally {
    await follower.stop("SIGINT");
  }
  expect([follower.child.exitCode, await requests("f.example")]).toEqual([0, 12]);
});

test("a log in xz is named as that, and an empty compressed log is no error", async () => {
  mkdirSync(home.path("packed"));
  writeFileSync(home.path("packed/a.log.gz"), gzipSync(""));
  expect(await cli("send packed")).toMatchObject({ status: 0, stderr: "" });
  writeFileSync(home.path("packed/a.log.xz"), Buffer.from('\xfd7zXZ\0"', "latin1"));
  expect(await cli("send packed/a.log.xz")).toMatchObject({ status: 1, stderr: expect.stringContaining("xzcat") });
});

test("a file that has no lines to follow is refused, and not watched in silence", async () => {
  writeFileSync(home.path("array.json"), '[{"status":200},\n{"status":200}]\n');
  writeFileSync(home.path("packed.zst"), Buffer.from("28b52ffd0000", "hex"));
  for (const name of ["array.json", "packed.zst"]) {
    expect(await cli(`send --follow ${name}`)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/cannot be followed/),
    });
  }
  writeFileSync(home.path("beside.log"), lines(2));
  const args = [...QUICK_CLI, "send", "-f", "--domain", "z.example", "array.json", "beside.log"];
  const follower = await startProgram(process.execPath, args, home.options);
  await reaches("z.example", 2).finally(follower.stop);
  expect([follower.child.exitCode, follower.output()]).toEqual([
    0,
    expect.stringMatching(/array\.json cannot be followed/),
  ]);
});

test("the first signal ends a follower of a named pipe", async () => {
  await mustRun("mkfifo", [home.path("fifo")]);
  const writer = openSync(home.path("fifo"), "r+");
  onTestFinished(() => closeSync(writer));
  // More than a pipe holds, so this ends only once the follower is reading.
  const written = promisify(write)(writer, lines(1000));
  const follower = await startProgram(
    process.execPath,
    [...QUICK_CLI, "send", "-f", "--dry-run", "fifo"],
    home.options,
  );
  await written;
  await follower.stop("SIGTERM");
  expect(follower.child.signalCode).toBe("SIGTERM");
});

test("a live pipe's lines do not wait for a part to fill", async () => {
  let release: () => void;
  async function* pipe() {
    yield Buffer.from("a\n");
    await new Promise<void>((resolve) => {
      release = resolve;
    });
    yield Buffer.from("b\n");
  }
  const seen = [];
  for await (const piece of withPauses(pipe(), 10, 1000)) {
    seen.push(piece === PAUSE ? "pause" : piece.toString());
    if (piece === PAUSE) release();
  }
  expect(seen).toEqual(["a\n", "pause", "b\n"]);
});

test("a log's text reaches the terminal without its escapes", async () => {
  const record = { status: 200, path: "/\x1b]0;title\x07\u009b2J\u202e", userAgent: "\x1b[31mred" };
  writeFileSync(home.path("\x1b[2J.log"), `${JSON.stringify(record)}\n\x1b[1mjunk\n`);
  for (const args of ["send --domain e.example \x1b[2J.log", "top e.example --json", "send \x1b[1m"]) {
    const { stdout, stderr } = await cli(args);
    expect(stdout + stderr).toMatch(/title|no file/);
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
});

test("what is not a log, or not a whole one, fails with its cause", async () => {
  writeFileSync(home.path("cut.gz"), gzipSync(lines(50)).subarray(0, 100));
  expect(await cli("send --domain g.example cut.gz")).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/cut\.gz is cut short/),
  });
  expect(await json("send", "Dear diary\n")).toMatchObject({ status: 400, error: expect.stringMatching(/Line 1/) });
  expect((await cli("send a.log absent/*.log")).stderr).toMatch(/no directory absent/);
});

test("top ranks a domain that has surged since the last cron run", async () => {
  await logs.send(Array.from({ length: 60 }, (_, index) => ({ host: `quiet${index}.example` })));
  await logs.service.cron();
  await logs.send(Array(200).fill({ host: "quiet59.example" }));
  expect((await cli("top -n 1")).stdout).toMatch(/ 201 .* quiet59.example\n +and \d+ more: raise/);
});
