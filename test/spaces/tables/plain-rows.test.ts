import { expect, test } from "vitest";
import { CsvSplitter } from "../../../src/spaces/tables/csv.ts";
import { cellsIn, scanPlainRows } from "../../../src/spaces/tables/plain-rows.ts";
import { seededRandom } from "../../harness/random.ts";

test("rows that pass for plain have the cells that the general splitter finds", () => {
  const random = seededRandom(1);
  const oneOf = (...choices: string[]) => choices[Math.floor(random() * choices.length)];
  const odd = () => oneOf('"a', 'a"', '"', '"a""b"', '"a\nb"', ' "a"', '"a" ', "a\rb", "a,b", '"a"b', "\n");
  const cell = () => (random() < 0.05 ? odd() : oneOf("", "a", " b ", '"a,b"', '""', "é"));
  let plain = 0;
  for (let run = 0; run < 3000; run++) {
    const width = 1 + (run % 3);
    const text = Array.from({ length: 4 }, () => Array.from({ length: width }, cell) + oneOf("\n", "\r\n")).join("");
    const rows = scanPlainRows(text, ",", width);
    if (!rows) continue;
    plain++;
    const columns = Array.from({ length: width }, (_, index) => cellsIn(rows.column(index)));
    const expected = Array.from(new CsvSplitter(",").split(text, true), (row) => row.cells);
    expect(
      columns[0].map((_, row) => columns.map((cells) => cells[row])),
      text,
    ).toEqual(expected);
  }
  expect(plain).toBeGreaterThan(1500);
});
