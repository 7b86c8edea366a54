import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { useLogService } from "../../../harness/log-service.ts";
import { eventually } from "../../../harness/programs.ts";
import { sumOf } from "../../../harness/scrape.ts";
import { r2Archive, startHttpReceiver } from "../../../harness/sinks/local.ts";
import { newSource } from "./source.ts";

const logs = useLogService();
let http: Awaited<ReturnType<typeof startHttpReceiver>>;
beforeAll(async () => {
  http = await startHttpReceiver();
});
afterAll(() => http.stop());

const refuseWith =
  (status: number, headers = {}, body = "") =>
  (response) =>
    response.writeHead(status, headers).end(body);

/** A source with one HTTP sink of the same name. */
async function open(answer?, sinkSettings = {}, settings = {}) {
  const source = newSource(logs.service);
  const { name } = source;
  if (answer) http.answers.set(name, answer);
  await source.put({ sinks: [{ ...http.sink(name), ...sinkSettings }], ...settings });
  const mend = async () => {
    http.answers.delete(name);
    await source.retry(name);
    return source.delivered(name);
  };
  return { source, name, mend };
}

test("a sink that hangs holds up neither ingest nor the other sinks, and its repair takes effect at once", async () => {
  const source = newSource(logs.service);
  http.answers.set("hangs", () => {});
  await source.put({ sinks: [http.sink("hangs"), http.sink("works")] });
  const sent = [];
  for (let batch = 0; batch < 5; batch++) sent.push(...(await source.send(source.make(4))));
  await source.delivered("works");
  expect(await http.records("works")).toEqual(sent);
  // All of that happened while its first request was still open.
  expect(http.requestsOf("hangs")).toHaveLength(1);
  expect((await source.get()).status.sinks[0]).toMatchObject({ failures: 0, lag: { batches: 5, records: 20 } });

  await source.put({ sinks: [{ ...http.sink("mended"), name: "hangs" }] });
  expect(await source.delivered("hangs")).toMatchObject({ failures: 0 });
  expect(await http.records("mended")).toEqual(sent);
});

test("lag and the last error are in the API and the scrape", async () => {
  const { source, name, mend } = await open(refuseWith(503, { "retry-after": "50" }));
  await source.send(source.make(7));
  const { lastError, nextTry, lag } = await source.failing(name);
  expect(lastError.message).toBe("The server answered 503 Service Unavailable");
  expect(Date.parse(nextTry) - Date.parse(lastError.time)).toBeGreaterThan(49_000);
  const read = async (...names: string[]) => {
    const samples = await logs.scrape();
    return names.map((metric) => sumOf(samples, metric, { source: name }));
  };
  const names = [
    "sink_up",
    "sink_lag_records",
    "sink_lag_bytes",
    "sink_failures_total",
    "sink_delivered_records_total",
  ];
  expect(await read(...names)).toEqual([0, 7, lag.bytes, 1, 0]);
  expect(await read("sink_last_error_timestamp_seconds")).toEqual([Date.parse(lastError.time) / 1000]);
  await mend();
  expect(await read(...names)).toEqual([1, 0, 0, 1, 7]);
});

test("a second try repeats only the part that failed, under the same key", async () => {
  let requests = 0;
  const secondFails = (response) => response.writeHead(++requests === 2 ? 500 : 200).end();
  const { source, name } = await open(secondFails, { maxRequestBytes: 1024, compression: "gzip" });
  const sent = await source.send(source.make(40));
  await source.delivered(name);
  expect(await http.records(name)).toEqual(sent);
  const keys = http.requestsOf(name).map(({ headers }) => headers["idempotency-key"]);
  expect(keys[2]).toBe(keys[1]);
  expect(new Set(keys).size).toBe(keys.length - 1);
  expect(Math.max(...http.requestsOf(name).map(({ body }) => body.length))).toBeLessThanOrEqual(1024);
});

test("a redirect is a failure", async () => {
  const { source, name } = await open(refuseWith(302, { location: http.sink("elsewhere").url }));
  await source.send(source.make(1));
  expect((await source.failing(name)).lastError.message).toMatch(/302.*give the final URL/);
  expect(http.requestsOf("elsewhere")).toEqual([]);
});

test("at the backlog's cap ingest answers 429, and takes the same batch once there is room", async () => {
  const { source, name, mend } = await open(refuseWith(500), {}, { maxBacklogBytes: 1500 });
  const [first, second] = [await source.send(source.make(10)), source.make(10)];
  const refusal = await source.post(second);
  expect([refusal.status, refusal.headers.get("retry-after")]).toEqual([429, "1"]);
  expect(refusal.body.detail).toContain(`its sink ${name} is too far behind`);
  const counted = async () => (await logs.get(`${name}.example.com`)).requests;
  expect(await counted()).toBe(10);
  await mend();
  await source.send(second);
  await source.delivered(name);
  expect(await http.records(name)).toEqual([...first, ...second]);
  expect(await counted()).toBe(20);
});

test.each([
  ["SOURCE.openBatch", "after"],
  ["BUCKET.put batches/", "before"],
  ["BUCKET.put batches/", "after"],
  ["SOURCE.commitBatch", "before"],
  ["SOURCE.commitBatch", "after"],
])("a fault in %s, %s it takes effect, is not acknowledged, and the retry arrives once", async (call, when) => {
  const { source, name } = await open();
  const records = source.make(5);
  await logs.service.setFaults([{ call, when, times: 1, retryable: false }]);
  expect((await source.post(records)).status).toBe(503);
  await source.send(records);
  await source.delivered(name);
  expect(await http.records(name)).toEqual(records);
});

test("a sink that is paused, or removed and put back, keeps its place", async () => {
  const { source, name } = await open(undefined, { paused: true });
  const sent = await source.send(source.make(3));
  expect((await source.put({})).status.sinks).toMatchObject([{ state: "removed", lag: { records: 3 } }]);
  expect(http.requestsOf(name)).toEqual([]);
  await source.put({ sinks: [http.sink(name)] });
  await source.delivered(name);
  expect(await http.records(name)).toEqual(sent);
});

test("a sink can skip a batch that it refuses, and replay it later", async () => {
  const { source, name } = await open(refuseWith(400), {}, { retentionSeconds: 3600 });
  const refused = await source.send(source.make(2));
  await source.failing(name);
  await source.retry(name, { after: "1" });
  http.answers.delete(name);
  const later = await source.send(source.make(2));
  await source.delivered(name);
  await source.retry(name, { after: "0" });
  await source.delivered(name);
  expect(await http.records(name)).toEqual([...later, ...refused, ...later]);
});

test("a batch that someone deleted from R2 is reported, and does not block the rest", async () => {
  const { source, name } = await open(undefined, { paused: true });
  await source.send(source.make(2));
  const bucket = await logs.service.runtime.miniflare.getR2Bucket("BUCKET");
  await bucket.delete((await bucket.list({ prefix: `batches/v1/${name}/` })).objects[0].key);
  const kept = await source.send(source.make(3));
  await source.put({ sinks: [http.sink(name)] });
  expect(await source.delivered(name)).toMatchObject({ lostRecords: 2, deliveredRecords: 3 });
  expect(await http.records(name)).toEqual(kept);
});

test("archives that share a folder do not overwrite each other", async () => {
  const source = newSource(logs.service);
  const sinks = [200, 404].map((status) => ({ name: `${status}`, type: "r2", url: "r2://both", filter: { status } }));
  await source.put({ sinks });
  const sent = await source.send(source.make(2, (index) => ({ status: index ? 404 : 200 })));
  for (const { name } of sinks) await source.delivered(name);
  expect(await r2Archive().records("both", logs.service)).toEqual(sent);
});

describe("secrets", () => {
  const SECRET = "hunter2-hunter2-hunter2";

  test("reach the sink, and no reply or log, even if the sink echoes them", async () => {
    const source = newSource(logs.service);
    const { name } = source;
    const address = `127.0.0.1:${http.port}`;
    http.answers.set(name, refuseWith(401, {}, `<Code>Denied</Code> ${SECRET}`));
    const sasl = { mechanism: "plain", username: "me", password: SECRET };
    const sinks = [
      {
        name,
        type: "http",
        url: `http://me:${SECRET}@${address}/${name}/${SECRET}?key=${SECRET}`,
        headers: { "X-Key": SECRET },
      },
      {
        name: "s3",
        type: "s3",
        url: `http://${address}/${name}`,
        accessKeyId: SECRET,
        secretAccessKey: SECRET,
        sessionToken: SECRET,
      },
      { name: "kafka", type: "kafka", url: `kafka://${address}/logs`, sasl },
    ];
    const replies = [await source.put({ sinks })];
    await source.send(source.make(1));
    for (const sink of sinks) await source.failing(sink.name);
    for (const path of [source.path, "/v1/sources", "/metrics"]) replies.push(await logs.service.ok("GET", path));
    replies.push(
      (await logs.service.request("PUT", source.path, { sinks: [{ ...sinks[0], url: `x${sinks[0].url}` }] })).body,
    );
    await eventually("the log", () => logs.service.output.some((line) => line.includes('"sink":"kafka"')));
    expect(JSON.stringify([replies, logs.service.output])).not.toContain("hunter2");

    await source.put(await source.get());
    http.answers.delete(name);
    await source.retry(name);
    await source.delivered(name);
    expect(http.requestsOf(name).findLast(({ headers }) => headers["x-key"])).toMatchObject({
      url: `/${name}/${SECRET}?key=${SECRET}`,
      headers: { "x-key": SECRET, authorization: `Basic ${btoa(`me:${SECRET}`)}` },
    });
  });

  test("do not follow a sink to another host", async () => {
    const { source } = await open(undefined, { headers: { authorization: SECRET } });
    const [sink] = (await source.get()).sinks;
    const moved = { ...sink, url: sink.url.replace("127.0.0.1", "localhost") };
    const { status, body } = await logs.service.request("PUT", source.path, { sinks: [moved] });
    expect([status, body.detail]).toEqual([400, expect.stringContaining("Give the secret itself")]);
  });
});

test.each([
  [{ type: "syslog", url: "udp://127.0.0.1:5514" }, /tls or tcp/],
  [{ type: "syslog", url: "127.0.0.1:5514" }, /use a URL such as/],
  [{ type: "kafka", url: "kafka://127.0.0.1:9092" }, /topic's name/],
  [{ type: "kafka", url: "kafka://me:secret@127.0.0.1:9092/logs" }, /leave credentials/],
  [{ type: "kafka", url: "kafka://127.0.0.1:9092/logs", brokers: ["127.0.0.1:99999"] }, /HOST:PORT/],
  [{ type: "r2", url: "r2://a/../../batches" }, /names of folders/],
  [{ type: "http", url: "http://127.0.0.1/", headers: { a: "b\r\nc: d" } }, /one line/],
  [{ type: "r2", filter: { colour: "red" } }, /no such field/],
])("the sink %j is refused when it is saved", async (sink, cause) => {
  const { status, body } = await logs.service.request("PUT", "/v1/sources/bad", { sinks: [{ name: "a", ...sink }] });
  expect([status, body.detail]).toEqual([400, expect.stringMatching(cause)]);
});
