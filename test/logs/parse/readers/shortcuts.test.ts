// Each fast path of a reader gives what its general path does, on lines with any damage.
import { describe, expect, test } from "vitest";
import { allocateChunk, ChunkText } from "../../../../src/logs/parse/chunks/chunk-text.ts";
import { FORMATS } from "../../../../src/logs/parse/formats/built-in.ts";
import { JsonReader } from "../../../../src/logs/parse/readers/json.ts";
import { LayoutReader } from "../../../../src/logs/parse/readers/layout.ts";
import { TEXT_FIELDS } from "../../../../src/logs/parse/records/fields.ts";
import { seededRandom } from "../../../harness/random.ts";
import { SAMPLES } from "../formats/samples.ts";
import { readLog } from "../read.ts";

const DAMAGE = [...'"\\{}[],: \t\r\0-é/|', ", ", " : ", "null"];

function damaged(line: string, count: number): string[] {
  const random = seededRandom(line.length);
  const below = (bound: number) => Math.floor(random() * bound);
  return Array.from({ length: count }, () => {
    const at = below(line.length);
    return line.slice(0, at) + DAMAGE[below(DAMAGE.length)] + line.slice(at + below(3));
  });
}

function valuesOf(reader, line: string) {
  const encoded = Buffer.from(`${line}\n`);
  const bytes = allocateChunk(encoded.length);
  bytes.set(encoded);
  reader.spans.fill(0);
  const end = reader.read(new ChunkText(bytes, encoded.length), 0);
  return end < 0 ? "no match" : `${end} ${reader.binding.format} ${reader.spans}`;
}

describe.each(SAMPLES)("$format", ({ format: name, header = "", line }) => {
  const named = FORMATS.filter((each) => each.name === name);

  if (line.startsWith("{"))
    test("names that are guessed are those that parsing finds", () => {
      const format = named.find(({ layouts }) => !layouts);
      const guessing = new JsonReader([format], TEXT_FIELDS);
      for (const each of damaged(line, 150)) {
        valuesOf(guessing, line);
        expect(valuesOf(guessing, each), each).toBe(valuesOf(new JsonReader([format], TEXT_FIELDS), each));
      }
    });

  if (!line.startsWith("{") && named.some(({ layouts }) => layouts))
    test("a value that ends at its first stop ends where the general rules say", () => {
      for (const [format, layout] of named.flatMap((each) => (each.layouts ?? []).map((layout) => [each, layout]))) {
        const quick = new LayoutReader(format, layout, TEXT_FIELDS);
        // No rule reads a negative count, but any count turns the shortcut off.
        const general = new LayoutReader(
          format,
          { ...layout, extents: Array(99).fill({ spacesAfter: -1 }) },
          TEXT_FIELDS,
        );
        for (const each of damaged(line, 400)) expect(valuesOf(quick, each), each).toBe(valuesOf(general, each));
      }
    });

  test("lines whose texts are interned together give the records that each gives alone", async () => {
    const lines = damaged(line, 80);
    const alone = [];
    for (const each of lines) alone.push(...(await readLog(`${header}${line}\n${each}\n`)).records);
    expect((await readLog(header + lines.map((each) => `${line}\n${each}\n`).join(""))).records).toEqual(alone);
  });
});
