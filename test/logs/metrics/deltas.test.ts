import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeDeltas, encodeDeltas, inGroups, joinDeltas, partDeltas } from "../../../src/logs/metrics/delta.ts";
import { RecordBatch } from "../../../src/logs/parse/records/batch.ts";

function batchOf(paths: string[], sizes: number[] = []) {
  const batch = new RecordBatch(paths.length);
  const { ids, values } = batch.column("path");
  for (const [row, path] of paths.entries()) {
    ids[row] = values.internText(path);
    batch.numbers.bytes[row] = sizes[row] ?? 0;
  }
  batch.rows = paths.length;
  return batch;
}

const rowsWhere = (count: number, test = (_: number) => true) => Int32Array.from(Array(count).keys()).filter(test);

test("values that share their ends, and numbers of any size, come back as they went in", () => {
  const piece = fc.constantFrom("", "a", "é", "/images/", "Mozilla/5.0 (X11; Linux", "aaaaaaaaaaaaaaaaaaaa", ".jpg");
  const path = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(""));
  const size = fc.oneof(fc.nat(300), fc.nat(2 ** 22), fc.maxSafeNat());
  fc.assert(
    fc.property(fc.array(fc.tuple(path, size), { minLength: 2, size: "medium" }), (records) => {
      const batch = batchOf(
        records.map(([text]) => text),
        records.map(([, bytes]) => bytes),
      );
      const groups = [0, 1].map((half) => rowsWhere(batch.rows, (row) => row % 2 === half));
      const rows = decodeDeltas(partDeltas(joinDeltas(encodeDeltas(batch, groups))));
      const paths = rows.text.get("path");
      const decoded = Array.from(rows.bytes, (bytes, row) => [paths?.values.text(paths.ids[row]) ?? "", bytes]);
      expect(decoded).toEqual(groups.flatMap((group) => Array.from(group, (row) => records[row])));
    }),
  );
});

test.each([
  ["identical rows", () => "/"],
  ["long values that differ in one place", (row: number) => `${"x".repeat(120)}${row}${"y".repeat(120)}`],
])("deltas of %s are grouped by what they decode to, which is far more than they store", (_, pathOf) => {
  const paths = Array.from({ length: 1000 }, (_, row) => pathOf(row));
  const [delta] = encodeDeltas(batchOf(paths), [rowsWhere(1000)]);
  const decodedBytes = 64 * paths.length + [...new Set(paths)].join("").length;
  expect(delta.length).toBeLessThan(decodedBytes / 10);
  const groups = [...inGroups(Array(50).fill(delta), 5 * decodedBytes)];
  expect(groups.flat()).toHaveLength(50);
  expect(Math.max(...groups.map(({ length }) => length))).toBeLessThanOrEqual(5);
});
