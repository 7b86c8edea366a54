import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { clientTypes } from "../../scripts/generate/client-types/from-openapi.ts";
import { Client } from "../../src/client/index.ts";
import { useLogService } from "../harness/log-service.ts";
import { ADMIN_TOKEN } from "../harness/service.ts";
import { deviceIds } from "../models/ids/stream.ts";

const logs = useLogService();
let client: Client;
const clientWith = (options) => new Client({ url: logs.service.url, token: ADMIN_TOKEN, ...options });

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

async function newSpace(space: string, body = {}, using = client) {
  await client.call("PUT /v1/spaces/{space}", { params: { space }, body: { capacity: 1_000_000, ...body } });
  return using.space(space);
}

/** Loses the first reply to every request that has a key. */
function forgetful() {
  const seen = new Set();
  return clientWith({
    async fetch(url, init) {
      const response = await fetch(url, init);
      const key = init.headers["idempotency-key"];
      if (!key || seen.has(key)) return response;
      seen.add(key);
      await response.arrayBuffer();
      throw new Error("lost");
    },
  });
}

beforeAll(() => {
  client = clientWith({});
});

test("the types are those of today's routes: if not, run `npm run generate`", async () => {
  const written = readFileSync(new URL("../../src/client/api.ts", import.meta.url), "utf8");
  expect(written).toBe(clientTypes(await logs.service.ok("GET", "/openapi.json")));
});

test("a refusal is thrown at once with its cause, and temporary trouble is tried again", async () => {
  const retried = [];
  const watched = clientWith({ onRetry: ({ status }) => retried.push(status) });
  const refusal = watched.call("GET /v1/domains/{domain}/summary", { params: { domain: "nobody.example" } });
  await expect(refusal).rejects.toMatchObject({
    status: 404,
    message: expect.stringContaining("nobody.example"),
    problem: { requestId: expect.stringMatching(/./) },
  });
  await logs.service.setFaults([{ call: "SOURCE.beginAttempt", when: "before", times: 1, retryable: false }]);
  expect((await watched.sendLog('{"status":200}', { domain: "retried.example" })).accepted).toBe(1);
  expect(retried).toEqual([503]);
});

test("retries end, a token is never made twice, and an abort stops the waiting", async () => {
  let tries = 0;
  const failing = { fetch: async () => new Response("", { status: 500 + 3 * Math.sign(++tries) }) };
  await expect(clientWith({ ...failing, retries: 1 }).call("GET /healthz")).rejects.toMatchObject({ status: 503 });
  await expect(clientWith(failing).call("POST /v1/tokens", { body: {} })).rejects.toMatchObject({ status: 503 });
  const stop = new AbortController();
  const stopping = clientWith({ ...failing, onRetry: () => stop.abort(new Error("enough")) });
  await expect(stopping.call("GET /healthz", { signal: stop.signal })).rejects.toThrow("enough");
  expect(tries).toBe(4);
});

test("an ID cannot steer a request to another route", async () => {
  const space = await newSpace("steered", { idFormat: "text" });
  await space.resolve(["kept"]);
  const route = "/v1/spaces/{space}/ids/{id}";
  await expect(client.call(`DELETE ${route}`, { params: { space: "steered", id: ".." } })).rejects.toThrow(/URL/);
  expect((await client.call(`PUT ${route}`, { params: { space: "steered", id: "a/b?c#d" } })).id).toBe("a/b?c#d");
  expect(await space.count({ all: true })).toBe(2);
});

test("a list longer than one request is batched, with errors indexed into the whole", async () => {
  const space = await newSpace("long", {}, clientWith({ compress: true }));
  const ids = [...deviceIds(0, 100_001), "not an ID"];
  const { offsets, created, errors } = await space.resolve(ids);
  expect([created, new Set(offsets).size, offsets.at(-1)]).toEqual([100_001, 100_002, null]);
  expect(errors).toMatchObject([{ index: 100_001 }]);
  expect((await space.reverse(offsets.slice(49_999, 50_001))).ids).toEqual(ids.slice(49_999, 50_001));
});

test("pages and claims give everyone once, though replies are lost", async () => {
  const space = await newSpace("paged", {}, forgetful());
  const ids = deviceIds(0, 25);
  const idsOf = async (pages) => (await all(pages)).flatMap((page) => page.ids).sort();
  await space.changeSet("all", "add", ids);
  await space.reserve("k", { audience: { set: "all" }, limit: 100, restSeconds: 3600 });
  for (const pages of [space.members({ set: "all" }, 13), space.recipients("k", 10), space.claim("k", 13)]) {
    expect(await idsOf(pages)).toEqual(ids.toSorted());
  }
  const settled = await space.settle("k", { sent: ids.slice(1), failed: [ids[0]] });
  expect(settled).toMatchObject({ outcomes: { sent: 24, failed: 1 }, ignored: 0 });
});

test("each part of a W3C log has the latest header, counts once, and reports lines of the whole", async () => {
  const rows = (count, row) => Array(count).fill(row);
  const log = [
    "\ufeff#Fields: date time cs-uri-stem sc-status sc-bytes",
    ...rows(20, "2026-03-01 10:00:00 /a 200 10"),
    "#Fields: sc-bytes sc-status cs-uri-stem date time",
    ...rows(10, "1000 404 /b 2026-03-02 10:00:00"),
    ...rows(3, "x".repeat(200)),
    ...rows(10, "1000 404 /b 2026-03-02 10:00:00"),
  ].join("\r\n");
  const options = { domain: "w3c.example", partBytes: 300 };
  const total = await forgetful().sendLog(log, options);
  expect(total).toMatchObject({ accepted: 40, rejected: 3, from: "2026-03-01T10:00:00Z", to: "2026-03-02T10:00:00Z" });
  expect(total.errors.map(({ line }) => line)).toEqual([33, 34, 35]);
  expect((await client.sendLog(new Blob([log]), options)).duplicates).toBe(40);
  expect(await logs.get("w3c.example")).toMatchObject({ requests: 40, bytes: 20_200, statuses: { 200: 20, 404: 20 } });
});

test("identical lines in different parts all count", async () => {
  await client.sendLog('{"status":200}\n'.repeat(30), { domain: "same.example", partBytes: 150 });
  expect((await logs.get("same.example")).requests).toBe(30);
});

test("a batcher sends when full and when flushed, and hands back what is refused", async () => {
  const failed = [];
  const batcher = client.logBatcher({
    domain: "batched.example",
    maxRecords: 3,
    onError: (_, lines) => failed.push(lines),
  });
  for (let count = 0; count < 7; count++) await batcher.add({ status: 200 });
  expect(batcher.total.accepted).toBe(6);
  await batcher.flush();
  await batcher.add("no log line");
  await batcher.flush();
  expect([(await logs.get("batched.example")).requests, failed]).toEqual([7, [["no log line"]]]);
});

test("a source's batches are read across pages", async () => {
  await client.call("PUT /v1/sources/{source}", { params: { source: "kept" }, body: { retentionSeconds: 3600 } });
  const lines = Array.from({ length: 3 }, (_, index) => `{"status":20${index}}\n`).join("");
  await client.sendLog(lines, { source: "kept", partBytes: 15 });
  const onePerPage = clientWith({ fetch: (url, init) => fetch(`${url}${url.includes("?") ? "&" : "?"}limit=1`, init) });
  expect((await all(onePerPage.batches("kept"))).map(({ records }) => records)).toEqual([1, 1, 1]);
});

test.each([
  ["a title and columns in another order", "Devices of 2026\nOffset;Device ID\n", (id, offset) => `${offset};${id}`],
  ["a header that is quoted", '\ufeff"first_seen","offset","UUID"\n', (id, offset) => `2026-01-01,${offset},${id}`],
  ["no header", "", (id, offset) => `${id},${offset}`],
])("a table with %s is imported in parts", async (name, head, row) => {
  const space = await newSpace(`table-${name.length}`);
  const ids = deviceIds(0, 30);
  const table =
    head + [...ids, "bad".repeat(150), deviceIds(30, 1)[0]].map((id, index) => row(id, 1000 + index)).join("\n");
  const { imported, errors } = await space.importIds(table, { partBytes: 400 });
  expect([imported, errors[0].line]).toEqual([31, head.split("\n").length + 30]);
  expect((await space.lookup(ids)).offsets).toEqual(ids.map((_, index) => 1000 + index));
});

test("an export that breaks off goes on from its last whole row", async () => {
  const space = await newSpace("exported", { idFormat: "text" });
  await space.resolve(Array.from({ length: 9 }, (_, index) => `user ${index},7,\n"quoted"`));
  const whole = await logs.service.ok("GET", "/v1/spaces/exported/ids/export");
  let downloads = 0;
  const breaking = clientWith({
    async fetch(url, init) {
      const text = await (await fetch(url, init)).text();
      return new Response(++downloads < 3 ? text.slice(0, 93) : text);
    },
  });
  expect((await all(breaking.space("exported").exportIds())).join("")).toBe(whole);
  expect(downloads).toBe(3);
});

test("behind a slow request a batcher gathers one batch, and then makes its caller wait", async () => {
  let release: () => void;
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  const slow = clientWith({ fetch: (url, init) => held.then(() => fetch(url, init)) });
  const batcher = slow.logBatcher({ domain: "slow.example", maxRecords: 5, maxDelayMs: 1 });
  let added = 0;
  const adding = (async () => {
    for (; added < 20; added++) await batcher.add({ status: 200 }).then(() => sleep(3));
  })();
  await sleep(200);
  expect(added).toBeLessThanOrEqual(5);
  release();
  await adding;
  await batcher.flush();
  expect((await logs.get("slow.example")).requests).toBe(20);
});

test("someone listed as failed and as sent is sent, however the lists are cut into batches", async () => {
  const space = await newSpace("settled-twice");
  const ids = deviceIds(0, 1);
  await space.markActive(ids);
  await space.reserve("once", { audience: { all: true }, limit: 1, restSeconds: 3600 });
  const { outcomes } = await space.settle("once", { failed: Array(50_000).fill(ids[0]), sent: ids });
  expect(outcomes).toMatchObject({ sent: 1, failed: 0 });
});
