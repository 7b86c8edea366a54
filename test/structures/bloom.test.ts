import fc from "fast-check";
import { expect, test } from "vitest";
import { BloomFilter } from "../../src/structures/sketches/bloom.ts";
import { seededRandom } from "../harness/random.ts";

const word = fc.integer({ min: 0, max: 2 ** 32 - 1 });

test("a key that was added is never denied, after storing too", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(word, word), { maxLength: 200 }), (keys) => {
      const filter = BloomFilter.forKeys(keys.length);
      for (const key of keys) filter.add(...key);
      const loaded = new BloomFilter(filter.words.slice());
      expect(keys.every((key) => loaded.mayHave(...key))).toBe(true);
    }),
  );
});

test("a full filter takes 10 bits a key and admits under 2% of other keys", () => {
  const random = seededRandom(1);
  const key = () => [random() * 2 ** 32, random() * 2 ** 32] as const;
  const filter = BloomFilter.forKeys(64_000);
  for (let count = 0; count < 64_000; count++) filter.add(...key());
  const admitted = Array.from({ length: 100_000 }, key).filter((other) => filter.mayHave(...other));
  expect(filter.words.byteLength).toBe(80_000);
  expect(admitted.length).toBeLessThan(2000);
});
