import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { BOMB_BYTES_WITHOUT_RECORD, BOMB_RATIO } from "../../../src/platform/limits/logs.ts";
import { compressionBySignature } from "../../../src/platform/signatures.ts";
import { logBatches } from "../../harness/log-generator.ts";
import { ndjson, useLogService } from "../../harness/log-service.ts";

const logs = useLogService();
const post = (body: unknown, query = "", options = {}) =>
  logs.service.request("POST", `/v1/logs?${query}`, body, options);

/** A zstd frame of one stored block, since Node 20 cannot compress with it. */
function zstdFrame(bytes: Buffer): Buffer {
  const header = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x38, 0, 0, 0]);
  header.writeUIntLE((bytes.length << 3) | 1, 6, 3);
  return Buffer.concat([header, bytes]);
}

const halves = (compress: (bytes: Buffer) => Buffer) => (bytes: Buffer) =>
  Buffer.concat([compress(bytes.subarray(0, 20)), compress(bytes.subarray(20))]);

test.each([
  ["gzip", gzipSync],
  ["gzip-members", halves(gzipSync)],
  ["zlib", deflateSync],
  ["zlib-fast", (bytes) => deflateSync(bytes, { level: 3 })],
  ["zlib-best", (bytes) => deflateSync(bytes, { level: 9 })],
  ["zlib-streams", halves(deflateSync)],
  ["zstd", zstdFrame],
  ["zstd-frames", halves(zstdFrame)],
  ["deflate", deflateRawSync],
  ["br", brotliCompressSync],
])("a %s body is read whole, and refused when cut short", async (name, compress) => {
  const body = compress(Buffer.from(ndjson([{ path: "/first" }, { path: "/second" }])));
  const options = { headers: ["deflate", "br"].includes(name) ? { "content-encoding": name } : {} };
  expect(await post(body.subarray(0, -4), `domain=${name}`, options)).toMatchObject({
    status: 400,
    body: { detail: expect.stringContaining("cut short") },
  });
  expect(await logs.send(body, `domain=${name}`, options)).toMatchObject({ accepted: 2, rejected: 0, domains: [name] });
  expect((await logs.get(name)).requests).toBe(2);
});

test.each(["x^", "xک"])("a plain body that starts with %s, as zlib does, is read as text", async (start) => {
  expect(await logs.send(`${start}oops\n${ndjson([{}])}`)).toMatchObject({ accepted: 1, errors: [{ line: 1 }] });
  await logs.service.ok("PUT", "/v1/spaces/names", { idFormat: "text" });
  expect((await logs.service.ok("PUT", "/v1/spaces/names/sets/some", `${start}2\nbob\n`)).count).toBe(2);
});

test("zlib is known at every level, however short its text", () => {
  for (let number = 0; number < 3000; number++) {
    const body = deflateSync(`${number.toString(36)}\n`.repeat(1 + (number % 50)), { level: number % 10 });
    expect(compressionBySignature(body), String(number)).toBe("zlib");
  }
});

test("text behind a compressed body is refused, not dropped", async () => {
  const body = Buffer.concat([gzipSync(ndjson([{}])), Buffer.from(ndjson([{}]))]);
  expect(await post(body)).toMatchObject({ status: 400, body: { detail: expect.stringContaining("gzip") } });
});

test("a long body that breaks, and is then sent whole in another compression, counts once", async () => {
  const [whole] = logBatches("combined", 1, 60_000, { seed: 1, keys: 1000 });
  const zipped = gzipSync(whole, { level: 1 });
  expect((await post(zipped.subarray(0, -1000), "domain=long.example")).status).toBe(400);
  const counted = (await logs.get("long.example")).requests;
  expect(counted).toBeGreaterThan(0);
  expect(await logs.send(whole, "domain=long.example")).toMatchObject({ accepted: 60_000, duplicates: counted });
  expect((await logs.get("long.example")).requests).toBe(60_000);
});

test("the reply says what was read", async () => {
  const body = `${ndjson([{ host: "a.example", time: "2026-01-01T00:00:00Z" }])}oops\n${ndjson([{ time: "2026-01-02T00:00:00Z" }])}`;
  expect(await logs.send(body)).toMatchObject({
    accepted: 2,
    rejected: 1,
    duplicates: 0,
    errors: [{ line: 2, reason: expect.stringContaining("format") }],
    format: "json",
    domains: ["_other", "a.example"],
    from: "2026-01-01T00:00:00Z",
    to: "2026-01-02T00:00:00Z",
  });
  expect((await logs.service.ok("GET", "/v1/sources/default/intake")).refusals[0].line).toBe(2);
});

test("a body with no readable line is 400 with the cause, and counts once the format is right", async () => {
  const body = '192.0.2.7 - - [01/Jan/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 5\n';
  const headers = { "idempotency-key": "format" };
  expect(await post(body, "domain=format.example&format=alb", { headers })).toMatchObject({
    status: 400,
    body: { detail: expect.stringContaining("alb") },
  });
  expect((await logs.send(body, "domain=format.example", { headers })).accepted).toBe(1);
});

test("Logpush's probes and an empty array get 200 and count nothing", async () => {
  for (const probe of [gzipSync('{"content":"tests"}'), '{"content":"test","filename":"test.txt"}', "[]"]) {
    expect(await logs.send(probe)).toMatchObject({ accepted: 0, rejected: 0, domains: [] });
  }
});

test("a dry run shows records and stores nothing", async () => {
  const { records, domains } = await logs.send([{ host: "dry.example", path: "/a?b" }], "dryRun=true");
  expect([records, domains]).toMatchObject([[{ host: "dry.example", path: "/a", status: 200 }], ["dry.example"]]);
  expect((await logs.service.request("GET", "/v1/domains/dry.example/summary")).status).toBe(404);
});

test("a customer's token writes only its own domains, and the rest can follow later without counting twice", async () => {
  const customer = await logs.token({ scopes: ["ingest"], domains: ["*.mine.example"] });
  const batch = ["www.mine.example", "theirs.example", undefined].map((host) => ({
    host,
    time: "2026-01-01T00:00:00Z",
  }));
  const { accepted, errors } = await logs.send(batch, "", customer);
  expect([accepted, errors.map(({ line }) => line)]).toEqual([1, [2, 3]]);
  expect((await post(ndjson(batch), "domain=theirs.example", customer)).status).toBe(404);
  expect(await logs.send(batch)).toMatchObject({
    accepted: 3,
    duplicates: 1,
    domains: ["_other", "theirs.example", "www.mine.example"],
  });
});

test("a record's device is marked active, if the token may see the space", async () => {
  const batch = ["a".repeat(32), "a".repeat(32), "b".repeat(32), "bad"].map((deviceId) => ({ deviceId }));
  const active = async () =>
    (await logs.service.ok("POST", "/v1/spaces/default/count", { audience: { all: true } })).count;
  expect((await logs.send(batch, "", await logs.token({ scopes: ["ingest"], domains: ["*"] }))).devicesRefused).toBe(4);
  expect(await active()).toBe(0);
  expect(await logs.send(batch)).toMatchObject({ accepted: 4, devicesRefused: 1 });
  const today = new Date().toISOString().slice(0, 10);
  const { points } = await logs.service.ok("GET", `/v1/spaces/default/activity?from=${today}&to=${today}`);
  expect(points).toMatchObject([{ active: 2, new: 2 }]);
});

test("a flood of one line is no bomb, however well it compresses", async () => {
  const line = ndjson([{ path: `/${"flood".repeat(200)}` }]);
  const body = gzipSync(line.repeat(50_000));
  expect(line.length * 50_000).toBeGreaterThan(Math.max(BOMB_RATIO * body.length, BOMB_BYTES_WITHOUT_RECORD));
  expect(await logs.send(body, "domain=flood")).toMatchObject({ accepted: 50_000 });
});
