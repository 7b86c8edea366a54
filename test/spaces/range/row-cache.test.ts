import { afterEach, expect, test, vi } from "vitest";
import { UNION_CACHE_BYTES } from "../../../src/platform/limits/platform.ts";
import { BitmapStore } from "../../../src/spaces/range/bitmap-store.ts";
import { countWithout, evaluate } from "../../../src/spaces/range/expression.ts";
import { ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { cachedUnion } from "../../../src/spaces/range/row-cache.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { seededRandom } from "../../harness/random.ts";
import { randomBitmap } from "../../models/audiences/sample.ts";

afterEach(() => vi.useRealTimers());

function openStore() {
  const blobs = new Map();
  const store = new BitmapStore({
    get: (key) => blobs.get(key),
    put: blobs.set.bind(blobs),
    delete: blobs.delete.bind(blobs),
  });
  const read: string[] = [];
  const source = {
    read: (name) => {
      read.push(name);
      return store.read(name, 0);
    },
    keptUnion: (names) => store.keptUnion(names, 0),
  };
  return { store, source, read };
}

test("queries agree with Sets while the bitmaps in their kept unions change, in two stores with the same names", () => {
  const random = seededRandom(3);
  const below = (limit: number) => Math.floor(random() * limit);
  const names = ["a", "b", "c", "d", "e", "f"];
  const stores = [0, 1].map(() => ({ ...openStore(), sets: new Map(names.map((name) => [name, new Set<number>()])) }));
  let fromUnion = 0;
  for (let step = 0; step < 600; step++) {
    const { store, source, read, sets } = stores[below(2)];
    const [name, action] = [names[below(names.length)], random()];
    if (action < 0.02) {
      store.drop(name);
      sets.get(name).clear();
    } else if (action < 0.3) {
      const offsets = Float64Array.from({ length: 40 }, () => below(200) * 700);
      const remove = action < 0.12;
      store.edit(name, [{ offsets, remove }]);
      for (const offset of offsets) sets.get(name)[remove ? "delete" : "add"](offset);
    }
    const terms = names.slice(1, 5 + below(2));
    const union = new Set(terms.flatMap((term) => [...sets.get(term)]));
    read.length = 0;
    const result = evaluate({ or: terms }, source);
    if (read.length === 1) fromUnion++;
    expect(result.values().join()).toBe([...union].sort((a, b) => a - b).join());
    result.remove([...union]);
    const left = [...sets.get("a")].filter((offset) => !union.has(offset));
    expect(countWithout({ and: ["a"], without: terms }, "none", source)).toBe(left.length);
  }
  expect(fromUnion).toBeGreaterThan(200);
});

test("a union is built on its second use, is not pushed out while in use, and makes room when idle", () => {
  vi.useFakeTimers({ now: Date.now() + 120_000 });
  const row = randomBitmap(ROW_SPAN / 10, ROW_SPAN, seededRandom(1));
  const build = vi.fn(() => row.clone());
  const keptOf = (first: number) =>
    Array.from({ length: 50 }, (_, index) => cachedUnion([`row ${first + index}`], build)).filter(
      (union) => union instanceof Roaring,
    ).length;
  const [first, second, third] = [keptOf(0), keptOf(0), keptOf(0)];
  expect([first, third, build.mock.calls.length]).toEqual([0, second, second]);
  expect(Math.abs(second - UNION_CACHE_BYTES / row.byteLength)).toBeLessThan(2);
  expect([keptOf(100), keptOf(100)]).toEqual([0, 0]);
  vi.advanceTimersByTime(61_000);
  expect([keptOf(100), keptOf(100)]).toEqual([0, second]);
});
