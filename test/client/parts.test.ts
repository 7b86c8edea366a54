import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatBytes, formatShare, printable } from "../../src/client/format.ts";
import { cutAtLineEnds, PAUSE } from "../../src/client/parts.ts";

async function cut(pieces, options) {
  const texts = [];
  let offset = 0;
  for await (const { bytes, start, end } of cutAtLineEnds(pieces, options)) {
    expect([start, end]).toEqual([offset, offset + bytes.length]);
    offset = end;
    texts.push(Buffer.from(bytes).toString("latin1"));
  }
  return texts;
}

function inPieces(text: string, sizes: number[]) {
  const pieces = [];
  for (let at = 0; at < text.length; at += pieces.at(-1).length) {
    pieces.push(Buffer.from(text.slice(at, at + sizes[pieces.length % sizes.length]), "latin1"));
  }
  return pieces;
}

/** As many whole lines as fit, or one line that does not. */
function plainCut(text: string, partBytes: number): string[] {
  const parts = [];
  for (const line of text.match(/[^\n]*\n|[^\n]+/g) ?? []) {
    if (parts.length > 0 && parts.at(-1).length + line.length <= partBytes) parts[parts.length - 1] += line;
    else parts.push(line);
  }
  return parts;
}

const texts = fc.string({ unit: fc.constantFrom("a", "b", "\r", "\n"), maxLength: 200, size: "max" });
const sizes = fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1 });
const partSizes = fc.integer({ min: 1, max: 40 });

test("the cuts depend on the content alone, however it is read", () =>
  fc.assert(
    fc.asyncProperty(texts, sizes, partSizes, async (text, sizes, partBytes) => {
      expect(await cut(inPieces(text, sizes), { partBytes })).toEqual(plainCut(text, partBytes));
    }),
    { numRuns: 500 },
  ));

test("a later run can repeat the cuts that pauses made, in a file that has grown", () =>
  fc.assert(
    fc.asyncProperty(texts, sizes, partSizes, async (text, sizes, partBytes) => {
      const first = await cut(
        inPieces(`${text}\n`, sizes).flatMap((piece) => [piece, PAUSE]),
        { partBytes },
      );
      expect(first.every((part) => part.endsWith("\n"))).toBe(true);
      const cuts = first.map((_, index) => first.slice(0, index + 1).join("").length);
      const second = await cut(inPieces(`${text}\nmore\n`, [64]), { partBytes, cuts });
      expect(second).toEqual([...first, "more\n"]);
    }),
  ));

test.each([
  ["a JSON array", '[\n{"status":200},\n{"status":404}\n]\n'],
  ["indented JSON", '{\n  "status": 200\n}\n{\n  "status": 404\n}\n'],
  ["compressed data", gzipSync("a\nb\nc\nd\ne\n", { level: 0 }).toString("latin1")],
])("%s goes whole", async (_, text) => {
  expect(await cut(inPieces(text, [9]), { partBytes: 8 })).toEqual([text]);
});

test("what cannot be cut and is too large is refused with the fix", async () => {
  const megabyte = Buffer.alloc(2 ** 20, " ");
  await expect(cut([Buffer.from("[{"), ...Array(96).fill(megabyte)], {})).rejects.toThrow(/jq -c/);
});

test("figures never round some to none, or nearly all to all", () => {
  expect([0, 1e-6, 0.1234, 0.99999, 1].map((share) => formatShare(share))).toEqual([
    "0.0%",
    "<0.1%",
    "12.3%",
    "99.9%",
    "100.0%",
  ]);
  expect([0, 999, 999_999, 2_747_282_740].map(formatBytes)).toEqual(["0 B", "999 B", "1 MB", "2.75 GB"]);
  expect(printable("a\x1b[2J\x9b\u202eé")).toBe("a\\u001b[2J\\u009b\\u202eé");
});

test("a pzstd file is not cut at bytes that look like line ends", async () => {
  const file = Buffer.concat([Buffer.from([0x50, 0x2a, 0x4d, 0x18]), Buffer.alloc(100, "a\n")]);
  const ends = [];
  for await (const { end } of cutAtLineEnds([file], { partBytes: 10 })) ends.push(end);
  expect(ends).toEqual([file.length]);
});
