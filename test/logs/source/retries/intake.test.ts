import { expect, test } from "vitest";
import { MB } from "../../../../src/platform/units.ts";
import { ndjson, useLogService } from "../../../harness/log-service.ts";
import { sumOf } from "../../../harness/scrape.ts";

const logs = useLogService();
const time = "2026-06-01T10:00:00Z";
const NOTHING = { accepted: 0, rejected: 0, dropped: 0, duplicates: 0, refusals: [], causes: [] };

const save = (source: string, settings = {}) => logs.service.ok("PUT", `/v1/sources/${source}`, settings);
const figures = (source: string) => logs.service.ok("GET", `/v1/sources/${source}/intake`);
const post = async (source: string, body: string, options = {}) =>
  (await logs.service.request("POST", `/v1/logs?source=${source}&domain=${source}`, body, options)).status;
const batch = (...paths: string[]) => ndjson(paths.map((path) => ({ time, path })));

test("a batch that a full backlog refuses three times is in the figures only once it is stored", async () => {
  const sink = { name: "far", type: "http", url: "http://127.0.0.1:9/", paused: true };
  await save("full", { sinks: [sink], maxBacklogBytes: MB });
  await post("full", batch(...Array.from({ length: 1100 }, (_, index) => `/${index}/${"x".repeat(1000)}`)));
  const refused = `${batch("/a", "/b")}oops\n`;
  for (let tries = 0; tries < 3; tries++) expect(await post("full", refused)).toBe(429);
  expect(await figures("full")).toMatchObject({ ...NOTHING, accepted: 1100 });
  await save("full");
  expect(await post("full", refused)).toBe(200);
  expect(await figures("full")).toMatchObject({ accepted: 1102, rejected: 1, duplicates: 0, refusals: [{ line: 3 }] });
  expect((await logs.get("full")).requests).toBe(1102);
});

test("an unreadable batch that is sent three times is rejected once", async () => {
  await save("unreadable");
  for (let tries = 0; tries < 3; tries++) expect(await post("unreadable", "one\ntwo\n")).toBe(400);
  expect(await figures("unreadable")).toMatchObject({
    ...NOTHING,
    rejected: 2,
    refusals: [{ line: 1 }, { line: 2 }],
    causes: [{ count: 2 }],
  });
});

test("a batch that the rules drop whole is dropped once", async () => {
  await save("dropping", { rules: { drop: { path: ["/a", "/b"] } } });
  for (let tries = 0; tries < 3; tries++) expect(await post("dropping", batch("/a", "/b"))).toBe(200);
  expect(await figures("dropping")).toMatchObject({ ...NOTHING, dropped: 2 });
});

test("records that an envelope refuses are in the figures, once", async () => {
  await save("envelope");
  const body = JSON.stringify({ records: [{ data: btoa(batch("/a")) }, {}] });
  const headers = { "x-amz-firehose-request-id": "one" };
  for (let tries = 0; tries < 2; tries++) expect(await post("envelope", body, { headers })).toBe(200);
  expect(await figures("envelope")).toMatchObject({ accepted: 1, rejected: 1, duplicates: 1, refusals: [{ line: 2 }] });
});

test("lines that one token could not write count when another sends them", async () => {
  await save("shared");
  const body = ndjson(["shared", "theirs.example"].map((host) => ({ time, host })));
  await post("shared", body, await logs.token({ scopes: ["ingest"], domains: ["shared"] }));
  await post("shared", body);
  expect(await figures("shared")).toMatchObject({ accepted: 2, rejected: 1, duplicates: 1 });
});

test("a call to the source whose reply is lost counts its lines once", async () => {
  await save("lost");
  for (const body of [batch("/a", "/b"), batch("/alone")]) {
    await logs.service.setFaults([{ call: "SOURCE.beginAttempt", when: "after", times: 1 }]);
    expect(await post("lost", body)).toBe(200);
  }
  expect(await figures("lost")).toMatchObject({ ...NOTHING, accepted: 3 });
});

test("a counter that was scraped does not fall when its batch then fails", async () => {
  await save("scraped");
  const accepted = async () =>
    sumOf(await logs.scrape(), "ingest_lines_total", { source: "scraped", result: "accepted" });
  await logs.service.setFaults([{ call: "PARTITION.append", when: "before", delayMs: 1000, retryable: false }]);
  const appends = async () => (await logs.service.counts()).calls["PARTITION.append"] ?? 0;
  const before = await appends();
  const failing = post("scraped", batch("/a", "/b"));
  await expect.poll(appends, { timeout: 20_000 }).toBeGreaterThan(before);
  const seen = await accepted();
  expect(await failing).toBe(503);
  expect(await accepted()).toBeGreaterThanOrEqual(seen);
  await logs.service.setFaults([]);
  await post("scraped", batch("/a", "/b"));
  expect(await figures("scraped")).toMatchObject({ ...NOTHING, accepted: 2 });
});

test("a source that is deleted and made again starts from nothing, but its cursors go on", async () => {
  const body = `${batch("/a", "/b")}oops\n`;
  await save("again", { retentionSeconds: 3600 });
  await post("again", body);
  await logs.service.ok("DELETE", "/v1/sources/again");
  await save("again", { retentionSeconds: 3600 });
  expect(await figures("again")).toEqual({ ...NOTHING, lastBatchTime: null });
  expect(await logs.service.ok("GET", "/v1/sources/again/unread")).toMatchObject({ lines: 0, discarded: 0 });
  await post("again", body);
  expect(await figures("again")).toMatchObject({ accepted: 2, rejected: 1, duplicates: 0 });
  expect((await logs.get("again")).requests).toBe(4);
  expect((await logs.service.ok("GET", "/v1/sources/again/batches")).batches).toMatchObject([
    { cursor: "2", records: 2 },
  ]);
});

test("a source that does not answer a scrape is marked down, and the others keep their series", async () => {
  for (const source of ["answers", "silent"]) {
    await save(source, { retentionSeconds: 60 });
    await post(source, batch("/a"));
  }
  await logs.service.setFaults([{ call: "SOURCE.scrape silent", when: "before" }]);
  const samples = await logs.scrape();
  const read = (source: string) => ["source_up", "ingest_lines_total"].map((name) => sumOf(samples, name, { source }));
  expect([read("answers"), read("silent"), sumOf(samples, "scrape_failed_parts")]).toEqual([[1, 1], [0, 0], 1]);
});

const causes = async (source: string) => (await figures(source)).causes.map(({ count, reason }) => [count, reason]);
const misdated = (count: number) =>
  Array.from({ length: count }, (_, index) => `{"status":200,"when":"${time}","time":"day ${index}"}\n`).join("");

test("lines are counted by cause, however many of one cause come first", async () => {
  await save("causes");
  const cutShort = '192.0.2.7 - - [01/Jan/2027:10:00:00 +0000] "GET /ca\n';
  for (let tries = 0; tries < 2; tries++) await post("causes", `${misdated(3000)}{"path":"/"}\n${cutShort}`);
  await post("causes", misdated(5));
  expect(await causes("causes")).toEqual([
    [3005, expect.stringMatching('^time is "day 0", which is not a time')],
    [1, expect.stringMatching("no status")],
    [1, expect.stringMatching("at column 45, .*check that the line is not cut short")],
  ]);
});

test("a replay clears the causes of the lines that it reads, and discarding clears the rest", async () => {
  await save("replayed");
  await post("replayed", `${misdated(30)}junk\n`);
  await save("replayed", { fields: { time: "when" } });
  for (let tries = 0; tries < 2; tries++) await logs.service.ok("POST", "/v1/sources/replayed/unread/replay");
  expect(await causes("replayed")).toEqual([[1, expect.stringMatching("not in a known log format")]]);
  const { sources } = await logs.service.ok("GET", "/v1/sources?details=true");
  expect(sources.find(({ name }) => name === "replayed").details).toMatchObject({
    intake: { accepted: 30, rejected: 31 },
    unreadLines: 1,
  });
  await logs.service.ok("DELETE", "/v1/sources/replayed/unread");
  expect(await figures("replayed")).toMatchObject({ rejected: 31, refusals: [], causes: [] });
});

test("a source that hides addresses stores no value with a cause", async () => {
  await save("hiding", { rules: { addresses: "truncate" } });
  await post("hiding", '{"status":"192.0.2.7"}\n');
  expect(await causes("hiding")).toEqual([[1, "status is not an HTTP status"]]);
});
