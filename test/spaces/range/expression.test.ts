import { expect, test } from "vitest";
import { countWithout, evaluate } from "../../../src/spaces/range/expression.ts";
import { packRoaring, unpackRoaring } from "../../../src/structures/roaring/packed.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { seededRandom } from "../../harness/random.ts";

const random = seededRandom(11);
const draw = (count: number) => Array.from({ length: count }, () => Math.floor(random() * 131_072));
const names = Array.from({ length: 40 }, (_, index) => `set-${index}`);
const lists = {
  ...Object.fromEntries(names.map((name) => [name, draw(1500)])),
  sparse: draw(3000),
  dense: draw(40_000),
  mask: draw(5000),
};
const source = { read: (name) => unpackRoaring(packRoaring(Roaring.of(lists[name]))), newOnDays: () => [] };

test.each([0, 1, 15, 16, 17, 40])("an audience less %i sets has the members and the count that Sets give", (count) => {
  const excluded = names.slice(0, count);
  const gone = new Set(excluded.flatMap((name) => lists[name]));
  const masked = new Set(lists.mask);
  for (const audience of ["sparse", "dense"]) {
    const expression = { and: [audience], without: [{ or: excluded }, { and: excluded.slice(0, 1).concat("dense") }] };
    const alsoGone = new Set(count === 0 ? lists.dense : []);
    const left = [...new Set(lists[audience])].filter((value) => !gone.has(value) && !alsoGone.has(value));
    expect([...evaluate(expression, source).values()].join()).toBe(left.sort((a, b) => a - b).join());
    expect(countWithout(expression, "mask", source)).toBe(left.filter((value) => !masked.has(value)).length);
  }
});
