import fc from "fast-check";
import { expect, test } from "vitest";
import { packRoaring, unpackRoaring } from "../../../src/structures/roaring/packed.ts";
import { RoaringFormatError, RoaringReader, readRoaring } from "../../../src/structures/roaring/reader.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";
import { outlinesOf, writeRoaring } from "../../../src/structures/roaring/writer.ts";
import { seededRandom } from "../../harness/random.ts";

const BASES = [0, 65_536, 2 ** 31, 2 ** 32 - 65_536, 2 ** 32, 2 ** 33 + 131_072, 2 ** 53 - 131_072];

/** Patches that make every kind of container, with sizes on both sides of 4,096 and runs that cross containers. */
const patch = fc
  .record({
    base: fc.constantFrom(...BASES),
    start: fc.oneof(fc.constantFrom(0, 31, 32, 65_535), fc.nat(65_535)),
    length: fc.constantFrom(1, 2, 33, 500, 4096, 4097, 9000),
    stride: fc.constantFrom(1, 1, 2, 7, 7, 254, 255, 256, 510),
  })
  .map(({ base, start, length, stride }) =>
    Array.from({ length: Math.min(length, 65_536 / stride) }, (_, at) => base + start + at * stride),
  );
const members = fc.array(patch, { maxLength: 4 }).map((patches) => patches.flat());
const sorted = (values: Iterable<number>) => Float64Array.from(new Set(values)).sort();
const expectSame = (bitmap: Roaring, values: Iterable<number>) =>
  expect(Buffer.from(bitmap.values().buffer).equals(Buffer.from(sorted(values).buffer))).toBe(true);
const stored = (values: number[]) => readRoaring(writeRoaring(new Roaring().add(values), 64), 64);
const packed = (values: number[]) =>
  values.some((value) => value >= 2 ** 48) ? stored(values) : unpackRoaring(packRoaring(Roaring.of(values)));
const form = fc.constantFrom(Roaring.of, stored, packed, packed);

test("operations and their counts agree with Sets, and leave their operands alone", () => {
  fc.assert(
    fc.property(members, members, form, form, (left, right, make, makeOther) => {
      const [a, b, inB] = [make(left), makeOther(right), new Set(right)];
      const expected = {
        or: sorted([...left, ...right]),
        and: sorted(left.filter((value) => inB.has(value))),
        andNot: sorted(left.filter((value) => !inB.has(value))),
      };
      for (const [operation, values] of Object.entries(expected)) {
        const result = a.clone()[operation](b);
        expect(result.size).toBe(values.length);
        expect(a.clone()[operation](b).isEmpty).toBe(values.length === 0);
        expectSame(result.clone().expand().compact(), values);
        result.remove(right).add([5]);
      }
      expect([a.andSize(b), a.andNotSize(b)]).toEqual([expected.and.length, expected.andNot.length]);
      expectSame(a.clone().remove(right), expected.andNot);
      expectSame(a, left);
      expectSame(b, right);
      expect(a.equals(b)).toBe(expected.or.length === expected.and.length);
    }),
    { numRuns: 60 },
  );
});

test("taking many bitmaps away at once agrees with Sets, whatever their kinds", () => {
  fc.assert(
    fc.property(members, form, fc.array(fc.tuple(members, form), { maxLength: 5 }), (values, make, lists) => {
      const [bitmap, others] = [make(values), lists.map(([list, makeOther]) => makeOther(list))];
      const excluded = new Set(lists.flatMap(([list]) => list));
      const left = sorted(values.filter((value) => !excluded.has(value)));
      expect(bitmap.andNotAllSize(others)).toBe(left.length);
      expectSame(bitmap.clone().andNotAll(others), left);
      expectSame(bitmap, values);
    }),
    { numRuns: 40 },
  );
});

test("changing a bitmap does not change a copy or a union that shares its containers", () => {
  const original = new Roaring().add([1, 2]);
  const [copy, union] = [original.clone(), new Roaring().or(original)];
  original.add([3]).remove([1]);
  expect([copy, union, original].map((bitmap) => [...bitmap.values()])).toEqual([
    [1, 2],
    [1, 2],
    [2, 3],
  ]);
});

test("has, rank, select and paging agree with a sorted list", () => {
  fc.assert(
    fc.property(members, fc.nat(), fc.nat(5000), form, (values, pick, limit, make) => {
      const [bitmap, list] = [make(values), sorted(values)];
      const member = list[pick % list.length] ?? 0;
      for (const probe of [member, member + 1, Math.max(0, member - 1), 2 ** 32]) {
        const rank = list.filter((value) => value < probe).length;
        expect([bitmap.has(probe), bitmap.rank(probe)]).toEqual([list.includes(probe), rank]);
        expect(bitmap.select(rank)).toBe(list[rank]);
        expect(bitmap.values(probe, limit).join()).toBe(list.subarray(rank, rank + limit).join());
      }
    }),
    { numRuns: 60 },
  );
});

test("a bitmap splits into groups that join again, and hasEach agrees with a Set", () => {
  fc.assert(
    fc.property(members, members, form, (values, others, make) => {
      const groupOf = (value: number) => Math.floor(value / 2 ** 26);
      const groups = make(values).split(groupOf);
      expectSame(Roaring.union([...groups.values()]), values);
      const probes = Float64Array.from([...others, ...values]);
      for (const [group, bitmap] of groups) {
        const own = new Set(values.filter((value) => groupOf(value) === group));
        expect(bitmap.hasEach(probes).join()).toBe(probes.map((value) => Number(own.has(value))).join());
      }
    }),
    { numRuns: 20 },
  );
});

test("each container takes its smallest form", () => {
  const bytesOf = (length: number, stride: number) =>
    new Roaring()
      .add(Array.from({ length }, (_, at) => at * stride))
      .compact()
      .containers.map((held) => [held.kind, outlinesOf(new Roaring([held]))[0].bytes]);
  expect(bytesOf(65_536, 1)).toEqual([["run", 6]]);
  expect(bytesOf(4096, 2)).toEqual([["array", 8192]]);
  expect(bytesOf(4097, 2)).toEqual([["bitmap", 8192]]);
});

test("the bytes are the portable format's", () => {
  const hex = (values: number[], width) => Buffer.from(writeRoaring(new Roaring().add(values), width)).toString("hex");
  expect(hex([], 32)).toBe("3a30000000000000");
  expect(hex([], 64)).toBe("0000000000000000");
  expect(hex([1, 65_539], 32)).toBe("3a300000020000000000000001000000180000001a00000001000300");
  expect(
    hex(
      [5, 6, 7, 8].map((low) => 2 ** 33 + low),
      64,
    ),
  ).toBe("0100000000000000020000003b3000000100000300010005000300");
  expect(() => hex([2 ** 32], 32)).toThrow("32 bits");
});

test("the stored form is frozen, and takes about a byte for each scattered member", () => {
  const values = [0, 3, 258, 300, 65_536 + 9000, 2 ** 33, 2 ** 33 + 1, 2 ** 33 + 2, 2 ** 33 + 3];
  const header = "0100000003000000 0000000003000540 0100000000000200 0000020003000480";
  const frozen = new Uint8Array(Buffer.from(`${header} 0003ff002a000000 28230000 00000300`.replaceAll(" ", ""), "hex"));
  expect(packRoaring(new Roaring().add(values))).toEqual(frozen);
  expectSame(unpackRoaring(frozen), values);
  expect(() => unpackRoaring(frozen.with(0, 2))).toThrow("newer release");
  const random = seededRandom(1);
  const scattered = Roaring.of(Array.from({ length: 20_000 }, () => Math.floor(random() * 1e6)));
  expect(packRoaring(scattered).length / scattered.size).toBeLessThan(1.05);
});

test("a bitmap that another library wrote as a wasteful list of runs is stored whole", () => {
  const evens = Array.from({ length: 32_768 }, (_, at) => 2 * at);
  const bytes = Buffer.concat([
    Buffer.from("3b300000010000ff7f0080", "hex"),
    Buffer.from(Uint32Array.from(evens).buffer),
  ]);
  expectSame(unpackRoaring(packRoaring(readRoaring(bytes, 32))), evens);
});

test("both widths are read back from pieces cut anywhere", () => {
  fc.assert(
    fc.property(members, fc.constantFrom(32, 64), fc.constantFrom(1, 7, 1001, 1e6), (all, width, pieceBytes) => {
      const values = all.filter((value) => value < 2 ** width);
      const bytes = writeRoaring(packed(values), width);
      const reader = new RoaringReader(width);
      const containers = [];
      for (let at = 0; at < bytes.length; at += pieceBytes)
        containers.push(...reader.push(bytes.subarray(at, at + pieceBytes)));
      reader.end();
      expectSame(new Roaring(containers), values);
    }),
    { numRuns: 60 },
  );
});

test("damaged bytes are refused, or read as a sound bitmap no larger than they are", () => {
  const random = seededRandom(4);
  const below = (limit: number) => Math.floor(random() * limit);
  const spread = (base: number, length: number, stride: number) =>
    Array.from({ length }, (_, at) => base + at * stride);
  const small = [...spread(0, 9, 3), ...spread(65_536, 90, 1), ...spread(65_700, 9, 1), 2 ** 20, 2 ** 21];
  const samples = [small, [1, 9, 70_000], [...small, ...spread(2 ** 22, 5000, 3)]].flatMap((values) => [
    [32, writeRoaring(new Roaring().add(values), 32)],
    [64, writeRoaring(new Roaring().add([...values, 2 ** 40]), 64)],
  ]);
  let refused = 0;
  for (let round = 0; round < 6000; round++) {
    const [width, clean] = samples[below(samples.length)];
    const bytes = clean.slice(0, round % 5 === 0 ? below(clean.length) : undefined);
    for (let hits = 1 + below(3); hits > 0; hits--)
      bytes[below(Math.min(bytes.length, 130))] = [0, 255, below(256)][below(3)];
    let bitmap: Roaring;
    try {
      bitmap = readRoaring(bytes, width);
    } catch (error) {
      expect(error).toBeInstanceOf(RoaringFormatError);
      refused++;
      continue;
    }
    const values = bitmap.values();
    expect(values.length).toBe(bitmap.size);
    expect(values.every((value, at) => Number.isSafeInteger(value) && (at === 0 || value > values[at - 1]))).toBe(true);
    expect(bitmap.containers.reduce((sum, { data }) => sum + data.byteLength, 0)).toBeLessThan(bytes.length);
  }
  expect(refused).toBeGreaterThan(3000);
});

test.each([
  ["3a300000ffffffff", 32, "claims 4294967295 containers"],
  ["3a30000000000100", 32, "cut short"],
  ["3a3000000000000000", 32, "more bytes follow"],
  ["ffffffffffffffff", 64, "64-bit"],
  ["010000000000000000002000", 64, "2^53"],
  ["3b30000001000001000100ffff0100", 32, "miscounted"],
])("%s as %i bits is refused: %s", (hex, width, cause) => {
  expect(() => readRoaring(Buffer.from(hex, "hex"), width)).toThrow(cause);
});
