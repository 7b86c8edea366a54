import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Client } from "../../src/client/index.ts";
import { CLI, run, scratch } from "../harness/commands.ts";
import { useLogService } from "../harness/log-service.ts";
import { freePort } from "../harness/programs.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { deviceIds } from "../models/ids/stream.ts";
import { startNginx } from "./nginx.ts";

const logs = useLogService();
let home: ReturnType<typeof scratch>;
let nginx: Awaited<ReturnType<typeof startNginx>>;
let client: Client;

/** nginx as it comes, which takes bodies of up to 1 MB. */
beforeAll(async () => {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  home = scratch(url);
  client = new Client({ url, token: ADMIN_TOKEN });
  chmodSync(home.directory, 0o755);
  const server = `server { listen 127.0.0.1:${port}; location / { proxy_pass ${logs.service.url}; } }`;
  nginx = await startNginx(home.directory, port, `access_log proxy.log; ${server}`);
});
afterAll(async () => {
  await nginx.stop();
  home.remove();
});

const PADDING = "x".repeat(200);
const linesOf = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index));
const combined = (index) =>
  `192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /${index} HTTP/1.1" 200 5 "-" "${PADDING}"`;

test("send gets 20 MB through, each line once, and learns the limit from a few refusals", async () => {
  const lines = linesOf(70_000, combined).with(12_344, "junk").with(50_000, "y".repeat(1_200_000));
  writeFileSync(home.path("big.log"), `${lines.join("\n")}\n`);
  const send = async (...flags) => {
    const args = [...CLI, "send", "--domain", "sent.example", "--json", ...flags, "big.log"];
    return JSON.parse((await run(process.execPath, args, home.options)).stdout);
  };
  expect(await send()).toMatchObject({
    ...{ accepted: 69_998, rejected: 2, duplicates: 0 },
    errors: [{ line: 12_345 }, { line: 50_001, reason: expect.stringMatching(/client_max_body_size/) }],
  });
  expect(readFileSync(home.path("proxy.log"), "utf8").match(/" 413 /g).length).toBeLessThan(10);
  expect(await send("--from-start")).toMatchObject({ accepted: 69_998, duplicates: 69_998 });
  expect(await logs.get("sent.example")).toMatchObject({ requests: 69_998, bytes: 5 * 69_998 });
});

test("a Blob, as the dashboard uploads it, has its latest W3C header on each half", async () => {
  const log = [
    "#Fields: date time cs-uri-stem sc-status sc-bytes",
    ...linesOf(9000, () => `2026-03-01 10:00:00 /${PADDING} 200 10`),
    "#Fields: sc-bytes sc-status cs-uri-stem date time",
    ...linesOf(16_000, () => `1000 404 /${PADDING} 2026-03-02 10:00:00`),
  ].join("\n");
  await client.sendLog(new Blob([log]), { domain: "w3c.example" });
  expect(await logs.get("w3c.example")).toMatchObject({ bytes: 16_090_000, statuses: { 200: 9000, 404: 16_000 } });
});

test("a batcher's records all arrive, and only one that can never pass is handed back", async () => {
  const failed = [];
  const batcher = client.logBatcher({ domain: "batched.example", onError: (_, lines) => failed.push(...lines) });
  const huge = "y".repeat(1_200_000);
  for (const line of linesOf(5000, combined).with(77, huge)) await batcher.add(line);
  await batcher.flush();
  expect([(await logs.get("batched.example")).requests, failed.map(({ length }) => length)]).toEqual([
    4999,
    [huge.length],
  ]);
});

test("a table of IDs is imported, and a long list looked up", async () => {
  const ids = deviceIds(0, 60_000);
  const space = client.space();
  const table = `offset,id\n${ids.map((id, index) => `${1000 + index},${id}\n`).join("")}`;
  expect(await space.importIds(table)).toMatchObject({ imported: 60_000, unchanged: 0, rejected: 0 });
  expect((await space.lookup(ids)).offsets).toEqual(ids.map((_, index) => 1000 + index));
});

test("what cannot be cut is refused with the fix", async () => {
  const packed = gzipSync(linesOf(5000, combined).join("\n"), { level: 0 });
  await expect(client.sendLog(packed)).rejects.toThrow(/too large.*client_max_body_size/);
});
