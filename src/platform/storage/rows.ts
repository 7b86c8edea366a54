import { MAX_ROW_BYTES } from "../limits/platform.ts";

/** Cuts a value into pieces that each fit a row. An empty value still takes one. */
export function splitIntoRows(bytes: Uint8Array): Uint8Array[] {
  const count = Math.max(1, Math.ceil(bytes.length / MAX_ROW_BYTES));
  return Array.from({ length: count }, (_, part) => bytes.subarray(part * MAX_ROW_BYTES, (part + 1) * MAX_ROW_BYTES));
}

/** Joins rows that `splitIntoRows` made, read in order. Each value starts at byte 0 of its own buffer. */
export function* joinRows<Row extends { part: number; parts: number; bytes: ArrayBuffer }>(
  rows: Iterable<Row>,
): Generator<[row: Row, value: Uint8Array]> {
  let value = new Uint8Array();
  for (const row of rows) {
    const piece = new Uint8Array(row.bytes);
    if (row.parts === 1) {
      yield [row, piece];
      continue;
    }
    if (row.part === 0) value = new Uint8Array(row.parts * MAX_ROW_BYTES);
    value.set(piece, row.part * MAX_ROW_BYTES);
    if (row.part === row.parts - 1) yield [row, value.subarray(0, row.part * MAX_ROW_BYTES + piece.length)];
  }
}
