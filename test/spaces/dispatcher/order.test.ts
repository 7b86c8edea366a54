import fc from "fast-check";
import { expect, test } from "vitest";
import { runsAt } from "../../../src/spaces/dispatcher/order.ts";
import { noOutcomes } from "../../../src/spaces/range/picks/outcomes.ts";

/** The numbers of the recipients at some positions, in a reservation whose Ranges have these sizes. */
function numbersAt(sizes: number[], rotation: number | undefined, first = 0, before = Number.POSITIVE_INFINITY) {
  const parts = sizes.map((reserved, range) => ({ range, shares: [{ ...noOutcomes(), reserved }] }));
  return runsAt({ parts, rotation }, first, before).flatMap(({ range, start, end, number }) => {
    if (number !== sizes.slice(0, range).reduce((sum, size) => sum + size, start)) throw new Error("Wrong number");
    return Array.from({ length: end - start }, (_, n) => number + n);
  });
}

test("everyone has one position, however the pages are cut, and an older reservation keeps its order", () => {
  const rotations = fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true });
  fc.assert(
    fc.property(fc.array(fc.nat(700), { maxLength: 4 }), rotations, fc.nat(1000), (sizes, rotation, cut) => {
      const inOrder = Array.from({ length: sizes.reduce((sum, size) => sum + size, 0) }, (_, n) => n);
      const all = numbersAt(sizes, rotation);
      expect(all.toSorted((a, b) => a - b).join()).toBe(inOrder.join());
      expect([...numbersAt(sizes, rotation, 0, cut), ...numbersAt(sizes, rotation, cut)].join()).toBe(all.join());
      expect(numbersAt(sizes, undefined, cut).join()).toBe(inOrder.slice(cut).join());
    }),
  );
});

test.each([1, 7, 333])("everyone is equally likely to be among the first %i", (count) => {
  const times = Array(600).fill(0);
  for (let start = 0; start < 600; start++) {
    for (const number of numbersAt([50, 550], (start + 0.5) / 600, 0, count)) times[number]++;
  }
  expect(new Set(times)).toEqual(new Set([count]));
});
