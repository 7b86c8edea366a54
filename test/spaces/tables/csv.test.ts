import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { plainDigits, toCell, unescapeFormula } from "../../../src/spaces/tables/cells.ts";
import { CsvSplitter } from "../../../src/spaces/tables/csv.ts";

const stringOf = (characters: string, options = {}) => fc.string({ unit: fc.constantFrom(...characters), ...options });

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
