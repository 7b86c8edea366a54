import { expect, test } from "vitest";
import { ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { countCohorts, countWindows } from "../../../src/spaces/range/reports.ts";
import { seededRandom } from "../../harness/random.ts";
import { randomBitmap } from "../../models/audiences/sample.ts";

test("a year of rolling months takes a fraction of the unions that counting each would", () => {
  const random = seededRandom(1);
  const days = Array.from({ length: 394 }, () => randomBitmap(20, 5000, random));
  const windows = Array.from({ length: 365 }, (_, at) => [at, at + 30]);
  const counts = new Float64Array(365);
  let reads = 0;
  const read = (day) => {
    reads++;
    return days[day].clone();
  };
  countWindows([...days.keys()], windows, read, counts);
  expect([...counts]).toEqual(
    windows.map((window) => new Set(days.slice(...window).flatMap((day) => [...day.values()])).size),
  );
  expect(reads).toBeLessThan((365 * 30) / 4);
});

test("cohorts too large to hold together are counted in turns, with the same result", () => {
  const random = seededRandom(2);
  const kinds = [0, 1, 2].map((kind) => randomBitmap(300_000 + kind, ROW_SPAN, random));
  const terms = Array.from({ length: 40 }, (_, at) => at % 3);
  const counts = new Float64Array(40 * 4);
  countCohorts({ cohorts: terms, periods: terms, columns: 3 }, (kind) => kinds[kind].clone(), counts);
  const rowOf = (kind, row) =>
    [0, 1, 2].map((column) => (row + column < 40 ? kinds[kind].andSize(kinds[terms[row + column]]) : 0));
  expect([...counts]).toEqual(terms.flatMap((kind, row) => [kinds[kind].size, ...rowOf(kind, row)]));
});
