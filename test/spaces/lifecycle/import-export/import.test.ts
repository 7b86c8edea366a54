import { gzipSync } from "node:zlib";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { IMPORT_CHUNK_ROWS } from "../../../../src/platform/limits/devices.ts";
import { serviceForFile } from "../../../harness/hooks.ts";
import { deviceIds } from "../../../models/ids/stream.ts";
import { A, B, C, D, E, makeSpace } from "../../space-client.ts";

const service = serviceForFile();

const THREE_SHARDS = { capacity: 375_000_000 };
const HEADER = "id,offset,first_seen\n";
const table = (...rows: unknown[][]) => HEADER + rows.map((row) => `${row.join(",")}\n`).join("");

test("an imported ID resolves to its offset, and a new ID gets the next one", async () => {
  const space = await makeSpace(service);
  expect(await space.import(`${A},7`)).toEqual({ imported: 1, unchanged: 0, rejected: 0, errors: [] });
  expect(await space.resolve([A, B, A])).toMatchObject({ offsets: [7, 8, 7], created: 1 });
  expect(await space.audit()).toMatchObject({ highWater: 9, assigned: 2, gaps: 7 });
});

test("one row more than a chunk, in no order, is found both ways after a restart", async () => {
  const space = await makeSpace(service, THREE_SHARDS);
  const ids = deviceIds(100, IMPORT_CHUNK_ROWS + 1);
  const offsets = ids.map((_, index) => ((index * 7919) % ids.length) * 3);
  const csv = table(...ids.map((id, index) => [id, offsets[index], ""]));
  expect(await space.import(gzipSync(csv))).toMatchObject({ imported: ids.length, rejected: 0 });
  await service.restart();
  const before = await space.audit();
  expect(await space.lookup([...ids, C])).toEqual([...offsets, null]);
  expect(await space.reverse([...offsets, 1])).toEqual([...ids, null]);
  expect([before.assigned, (await space.audit()).highWater]).toEqual([ids.length, before.highWater]);
  expect((await space.export()).split("\n").sort()).toEqual(csv.split("\n").sort());
});

test("conflicts in either direction are reported by line, and a dry run says the same and stores nothing", async () => {
  const space = await makeSpace(service, THREE_SHARDS);
  await space.import(table([A, 10]));
  const [leased] = (await space.resolve([B])).offsets;
  const rows = [
    [A, 10],
    [A, 3],
    [C, 10],
    [C, leased],
    [B, leased],
    [C, 20],
    [C, 20],
    [C, 21],
    [D, 20],
    [D, 21],
    [E],
    [E],
  ];
  const csv = table(...rows, ["nonsense", 30], [E, 4e8], [E, "", "2026-02-30"]);
  const dry = await space.import(csv, "?dryRun=true");
  expect([await space.lookup([C, D, E]), (await space.audit()).highWater]).toEqual([[null, null, null], 12]);
  expect(await space.import(csv)).toEqual(dry);
  expect(dry).toMatchObject({ imported: 3, unchanged: 4, rejected: 8 });
  expect(dry.errors.map(({ line, reason }) => `${line}: ${reason}`)).toEqual([
    "3: the ID has offset 10 already",
    "4: offset 10 belongs to another ID",
    expect.stringMatching(/^5: offset 11 was leased/),
    "9: the ID has offset 20 already",
    "10: offset 20 belongs to another ID",
    expect.stringMatching(/^14: the ID is not a device ID/),
    expect.stringMatching(/^15: .*capacity/),
    expect.stringMatching(/^16: first_seen "2026-02-30" is not a date/),
  ]);
  expect(await space.lookup([A, B, C, D, E])).toEqual([10, 11, 20, 21, 22]);
});

test("an import that fails at any step can be sent again, cut another way", async () => {
  const steps = ["SPACE.setAsideBelow", "SHARD.claim", "SHARD.bind", "RANGE.change"];
  for (const [call, when] of steps.flatMap((step) => ["before", "after"].map((each) => [step, each]))) {
    const space = await makeSpace(service, THREE_SHARDS);
    const rows = deviceIds(0, 30).map((id, index) => [id, index * 9000, "2026-03-04"]);
    await service.setFaults([{ call, when, times: 1, retryable: false }]);
    expect((await space.request("POST", "/ids/import", table(...rows))).status).toBe(503);
    for (const part of [rows.slice(11), rows.slice(0, 11)])
      expect((await space.import(table(...part))).rejected).toBe(0);
    expect(await space.export()).toBe(table(...rows));
    expect((await space.audit()).assigned).toBe(30);
  }
});

test("an offset that was claimed for an ID which then got another is not shown, and is freed by the next try", async () => {
  const space = await makeSpace(service);
  await service.setFaults([{ call: "SHARD.bind", when: "before", times: 1, retryable: false }]);
  await space.request("POST", "/ids/import", table([A, 7]));
  expect([(await space.resolve([A])).offsets, await space.reverse([7])]).toEqual([[8], [null]]);
  expect((await space.import(table([A, 7]))).errors).toEqual([{ line: 2, reason: "the ID has offset 8 already" }]);
  expect((await space.import(table([B, 7]))).imported).toBe(1);
  expect(await space.reverse([7, 8])).toEqual([B, A]);
});

test("two imports that want the same offsets, beside live traffic, leave the mapping one to one", async () => {
  const space = await makeSpace(service, THREE_SHARDS);
  await space.ok("PATCH", "", { offsetFloor: 1000 });
  const ids = deviceIds(0, 900);
  const files = [0, 300].map((first) => table(...ids.slice(first, first + 600).map((id, index) => [id, index])));
  await service.setFaults([
    { call: "SHARD.resolve", when: "delay", delayMs: 60 },
    { call: "SHARD.(bind|claim)", when: "delay", delayMs: 40, chance: 0.7 },
  ]);
  const [first, second] = await Promise.all([
    ...files.map((file) => space.import(file)),
    space.resolve(ids.filter((_, index) => index % 3 === 0)),
  ]);
  const offsets = await space.lookup(ids);
  const mapped = offsets.filter((offset) => offset !== null);
  expect(await space.reverse(mapped)).toEqual(ids.filter((_, index) => offsets[index] !== null));
  expect(first.imported + second.imported).toBe(mapped.filter((offset) => offset < 1000).length);
  expect((await space.audit()).assigned).toBe(mapped.length);
});

test.each(
  Object.entries({
    "semicolons, a BOM and CRLF": `\ufeffID;Offset;First Seen\r\n${A};7;04.03.2026\r\n\r\n;;\r\n${B};1.234.567;\r\n`,
    "a title, tabs and other columns": `Devices, 2026\n\nmodel\tfirst_seen\tdevice_id\toffset\nx\t4 Mar 2026\t${A}\t7.0\ny\tNULL\t${B}\t1234567`,
    "quotes and spaces": `"id","offset","first_seen"\n" ${A.toUpperCase()} ","7","2026-03-03T23:30:00Z"\n${B},"1,234,567",`,
    "no header": `${A} 7 1772600000\r${B} 1234567\r`,
    "joined files": `${HEADER}${A},7,2026/3/4 10:00\n${HEADER}${B},1234567,\\N\n`,
  }),
)("a table with %s gives the same as a clean one", async (_, csv) => {
  const space = await makeSpace(service, { capacity: 5e6, timeZone: "Asia/Tokyo" });
  expect(await space.import(csv)).toMatchObject({ imported: 2, rejected: 0 });
  expect(await space.export()).toBe(table([A, 7, "2026-03-04"], [B, 1234567, ""]));
});

test.each([
  ["a misnamed offset column", `id,number\n${A},7`, /number may be the offset/],
  ["an empty file", "", /empty/],
  ["NaN for an offset", table([A, "NaN"]), /line 2.*"NaN"/],
  ["a header of other names", `token,visits\n${A},7`, /Line 1 looks like a header/],
  ["two ID columns", `id,device_id\n7,${A}`, /id and device_id mean the same/],
  ["an ambiguous date", table([A, 7, "01/02/2026"]), /line 2.*dateOrder/],
  ["an offset that a spreadsheet rounded", table([A, "1.2E+07"]), /line 2.*"1.2E\+07"/],
  ["a quote that never closes", table([`"${A}`, 7]), /line 2.*quote/],
  ["UTF-16", Buffer.from(`\ufeff${table([A, 7])}`, "utf16le"), /UTF-8/],
  ["another kind of file", '{"ids": []}', /No row could be read/],
  ["a body that is cut short", gzipSync(table([A, 7])).subarray(0, 40), /cut short/],
])("%s is refused with the cause", async (_, csv, cause) => {
  const space = await makeSpace(service, { capacity: 5e7 });
  const { status, body } = await space.request("POST", "/ids/import", csv);
  expect([status < 500, body.detail]).toEqual([true, expect.stringMatching(cause)]);
  expect((await space.audit()).highWater).toBe(0);
});

test("a row without an offset takes none that a later chunk of the file wants", async () => {
  const space = await makeSpace(service, { capacity: 1e6 });
  const pairs = deviceIds(100, IMPORT_CHUNK_ROWS + 5).map((id, offset) => [id, offset]);
  expect(await space.import(table([A], ...pairs))).toMatchObject({ imported: pairs.length + 1, rejected: 0 });
  expect(await space.lookup([A])).toEqual([pairs.length]);
});

test("options settle what is ambiguous", async () => {
  const space = await makeSpace(service);
  const reply = await space.import(`id,visits,first_seen\n${A},7,01/02/2026`, "?ignore=visits&dateOrder=mdy");
  expect([reply.ignoredColumns, await space.export()]).toEqual([["visits"], table([A, 0, "2026-01-02"])]);
});

test("text IDs come through an export and an import unchanged, and a spreadsheet runs none", async () => {
  const [from, to] = [await makeSpace(service, { idFormat: "text" }), await makeSpace(service, { idFormat: "text" })];
  const ids = ["id", "=1+1", "'=1+1", "@a", "+15551234", 'say "hi", twice', "two\nlines", "cr\r", " a ", "名前"];
  const { offsets } = await from.resolve(ids);
  const csv = await from.export();
  expect(csv).not.toMatch(/^"?[=@]/m);
  expect(await to.import(csv)).toMatchObject({ imported: ids.length, rejected: 0 });
  expect(await to.lookup(ids)).toEqual(offsets);
  expect((await to.import("id\nplain\n padded ")).errors).toMatchObject([{ line: 3 }]);
});

test("an offset space imports its integers, and exports a part of them", async () => {
  const space = await makeSpace(service, { idFormat: "offset", capacity: 9e9 });
  const reply = await space.import(table([8589934598, "", "2026-01-01"], [6, 6], [4294967302], [7, 8]));
  expect(reply).toMatchObject({ imported: 3, errors: [{ line: 5 }] });
  expect(await space.ok("GET", "/ids/export?from=7&to=8589934599")).toBe(
    table([4294967302, 4294967302, ""], [8589934598, 8589934598, "2026-01-01"]),
  );
});

test("an export from above its end is refused, but one that has only reached its end is empty", async () => {
  const space = await makeSpace(service, { capacity: 1000 });
  const exported = (query: string) => space.request("GET", `/ids/export?${query}`);
  expect((await exported("from=8&to=7")).body).toMatchObject({ status: 400, detail: "from (8) is above to (7)." });
  for (const query of ["from=7&to=7", "from=2000"]) expect((await exported(query)).body).toBe(HEADER);
});

test("an export that fails is an error, or once it has begun a file that CSV readers refuse", async () => {
  const space = await makeSpace(service);
  await space.import(table([A, 0], [B, 2 ** 26]));
  await service.setFaults([{ call: "RANGE.marked .*/0", when: "before" }]);
  expect((await space.request("GET", "/ids/export")).status).toBe(503);
  await service.setFaults([{ call: "RANGE.marked .*/1", when: "before" }]);
  const partial = await space.export();
  expect(partial).toContain(`${A},0,\n"EXPORT FAILED`);
  expect(() => parse(partial)).toThrow("Quote Not Closed");
  expect((await space.import(partial)).rejected).toBe(1);
});

test("a dry run in an offset space counts an ID once, though it comes again in a later chunk", async () => {
  const space = await makeSpace(service, { idFormat: "offset" });
  const csv = `id\n${Array.from({ length: 30_000 }, (_, row) => row % 25_000).join("\n")}`;
  const reply = { imported: 25_000, unchanged: 5000, rejected: 0, errors: [] };
  expect([await space.import(csv, "?dryRun=true"), await space.import(csv)]).toEqual([reply, reply]);
});
