import fc from "fast-check";
import { expect, test } from "vitest";
import { DeviceCounts } from "../../../../src/spaces/range/picks/device-counts.ts";
import { pickByPreference } from "../../../../src/spaces/range/picks/picking.ts";
import { cutIntoSections, locate } from "../../../../src/spaces/range/picks/sections.ts";
import { splitBySection } from "../../../../src/spaces/range/picks/settling.ts";
import { Roaring } from "../../../../src/structures/roaring/roaring.ts";

const listOf = (bitmap: Roaring) => [...bitmap.values()];
/** Long lists are compared much faster as bytes. */
const bytesOf = (list: ArrayLike<number>) => Buffer.from(new Float64Array(list).buffer);
const few = fc.uniqueArray(fc.nat(30).map((n) => 2 ** 32 - 100_000 + n * 9000));

function countsOf(lists: number[][]): DeviceCounts {
  const counts = new DeviceCounts();
  for (const devices of lists) counts.increment(Roaring.of(devices));
  return counts;
}

test("device counts agree with a Map", () => {
  fc.assert(
    fc.property(fc.array(few, { maxLength: 12 }), fc.nat(12), few, (sends, undone, among) => {
      const counts = countsOf(sends);
      for (const devices of sends.slice(0, undone)) counts.decrement(Roaring.of(devices));
      const model = new Map();
      for (const device of sends.slice(undone).flat()) model.set(device, (model.get(device) ?? 0) + 1);
      const countOf = (device) => model.get(device) ?? 0;
      for (let least = 1; least < 14; least++) {
        expect(new Set(counts.atLeast(least).values())).toEqual(
          new Set([...model.keys()].filter((each) => countOf(each) >= least)),
        );
      }
      expect(counts.total(Roaring.of(among))).toBe(among.reduce((sum, device) => sum + countOf(device), 0));
      const lowest = Math.min(...among.map(countOf));
      const { devices } = counts.fewest(Roaring.of(among));
      expect(new Set(devices.values())).toEqual(new Set(among.filter((each) => countOf(each) === lowest)));
    }),
  );
});

test("a pick that is stored in sections keeps the order of its recipients, in pages and among those never handed out", () => {
  const shares = [0, 1, 2].map((share) => Array.from({ length: 60_000 * (1 + share) }, (_, n) => 7 * n + share));
  const sections = cutIntoSections(shares.map(Roaring.of));
  expect(sections.length).toBeGreaterThan(2);
  const everyone = [...locate(sections, [{ start: 0, end: 360_000 }])];
  const inOrder = everyone.flatMap(({ section, share }) => listOf(sections[section].members[share]));
  expect(bytesOf(inOrder).equals(bytesOf(shares.flat()))).toBe(true);
  for (const unsentFrom of [0, 59_999, 60_000, 200_001, 360_000]) {
    const unsent = [...splitBySection({ unsent: [{ start: unsentFrom, end: 360_000 }] }, sections)].flatMap(
      ([section, own]) =>
        own.unsent.flatMap(({ share, rank, count }) =>
          listOf(sections[section].members[share].sliceByRank(rank, count)),
        ),
    );
    const [found, expected] = [unsent, inOrder.slice(unsentFrom)].map((list) => bytesOf(new Float64Array(list).sort()));
    expect(found.equals(expected), `unsent from ${unsentFrom}`).toBe(true);
  }
});

test("the pacer's pick is full, takes the least wanted and least messaged devices first, and credits only publishers that they subscribe to", () => {
  const publishers = fc.array(fc.record({ devices: few, sends: fc.nat(5) }), { maxLength: 3 });
  fc.assert(
    fc.property(
      few,
      fc.array(few, { maxLength: 2 }),
      fc.array(few, { maxLength: 1 }),
      publishers,
      fc.nat(30),
      (...drawn) => {
        const [eligible, wanted, sends, publishers, quota] = drawn;
        const shares = pickByPreference([[0, Roaring.of(eligible)]], quota, {
          failing: () => new Roaring(),
          sendsToday: () => countsOf(sends),
          demand: () => countsOf(wanted),
          publishers: publishers.map(({ devices, sends }, n) => ({
            name: `${n}`,
            sends,
            subscribers: () => Roaring.of(devices),
          })),
        });
        const picked = [...shares.values()].flatMap(listOf);
        expect(picked.filter((device) => eligible.includes(device))).toEqual([...new Set(picked)]);
        const rank = (device) =>
          10 * wanted.filter((each) => each.includes(device)).length +
          sends.filter((each) => each.includes(device)).length;
        const ranks = (devices) => devices.map(rank).sort((a, b) => a - b);
        expect(ranks(picked)).toEqual(ranks(eligible).slice(0, quota));
        for (const [name, people] of shares) {
          const isRight = (device) =>
            name === null
              ? publishers.every(({ devices }) => !devices.includes(device))
              : publishers[name].devices.includes(device);
          expect(listOf(people).every(isRight)).toBe(true);
        }
      },
    ),
  );
});
