import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatId, parseIds } from "../../../src/spaces/devices/id-format.ts";
import { RowReader, readDay } from "../../../src/spaces/devices/import-export/row-reader.ts";
import { batchOfClaims, batchOfIds } from "../../../src/spaces/shard/batch.ts";
import { Chaskey } from "../../../src/spaces/shard/chaskey.ts";
import { plainDigits, toCell, unescapeFormula } from "../../../src/spaces/tables/cells.ts";
import { CsvSplitter } from "../../../src/spaces/tables/csv.ts";

const stringOf = (characters: string, options = {}) => fc.string({ unit: fc.constantFrom(...characters), ...options });

test("Chaskey-12 gives the published tag of the empty message", () => {
  const tag = new Uint32Array(4);
  new Chaskey(Buffer.from("00112233445566778899aabbccddeeff", "hex")).hash(new Uint8Array(), 0, 0, tag, 0);
  expect(Buffer.from(tag.buffer).toString("hex").slice(0, 16)).toBe("dd3e1849d6824555");
});

test("fingerprints and shards are a stored format, and never change", () => {
  const space = { secret: "000102030405060708090a0b0c0d0e0f", shards: 72 };
  const devices = parseIds({ idFormat: "device" }, ["1".repeat(32), `h${"1".repeat(32)}`]).packed;
  const batches = [batchOfIds(space, devices), batchOfClaims(space, [2 ** 33 + 7])];
  expect(
    batches.map(({ keys, shards }) => `${Buffer.from(keys.buffer).toString("hex")} ${shards}`),
  ).toMatchInlineSnapshot(`
    [
      "a13f41a771f6ca78c0659205000000003e09acbd7c6bc44860ceb01300000000 17,18",
      "38357761ee6f38784047057400000000 56",
    ]
  `);
});

test("every byte and the length of a message change its hash", () => {
  const chaskey = new Chaskey(new Uint8Array(16).fill(7));
  const hashes = new Set();
  let messages = 0;
  for (let length = 0; length <= 50; length++) {
    for (let one = -1; one < length; one++, messages++) {
      const hash = new Uint32Array(4);
      chaskey.hash(
        Uint8Array.from({ length }, (_, at) => +(at === one)),
        0,
        length,
        hash,
        0,
      );
      hashes.add(hash.join());
    }
  }
  expect(hashes.size).toBe(messages);
});

test("a device ID is accepted exactly when a plain pattern says so", () => {
  const pattern = /^[a-z0-9]?([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$/i;
  const uuid = fc.uuid().chain((id) => fc.constantFrom(id, id.toUpperCase(), id.replaceAll("-", "")));
  const slip = fc.tuple(fc.nat(37), fc.nat(1), stringOf("0fFgZ- \u0130\u0661\u00e1", { maxLength: 1 }));
  const id = fc
    .tuple(fc.constantFrom("", "h", "Z", "7"), uuid, slip)
    .map(([type, digits, [at, cut, put]]) => [...(type + digits)].toSpliced(at, cut, put).join(""));
  fc.assert(
    fc.property(fc.array(id), (ids) => {
      const { packed } = parseIds({ idFormat: "device" }, ids);
      const spelt = ids.map((_, index) => !packed.isEmpty(index) && formatId({ idFormat: "device" }, packed.at(index)));
      expect(spelt).toEqual(ids.map((each) => pattern.test(each) && each.replaceAll("-", "").toLowerCase()));
    }),
    { numRuns: 500 },
  );
});

test("a text ID comes back as it was, or is refused", () => {
  fc.assert(
    fc.property(fc.array(fc.string({ unit: "binary", maxLength: 60, size: "max" })), (ids) => {
      const { packed } = parseIds({ idFormat: "text" }, ids);
      const spelt = ids.map((_, index) => formatId({ idFormat: "text" }, packed.at(index)));
      expect(spelt).toEqual(ids.map((id) => (Buffer.byteLength(id) <= 128 ? id : "")));
    }),
  );
});

test("exported cells are read back alike by our splitter and by csv-parse", () => {
  const rows = fc.array(fc.array(stringOf("a\"',; =\r\n", { minLength: 1 }), { minLength: 1 }));
  fc.assert(
    fc.property(rows, fc.constantFrom("\n", "\r\n"), (table, lineEnd) => {
      const text = table.map((cells) => cells.map(toCell).join(",") + lineEnd).join("");
      const cells = Array.from(new CsvSplitter(",").split(text, true), (row) => row.cells);
      expect(cells).toEqual(parse(text, { relax_column_count: true }));
      expect(cells.map((row) => row.map(unescapeFormula))).toEqual(table);
    }),
    { numRuns: 300 },
  );
});

test("where the pieces of a long table end makes no difference", () => {
  const text = 'a,1\r\n"b\r\n""c""",2\r\n'.repeat(30_000);
  const whole = JSON.stringify([...new CsvSplitter(",").split(text, true)]);
  for (const size of [9973, 90_001]) {
    const splitter = new CsvSplitter(",");
    const rows = [];
    for (let at = 0; at < text.length; at += size)
      rows.push(...splitter.split(text.slice(at, at + size), at + size >= text.length));
    expect([rows.at(-1).line, JSON.stringify(rows) === whole]).toEqual([89_999, true]);
  }
});

test("any bytes give rows or a refusal, never a crash", async () => {
  const words = [
    "id",
    "offset",
    "first_seen",
    ",",
    ";",
    "\t",
    " ",
    '"',
    "\n",
    "\r",
    "7",
    "1.000",
    "2026-13-01",
    "1/2/2026",
    "\0",
    "é",
  ];
  const text = fc.array(fc.constantFrom(...words, "a".repeat(32), "9999999999999", "2026-01-01T25:00Z"), {
    maxLength: 60,
    size: "max",
  });
  await fc.assert(
    fc.asyncProperty(text, fc.constantFrom("device", "text", "offset"), async (parts, idFormat) => {
      const reader = new RowReader({ space: { idFormat, capacity: 100, timeZone: "UTC" }, nowMs: 2e12 });
      try {
        for await (const rows of reader.chunks([Buffer.from(parts.join(""))])) {
          for (const { offset } of rows) expect(Number.isInteger(offset) && offset < 100).toBe(true);
        }
      } catch (error) {
        expect(error).toMatchObject({ name: "TableError" });
      }
    }),
    { numRuns: 500 },
  );
});

test.each([
  ["2026-03-04 23:59:59", "2026-03-04"],
  ["2026-03-04T03:00:00Z", "2026-03-03"],
  ["2026-03-04 06:00:00.123+01", "2026-03-04"],
  ["1772593200", "2026-03-03"],
  ["1772593200000", "2026-03-03"],
  ["20260304", "2026-03-04"],
  ["March 4, 2026", "2026-03-04"],
  ["04-MAR-2026", "2026-03-04"],
  ["3/24/2026 1:05 PM", "2026-03-24"],
  ["24/3/2026", "2026-03-24"],
  ["3/4/2026", /2026-04-03 or 2026-03-04/],
  ["3/4/26", /not a date/],
  ["46085", /not a date/],
  ["2026-02-30T00:00:00Z", /not a date/],
  ["2031-01-01", /future/],
])("first_seen %s in New York is %s", (cell, expected) => {
  const day = readDay(cell, "America/New_York", Date.parse("2027-01-02"));
  expect(day).toEqual(typeof expected === "string" ? expected : { reason: expect.stringMatching(expected) });
});

test("separators in an offset are read only where they cannot be a decimal mark", () => {
  const cells = ["1,234", "1.234", "1.234.567", "1 234", "12.0", "12.5", "1,23"];
  expect(cells.map((cell) => plainDigits(cell, ","))).toEqual([
    "1234",
    "1.234",
    "1234567",
    "1234",
    "12",
    "12.5",
    "1,23",
  ]);
  expect(["1.234000E+03", "1.2E+03"].map((cell) => plainDigits(cell, ","))).toEqual(["1234", "1.2E+03"]);
  expect(cells.slice(0, 2).map((cell) => plainDigits(cell, ";"))).toEqual(["1,234", "1234"]);
});
