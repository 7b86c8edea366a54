import { expect, test } from "vitest";
import { DEFAULT_UNREAD_KEPT_MS } from "../../../../src/platform/limits/shippers.ts";
import { DAY_MS, HOUR_MS } from "../../../../src/platform/units.ts";
import { useLogService } from "../../../harness/log-service.ts";

const logs = useLogService();
const FIXED = { logFormat: "$time_iso8601|$host|$status|$request_uri" };
const piped = (host: string, path: string) => `2027-01-01T10:00:00Z|${host}|200|${path}\n`;
const json = (host: string) => `{"time":"2027-01-01T10:00:00Z","host":"${host}","status":200,"requestId":"r"}\n`;
const requests = async (domain: string) => (await logs.get(domain)).requests;

async function sourceWith(name: string, settings = {}) {
  const path = `/v1/sources/${name}`;
  const source = {
    put: (body: object) => logs.service.ok("PUT", path, body),
    send: (body: string, query = "", options = {}) =>
      logs.service.request("POST", `/v1/logs?source=${name}&${query}`, body, options),
    list: (query = "") => logs.service.ok("GET", `${path}/unread?${query}`),
    replay: (query = "") => logs.service.ok("POST", `${path}/unread/replay?${query}`),
  };
  await source.put(settings);
  return source;
}

test("a batch that could not be read is kept once, shown, and counted once when the format is fixed", async () => {
  const source = await sourceWith("whole");
  const body = piped("whole.example", "/a") + piped("whole.example", "/b");
  for (const _ of [1, 2]) {
    expect(await source.send(body)).toMatchObject({
      status: 400,
      body: { kept: 2, detail: expect.stringContaining("kept 2") },
    });
  }
  await logs.service.restart();
  const listed = await source.list();
  expect(listed).toMatchObject({
    lines: 2,
    more: false,
    batches: [{ lines: 2, reason: expect.stringContaining("format") }],
  });
  expect(await logs.service.ok("GET", listed.batches[0].url)).toBe(body);
  expect(await source.replay()).toMatchObject({ accepted: 0, rejected: 2, kept: 2 });

  await source.put(FIXED);
  expect((await source.replay("dryRun=true")).records).toMatchObject([{ path: "/a" }, { path: "/b" }]);
  expect(await source.list()).toEqual(listed);
  expect(await source.replay()).toMatchObject({ accepted: 2, duplicates: 0 });
  expect(await source.list()).toMatchObject({ lines: 0, bytes: 0, discarded: 0, batches: [] });
  expect((await source.send(body)).body).toMatchObject({ accepted: 2, duplicates: 2 });
  expect(await requests("whole.example")).toBe(2);
});

test("a batch that the shipper sends again after the fix is no longer waiting", async () => {
  const source = await sourceWith("resent");
  await source.send(piped("resent.example", "/a"));
  await source.put(FIXED);
  await source.send(piped("resent.example", "/a"));
  expect(await source.replay()).toMatchObject({ accepted: 0 });
  expect(await requests("resent.example")).toBe(1);
});

test("of a batch that was partly read only the rest is kept, through replays that each read some", async () => {
  const source = await sourceWith("part");
  const body = `${json("part.example")}${piped("part.example", "/a")}part.example 200\n`;
  expect((await source.send(body)).body).toMatchObject({ accepted: 1, rejected: 2, kept: 2 });
  await source.put(FIXED);
  expect(await source.replay()).toMatchObject({ accepted: 1, kept: 1 });
  await source.put({ logFormat: "$host $status" });
  expect(await source.replay()).toMatchObject({ accepted: 1, rejected: 0 });
  expect((await source.send(body)).body).toMatchObject({ duplicates: 1 });
  expect(await source.list()).toMatchObject({ lines: 0 });
  expect(await requests("part.example")).toBe(3);
  expect(await logs.service.ok("GET", "/v1/sources/part/intake")).toMatchObject({ accepted: 3, rejected: 2 });
});

test.each(["SOURCE.beginAttempt", "PARTITION.append", "SOURCE.keepUnread", "SOURCE.markReplayed"])(
  "a replay that fails at %s loses nothing and counts nothing twice",
  async (call) => {
    for (const when of ["before", "after"] as const) {
      const domain = `${when}.${call}`.toLowerCase();
      const source = await sourceWith(domain);
      await source.send(`${piped(domain, "/a")}junk\n`);
      await source.put(FIXED);
      await logs.service.setFaults([{ call, when, times: 1, retryable: false }]);
      await expect(source.replay()).rejects.toThrow("503");
      await source.replay();
      expect([await requests(domain), (await source.list()).lines]).toEqual([1, 1]);
    }
  },
);

test("a replay has the sender's domain, header and token, and pages by cursor", async () => {
  const source = await sourceWith("origin", { format: "combined" });
  const token = await logs.token({ scopes: ["ingest", "read"], domains: ["mine.example"] });
  const w3c = `#Fields: sc-status cs-host\n${"200 -\n".repeat(20_000)}200 theirs.example\n`;
  expect((await source.send(w3c, "domain=mine.example", token)).body.kept).toBe(20_001);
  const first = await source.replay("format=w3c&limit=1");
  const second = await source.replay(`format=w3c&after=${first.cursor}`);
  expect([first.more, second.more, second.errors[0].reason]).toEqual([
    true,
    false,
    expect.stringContaining("may not write"),
  ]);
  expect(await requests("mine.example")).toBe(20_000);
  expect((await logs.service.request("GET", "/v1/domains/theirs.example/summary")).status).toBe(404);
  expect((await logs.service.request("GET", "/v1/sources/origin/unread", undefined, token)).status).toBe(403);
});

test("nothing raw is kept by an unsaved source, a dry run, or a source that hides addresses", async () => {
  expect((await logs.service.request("POST", "/v1/logs", "192.0.2.7 junk")).body.kept).toBeUndefined();
  const source = await sourceWith("private");
  await source.send("192.0.2.7 junk", "dryRun=true");
  expect((await source.list()).lines).toBe(0);
  await source.send("192.0.2.7 junk");
  for (const addresses of ["truncate", "hash"]) {
    await source.put({ rules: { addresses } });
    expect((await source.send(`192.0.2.7 ${addresses}`)).body.kept).toBeUndefined();
    expect(await source.list()).toMatchObject({ lines: 0, discarded: 1 });
  }
});

test("keepUnreadSeconds overrides either default", async () => {
  const source = await sourceWith("chosen", { rules: { addresses: "hash" }, keepUnreadSeconds: 3600 });
  expect((await source.send("junk")).body.kept).toBe(1);
  await source.put({ keepUnreadSeconds: 0 });
  expect((await source.send("more junk")).body.kept).toBeUndefined();
  expect((await source.list()).lines).toBe(0);
});

test("a source that starts to hide addresses drops its raw lines at once", async () => {
  const source = await sourceWith("hiding");
  expect((await source.send("junk from 192.0.2.7")).body.kept).toBe(1);
  await source.put({ rules: { addresses: "truncate" } });
  expect(await logs.service.sql("SOURCE", "hiding", "SELECT * FROM unread")).toEqual([]);
});

test("deleting the batches, or the source, drops them", async () => {
  for (const path of ["/v1/sources/gone/unread", "/v1/sources/gone"]) {
    const source = await sourceWith("gone");
    expect((await source.send("junk")).body.kept).toBe(1);
    await logs.service.ok("DELETE", path);
    expect(await logs.service.callObject("SOURCE", "gone", "listUnread", 0, 10)).toMatchObject({
      batches: [],
      bytes: 0,
    });
  }
});

test("lines with no time are replayed at their arrival, and the rest expire without a request", async () => {
  const startMs = Date.now() + DAY_MS;
  await logs.service.setClock(startMs, { frozen: true });
  const source = await sourceWith("timed");
  await source.send("timed.example 200\njunk\n");
  await logs.service.runAlarms(startMs + 2 * DAY_MS);
  await source.put({ logFormat: "$host $status" });
  expect(Date.parse((await source.replay()).from)).toBe(startMs);
  await logs.service.runAlarms(startMs + DEFAULT_UNREAD_KEPT_MS + HOUR_MS);
  expect(await logs.service.sql("SOURCE", "timed", "SELECT key FROM blobs")).toEqual([{ key: "unread/v1/totals" }]);
  expect(await source.list()).toMatchObject({ lines: 0, discarded: 1 });
});
