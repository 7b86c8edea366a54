import { gzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { MAX_PROPERTY_VALUES } from "../../../src/platform/limits/audiences.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";
import { makeSpace } from "../space-client.ts";

const service = serviceForFile();
beforeAll(() => service.setClock("2027-03-10T12:00:00Z"));

async function newSpace(settings = {}) {
  const space = await makeSpace(service, { idFormat: "text", timeZone: "Europe/Berlin", ...settings });
  return {
    ...space,
    load: (table, query = "") => space.ok("POST", `/activity/import?${query}`, table),
    refuse: (table, query = "") => space.refusal("POST", `/activity/import?${query}`, table),
    profile: (id) => space.ok("GET", `/ids/${id}/profile`),
    client: new Client({ url: service.url, token: ADMIN_TOKEN }).space(space.name),
  };
}

const jsonLines = (...records: object[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const SECONDS = Date.parse("2027-03-01T23:30:00Z") / 1000;

// Each says that ann added to her cart at half past midnight on 2 March in Berlin, on an iPhone.
test.each([
  ["plain", "id,time,event,os\nann,2027-03-01T23:30:00Z,Add_to_Cart,ios"],
  ["BigQuery", "user_id,event_timestamp,event_name,os\nann,2027-03-01 23:30:00.123456 UTC,Add to Cart,ios\n"],
  ["Snowflake", 'USER_ID,EVENT_TIME,EVENT_TYPE,OS,PLAN\nann,2027-03-01 15:30:00.000 -0800,"Add to Cart",ios,\\N\n'],
  ["Athena", '"os","event","device_id","ts"\r\n"ios","Add to Cart","ann","2027-03-02 00:30:00.000"\r\n'],
  ["PostgreSQL", "id\tcreated_at\tevent\tos\temail\nann\t2027-03-01 23:30:00+00\tAdd to Cart\tios\tann@example.com\n"],
  ["a spreadsheet", "\ufeffEvents\n\nID;Date;Event;os\nann;02.03.2027;Add to Cart; ios\n;;;\n"],
  ["microseconds", `id,time,event,os\nann,${SECONDS}000000,Add to Cart,ios\n`],
  ["NDJSON", jsonLines({ id: "ann", time: SECONDS + 0.5, event: "Add to Cart", os: "ios", plan: null, tags: ["a"] })],
  ["Mixpanel", jsonLines({ event: "Add to Cart", properties: { time: SECONDS, distinct_id: "ann", $os: "ios" } })],
  [
    "gzip",
    gzipSync(jsonLines({ id: "ann", time: "-8d", os: "ios" }, { id: "ann", time: "-8d", event: "Add to Cart" })),
  ],
])("%s is read as the same event", async (_, table) => {
  const space = await newSpace();
  expect(await space.load(table)).toMatchObject({ created: 1, rejected: 0, from: "2027-03-02", properties: ["os"] });
  const { active, events, properties } = await space.profile("ann");
  expect([active, events, properties]).toEqual([["2027-03-02"], { Add_to_Cart: ["2027-03-02"] }, { os: "ios" }]);
});

test("a device has the value of its latest row, in whatever order the rows and files come", async () => {
  const space = await newSpace();
  const plan = async () => (await space.profile("ann")).properties.plan;
  await space.load("id,time,plan\nann,2027-03-05T10:00:00Z,pro\nann,2027-03-05T09:00:00Z,trial\nann,2027-03-06,");
  await space.load("id,time,plan\nann,2027-03-01,free");
  expect(await plan()).toBe("pro");
  await space.ok("POST", "/properties", { ids: ["ann"], properties: { plan: null } });
  await space.load("id,time,plan\nann,2027-03-09,pro");
  expect(await plan()).toBeUndefined();
  // A clock that is ahead does not hold off what comes next.
  await space.load("id,time,plan\nann,2027-03-15,team");
  await space.load("id,time,plan\nann,today,solo");
  expect(await plan()).toBe("solo");
});

test("times decide within a day as a spreadsheet saves them too", async () => {
  const space = await newSpace();
  const rows = [
    "ann,3/5/2027 1:05 PM,pro",
    "ann,3/5/2027 12:59 PM,trial",
    "bob,2027-03-05 10:00,pro",
    "bob,2027-03-05 9:00,x",
  ];
  await space.load(`id,time,plan\n${rows.join("\n")}`, "dateOrder=mdy");
  expect(await space.members({ property: { plan: "pro" } })).toEqual(["ann", "bob"]);
});

test("what names a person is no property unless it is chosen, and a list is an empty cell", async () => {
  const personal = { user_pseudo_id: 1, sessionId: 2, IP_ADDRESS: 3, traits: { email: 4, firstName: 5 } };
  const row = { id: "ann", time: "today", ...personal, app_id: 6, zip: 7, plan: "pro", tags: [] };
  const reply = await (await newSpace()).load(jsonLines(row, { id: "bob", time: "today", plan: [] }));
  expect(reply.properties).toEqual(["app_id", "plan", "zip"]);
});

const BAD_ROWS = [
  "id,time,event,os",
  "ann,2027-03-01,open,ios",
  "bob,2027-02-30T10:00:00Z,open,lost",
  "cy,,open,lost",
  "dee,2020-01-01,open,lost",
  "eve,2027-03-01,what?!,lost",
  "null,2027-03-01,open,lost",
  "fay,2027-03-01,open,lost,more",
  "gus,01/02/2027,open,lost",
  `hal,2027-03-01,open,${"x".repeat(129)}`,
  'ida,2027-03-02,,"web, ""beta"""',
].join("\n");

test("bad rows are listed by line and leave nothing behind, in one request, in parts and in a dry run", async () => {
  const [space, other] = [await newSpace(), await newSpace()];
  const dry = await space.load(BAD_ROWS, "dryRun=true");
  expect(await space.count({ all: true })).toBe(0);
  const reply = await space.load(BAD_ROWS);
  expect(reply).toMatchObject({ imported: 2, created: 2, from: "2027-03-01", to: "2027-03-02", events: ["open"] });
  const causes = [/not a date/, /empty/, /kept for/, /not a name/, /placeholder/, /5 cells/, /dateOrder/, /128/];
  expect(reply.errors).toEqual(causes.map((cause, at) => ({ line: at + 3, reason: expect.stringMatching(cause) })));
  expect(dry).toEqual({ ...reply, created: 0 });
  expect(await other.client.importEvents(BAD_ROWS, { partBytes: 100 })).toEqual(reply);
  for (const each of [space, other]) {
    expect(await each.members({ all: true })).toEqual(["ann", "ida"]);
    expect((await each.ok("GET", "/properties")).properties).toEqual([{ name: "os", values: ["ios", 'web, "beta"'] }]);
  }
});

test("NDJSON whose keys change is read alike whole and in parts", async () => {
  const filler = Array.from({ length: 300 }, (_, at) => ({ who: `u${at}`, at: "2027-03-01", time: "am" }));
  const last = { who: "=ann", at: "2027-03-02", event: "buy", device: { os: "ios" }, properties: { at: "home" } };
  const table = `${jsonLines(...filler, last)}{"who": 12345678901234567890, "at": "2027-03-01"}\n{"who": "cut`;
  const options = { column: "who", timeColumn: "at" };
  const [space, other] = [await newSpace(), await newSpace()];
  const reply = await space.client.importEvents(table, options);
  expect(reply).toMatchObject({ imported: 301, events: ["buy"], properties: ["device.os", "properties.at", "time"] });
  expect(reply.errors.map(({ line }) => line)).toEqual([302, 303]);
  expect(await other.client.importEvents(table, { ...options, partBytes: 3000 })).toEqual(reply);
  expect(await other.profile("=ann")).toMatchObject({ properties: { "device.os": "ios", "properties.at": "home" } });
});

test("a comment above NDJSON is only a bad line", async () => {
  const reply = await (await newSpace()).load(`# events\n${jsonLines({ id: "ann", time: "today" })}`);
  expect(reply).toMatchObject({ imported: 1, errors: [{ line: 1, reason: "the line is not a JSON object" }] });
});

test("a column with too many values is refused before anything is stored, and can be left out", async () => {
  const space = await newSpace();
  const rows = Array.from({ length: MAX_PROPERTY_VALUES + 1 }, (_, at) => `u${at},today,ios,${at / 100}\n`);
  const table = `id,time,os,price\n${rows.join("")}`;
  expect(await space.refuse(table)).toMatch(/^422 Nothing was imported.* price would have more.*ignore=price/);
  expect(await space.count({ all: true })).toBe(0);
  expect(await space.load(table, "properties=OS&event=buy")).toMatchObject({
    events: ["buy"],
    ignoredColumns: ["price"],
  });
  const inParts = (dryRun: boolean) => space.client.importEvents(table, { partBytes: 50_000, dryRun });
  await expect(inParts(true)).rejects.toThrow(/^Nothing was imported.* price would have more/);
  await expect(inParts(false)).rejects.toThrow(/stopped after \d{4} rows/);
});

test("a misspelt column to ignore is refused before anything is stored, whole or in parts", async () => {
  const space = await newSpace();
  const table = "id,time,os,Home Town\nann,today,ios,Leeds\nbob,today,web,York\n";
  const cause = 'there is no column "home_twon" to ignore. The columns are "id", "time", "os", "Home Town".';
  expect(await space.refuse(table, "ignore=os,home_twon")).toBe(`400 Nothing was imported: ${cause}`);
  expect(await space.refuse(table, "ignore=5")).toMatch(/^400 .*no column "5" to ignore/);
  await expect(space.client.importEvents(table, { ignore: "home_twon", partBytes: 10 })).rejects.toThrow(cause);
  expect([await space.count({ all: true }), await space.ok("GET", "/properties")]).toEqual([0, { properties: [] }]);
  for (const options of [{ ignore: "home_town," }, { ignore: "4" }, { ignore: "home_town", partBytes: 10 }]) {
    expect(await space.client.importEvents(table, options)).toMatchObject({ imported: 2, properties: ["os"] });
  }
});

test("a column to ignore may be absent from NDJSON, and from a table that has no properties", async () => {
  const space = await newSpace();
  const row = { id: "ann", time: "today", os: "ios" };
  expect((await space.load(jsonLines(row), "ignore=town")).properties).toEqual(["os"]);
  const late = jsonLines(...Array(300).fill(row), { ...row, town: "York" });
  expect(await space.load(late, "ignore=town")).toMatchObject({ properties: ["os"], ignoredColumns: ["town"] });
  expect((await space.load("id,time\nann,today", "ignore=town")).imported).toBe(1);
});

test("a report has as many groups as its counts allow", async () => {
  const space = await newSpace();
  const rows = Array.from({ length: MAX_PROPERTY_VALUES }, (_, at) => `u${at},-1d,${at}\n`);
  await space.load(`id,time,city\n${rows.join("")}`);
  expect((await space.ok("POST", "/count", { by: "city" })).groups).toHaveLength(MAX_PROPERTY_VALUES);
  expect(await space.refusal("GET", "/retention?by=city")).toMatch(/^422 .*too many groups/);
  const audience = JSON.stringify({ property: { city: [7, 3999] } });
  const { groups } = await space.ok("GET", `/retention?by=city&audience=${audience}`);
  expect(groups.map(({ value }) => value)).toEqual(["3999", "7"]);
});

test.each([
  ["", "", /^400 The body is empty/],
  ["id,event\nann,open", "", /^400 .*no column is named time.*timeColumn=/],
  ["id,seen\nann,2027-03-01", "", /^400 .*seen may be the time.*timeColumn=seen/],
  ["id,user_id,time\n1,ann,2027-03-01", "", /^400 .*id and user_id.*column=/],
  ["id,date,time\nann,2027-03-01,10:00", "", /^400 .*date and time mean the same/],
  ["id,time\nann,2027-03-01", "eventColumn=action", /^400 .*no column is named action/],
  ["id,time\nann,2027-03-01", "properties=os", /^400 .*no column is named os/],
  ["id,time,größe\nann,2027-03-01,1", "", /^400 .*cannot name a property.*ignore=3/],
  ["id,time\nann,soon", "", /^400 No row could be imported. On line 2/],
  ['[{"id": "ann", "time": "2027-03-01"}]', "", /^400 .*not NDJSON/],
  ['{"who": "ann", "time": "2027-03-01"}', "", /^400 .*no key is named id.*"who"/],
])("%j is refused with its cause", async (table, query, cause) => {
  expect(await (await newSpace()).refuse(table, query)).toMatch(cause);
});

test("a table without a header is id, time and event, and a full space makes its days short", async () => {
  const space = await newSpace({ idFormat: "offset", capacity: 10 });
  expect(await space.load("1,2027-03-01,open\n10,2027-03-02,open\n")).toMatchObject({ imported: 1, events: ["open"] });
  const { points } = await space.ok("GET", "/activity?from=2027-03-01&to=2027-03-02&event=open");
  expect(points.map(({ active, short }) => [active, short])).toEqual([
    [1, undefined],
    [0, true],
  ]);
});

test("logs set properties by a rule, from each device's latest record, and keep them out of the record", async () => {
  const space = await newSpace();
  const rules = { deviceId: { query: "d" }, properties: { os: [{ query: "os" }, "platform"], country: "country" } };
  await service.ok("PUT", "/v1/sources/app", { space: space.name, rules });
  const line = (time, query, more = {}) => ({ time, host: "a.example", path: `/?${query}`, status: 200, ...more });
  const lines = jsonLines(
    line("2027-03-10T11:00:00Z", "d=ann&os=ios", { country: "DE" }),
    line("2027-03-10T10:00:00Z", "d=ann&os=web"),
    line("2027-03-10T10:00:00Z", "d=bob", { platform: "x".repeat(200) }),
    line("2027-03-10T10:00:00Z", "os=nobody"),
  );
  expect(JSON.stringify(await service.ok("POST", "/v1/logs?source=app&dryRun=true", lines))).not.toContain("ios");
  expect(await service.ok("POST", "/v1/logs?source=app", lines)).not.toHaveProperty("devicesRefused");
  await service.ok("POST", "/v1/logs?source=app", line("2027-03-09T10:00:00Z", "d=ann&os=late"));
  expect((await space.profile("ann")).properties).toEqual({ os: "ios", country: "DE" });
  expect((await space.profile("bob")).properties).toEqual({ os: "_other" });

  const flood = Array.from({ length: 5000 }, (_, at) => line("2027-03-10T11:30:00Z", `d=u${at}&os=${at}`));
  await service.ok("POST", "/v1/logs?source=app", jsonLines(...flood));
  expect(await space.count({ property: { os: "_other" } })).toBe(1 + 5000 - (MAX_PROPERTY_VALUES - 3));
  expect((await space.profile("u3000")).properties).toEqual({ os: "3000" });
});
