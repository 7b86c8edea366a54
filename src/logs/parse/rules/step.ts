import { MAX_VALUE_BYTES } from "../../../platform/limits/logs.ts";
import type { KeyTable } from "../../../structures/key-table.ts";
import { viewOf } from "../../../structures/varint.ts";
import type { RecordBatch } from "../records/batch.ts";
import type { Column } from "../records/column.ts";

export const GEO_FIELDS = ["country", "asn"] as const;
export type GeoField = (typeof GEO_FIELDS)[number];

/** The fields that have a geo file. `find` gives an address's value, or "". */
export type Geo = readonly { field: GeoField; find(address: string): string }[];
export const NO_GEO: Geo = [];

/** A compiled rule. It changes the batch in place. */
export type Step = (batch: RecordBatch, geo: Geo) => void;

/** Where a rule writes a new value before interning it. No rule makes a value more than twice as long. */
export const scratch = new Uint8Array(2 * MAX_VALUE_BYTES + 64);
const scratchView = viewOf(scratch);

export const internScratch = (values: KeyTable, length: number) =>
  values.intern(scratchView, 0, Math.min(length, MAX_VALUE_BYTES));

/** Copies to the scratch space at `to`, and returns where the copy ends. Values are too short for `set` to pay. */
export function copyToScratch(bytes: Uint8Array, start: number, end: number, to: number): number {
  for (let at = start; at < end; at++) scratch[to + at - start] = bytes[at];
  return to + end - start;
}

/** The result of `work` for each distinct value that some row has, by the value's number. Other entries are 0. */
export function perValue(
  { ids, values }: Pick<Column, "ids" | "values">,
  rows: number,
  work: (start: number, end: number, id: number) => number,
): Int32Array {
  // Cleaning and filters leave values behind that no row uses.
  const used = new Uint8Array(values.size);
  for (let row = 0; row < rows; row++) used[ids[row]] = 1;
  const results = new Int32Array(used.length);
  for (let id = 1; id < used.length; id++) {
    if (used[id]) results[id] = work(values.start(id), values.start(id) + values.length(id), id);
  }
  return results;
}

export function remapIds(from: Int32Array, to: Int32Array, rows: number, table: Int32Array): void {
  for (let row = 0; row < rows; row++) to[row] = table[from[row]];
}
