import { existsSync, readFileSync, truncateSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Client } from "../../../../src/client/index.ts";
import { listArchive } from "../../../../src/logs/source/sinks/archive-listing.ts";
import { HOUR_MS } from "../../../../src/platform/units.ts";
import { CLI, run, scratch } from "../../../harness/commands.ts";
import { useLogService } from "../../../harness/log-service.ts";
import { seededRandom } from "../../../harness/random.ts";
import { ADMIN_TOKEN } from "../../../harness/service.ts";
import { parseNdjson } from "../../../harness/sinks/server.ts";
import { newSource } from "../forwarding/source.ts";

const logs = useLogService();
const { service } = logs;
const startMs = (Math.floor(Date.now() / HOUR_MS) + 1) * HOUR_MS;
const at = (hours: number) => new Date(startMs + hours * HOUR_MS).toISOString();
const setHour = (hours: number) => service.setClock(at(hours), { frozen: true });
const cli = (args: string) => run(process.execPath, [...CLI, ...args.split(" ")], home.options);

let home: ReturnType<typeof scratch>;
const web = newSource(service);
const sent = [];
const sinks = [
  { name: "all", type: "r2" },
  { name: "errors", type: "r2", url: "r2://by-status/5xx", filter: [{ status: 500 }] },
];

beforeAll(async () => {
  home = scratch(service.url);
  await setHour(0);
  await web.put({ sinks, retentionSeconds: 5 * 3600 });
  for (const hour of [0.5, 1.5, 2.5]) {
    await setHour(hour);
    sent.push(await web.send(web.make(2, (index) => ({ status: index ? 500 : 200 }))));
  }
  for (const { name } of sinks) await web.delivered(name);
});
afterAll(() => home.remove());

test("the client lists an archive by folder and hour, a page at a time, and reads its files", async () => {
  const client = new Client({ url: service.url, token: ADMIN_TOKEN });
  async function records(query) {
    const all = [];
    for await (const { key } of client.archiveFiles({ limit: 1, ...query })) {
      all.push(...parseNdjson(gunzipSync(await client.readArchiveFile(key)).toString()));
    }
    return all;
  }
  expect(await records({ folder: "all" })).toEqual(sent.flat());
  expect(await records({ folder: "by-status/", from: at(1.9), to: at(2) })).toEqual([sent[1][1]]);
  expect([await records({ folder: "al" }), await records({ source: "other" })]).toEqual([[], []]);
});

test("only a token that sees everything reads the archive, and nothing outside it", async () => {
  const [{ url }] = (await service.ok("GET", "/v1/archive")).files;
  const statuses = async (grant) => {
    const options = await logs.token({ scopes: ["read"], ...grant });
    const replies = ["/v1/archive", url].map((path) => service.request("GET", path, undefined, options));
    return (await Promise.all(replies)).map(({ status }) => status);
  };
  expect(await statuses({ domains: ["*"], spaces: ["*"] })).toEqual([200, 200]);
  expect(await statuses({ domains: ["*"], spaces: ["app"] })).toEqual([403, 403]);
  expect(await statuses({ domains: ["*.example.com"], spaces: ["*"] })).toEqual([403, 403]);
  const [{ id }] = (await service.ok("GET", `${web.path}/batches`)).batches;
  const outside = encodeURIComponent(`../batches/v1/${web.name}/${id}.ndjson.gz`);
  expect((await service.request("GET", `/v1/archive/${outside}`)).status).toBe(404);
});

test("the CLI lists the files, prints their records, and saves those that a directory lacks", async () => {
  expect((await cli("archive list")).stdout).toMatch(/all\/source=s\d+\/date=.*\.ndjson\.gz\n[\s\S]*6 files/);
  expect(parseNdjson((await cli(`archive download --folder all --from ${at(1)}`)).stdout)).toEqual(
    sent.slice(1).flat(),
  );
  expect((await cli("archive download copy")).stdout).toMatch("Saved 6 files");
  const path = home.path("copy", (await service.ok("GET", "/v1/archive")).files[0].key);
  truncateSync(path, 5);
  expect(JSON.parse((await cli("archive download copy --json")).stdout)).toMatchObject({ downloaded: 1, present: 5 });
  expect([parseNdjson(gunzipSync(readFileSync(path)).toString()), existsSync(`${path}.part`)]).toEqual([
    sent[0],
    false,
  ]);
  expect((await cli("archive list --from 2027-02-30")).stderr).toMatch("Use a time such as");
});

test("a sink replays from a time, starts at one, skips nothing, and is refused what is no longer kept", async () => {
  const paused = [...sinks.map((sink) => ({ ...sink, paused: true })), { name: "late", type: "r2", start: at(2) }];
  await web.put({ sinks: paused, retentionSeconds: 5 * 3600 });
  expect((await web.delivered("late")).deliveredRecords).toBe(2);
  expect((await cli(`replay ${web.name} all --from ${at(1.5)}`)).stdout).toMatch(
    "4 records once it is no longer paused",
  );
  expect((await web.retry("all", { from: at(2.5) })).lag.records).toBe(4);
  expect((await web.retry("all", { from: "2001-01-01T00:00:00Z" })).lag.records).toBe(6);
  const retry = async (body) => (await service.request("POST", `${web.path}/sinks/all/retry`, body)).body;
  for (const body of [{ from: at(3) }, { from: at(1), after: "0" }]) expect((await retry(body)).status).toBe(400);

  await web.put({ sinks, retentionSeconds: 5 * 3600 });
  expect((await web.delivered("all")).deliveredRecords).toBe(12);
  await service.runAlarms(at(6));
  const refusal = await retry({ from: at(0.5) });
  expect(refusal).toMatchObject({ status: 410, from: new Date(Date.parse(at(0.5)) + 1).toISOString() });
  expect((await retry({ from: refusal.from })).name).toBe("all");
  expect((await web.delivered("all")).deliveredRecords).toBe(16);
  const tooOld = { sinks: [{ name: "new", type: "r2", start: at(0) }] };
  expect((await service.request("PUT", web.path, tooOld)).status).toBe(410);
  expect((await web.get()).sinks).toEqual(sinks);
});

test("pages that jump over what is not selected give what a filter over every key gives", async () => {
  const random = seededRandom(1);
  const below = (end: number) => Math.floor(random() * end);
  const files = Array.from({ length: 600 }, (_, index) => {
    const [folder, source, hour] = [["a", "a/b", "a.b"][below(3)], ["s", "s.1", "t"][below(3)], at(below(60))];
    const key = `${folder}/source=${source}/date=${hour.slice(0, 10)}/hour=${hour.slice(11, 13)}/${index}.ndjson.gz`;
    return { key, folder, source, hour, bytes: 1 };
  }).sort((a, b) => (a.key < b.key ? -1 : 1));
  const objects = files.map(({ key }) => ({ key: `archive/${key}`, size: 1 }));
  async function list({ prefix, startAfter }) {
    const rest = objects.filter(({ key }) => key.startsWith(prefix) && key > startAfter);
    return { objects: rest.slice(0, 3), truncated: rest.length > 3 };
  }
  for (let round = 0; round < 50; round++) {
    const first = below(60);
    const [from, to, source, limit] = [at(first), at(first + below(40)), [undefined, "s"][below(2)], 1 + below(300)];
    const selection = { source, fromMs: Date.parse(from), toMs: Date.parse(to) };
    const listed = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await listArchive({ list }, selection, cursor, limit);
      listed.push(...page.files);
      cursor = page.cursor;
    }
    expect(listed).toEqual(
      files.filter((file) => file.hour >= from && file.hour < to && file.source === (source ?? file.source)),
    );
  }
});
