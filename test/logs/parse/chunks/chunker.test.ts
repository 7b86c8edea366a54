import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { reframerFor } from "../../../../src/logs/parse/chunks/framing.ts";
import { CHUNK_BYTES, CHUNK_LINES } from "../../../../src/platform/limits/logs.ts";
import { sampleOf } from "../formats/samples.ts";
import { readLog } from "../read.ts";

describe("JSON that is not one record a line", () => {
  const objects = [
    { status: 200, path: '/a}"],{' },
    { status: 404, other: [{ deep: [] }] },
  ];
  test.each([
    ["an array", JSON.stringify(objects)],
    ["an indented array", `\ufeff${JSON.stringify(objects, null, 2).replaceAll("\n", "\r\n")}`],
    ["objects with nothing between", objects.map((each) => JSON.stringify(each)).join("")],
    ["indented objects", objects.map((each) => JSON.stringify(each, null, 2)).join("\n")],
  ])("reads %s", async (_, body) => {
    expect((await readLog(body, {}, 3)).records).toEqual([objects[0], { status: 404 }]);
  });

  test("an array that is cut short is a broken body", async () => {
    await expect(readLog(JSON.stringify(objects).slice(0, -1))).rejects.toMatchObject({ status: 400 });
  });

  test("becomes the same lines wherever its pieces are cut", () => {
    const text = fc.string({ unit: fc.constantFrom(...'{}[]"\\, \né') });
    const records = fc.array(fc.dictionary(text, fc.oneof(text, fc.array(text))), { minLength: 1 });
    fc.assert(
      fc.property(records, fc.nat(2), fc.integer({ min: 1, max: 9 }), (given, indent, size) => {
        const body = Buffer.from(JSON.stringify(given, null, indent));
        const reframer = reframerFor(body);
        const pieces = [];
        for (let at = 0; at < body.length; at += size) pieces.push(reframer.rewrite(body.subarray(at, at + size)));
        reframer.finish();
        expect(`${Buffer.concat(pieces)}`).toBe(given.map((record) => `${JSON.stringify(record)}\n`).join(""));
      }),
      { seed: 1 },
    );
  });
});

describe("chunks", () => {
  test("are cut at the same points however the body arrives, and a header holds across them", async () => {
    const { header, line, record } = sampleOf("iis");
    const body = header + `${line}\n`.repeat(CHUNK_LINES + 5);
    const [whole, trickled] = [await readLog(body), await readLog(body, {}, 1001)];
    expect([whole.chunkLengths.length, whole.records.length, whole.records.at(-1)]).toEqual([
      2,
      CHUNK_LINES + 5,
      record,
    ]);
    expect(trickled.chunkLengths).toEqual(whole.chunkLengths);
  });

  test("a line that no chunk can hold is refused alone, and a long value is cut", async () => {
    const lines = [9000, CHUNK_BYTES * 2.5, 1].map((length) =>
      JSON.stringify({ status: 200, path: "é".repeat(length / 2) || "/" }),
    );
    const { records, errors } = await readLog(lines.join("\n"));
    expect([records.map(({ path }) => path.length), errors]).toEqual([
      [4096, 1],
      [{ line: 2, reason: "longer than 6 MB" }],
    ]);
  });
});
