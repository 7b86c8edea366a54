import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { countRemoved, sample, splitSample } from "../../../src/structures/roaring/sampling.ts";
import { chiSquare, seededRandom } from "../../harness/random.ts";
import { numbersFrom } from "../../models/ids/stream.ts";

const { random } = Math;
beforeAll(() => {
  Math.random = seededRandom(1);
});
afterAll(() => {
  Math.random = random;
});

const listOf = (bitmap: Roaring) => [...bitmap.values()];
/** Runs and dense spans, so that every kind of container turns up. */
const many = fc
  .array(fc.record({ from: fc.nat(150_000), length: fc.nat(6000), step: fc.constantFrom(1, 2, 17) }), { maxLength: 3 })
  .map((spans) => spans.flatMap(({ from, length, step }) => Array.from({ length }, (_, n) => from + n * step)));

test("every subset is equally likely, across containers", () => {
  const bitmap = Roaring.of([1, 31, 32, 65_535, 70_000, 2 ** 32 + 5, 2 ** 32 + 6]);
  const seen = new Map();
  for (const _ of numbersFrom(0, 7000)) {
    const subset = sample(bitmap, 3).values().join();
    seen.set(subset, (seen.get(subset) ?? 0) + 1);
  }
  expect(seen.size).toBe(35);
  expect(chiSquare([...seen.values()])).toBeLessThan(65);
});

test("a sample is split among large groups with the hypergeometric mean and variance", () => {
  const splits = numbersFrom(0, 2000).map(() => splitSample([20_000_000, 0, 60_000_000, 1], 100_000));
  expect(splits.every(([a, none, b, one]) => none === 0 && one <= 1 && a + b + one === 100_000)).toBe(true);
  const mean = splits.reduce((sum, [first]) => sum + first, 0) / 2000;
  const variance = splits.reduce((sum, [first]) => sum + (first - mean) ** 2, 0) / 2000;
  expect(Math.abs(mean - 25_000)).toBeLessThan(10);
  expect(Math.abs(variance / (100_000 * 0.25 * 0.75) - 1)).toBeLessThan(0.1);
  expect(splitSample([2, 3], 9)).toEqual([2, 3]);
});

test("counts of what filters remove, samples of what is left and slices by rank agree with plain lists", () => {
  fc.assert(
    fc.property(many, fc.array(many, { maxLength: 4 }), fc.nat(9000), fc.nat(9000), (values, filters, first, count) => {
      const bitmap = Roaring.of(values);
      const left = new Set(values);
      const removed = filters.map((filter) => filter.filter((value) => left.delete(value)).length);
      const counted = countRemoved(bitmap, filters.map(Roaring.of));
      expect(counted.removed).toEqual(removed);
      const sampled = listOf(sample(bitmap, count, filters.map(Roaring.of), counted.sizes));
      expect([sampled.length, new Set(sampled).size]).toEqual(Array(2).fill(Math.min(count, left.size)));
      expect(sampled.every((value) => left.has(value))).toBe(true);
      expect(listOf(bitmap.sliceByRank(first, count)).join()).toBe(
        listOf(bitmap)
          .slice(first, first + count)
          .join(),
      );
    }),
    { numRuns: 40 },
  );
});
