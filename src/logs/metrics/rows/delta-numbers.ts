// One column of numbers in a delta: a least value, then whether any differs from it, then if so each one's distance
// from it. Reading takes whole words, so four bytes must follow the column.

import { MAX_UINT_BYTES, putUint, type VarintReader, type VarintWriter } from "../../../structures/varint.ts";

/** In each byte of a word, the bit that says that its varint goes on. */
const GOES_ON = 0x80808080 | 0;

export interface NumberColumn {
  values: Float64Array;
  least: number;
  varies: boolean;
}

/** It looks only at `rows`, if they are given. */
export function numberColumn(values: Float64Array, rows?: Int32Array): NumberColumn {
  let least = values[rows?.[0] ?? 0];
  let most = least;
  for (let at = 1; at < (rows ?? values).length; at++) {
    const value = values[rows ? rows[at] : at];
    if (value < least) least = value;
    if (value > most) most = value;
  }
  return { values, least, varies: most > least };
}

export function writeNumbers(writer: VarintWriter, { values, least, varies }: NumberColumn, rows: Int32Array): void {
  writer.uint(least);
  writer.uint(varies ? 1 : 0);
  if (!varies) return;
  writer.reserve(MAX_UINT_BYTES * rows.length);
  const { view } = writer;
  let at = writer.length;
  for (let index = 0; index < rows.length; index++) at = putUint(view, at, values[rows[index]] - least);
  writer.length = at;
}

/** Reads the rows from `start` to `end` into `values`, which are zeros. A value of up to four bytes takes no branch. */
export function readNumbers(reader: VarintReader, values: Float64Array, start: number, end: number): void {
  const least = reader.uint();
  if (reader.uint() === 0) {
    if (least > 0) values.fill(least, start, end);
    return;
  }
  const { view } = reader;
  let at = reader.position;
  for (let row = start; row < end; row++) {
    const word = view.getInt32(at, true);
    const ends = ~word & GOES_ON;
    if (ends === 0) {
      reader.position = at;
      values[row] = least + reader.uint();
      at = reader.position;
      continue;
    }
    const own = ends ^ ((ends - 1) | 0);
    const bits = word & own;
    values[row] =
      least + ((bits & 0x7f) | ((bits >> 1) & 0x3f80) | ((bits >> 2) & 0x1fc000) | ((bits >> 3) & 0xfe00000));
    at += (32 - Math.clz32(own)) >> 3;
  }
}

/** Moves past a column of `count` rows, and says whether any of them may be above 0. */
export function skipNumbers(reader: VarintReader, count: number): boolean {
  const least = reader.uint();
  if (reader.uint() === 0) return least > 0;
  const { view } = reader;
  let at = reader.position;
  let left = count;
  for (; left > 4; at += 4) left -= Math.imul((~view.getInt32(at, true) & GOES_ON) >>> 7, 0x01010101) >>> 24;
  for (; left > 0; at++) left -= 1 - (view.getUint8(at) >> 7);
  reader.position = at;
  return true;
}
