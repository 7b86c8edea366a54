import fc from "fast-check";
import { expect, test } from "vitest";
import {
  decodeBlocks,
  encodeByHost,
  encodeGroups,
  joinBlocks,
  ownedBy,
  splitBlocks,
} from "../../../src/logs/metrics/rows/blocks.ts";
import { decodeDeltas, EVERY_COLUMN, encodeDeltas, rowsOf } from "../../../src/logs/metrics/rows/delta.ts";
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
      const rows = decodeDeltas(encodeDeltas(rowsOf(batch), groups));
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
  const [block] = encodeByHost(rowsOf(batchOf(paths)), () => 1);
  const decodedBytes = 64 * paths.length + [...new Set(paths)].join("").length;
  expect(block.delta.length).toBeLessThan(decodedBytes / 10);
  const batches = decodeBlocks(Array(50).fill(ownedBy(block, () => true)), EVERY_COLUMN, 5 * decodedBytes);
  const sizes = Array.from(batches, ({ parts }) => parts.length);
  expect(sizes.reduce((sum, size) => sum + size)).toBe(50);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(5);
});

test("each host's rows survive being sorted into blocks, stored, and sorted again", () => {
  const record = fc.tuple(fc.constantFrom("", "a", "b", "c", "é\n"), fc.string({ maxLength: 3 }));
  fc.assert(
    fc.property(fc.array(record, { minLength: 1, size: "medium" }), (records) => {
      const batch = batchOf(records.map(([, path]) => path));
      const hosts = batch.column("host");
      for (const [row, [host]] of records.entries()) hosts.ids[row] = hosts.values.internText(host);
      const decode = (blocks, owns) => [
        ...decodeBlocks(
          blocks.map((block) => ownedBy(block, owns)),
          EVERY_COLUMN,
          1e9,
        ),
      ];
      const stored = splitBlocks(
        joinBlocks(encodeByHost(rowsOf(batch), (host) => (host === "c" ? undefined : host.length))),
      );
      const again = decode(stored, (host) => host !== "b" || undefined).flatMap(
        ({ rows, parts }) => encodeGroups(rows, [parts])[0],
      );
      const found = decode(again, () => true).flatMap(({ rows: { text }, parts }) =>
        parts.flatMap(({ host, start, end }) =>
          Array.from({ length: end - start }, (_, at) => [
            host,
            text.get("path")?.values.text(text.get("path").ids[start + at]) ?? "",
          ]),
        ),
      );
      expect(found.sort()).toEqual(records.filter(([host]) => host !== "b" && host !== "c").sort());
    }),
  );
});
