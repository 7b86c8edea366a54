import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { Input } from "../../../src/cli/files/input.ts";
import { pruneStates, statePath } from "../../../src/cli/files/state-files.ts";
import { Sender } from "../../../src/cli/send/sender.ts";
import { LogDigest } from "../../../src/client/checkpoints/log-digest.ts";
import { Client } from "../../../src/client/index.ts";
import { run, scratch } from "../../harness/commands.ts";
import { serviceForTest } from "../../harness/hooks.ts";
import { useLogService } from "../../harness/log-service.ts";
import { eventually, startProgram } from "../../harness/programs.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";
import { QUICK_CLI } from "../short-waits.ts";

const logs = useLogService();
let home: ReturnType<typeof scratch>;
beforeAll(() => {
  home = scratch(logs.service.url);
  vi.stubEnv("XDG_STATE_HOME", home.path(".state"));
});
afterAll(() => home.remove());

let written = 0;
const lines = (count: number) =>
  Array.from(
    { length: count },
    () => `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${written++} HTTP/1.1" 200 512 "-" "curl/8"\n`,
  ).join("");
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
const destinationOf = (domain) => JSON.stringify([logs.service.url, ADMIN_TOKEN, domain, "default"]);
const requests = async (domain) => (await logs.get(domain)).requests;

function senderTo(domain: string, fetch?) {
  const client = new Client({ url: logs.service.url, token: ADMIN_TOKEN, fetch, retries: 0 });
  const { signal } = new AbortController();
  return new Sender(client, { query: { domain }, destination: destinationOf(domain), parallel: 2, signal });
}

/** Sends a file with this content as `send` does, without the time that a process takes to start. */
async function send(domain: string, content: string | Buffer, { isOld = false, fetch = undefined } = {}) {
  fs.writeFileSync(home.path("a.log"), content);
  if (isOld) fs.utimesSync(home.path("a.log"), 0, 0);
  const sender = senderTo(domain, fetch);
  await Input.using(home.path("a.log"), async (input) => {
    const checkpoint = await sender.checkpointFor(input);
    await sender.sendRest(input, checkpoint).finally(checkpoint.close);
  });
  return sender.total;
}

/** Leaves things as release 0.2.0 did once it had sent `text`, or was killed before it heard so. */
async function sentByOldRelease(domain: string, text: string, { isConfirmed = true } = {}) {
  await senderTo(domain).client.sendLog(text, { domain });
  const sent = isConfirmed ? text : "";
  const state = { version: 1, sentBytes: sent.length, hash: sha256(sent), cuts: isConfirmed ? [] : [text.length] };
  fs.mkdirSync(home.path(".state/edgetally/sent"), { recursive: true });
  const name = sha256(`${destinationOf(domain)}\n${text.split("\n")[0]}`);
  fs.writeFileSync(home.path(".state/edgetally/sent", name), JSON.stringify(state));
}

test.each([
  ["combined", "", () => lines(1)],
  ["json", "", () => `{"time":"2026-03-01T10:00:00Z","path":"/${written++}","status":200,"bytes":512}\n`],
  [
    "w3c",
    "#Fields: date time sc-bytes cs-uri-stem sc-status c-ip\r\n",
    () => `2026-03-01 10:00:00 512 /${written++} 200 192.0.2.7\r\n`,
  ],
])("a %s log that is sent at any point of its writing has each line once, and whole", async (name, header, line) => {
  const domain = `${name}.example`;
  let log = header + line();
  for (let cut = 1; cut < line().length; cut += 4) {
    const next = line();
    expect((await send(domain, log + next.slice(0, cut))).rejected).toBe(0);
    log += next;
  }
  await send(domain, log);
  const count = log.split("\n").length - (header ? 2 : 1);
  expect(await logs.get(domain)).toMatchObject({ requests: count, bytes: 512 * count });
});

test("a finished file's last line counts without a line end, and not again when one comes", async () => {
  for (const count of [1, 3]) {
    const log = lines(count);
    expect((await send("finished.example", log.trimEnd())).accepted).toBe(count);
    expect(await send("finished.example", log)).toMatchObject({ accepted: 0, rejected: 0 });
    expect(await send("finished.example", `${log}${lines(1)}junk\n`)).toMatchObject({
      accepted: 1,
      errors: [{ line: count + 2 }],
    });
  }
  expect(await requests("finished.example")).toBe(6);
});

test.each([0, 2])("a half line after %i others counts once if its file wakes after a long time", async (before) => {
  const domain = `woken-${before}.example`;
  for (const missing of [14, 40]) {
    const log = lines(before + 1);
    await send(domain, log.slice(0, -missing), { isOld: true }).catch(({ status }) => expect(status).toBe(400));
    await send(domain, log.slice(0, -5), { isOld: true }).catch(({ status }) => expect(status).toBe(400));
    expect((await send(domain, log + lines(1))).rejected).toBe(0);
  }
  expect(await requests(domain)).toBe(2 * (before + 2));
});

test("an older, shorter copy is passed over wherever it ends, and a log that goes another way is not", async () => {
  const [start, end] = [lines(700), lines(700)];
  await send("copy.example", start + end);
  const firstLine = start.slice(0, start.indexOf("\n") + 1);
  for (const copy of [start, gzipSync(start), start.slice(0, -20), firstLine, firstLine.trimEnd()]) {
    expect(await send("copy.example", copy)).toMatchObject({ accepted: 0, rejected: 0 });
  }
  expect((await send("copy.example", start + end + lines(1))).accepted).toBe(1);
  expect((await send("copy.example", firstLine + lines(1))).accepted).toBe(2);
  expect(await requests("copy.example")).toBe(1403);
});

test("marks depend on the content alone, and those of a log's start are the start of the log's", () => {
  const marksOf = (...texts: string[]) => {
    const digest = new LogDigest(createHash("sha256"));
    for (const text of texts) digest.update(Buffer.from(text));
    expect(digest.hash).toBe(sha256(texts.join("")));
    return digest.marks;
  };
  const texts = fc.string({ unit: fc.constantFrom("a", "bb", "\n"), maxLength: 2000, size: "max" });
  fc.assert(
    fc.property(texts, texts, (start, end) => {
      expect(marksOf(start, end)).toBe(marksOf(start + end));
      expect(marksOf(start + end).startsWith(marksOf(start))).toBe(true);
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("the checkpoints of 0.2.0 are honoured: whole, under way, and in the middle of a line", async () => {
  const cases = [{}, { isConfirmed: false }, { missing: 14 }, { missing: 40 }];
  for (const { missing = 0, ...options } of cases) {
    const log = lines(3);
    await sentByOldRelease("old.example", log.slice(0, log.length - missing), options);
    expect((await send("old.example", log + lines(2))).rejected).toBe(0);
    expect((await send("old.example", log)).accepted).toBe(0);
  }
  expect(await requests("old.example")).toBe(5 * cases.length);
});

test("the halves that a proxy took count once, though the run broke off and the limit was raised", async () => {
  const log = lines(100);
  let taken = 0;
  async function limited(url, init) {
    if (init.body.length > 1500) return new Response("<html>", { status: 413 });
    const response = await fetch(url, init);
    return ++taken < 3 ? response : Promise.reject(new Error("lost"));
  }
  await expect(send("raised.example", log, { fetch: limited })).rejects.toThrow(/lost/);
  expect((await send("raised.example", log)).duplicates).toBeGreaterThan(20);
  expect(await requests("raised.example")).toBe(100);
});

test("a lock file is pruned only with its checkpoint", () => {
  const names = ["idle", "idle.lock", "busy", "busy.lock"];
  for (const name of names) fs.writeFileSync(statePath(name), "");
  for (const name of ["idle", "idle.lock", "busy.lock"]) fs.utimesSync(statePath(name), 1, 1);
  pruneStates();
  expect(names.filter((name) => fs.existsSync(statePath(name)))).toEqual(["busy", "busy.lock"]);
});

test("a pipe is known by its content, as a file is", async () => {
  // More than is kept in memory while the pipe is compared.
  const log = lines(9).replaceAll("curl/8", "x".repeat(10)) + `${" ".repeat(2 ** 19)}\n`.repeat(18) + lines(1);
  await send("pipe.example", log);
  const args = [...QUICK_CLI, "send", "--domain", "pipe.example", "--json"];
  const { stdout } = await run(process.execPath, args, { ...home.options, input: log + lines(2) });
  expect(JSON.parse(stdout)).toMatchObject({ accepted: 2, skippedBytes: log.length });
  expect(await requests("pipe.example")).toBe(12);
});

test("a follower goes on from 0.2.0's checkpoint in a rotated file, and a second sender leaves its log alone", async () => {
  const sent = lines(2);
  await sentByOldRelease("up.example", sent);
  const files = {
    "up.log.3": lines(9),
    "up.log.2.gz": gzipSync(sent + lines(3)),
    "up.log.1": lines(4),
    "up.log": lines(1),
  };
  for (const [age, [name, content]] of Object.entries(files).entries()) {
    fs.writeFileSync(home.path(name), content);
    fs.utimesSync(home.path(name), age, age);
  }
  const args = [...QUICK_CLI, "send", "--domain", "up.example", "up.log"];
  const follower = await startProgram(process.execPath, [...args, "--follow"], home.options);
  try {
    await eventually("the lines", async () => (await requests("up.example")) >= 10);
    fs.appendFileSync(home.path("up.log"), lines(1));
    const second = await run(process.execPath, args, home.options);
    expect(second).toMatchObject({ status: 0, stderr: expect.stringMatching(/Another `edgetally send` is sending/) });
    await eventually("the last line", async () => (await requests("up.example")) >= 11);
  } finally {
    await follower.stop("SIGINT");
  }
  expect([await requests("up.example"), follower.output()]).toEqual([11, expect.stringMatching(/Counted 9 requests/)]);
});

const sendByCli = async (domain: string, token: string, url = logs.service.url) => {
  const args = [...QUICK_CLI, "send", "--domain", domain, "--json", "--token", token, "--url", url, "a.log"];
  return JSON.parse((await run(process.execPath, args, home.options)).stdout);
};

test("another token goes on from an earlier release's checkpoint, and another data directory does not", async () => {
  const service = await serviceForTest();
  const log = lines(2);
  await sentByOldRelease("token.example", log);
  fs.writeFileSync(home.path("a.log"), log + lines(1));
  expect(await sendByCli("token.example", ADMIN_TOKEN)).toMatchObject({ accepted: 1 });
  fs.appendFileSync(home.path("a.log"), lines(1));
  const { token } = await logs.token({ scopes: ["ingest"], domains: ["token.example"] });
  expect(await sendByCli("token.example", token)).toMatchObject({ accepted: 1 });
  expect(await requests("token.example")).toBe(4);

  const args = [...QUICK_CLI, "send", "-f", "--domain", "token.example", "--url", service.url, "a.log"];
  const follower = await startProgram(process.execPath, args, home.options);
  onTestFinished(() => follower.stop());
  await eventually(
    "the lines",
    async () => (await service.ok("GET", "/v1/domains/token.example/summary")).requests === 4,
  );
  await service.stop();
  await service.resume();
  fs.appendFileSync(home.path("a.log"), lines(1));
  await eventually("the follower to stop", () => follower.child.exitCode === 1);
  expect(follower.output()).toMatch("Another data directory is now served");
  expect(await sendByCli("token.example", ADMIN_TOKEN, service.url)).toMatchObject({ accepted: 5, duplicates: 0 });
});

/** One zstd frame with one block, which is stored as it is. */
function zstdFrame(text: string): Buffer {
  const header = Buffer.from("28b52ffd0058000000", "hex");
  header.writeUIntLE((text.length << 3) | 1, 6, 3);
  return Buffer.concat([header, Buffer.from(text)]);
}

test("a zstd copy of a log is known as that log, and a zstd file that 0.2.0 sent as itself", async () => {
  const log = lines(3);
  await send("zstd.example", log);
  expect((await send("zstd.example", zstdFrame(log))).accepted).toBe(0);
  expect((await send("zstd.example", Buffer.concat([zstdFrame(log), zstdFrame(lines(2))]))).accepted).toBe(2);
  await expect(send("zstd.example", zstdFrame(lines(3)).subarray(0, -9))).rejects.toThrow(/cut short or damaged/);

  const packed = zstdFrame(lines(4));
  await senderTo("zstd.example").client.sendLog(packed, { domain: "zstd.example" });
  const name = sha256(`${destinationOf("zstd.example")}\n${packed.toString().split("\n")[0]}`);
  fs.writeFileSync(
    statePath(name),
    JSON.stringify({ version: 1, sentBytes: packed.length, hash: sha256(packed), cuts: [] }),
  );
  fs.writeFileSync(home.path("a.log"), packed);
  expect(await sendByCli("zstd.example", ADMIN_TOKEN)).toMatchObject({ accepted: 0, skippedBytes: packed.length });
  expect(await requests("zstd.example")).toBe(9);
});

test("a zstd frame's checksum is checked, among other frames", async () => {
  // `zstd` made this of {"status":200} and a line end.
  const frame = Buffer.from("28b52ffd04587900007b22737461747573223a3230307d0a3b4ec97a", "hex");
  const skippable = Buffer.from("502a4d1802000000abcd", "hex");
  const damaged = Buffer.from(frame.toString("latin1").replace("200", "500"), "latin1");
  await expect(send("checked.example", Buffer.concat([frame, damaged]))).rejects.toThrow(/damaged \(incorrect data/);
  expect((await send("checked.example", Buffer.concat([skippable, frame, skippable, frame]))).accepted).toBe(2);
});

test("nothing is sent of a compressed file whose damage shows only after its first part", async () => {
  const packed = gzipSync(lines(1) + `#${"x".repeat(1023)}\n`.repeat(9 * 1024));
  packed[packed.length - 5] ^= 1;
  const fetch = vi.fn();
  await expect(send("damaged.example", packed, { fetch })).rejects.toThrow(/cut short or damaged/);
  expect(fetch).not.toHaveBeenCalled();
});
