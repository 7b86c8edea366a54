import fc from "fast-check";
import { expect, test } from "vitest";
import { RowReader, readDay } from "../../../../src/spaces/lifecycle/import-export/row-reader.ts";

test("any bytes give rows or a refusal, never a crash", async () => {
  const words = [
    "id",
    "offset",
    "first_seen",
    ",",
    ";",
    "\t",
    " ",
    '"',
    "\n",
    "\r",
    "7",
    "1.000",
    "2026-13-01",
    "1/2/2026",
    "\0",
    "é",
  ];
  const text = fc.array(fc.constantFrom(...words, "a".repeat(32), "9999999999999", "2026-01-01T25:00Z"), {
    maxLength: 60,
    size: "max",
  });
  await fc.assert(
    fc.asyncProperty(text, fc.constantFrom("device", "text", "offset"), async (parts, idFormat) => {
      const reader = new RowReader({ space: { idFormat, capacity: 100, timeZone: "UTC" }, nowMs: 2e12 });
      try {
        for await (const rows of reader.chunks([Buffer.from(parts.join(""))])) {
          for (const { offset } of rows) expect(Number.isInteger(offset) && offset < 100).toBe(true);
        }
      } catch (error) {
        expect(error).toMatchObject({ name: "TableError" });
      }
    }),
    { numRuns: 500 },
  );
});

test.each([
  ["2026-03-04 23:59:59", "2026-03-04"],
  ["2026-03-04T03:00:00Z", "2026-03-03"],
  ["2026-03-04 06:00:00.123+01", "2026-03-04"],
  ["1772593200", "2026-03-03"],
  ["1772593200000", "2026-03-03"],
  ["20260304", "2026-03-04"],
  ["March 4, 2026", "2026-03-04"],
  ["04-MAR-2026", "2026-03-04"],
  ["3/24/2026 1:05 PM", "2026-03-24"],
  ["24/3/2026", "2026-03-24"],
  ["3/4/2026", /2026-04-03 or 2026-03-04/],
  ["3/4/26", /not a date/],
  ["46085", /not a date/],
  ["2026-02-30T00:00:00Z", /not a date/],
  ["2031-01-01", /future/],
])("first_seen %s in New York is %s", (cell, expected) => {
  const day = readDay(cell, "America/New_York", Date.parse("2027-01-02"));
  expect(day).toEqual(typeof expected === "string" ? expected : { reason: expect.stringMatching(expected) });
});
