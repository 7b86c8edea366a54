import fc from "fast-check";
import { expect, test } from "vitest";
import { readLog } from "../read.ts";

const TIME = "2027-01-01T10:00:00.000Z";
const LINE = '192.0.2.7 - - [01/Jan/2027:10:00:00 +0000] "GET /a HTTP/1.1" 404 512';
const RECORD = { time: TIME, ip: "192.0.2.7", method: "GET", path: "/a", status: 404, bytes: 512 };
const TIMELESS = { logFormat: "$status $request_uri" };
const read = (lines: unknown[], settings = {}) =>
  readLog(lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line))).join("\n"), settings);

test.each([
  ["Vector", { file: "/var/log/a", host: "web-1", message: LINE, timestamp: "2027-01-01T11:11:11Z" }],
  ["Fluent Bit", { date: 1798801871.25, log: LINE }],
  ["Docker's file inside Fluent Bit", { date: 1, log: JSON.stringify({ log: `${LINE}\n`, stream: "stdout" }) }],
  ["a wrapper with a status of its own", { status: "info", message: LINE }],
  ["Fastly's classic prefix", `<134>2027-01-01T11:11:11Z cache-fra1 edgetally[62959]: ${LINE}`],
  ["RFC 3164", `<190>Jan  1 11:11:11 web-1 nginx: ${LINE}`],
  ["RFC 5424", `<190>1 2027-01-01T11:11:11Z web-1 nginx - - - ${LINE}`],
  ["RFC 5424 with data", `<190>1 2027-01-01T11:11:11Z web-1 nginx 1 - [a b="\\"] c"][d] \ufeff${LINE}`],
  ["the journal's JSON", { __REALTIME_TIMESTAMP: "1798801871000000", _HOSTNAME: "web-1", MESSAGE: LINE }],
  ["Cloud Logging", { insertId: "a", textPayload: LINE, timestamp: "2027-01-01T11:11:11Z" }],
  ["colours inside Docker's file", { log: `\x1b[32m${LINE}\x1b[0m\n` }],
  ["syslog inside Vector", { message: `<190>Jan  1 11:11:11 web-1 nginx: ${LINE}` }],
])("a line in %s keeps its own time and has no host", async (_, line) => {
  expect(await read([line])).toMatchObject({ records: [RECORD], errors: [] });
  expect((await read([line])).records[0].host).toBeUndefined();
});

test.each([
  [{ date: 1798797600, log: "200 /a" }],
  [{ date: 1798797600000, log: "200 /a" }],
  [{ date: "2027-01-01 10:00:00.000000", log: "200 /a" }],
  [{ message: "200 /a", timestamp: "2027-01-01T10:00:00.000000123Z" }],
  [{ date: 1798801871, log: JSON.stringify({ log: "200 /a\n", time: TIME }) }],
  [{ __REALTIME_TIMESTAMP: "1798797600000000", MESSAGE: "200 /a" }],
  ["2027-01-01T10:00:00Z stdout F 200 /a"],
  ["2027-01-01T11:00:00+01:00 web-1 nginx[1]: 200 /a"],
  ["<134>2027-01-01T10:00:00Z cache-fra1 edgetally[1]: 200 /a"],
])("a line with no time takes the nearest wrapper's: %j", async (line) => {
  expect((await read([line], TIMELESS)).records).toEqual([{ time: TIME, status: 200, path: "/a" }]);
});

test("JSON whose time Fluent Bit moved into `date` has it back, and one line's time is not lent to the next", async () => {
  const lines = [{ date: 1798797600, status: 200 }, { status: 201 }, { date: "soon", status: 202 }];
  expect((await read(lines)).records).toEqual([{ time: TIME, status: 200 }, { status: 201 }, { status: 202 }]);
});

test("the shippers' Apache parsers call the client `host`, which is not a domain", async () => {
  const parsed = { host: "192.0.2.7", method: "GET", path: "/a" };
  const fluent = { ...parsed, date: 1798797600, code: "404", size: "512" };
  const vector = {
    ...parsed,
    timestamp: TIME,
    message: "GET /a HTTP/1.1",
    protocol: "HTTP/1.1",
    status: 404,
    size: 512,
  };
  for (const line of [fluent, vector]) expect((await read([line])).records).toEqual([RECORD]);
  expect((await read([{ ...vector, host: "a.example" }])).records[0].host).toBe("a.example");
  expect((await read([{ host: "192.0.2.7", status: 200 }])).records).toEqual([{ host: "192.0.2.7", status: 200 }]);
});

test("further lines in one wrapper are reported", async () => {
  const { records, errors } = await read([{ message: `${LINE}\n${LINE}` }, { message: `${LINE}\r\n\n` }]);
  expect([records, errors]).toEqual([
    [RECORD, RECORD],
    [{ line: 1, reason: expect.stringContaining("several lines") }],
  ]);
});

test("an application's own log is not taken for a request", async () => {
  const { records, errors } = await read([{ code: 13, message: "disk full" }, { code: 200 }, { status: "info" }]);
  expect([records, errors.length]).toEqual([[], 3]);
});

test.each([
  ["the same zone as its syslog", "2027-01-01T05:00:00.3-05:00", "05:00:00.000", 250],
  ["UTC, unlike its syslog", "2027-01-01T11:00:00.3+01:00", "10:00:00.000", 250],
  ["its syslog's zone, with a request of two hours", "2027-01-01T13:00:00+0100", "11:00:00.000", 7_200_000],
])("the local time of HAProxy in %s", async (_, logged, clock, ms) => {
  const line = `${logged} lb haproxy[1]: 192.0.2.7:1 [01/Jan/2027:${clock}] a b/c 0/0/0/1/${ms} 200 5 - - ---- 1/1/1/1/0 0/0 "GET /"`;
  for (const settings of [{}, { logFormat: "option httplog" }])
    expect((await read([line], settings)).records[0].time).toBe(TIME);
});

test("a part of a line that a container runtime has split is refused", async () => {
  const { records, errors } = await read([`${TIME} stdout P ${LINE.slice(0, -1)}`]);
  expect([records, errors[0].reason]).toEqual([[], expect.stringContaining("split")]);
});

test("a format that spells out a syslog prefix still reads it", async () => {
  const spelt = await read(["<134>a.example web: 200 /a"], { logFormat: "<134>$host $hostname: $status $request_uri" });
  expect(spelt.records).toEqual([{ host: "a.example", status: 200, path: "/a" }]);
});

test("a damaged prefix spoils no other line", async () => {
  const prefix = fc.string({ unit: fc.constantFrom(...'<>1 -[]"\\:a\t|\x1b'), maxLength: 30 });
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(
        "<",
        "<1>",
        "<13>1 ",
        "<13>1 - - - - - [",
        "\x1b[",
        "Jan 1 10:00:00",
        `${TIME} stdout `,
        "[pod/",
        "1\t\thttp.log.",
      ),
      prefix,
      async (start, rest) => {
        const { records, errors } = await read([start + rest, LINE]);
        expect(records).toEqual([RECORD]);
        expect(errors.filter(({ line }) => line !== 1)).toEqual([]);
      },
    ),
    { numRuns: 500 },
  );
});
