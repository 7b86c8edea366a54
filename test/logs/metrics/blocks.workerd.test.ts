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
import { decodeDeltas, encodeDeltas } from "../../../src/logs/metrics/rows/delta.ts";
import { rowsOf } from "../../../src/logs/metrics/rows/rows.ts";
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

test("values that share their ends, and numbers of any size, come back as they went in, for all rows or for some", () => {
  const piece = fc.constantFrom("", "a", "é", "/images/", "Mozilla/5.0 (X11; Linux", "aaaaaaaaaaaaaaaaaaaa", ".jpg");
  const path = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(""));
  const size = fc.oneof(fc.nat(300), fc.nat(2 ** 22), fc.maxSafeNat());
  fc.assert(
    fc.property(fc.array(fc.tuple(path, size, fc.boolean()), { minLength: 2, size: "medium" }), (records) => {
      const batch = batchOf(
        records.map(([text]) => text),
        records.map(([, bytes]) => bytes),
      );
      const groups = [0, 1].map((half) => rowsWhere(batch.rows, (row) => row % 2 === half));
      const deltas = encodeDeltas(rowsOf(batch), groups);
      const sent = groups.flatMap((group) => Array.from(group, (row) => records[row]));
      for (const chosen of [rowsWhere(sent.length), rowsWhere(sent.length, (row) => sent[row][2])]) {
        const rows = decodeDeltas(deltas);
        const paths = rows.texts("path", chosen);
        const decoded = Array.from(chosen, (row) => [paths?.values.text(paths.ids[row]) ?? "", rows.bytes[row]]);
        expect(decoded).toEqual(Array.from(chosen, (row) => sent[row].slice(0, 2)));
      }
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
  const batches = decodeBlocks(Array(50).fill(ownedBy(block, () => true)), 5 * decodedBytes);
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
          1e9,
        ),
      ];
      const stored = splitBlocks(
        joinBlocks(encodeByHost(rowsOf(batch), (host) => (host === "c" ? undefined : host.length))),
      );
      const again = decode(stored, (host) => host !== "b" || undefined).flatMap(
        ({ rows, parts }) => encodeGroups(rows, [parts])[0],
      );
      const found = decode(again, () => true).flatMap(({ rows, parts }) =>
        parts.flatMap(({ host, start, end }) =>
          Array.from({ length: end - start }, (_, at) => [
            host,
            rows.texts("path")?.values.text(rows.texts("path").ids[start + at]) ?? "",
          ]),
        ),
      );
      expect(found.sort()).toEqual(records.filter(([host]) => host !== "b" && host !== "c").sort());
    }),
  );
});
