import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { KeyTable } from "../../src/structures/key-table.ts";
import { heaviest } from "../../src/structures/sketches/heaviest.ts";
import { Histogram } from "../../src/structures/sketches/histogram.ts";
import { HyperLogLog } from "../../src/structures/sketches/hyperloglog.ts";
import { SpaceSaving } from "../../src/structures/sketches/space-saving.ts";
import { VarintReader, VarintWriter, viewOf } from "../../src/structures/varint.ts";
import { seededRandom, zipf } from "../harness/random.ts";

type Stream = [key: string, weight: number][];

function sketchOf(slots: number, stream: Iterable<Stream[number]>): SpaceSaving {
  const sketch = new SpaceSaving(slots);
  for (const [key, weight] of stream) {
    const bytes = Buffer.from(key);
    sketch.add(viewOf(bytes), 0, bytes.length, weight);
  }
  return sketch;
}

function truthOf(stream: Stream): Map<string, number> {
  const truth = new Map<string, number>();
  for (const [key, weight] of stream) truth.set(key, (truth.get(key) ?? 0) + weight);
  return truth;
}

function exactSketchOf(slots: number, stream: Stream): SpaceSaving {
  const truth = truthOf(stream);
  const keys = [...truth.keys()];
  return new SpaceSaving(slots).addExact(slots, Float64Array.from(truth.values()), keys.length, (into, index) =>
    into.internText(keys[index]),
  );
}

const merged = (sketches: SpaceSaving[]) =>
  sketches.reduce((into, sketch) => SpaceSaving.decode(sketch.encode(), into), undefined);

function expectHonest(sketch: SpaceSaving, truth: Map<string, number>): void {
  const listed = new Map(sketch.top().map((item) => [item.key, item]));
  expect(sketch.total).toBe([...truth.values()].reduce((a, b) => a + b, 0));
  expect(sketch.unlisted).toBeLessThanOrEqual(sketch.total / sketch.slots);
  const dishonest = [...truth].filter(([key, weight]) => {
    const { lower, upper } = listed.get(key) ?? { lower: 0, upper: sketch.unlisted };
    return lower > weight || weight > upper || upper - lower > sketch.unlisted;
  });
  expect(dishonest).toEqual([]);
}

function stored<T extends Histogram | HyperLogLog>(from: T, into: T): T {
  const writer = new VarintWriter();
  from.write(writer);
  into.read(new VarintReader(writer.take()));
  return into;
}

test("varints come back as written, up to 2^53", () => {
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.nat(300), fc.nat(), fc.maxSafeNat())), (values) => {
      const writer = new VarintWriter(1);
      for (const value of values) writer.uint(value);
      const reader = new VarintReader(writer.take());
      expect(values.map(() => reader.uint())).toEqual(values);
      expect(() => reader.uint()).toThrow(RangeError);
    }),
  );
});

test("a key table numbers keys as a Map does, wherever they lie in their buffer", () => {
  const key = fc.uint8Array({ maxLength: 9, max: 1 });
  fc.assert(
    fc.property(fc.array(fc.tuple(key, fc.nat(5)), { maxLength: 300, size: "max" }), (keys) => {
      const [table, copy, model] = [new KeyTable(), new KeyTable(), new Map<string, number>()];
      for (const [bytes, padding] of keys) {
        const view = viewOf(Uint8Array.of(...Array(padding).fill(255), ...bytes));
        expect(table.find(view, padding, view.byteLength)).toBe(model.get(bytes.join()) ?? -1);
        if (!model.has(bytes.join())) model.set(bytes.join(), model.size);
        const id = table.intern(view, padding, view.byteLength);
        expect([id, copy.internFrom(table, id)]).toEqual([model.get(bytes.join()), id]);
        expect(copy.text(id)).toBe(String.fromCharCode(...bytes));
      }
    }),
  );
});

test("the heaviest are those that sorting finds", () => {
  fc.assert(
    fc.property(
      fc.array(fc.oneof(fc.nat(20), fc.nat(1e6), fc.constant(1e30)), { size: "large" }),
      fc.integer({ min: 1, max: 30 }),
      (weights, limit) => {
        const sorted = [...weights.keys()].sort((a, b) => weights[b] - weights[a]);
        const { indexes, cutoff } = heaviest(Float64Array.from(weights), weights.length, limit);
        expect([...indexes]).toEqual(sorted.slice(0, limit).sort((a, b) => a - b));
        expect(cutoff).toBe(weights[sorted[limit]] ?? 0);
      },
    ),
  );
});

describe("SpaceSaving", () => {
  test("keeps its bounds through any adds, exact summaries and merges", () => {
    const entry = fc.tuple(fc.nat(60).map(String), fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 1e10 })));
    const part = fc.record({
      slots: fc.integer({ min: 1, max: 12 }),
      exact: fc.boolean(),
      stream: fc.array(entry, { maxLength: 200, size: "max" }),
    });
    fc.assert(
      fc.property(fc.array(part, { minLength: 1, maxLength: 6 }), (parts) => {
        const sketches = parts.map(({ slots, exact, stream }) => (exact ? exactSketchOf : sketchOf)(slots, stream));
        for (const [index, sketch] of sketches.entries()) expectHonest(sketch, truthOf(parts[index].stream));
        const all = merged(sketches);
        expectHonest(merged([all]), truthOf(parts.flatMap(({ stream }) => stream)));
      }),
    );
  });

  test("a key that turns hot late comes first", () => {
    const stream: Stream = [["/old1", 1], ["/old2", 1], ...Array(50).fill(["/hot", 1])];
    const sketch = merged([sketchOf(2, stream)]);
    expect(sketch.top(1)).toEqual([{ key: "/hot", lower: 50, upper: 50 }]);
  });

  test("sketches that never evicted merge with no error, in either order", () => {
    const parts = [
      sketchOf(4, [
        ["/a", 7],
        ["/b", 5],
      ]),
      sketchOf(4, [["/c", 2]]),
    ];
    for (const order of [parts, parts.toReversed()]) {
      expect(
        merged(order)
          .top()
          .map(({ lower, upper }) => [lower, upper]),
      ).toEqual([
        [7, 7],
        [5, 5],
        [2, 2],
      ]);
    }
  });

  test("a weight beyond 32 bits is one step", () => {
    const sketch = merged([
      sketchOf(2, [
        ["a", 10],
        ["b", 20],
        ["c", 5_000_000_000],
      ]),
    ]);
    expect([sketch.total, sketch.top(1)[0]]).toEqual([5_000_000_030, { key: "c", lower: 5e9, upper: 5e9 }]);
  });

  test("on a Zipf stream of a million keys, it lists the true top 100", () => {
    const rank = zipf(1_000_000, 1, seededRandom(1));
    const stream: Stream = Array.from({ length: 1_000_000 }, () => [`/page/${rank()}`, 1]);
    const [sketch, truth] = [sketchOf(1024, stream), truthOf(stream)];
    expectHonest(sketch, truth);
    const listed = new Set(sketch.top(100).map(({ key }) => key));
    const trueTop = [...truth].sort((a, b) => b[1] - a[1]).slice(0, 100);
    expect(trueTop.filter(([key]) => listed.has(key)).length).toBeGreaterThanOrEqual(95);
  });

  test("reads its first stored format", () => {
    const sketch = SpaceSaving.decode(Buffer.from("0102020f02022f610702022f620602", "hex"));
    expect([sketch.total, sketch.top()]).toEqual([
      15,
      [
        { key: "/a", lower: 7, upper: 7 },
        { key: "/b", lower: 6, upper: 6 },
      ],
    ]);
  });
});

describe("HyperLogLog", () => {
  function counterOf(from: number, to: number): HyperLogLog {
    const [counter, keys] = [new HyperLogLog(), new KeyTable()];
    for (let n = from; n < to; n++)
      counter.add(keys.stableHash(keys.internText(`10.${n >> 16}.${(n >> 8) & 255}.${n & 255}`)));
    return counter;
  }

  test.each([0, 1, 4096, 4097, 20_000, 50_000, 500_000])(
    "counts %i within its stated error, merged from overlapping parts",
    (count) => {
      const counter = stored(counterOf(count >> 3, count), stored(counterOf(0, count >> 2), new HyperLogLog()));
      expect(counter.standardError === 0).toBe(count <= 4096);
      expect(Math.abs(counter.count() - count)).toBeLessThanOrEqual(3 * counter.standardError * count);
    },
  );

  test("the hash that it stores never changes", () => {
    const keys = new KeyTable();
    expect(keys.stableHash(keys.internText("192.0.2.7"))).toMatchInlineSnapshot(`850710233`);
  });
});

test("a histogram counts exactly at two-digit bounds, and its quantiles are within 5%", () => {
  const bounds = [0, 7, 100, 110, 5000, 25_000, 100_000, 9_900_000];
  const value = fc.oneof(fc.nat(200), fc.nat(1e9), fc.constantFrom(...bounds, ...bounds.map((bound) => bound + 1)));
  fc.assert(
    fc.property(fc.array(value, { minLength: 1 }), fc.array(value), (first, second) => {
      const [histogram, other] = [new Histogram(), new Histogram()];
      for (const each of first) histogram.add(each, 1);
      for (const each of second) other.add(each, 1);
      stored(other, histogram);
      const sorted = [...first, ...second].sort((a, b) => a - b);
      expect(histogram.countsUpTo(bounds)).toEqual(
        bounds.map((bound) => sorted.filter((each) => each <= bound).length),
      );
      for (const share of [0.5, 0.95, 0.99]) {
        const truth = sorted[Math.ceil(share * sorted.length) - 1];
        expect(Math.abs(histogram.quantile(share) - truth)).toBeLessThanOrEqual(0.05 * truth);
      }
    }),
  );
});
