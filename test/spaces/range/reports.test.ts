import { expect, test } from "vitest";
import { ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { cellsIn, rowCounter } from "../../../src/spaces/range/reports.ts";
import { Tally } from "../../../src/spaces/range/tally.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { seededRandom } from "../../harness/random.ts";
import { randomBitmap } from "../../models/audiences/sample.ts";

function countRow(report, evaluate): number[] {
  const tally = new Tally(cellsIn(report));
  rowCounter(report, tally)(evaluate);
  return [...tally.groups.get(null)];
}

test("a year of rolling months takes a fraction of the unions that counting each would", () => {
  const random = seededRandom(1);
  const days = Array.from({ length: 394 }, () => randomBitmap(20, 5000, random));
  const windows = Array.from({ length: 365 }, (_, at) => [at, at + 30]);
  let reads = 0;
  const read = (day) => {
    reads++;
    return days[day].clone();
  };
  expect(countRow({ lists: [[...days.keys()]], windows }, read)).toEqual(
    windows.map((window) => new Set(days.slice(...window).flatMap((day) => [...day.values()])).size),
  );
  expect(reads).toBeLessThan((365 * 30) / 4);
});

test("cohorts too large to hold together are counted a few at a time, with the same result", () => {
  const random = seededRandom(2);
  const kinds = [0, 1, 2].map((kind) => randomBitmap(300_000 + kind, ROW_SPAN, random));
  const terms = Array.from({ length: 40 }, (_, at) => at % 3);
  const counts = countRow({ cohorts: terms, periods: terms, columns: 3 }, (kind) => kinds[kind].clone());
  const rowOf = (kind, row) =>
    [0, 1, 2].map((column) => (row + column < 40 ? kinds[kind].andSize(kinds[terms[row + column]]) : 0));
  expect(counts).toEqual(terms.flatMap((kind, row) => [kinds[kind].size, ...rowOf(kind, row)]));
});

test.each([undefined, 0, 2])("a funnel within %s days counts more containers than are held at once", (withinDays) => {
  const random = seededRandom(3);
  const [steps, dayCount] = [5, 6];
  const devices = Array.from({ length: 2000 }, () => Math.floor(random() * ROW_SPAN));
  const did = Array.from({ length: steps * dayCount }, () => new Set(devices.filter(() => random() < 0.4)));
  const days = Array.from({ length: dayCount }, (_, day) => Array.from({ length: steps }, (_, at) => day * steps + at));
  const depthFrom = (device: number, first: number) => {
    let step = 0;
    for (let day = first; day < dayCount && day - first <= (withinDays ?? dayCount); day++) {
      while (step < steps && did[day * steps + step].has(device)) step++;
    }
    return step;
  };
  const depths = [...new Set(devices)].map((device) => Math.max(...days.map((_, first) => depthFrom(device, first))));
  expect(countRow({ days, steps, withinDays }, (term) => Roaring.of([...did[term]]))).toEqual(
    days[0].map((step) => depths.filter((depth) => depth > step).length),
  );
});
