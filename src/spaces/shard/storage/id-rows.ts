// How a row of packed IDs is laid out, so that an erased ID leaves no copy in the database's file.
//
// workerd allows neither `secure_delete` nor `VACUUM`, and SQLite leaves old bytes behind when it moves a row or changes
// its size. But it moves only a row's first bytes, never its overflow pages, and it overwrites a row of the same size in
// place. So a row starts with zeros that fill those first bytes, and keeps its size for life.
import { PackedIds } from "../packed-ids.ts";

/** A page of 4 KB, less its link to the next. */
const OVERFLOW_PAGE_BYTES = 4092;
/** SQLite keeps a row's first 489 bytes out of the overflow pages, if its size is a little over a whole number of those. */
const PADDING_BYTES = 490;
const BYTES_OVER_PAGES = 470;
/** Large enough that rows are few, small enough that reading one ID is quick. */
const MAX_PAGES = 4;

export type StoredRow = { start: number; count: number; bytes: ArrayBuffer; padding: number };

interface RowSize {
  /** The zeros before the IDs. A row from 0.2.0 or earlier has none. */
  padding: number;
  /** The most bytes of IDs that it can hold. */
  room: number;
}

export interface IdRow extends RowSize {
  start: number;
  packed: PackedIds;
}

const roomIn = (pages: number) => pages * OVERFLOW_PAGE_BYTES + BYTES_OVER_PAGES - PADDING_BYTES;
export const MAX_ROOM = roomIn(MAX_PAGES);

/** SQLite stores the count in up to two bytes. Zeros after the IDs make up for those that it does not use. */
const spareCountBytes = (count: number, padding: number) => (padding === 0 || count > 127 ? 0 : count > 1 ? 1 : 2);

export function sizeFor(idBytes: number): RowSize {
  let pages = 1;
  while (roomIn(pages) < idBytes) pages++;
  return { padding: PADDING_BYTES, room: roomIn(pages) };
}

export function readRow({ start, count, bytes, padding }: StoredRow): IdRow {
  const packed = new PackedIds(new Uint8Array(bytes, padding), count);
  return { start, packed, padding, room: packed.bytes.length - spareCountBytes(count, padding) };
}

/** The IDs without the zeros that follow them. */
export const usedBytes = ({ bytes, starts, count }: PackedIds) => bytes.subarray(0, starts[count]);

/** The value to store in a row for `count` IDs, whose bytes are `pieces` end to end. */
export function rowBytes({ padding, room }: RowSize, count: number, pieces: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(padding + room + spareCountBytes(count, padding));
  let filled = padding;
  for (const piece of pieces) {
    bytes.set(piece, filled);
    filled += piece.length;
  }
  return bytes;
}
