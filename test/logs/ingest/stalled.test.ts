import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeAll, expect, test } from "vitest";
import { BODY_PIECE_TIMEOUT_MS } from "../../../src/platform/limits/platform.ts";
import { KB, MB } from "../../../src/platform/units.ts";
import { logBatches } from "../../harness/log-generator.ts";
import { useLogService } from "../../harness/log-service.ts";

const logs = useLogService();
const grant = { scopes: ["ingest", "devices"], domains: ["*"], spaces: ["*"] };
const ids = (count: number) => Array.from({ length: count }, (_, index) => (index + 1).toString(16).padStart(32, "0"));
const manyIds = ids(100_000);
const [batch] = logBatches("logpush", 1, 12_000, { seed: 1, keys: 100 });

/** For each kind of upload: its method, its path, and a body of which any part can be sent. */
const UPLOADS = {
  logs: ["POST", "/v1/logs", batch],
  json: ["POST", "/v1/spaces/default/ids/resolve", JSON.stringify({ ids: manyIds })],
  set: ["PUT", "/v1/spaces/default/sets/large", manyIds.join("\n")],
  import: ["POST", "/v1/spaces/default/ids/import?dryRun=true", `id\n${manyIds.join("\n")}`],
};

let customer: { token: string };
let other: { token: string };
beforeAll(async () => {
  [customer, other] = [await logs.token(grant), await logs.token(grant)];
});

const open = [];
afterEach(async () => {
  for (const upload of open.splice(0)) upload.destroy();
  await logs.service.setClock(Date.now());
});

/** Sends the first `bytes` of an upload, and no more. */
function stall(kind: string, bytes: number, headers = {}) {
  const [method, path, body] = UPLOADS[kind];
  const upload = request(logs.service.url + path, {
    method,
    headers: { authorization: `Bearer ${customer.token}`, ...headers },
  });
  upload.on("error", () => {}).write(body.slice(0, bytes));
  open.push(upload);
  return upload;
}

async function replyTo(upload) {
  const [response] = await once(upload, "response");
  return { status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() };
}

async function expectServed(caller: { token: string }) {
  expect((await logs.send(batch, "", caller)).accepted).toBe(12_000);
  const { offsets } = await logs.service.ok(
    "POST",
    "/v1/spaces/default/ids/resolve",
    { ids: manyIds.slice(0, 30_000) },
    caller,
  );
  expect(offsets).toHaveLength(30_000);
  expect((await logs.service.ok("PUT", "/v1/spaces/default/sets/three", ids(3).join("\n"), caller)).count).toBe(3);
}

test.each(Object.keys(UPLOADS))(
  "two %s uploads that stall after 600 KB stop nobody, not even their sender",
  async (kind) => {
    stall(kind, 600 * KB);
    stall(kind, 600 * KB);
    await sleep(200);
    await expectServed(other);
    await expectServed(customer);
  },
);

test("a token with many stalled uploads of every kind stops no other token, and has its memory back when they hang up", async () => {
  for (const kind of Object.keys(UPLOADS)) for (const bytes of [0, 0, 0, 3 * MB, 3 * MB, 3 * MB]) stall(kind, bytes);
  await sleep(500);
  await expectServed(other);
  for (const upload of open) upload.destroy();
  await expectServed(customer);
});

test("an upload of any kind that stalls or trickles is cut off", async () => {
  const stalled = Object.keys(UPLOADS).map((kind) => stall(kind, 600 * KB));
  const trickling = stall("logs", 10);
  const trickle = setInterval(() => trickling.write("x"), 50);
  // OTLP exporters drop a batch on 408.
  const exporter = stall("logs", 10, { "content-type": "application/x-protobuf" });
  const replies = Promise.all([...stalled, trickling, exporter].map(replyTo));
  // Some wait for the memory of others, and begin to read only once those are cut off.
  let refusals: Awaited<typeof replies>;
  for (let timeouts = 1; !refusals && timeouts < 10; timeouts++) {
    await sleep(200);
    await logs.service.setClock(Date.now() + timeouts * BODY_PIECE_TIMEOUT_MS);
    refusals = await Promise.race([replies, sleep(1100)]);
  }
  clearInterval(trickle);
  expect(refusals.map(({ status }) => status)).toEqual([...stalled.map(() => 408), 408, 503]);
  for (const { text } of refusals) expect(text).toContain("too slowly");
  await expectServed(customer);
});
