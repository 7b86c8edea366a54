import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cleanAddress, mayNeedCleaningAsAddress } from "../../../../src/logs/parse/records/clean.ts";
import { KeyTable } from "../../../../src/structures/key-table.ts";
import { sampleOf } from "../formats/samples.ts";
import { readLog } from "../read.ts";

const records = async (body: string) => (await readLog(body)).records;
const one = async (fields: object) => (await records(JSON.stringify({ status: 200, ...fields })))[0];

describe("text lines", () => {
  const line = (request: string, user = "-", time = "02/Jan/2027:10:00:00 +0000") =>
    `192.0.2.7 - ${user} [${time}] "${request}" 400 0 "-" "-"`;

  test("a request that is empty or is not HTTP counts, with no method and no path", async () => {
    const expected = { time: "2027-01-02T10:00:00.000Z", ip: "192.0.2.7", status: 400, bytes: 0 };
    expect(await records([line(""), line("hello\\x0A"), line("-"), line("\\x16\\x03 \\x01")].join("\n"))).toEqual(
      Array(4).fill(expected),
    );
  });

  test("spaces and escaped quotes stay inside their values", async () => {
    const [record] = await records(line('GET /a b\\"c\\xC3\\xA9 HTTP/1.1', "john doe"));
    expect(record).toMatchObject({ ip: "192.0.2.7", path: '/a b"cé', status: 400 });
    expect(record.host).toBeUndefined();
  });

  test("an identd name, a list of addresses, further values and a lost closing quote are all read", async () => {
    const { line: whole, record } = sampleOf("combined");
    const variants = [
      whole.replace("- -", "id frank"),
      whole.replace(" - -", ", 10.0.0.1 - -"),
      `${whole} "10.0.0.1" 0.2`,
      whole.slice(0, -1),
    ];
    expect(await records(variants.join("\n"))).toEqual(Array(4).fill(record));
  });

  test("one instant in two zones is one time", async () => {
    const read = await records(
      [line("", "-", "01/Jan/2027:01:15:00 +0330"), line("", "-", "31/Dec/2026:21:45:00 +0000")].join("\n"),
    );
    expect(read.map(({ time }) => time)).toEqual(Array(2).fill("2026-12-31T21:45:00.000Z"));
  });

  test("ALB: an IPv6 client loses only its port, and timings of -1 are none", async () => {
    const [record] = await records(
      sampleOf("alb").line.replace("192.0.2.7", "2001:db8:0:1:2:3:4:5").replace("0.000 0.250 0.000", "-1 -1 -1"),
    );
    expect([record.ip, record.duration, record.upstreamDuration]).toEqual([
      "2001:db8:0:1:2:3:4:5",
      undefined,
      undefined,
    ]);
  });

  test("CloudFront: agents encoded once and twice are one key, and no query leaves no question mark", async () => {
    const { header, line } = sampleOf("cloudfront");
    const read = await records(`${header}${line.replace("token=secret", "-")}\n${line.replace("%2520", "%20")}`);
    expect(read.map(({ userAgent, path }) => [userAgent, path])).toEqual(Array(2).fill(["Demo/1 (test)", "/a/b"]));
  });

  test("IIS and CloudFront lines with their usual columns need no header", async () => {
    const iis = "2027-01-01 10:00:00 10.0.0.1 GET /a - 443 - 192.0.2.7 Demo/1 - 200 0 0 15";
    const cloudfront = [
      ..."2027-01-01 10:00:00 FRA1 5 192.0.2.7 GET d1.example /a 200".split(" "),
      ...Array(24).fill("-"),
    ].join("\t");
    expect(await records(`${iis}\n${cloudfront}`)).toMatchObject([
      { duration: 0.015 },
      { host: "d1.example", bytes: 5 },
    ]);
  });
});

describe("values", () => {
  test.each([
    1798797659,
    1798797659.999,
    "1798797659999",
    "1798797659999999",
    "1798797659999999999",
    "1.798797659e9",
    "2027-01-01T10:00:59Z",
    "2027-01-01t10:00:59.999999999z",
    "2027-01-01T15:30:59+05:30",
    "2027-01-01 05:00:59,5 -0500",
    "2027/01/01 10:00:59 UTC",
    "01/JAN/2027:10:00:59 +0000",
    "Fri, 01 Jan 2027 10:00:59 GMT",
  ])("the time %s", async (time) => {
    expect((await one({ time })).time).toMatch(/^2027-01-01T10:00:59/);
  });

  test.each([
    ["time", "01/02/2027 10:00"],
    ["time", "2027-02-30T10:00:00Z"],
    ["time", "2027-01-01T10:00:00 EST"],
    ["time", "2027-01-01T10:00:00+05:80"],
    ["bytes", "1,024"],
    ["bytes", 1.5],
    ["duration", "0,25"],
    ["upstream_response_time", "0,25"],
  ])("%s of %s is refused by name", async (name, value) => {
    const { records, errors } = await readLog(JSON.stringify({ status: 200, [name]: value }));
    expect([records, errors[0].reason]).toEqual([[], expect.stringContaining(`${name} is "${value}"`)]);
  });

  test("Logpush's nanoseconds give a duration", async () => {
    const [record] = await records(
      '{"EdgeResponseStatus":200,"EdgeStartTimestamp":1798797600100000000,"EdgeEndTimestamp":1798797600123000000}',
    );
    expect(record).toEqual({ status: 200, time: "2027-01-01T10:00:00.100Z", duration: 0.023 });
  });

  test("dashes, nulls and zero times are missing values", async () => {
    expect(await one({ upstream_response_time: "-", host: null, referer: "", time: "0001-01-01T00:00:00Z" })).toEqual({
      status: 200,
    });
  });

  test("Caddy's error line for a request is not a second request", async () => {
    const { size: _, ...error } = JSON.parse(sampleOf("caddy").line);
    expect((await readLog(JSON.stringify(error))).errors[0].reason).toContain("not a request");
  });

  test.each([
    ["2001:DB8:0:0:0:0:0:1", "2001:db8::1"],
    ["[2001:db8::1]:443", "2001:db8::1"],
    ["::ffff:192.0.2.7", "192.0.2.7"],
    ["192.0.2.7:443", "192.0.2.7"],
  ])("the address %s is %s", async (ip, expected) => {
    expect((await one({ ip })).ip).toBe(expected);
  });

  test("the quick look at an address passes only what cleaning would leave alone", () => {
    const groups = fc.array(fc.constantFrom("", "0", "1", "0a", "ffff", "A", "db8"), { minLength: 2, maxLength: 9 });
    fc.assert(
      fc.property(
        fc.oneof(
          fc.ipV4(),
          fc.ipV6(),
          groups.map((each) => each.join(":")),
        ),
        (address) => {
          const table = new KeyTable();
          return mayNeedCleaningAsAddress(table, table.internText(address)) || cleanAddress(address) === address;
        },
      ),
      { numRuns: 20_000 },
    );
  });
});

describe("JSON", () => {
  test("agrees with JSON.parse, whatever the order, spacing, escapes and other members", async () => {
    const text = fc.string({
      unit: fc.oneof(
        fc.string({ unit: "binary", minLength: 1, maxLength: 1 }),
        fc.constantFrom('"', "\\", "\n", "\ud800"),
      ),
    });
    const other = fc.tuple(fc.constantFrom("a", "bb", "status2", "x".repeat(70)), fc.jsonValue());
    const members = fc.tuple(text, fc.nat(999), fc.array(other)).chain(([agent, status, others]) =>
      fc.shuffledSubarray([["userAgent", `x${agent}`], ["status", status], ...others], {
        minLength: others.length + 2,
      }),
    );
    const asAscii = (json: string) =>
      json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(members, fc.constantFrom("", " "), fc.boolean()), { minLength: 1 }),
        async (objects) => {
          // Each line comes twice, so that the second is read by the guesses that the first one left.
          const lines = [...objects, ...objects].sort().map(([pairs, gap, escaped]) => {
            const json = `{${gap}${pairs.map((pair) => pair.map((part) => JSON.stringify(part)).join(`${gap}:${gap}`)).join(`${gap},${gap}`)}${gap}}`;
            return escaped ? asAscii(json) : json;
          });
          const expected = lines
            .map((line) => JSON.parse(line))
            .map(({ status, userAgent }) => ({ status, userAgent: userAgent.toWellFormed() }));
          expect(await records(lines.join("\n"))).toEqual(expected);
        },
      ),
    );
  });

  test("names are read in any letter case", async () => {
    expect(await records('{"STATUS":200,"Path":"/a"}')).toEqual([{ status: 200, path: "/a" }]);
  });
});
