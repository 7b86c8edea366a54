import { beforeEach, expect, test } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../../src/platform/units.ts";
import { useLogService } from "../../../harness/log-service.ts";
import { parseNdjson } from "../../../harness/sinks/server.ts";
import { newSource } from "../forwarding/source.ts";

const logs = useLogService();
let nowMs = Date.now();
beforeEach(() => logs.service.setClock(nowMs, { frozen: true }));

function pass(durationMs: number) {
  nowMs += durationMs;
  return logs.service.runAlarms(nowMs);
}

async function open(settings: object) {
  const source = newSource(logs.service);
  await source.put(settings);
  const bucket = await logs.service.runtime.miniflare.getR2Bucket("BUCKET");
  return {
    source,
    list: (query = "", options = {}) =>
      logs.service.request("GET", `${source.path}/batches?${query}`, undefined, options),
    objects: async () => (await bucket.list({ prefix: `batches/v1/${source.name}/` })).objects.length,
  };
}

test("a source with neither sinks nor retention stores no batch", async () => {
  const { source, list, objects } = await open({});
  await source.send(source.make(3));
  expect([(await list()).body, await objects()]).toEqual([{ batches: [], cursor: "0", more: false }, 0]);
});

test.each(["gzip", "identity"])("a consumer reads every record by cursor, as %s", async (encoding) => {
  const { source, list } = await open({ retentionSeconds: 60 });
  const sent = [];
  for (let batch = 0; batch < 5; batch++) sent.push(...(await source.send(source.make(3))));
  const options = {
    ...(await logs.token({ scopes: ["read"], domains: ["*"] })),
    headers: { "accept-encoding": encoding },
  };
  const read = [];
  let page = { cursor: "", more: true, batches: [] };
  while (page.more) {
    page = (await list(`after=${page.cursor}&limit=2`, options)).body;
    for (const { url } of page.batches)
      read.push(...parseNdjson(await logs.service.ok("GET", url, undefined, options)));
  }
  expect(read).toEqual(sent);
  expect((await list("after=5")).body).toEqual({ batches: [], cursor: "5", more: false });
  expect([(await list("after=6")).status, (await list("after=x")).status]).toEqual([404, 400]);
});

test("a token that is held to some domains, or only ingests, cannot read the log", async () => {
  const { source, list } = await open({ retentionSeconds: 60 });
  await source.send(source.make(1));
  const narrow = await logs.token({ scopes: ["read"], domains: ["a.example.com"] });
  expect((await list("", narrow)).status).toBe(404);
  expect((await logs.service.request("GET", `${source.path}/batches/1`, undefined, narrow)).status).toBe(404);
  expect((await list("", await logs.token({ scopes: ["ingest"] }))).status).toBe(403);
});

test("batches leave after their retention, and a consumer that missed some is told", async () => {
  const { source, list, objects } = await open({ retentionSeconds: 3600 });
  await source.send(source.make(1));
  await pass(40 * MINUTE_MS);
  await source.send(source.make(1));
  expect(await objects()).toBe(2);
  await pass(30 * MINUTE_MS);
  expect(await objects()).toBe(1);
  expect(await list("after=0")).toMatchObject({ status: 410, body: { cursor: "1" } });
  await pass(HOUR_MS);
  await source.send(source.make(1));
  expect((await list()).body.batches).toMatchObject([{ cursor: "3" }]);
});

test("a batch outlives its retention until every sink has it", async () => {
  const sinks = [{ name: "archive", type: "r2" }];
  const { source, objects } = await open({ retentionSeconds: 1, sinks: [{ ...sinks[0], paused: true }] });
  await source.send(source.make(1));
  await pass(3 * DAY_MS);
  expect(await objects()).toBe(1);
  await source.put({ sinks });
  expect(await source.delivered("archive")).toMatchObject({ deliveredRecords: 1 });
  await pass(MINUTE_MS);
  expect(await objects()).toBe(0);
});

test("a new sink starts now, or with the oldest batch", async () => {
  const { source } = await open({ retentionSeconds: 60 });
  await source.send(source.make(2));
  await source.put({ sinks: ["now", "oldest"].map((start) => ({ name: start, type: "r2", start })) });
  await source.send(source.make(1));
  expect(await source.delivered("now")).toMatchObject({ deliveredRecords: 1 });
  expect(await source.delivered("oldest")).toMatchObject({ deliveredRecords: 3 });
});

test("the backlog of a removed sink, and an upload that was never committed, go after a day", async () => {
  const { source, objects } = await open({ sinks: [{ name: "archive", type: "r2", paused: true }] });
  await source.send(source.make(1));
  await logs.service.setFaults([{ call: "SOURCE.commitBatch", when: "before" }]);
  expect((await source.post(source.make(1))).status).toBe(503);
  await source.put({});
  await pass(23 * HOUR_MS);
  expect(await objects()).toBe(2);
  await pass(3 * HOUR_MS);
  expect([await objects(), (await source.get()).status.sinks]).toEqual([0, []]);
});

test("deleting a source deletes its log", async () => {
  const { source, list, objects } = await open({ retentionSeconds: 3600 });
  await source.send(source.make(1));
  await logs.service.ok("DELETE", source.path);
  await pass(MINUTE_MS);
  expect([(await list()).status, await objects()]).toEqual([404, 0]);
});
