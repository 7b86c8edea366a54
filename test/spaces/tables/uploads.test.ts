import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { Client } from "../../../src/client/index.ts";
import { IMPORT_CHUNK_ROWS } from "../../../src/platform/limits/devices.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { ADMIN_TOKEN } from "../../harness/service.ts";
import { deviceId } from "../../models/ids/stream.ts";
import { A, B, makeSpace } from "../space-client.ts";

const service = serviceForFile();
let client: Client;
beforeAll(() => {
  client = new Client({ url: service.url, token: ADMIN_TOKEN });
});

const TEXT = { idFormat: "text", capacity: 1e6 };
const BOTH = ["u-1001", "u-1002"];
const COHORT = "email,distinct_id,name\nann@example.com,u-1001,Ann\nbob@example.com,u-1002,Bob\n";
const NO_HEADER = "u-1001,Ann\nu-1002,Bob\n";
const TODAY = new Date().toISOString().slice(0, 10);
const ROUTES = [
  ["PUT", "/sets/s"],
  ["PUT", `/activity/${TODAY}`],
  ["POST", "/ids/import"],
];

test.each([
  [COHORT, "", BOTH],
  [COHORT, "column=Email", ["ann@example.com", "bob@example.com"]],
  [COHORT, "column=3", ["Ann", "Bob"]],
  [NO_HEADER, "column=1", BOTH],
  ["Ann\tu-1001\nBob\tu-1002", "column=2", BOTH],
  ["Lapsed, in March\n\nName;Customer No.\nAnn;u-1001\nBob;u-1002", "column=customer+no", BOTH],
  ["User IDs\nname,user_id\nAnn,u-1001\nBob,u-1002", "", BOTH],
  ["Devices, 2026\n\nname,user_id\nAnn,u-1001\nBob,u-1002", "", BOTH],
  ["name, id\nAnn, u-1001\nBob, u-1002", "", BOTH],
  ["id,user_id\na,u-1001\nb,u-1002", "column=user_id", BOTH],
  ["customer_id\nu-1001\nu-1002", "", BOTH],
  ["u-1001,,\n,,\nu-1002,,\n", "", BOTH],
  ["admin\nuser\n", "", ["admin", "user"]],
  ["auth0|1001\ngoogle-oauth2|1002\n", "", ["auth0|1001", "google-oauth2|1002"]],
])("%j with %j gives the same IDs to a set, a day and an import", async (body, query, ids) => {
  for (const [method, path] of ROUTES) {
    const space = await makeSpace(service, TEXT);
    await space.ok(method, `${path}?${query}`, body);
    expect(await space.members({ all: true })).toEqual(ids);
  }
});

test.each([
  [NO_HEADER, "", /"u-1001", "Ann". Say which column has the IDs: add column=/],
  ["u-1001|Ann\nu-1002|Bob", "", /which column/],
  ["Lapsed users\n\nu-1001;Ann\nu-1002;Bob", "", /Line 3 has "u-1001", "Ann"/],
  ["u-1001,ID\nu-1002,DE", "", /which column/],
  ["ann,user\nbob,admin", "", /which column/],
  [COHORT.replace("distinct_id", "customer"), "", /"email", "customer", "name"/],
  ["id,distinct_id\n1,u-1001", "", /id and distinct_id mean the same.*column=/],
  [COHORT, "column=customer", /no column "customer".*"email", "distinct_id", "name"/],
  [NO_HEADER, "column=3", /no column "3"/],
  ["user_id\n1.23457E+17\n1.23457E+17\n9.91214E+15\n", "", /line 2.*spreadsheet has rounded/],
  ['name;id\nAnn;"1,23457E+17"', "", /line 2.*spreadsheet has rounded/],
  ["id,name\nTotal,", "", /line 2.*looks like a total/],
  ["name,id\nAnn, u-1001", "", /line 2.*spaces around it/],
])("%j with %j is refused everywhere, and stores nothing", async (body, query, cause) => {
  const space = await makeSpace(service, TEXT);
  for (const [method, path] of ROUTES) {
    const refusal = await space.refusal(method, `${path}?${query}`, body);
    expect([refusal.slice(0, 3), refusal]).toEqual(["400", expect.stringMatching(cause)]);
  }
  expect(await space.count({ all: true })).toBe(0);
});

test("a table of device IDs without a header needs column= too, and ignore= for a number that may be the offset", async () => {
  const space = await makeSpace(service);
  expect(await space.refusal("PUT", "/sets/s", `Ann,${A}\nBob,${B}`)).toMatch(/which column/);
  expect(await space.ok("PUT", "/sets/s?column=2", `Ann,${A}\nBob,${B}`)).toMatchObject({ count: 2 });
  expect(await space.refusal("POST", "/ids/import?column=2", `7,${A}`)).toMatch(/column 1 may be the offset.*ignore=1/);
  expect(await space.ok("POST", "/ids/import?column=2&ignore=1", `7,${A}`)).toMatchObject({ unchanged: 1 });
});

test("a set of IDs that look like a table uploads again from its export", async () => {
  const space = await makeSpace(service, TEXT);
  for (const ids of [["a,1", "b,2"], ["email"], ["a;", "b;"]]) {
    await space.ok("DELETE", "/sets/from");
    await space.ok("POST", "/sets/from/add", { ids });
    await space.ok("PUT", "/sets/to", await space.bytes("/sets/from"));
    expect(await space.members({ set: "to" })).toEqual(ids);
  }
});

test("an export of a space with opt-outs and erasures uploads as the set of its IDs", async () => {
  const space = await makeSpace(service, TEXT);
  await space.ok("PUT", "/sets/s", "id,offset,first_seen,edgetally_state\n,,,opt_out_hash:x:y\nann,0,,\n,1,,erased\n");
  expect(await space.members({ set: "s" })).toEqual(["ann"]);
});

/** What a user can tell of an import: its reply or refusal, and the table afterwards. */
async function outcomeOf(idFormat: string, table: string, options: object) {
  const { name, ok } = await makeSpace(service, { idFormat, capacity: 1e6 });
  const space = client.space(name);
  const reply = await space.importIds(table, options).catch(({ status, problem }) => ({ status, ...problem }));
  const { imported, unchanged, rejected, errors, status } = reply;
  const stored = await ok("GET", "/ids/export");
  return { imported, unchanged, rejected, errors, status, stored, ignored: status ? [] : reply.ignoredColumns };
}

test.each([
  ["id,orders_2024\nann,7\nbob,8\ncy,9\n", { ignore: "orders_2024" }, "ann,0,\nbob,1,\ncy,2,\n"],
  ['id,offset,note\nann,1,"one\ntwo,7\nthree"\nbob,2,\n', {}, "ann,1,\nbob,2,\n"],
  ["id,offset\nann,\nbob,0\ncy,1\n", {}, "bob,0,\ncy,1,\nann,2,\n"],
  ["Ann,ann\nBob,bob\nCy,cy\n", { column: "2" }, "ann,0,\nbob,1,\ncy,2,\n"],
])("%j is imported in parts as in one", async (table, options, rows) => {
  const whole = await outcomeOf("text", table, options);
  expect(whole).toMatchObject({ rejected: 0, stored: `id,offset,first_seen\n${rows}` });
  expect(await outcomeOf("text", table, { ...options, partBytes: 16 })).toEqual(whole);
});

test("any table gives the same result in parts as in one", async () => {
  const oddIds = ["id", "null", "", " x", '"a\nb,5"', '"open', '"Big" sale', "'=1", "é", '"a;b"', "1.2E+17", '"1,234"'];
  const cells = {
    offset: fc.oneof({ weight: 5, arbitrary: fc.nat(30).map(String) }, fc.constantFrom("", "NULL", "x", '"1,000"')),
    first_seen: fc.constantFrom("2026-03-04", "", "4 Mar 2026", "01/02/2026", '"March 4, 2026"'),
    orders_2024: fc.constantFrom("9", "", '"one\r\ntwo,7\nid,offset"', '5" screen', "a,b"),
  };
  const tables = fc
    .record({
      idFormat: fc.constantFrom("text", "device", "offset"),
      names: fc.shuffledSubarray(Object.keys(cells)),
      head: fc.constantFrom("header", "header", "title", "none"),
      delimiter: fc.constantFrom(",", ";", "\t"),
      lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
    })
    .chain(({ idFormat, names, head, delimiter, lineEnd }) => {
      const spell = { text: (n) => `u-${n}`, device: deviceId, offset: String }[idFormat];
      const id = fc.oneof({ weight: 4, arbitrary: fc.nat(20).map(spell) }, fc.constantFrom(...oddIds));
      const header = ["Device ID", ...names];
      const row = fc.oneof(
        { weight: 8, arbitrary: fc.tuple(id, ...names.map((name) => cells[name])) },
        fc.constantFrom(header, []),
      );
      const above = { header: [header], title: [["Report of 2026"], [], header], none: [] }[head];
      const text = (rows) => [...above, ...rows].map((each) => each.join(delimiter)).join(lineEnd);
      return fc.tuple(fc.constant(idFormat), fc.array(row, { minLength: 4, maxLength: 12 }).map(text));
    });
  await fc.assert(
    fc.asyncProperty(tables, fc.integer({ min: 1, max: 80 }), async ([idFormat, table], partBytes) => {
      const options = { ignore: "orders_2024" };
      expect(await outcomeOf(idFormat, table, { ...options, partBytes })).toEqual(
        await outcomeOf(idFormat, table, options),
      );
    }),
    { numRuns: 25, seed: 1 },
  );
});

test.each([
  ["text", true, (n) => `u-${n}`],
  ["device", false, (n) => (n > 5 ? deviceId(n - 6).toUpperCase() : deviceId(n))],
  ["offset", true, (n) => (n > 5 ? `0${n - 6}` : n)],
])("a dry run in parts finds the conflicts that one request finds, in a %s space", async (idFormat, assign, spell) => {
  const { name, ok } = await makeSpace(service, { idFormat, capacity: 1e6 });
  await ok("POST", "/ids/import", `id,offset\n${spell(1)},1`);
  await ok("PATCH", "", { assign });
  const row = fc.tuple(
    fc.nat(11).map(spell),
    fc.oneof({ weight: 4, arbitrary: fc.nat(6) }, fc.constantFrom("", "NULL", "x")),
    fc.constantFrom("", "", "", "2026-03-04", "never"),
  );
  const outcome = async (table, options) => {
    const { errors, ...counts } = await client.space(name).importIds(table, { dryRun: true, ...options });
    return { ...counts, lines: errors.map(({ line }) => line) };
  };
  await fc.assert(
    fc.asyncProperty(fc.array(row, { minLength: 8, maxLength: 14 }), fc.nat(120), async (rows, partBytes) => {
      const table = `id,offset,first_seen\n${spell(1)},1,\n${rows.join("\n")}`;
      expect(await outcome(table, { partBytes })).toEqual(await outcome(table, {}));
    }),
    { numRuns: 12 },
  );
});

test("a dry run in parts rejects an offset for an ID that an earlier part gave without one", async () => {
  const { name, ok } = await makeSpace(service, TEXT);
  await ok("POST", "/ids/import", "id,offset\nold,7");
  const unnumbered = Array.from({ length: IMPORT_CHUNK_ROWS }, (_, at) => `u-${at},\n`).join("");
  const table = `id,offset\nold,\n${unnumbered}old,7\nu-0,900000\n`;
  const whole = await client.space(name).importIds(table, { dryRun: true });
  expect(whole.errors).toEqual([{ line: IMPORT_CHUNK_ROWS + 4, reason: "the ID has another offset already" }]);
  expect(await client.space(name).importIds(table, { dryRun: true, partBytes: 100_000 })).toEqual(whole);
});

test("a compressed table goes whole, and one that a proxy refuses goes in smaller parts", async () => {
  const table = `id,offset\n${Array.from({ length: 40 }, (_, at) => `u-${at},${at}\n`).join("")}`;
  const { name } = await makeSpace(service, TEXT);
  const behindProxy = new Client({
    url: service.url,
    token: ADMIN_TOKEN,
    fetch: async (url, init) => (init.body?.length > 100 ? new Response("", { status: 413 }) : fetch(url, init)),
  }).space(name);
  expect(await behindProxy.importIds(table)).toMatchObject({ imported: 40, rejected: 0 });
  expect(await client.space(name).importIds(gzipSync(table), { partBytes: 10 })).toMatchObject({ unchanged: 40 });
  const ids = Array.from({ length: 40 }, (_, at) => (at === 33 ? "" : `u-${at}`));
  expect(await behindProxy.resolve(ids)).toMatchObject({
    offsets: ids.map((id, at) => (id ? at : null)),
    errors: [{ index: 33 }],
  });
});

test("an upload that is refused for one line leaves none of the others behind as devices", async () => {
  const space = await makeSpace(service, TEXT);
  expect(await space.refusal("PUT", "/sets/s", "123456\n1.23457E+17\n")).toMatch(/^400 .*line 2/);
  expect(await space.count({ all: true })).toBe(0);
});
