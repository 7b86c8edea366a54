// One text column of a delta. Each row has its value's number: 0 if it is missing, and otherwise counted from 1 by first
// appearance, where the value is also spelt out. Texts are most of what a delta stores, and agents, paths and referers
// resemble each other, so a value may borrow its two ends from an earlier one:
//
//   2 * length + borrows, [that value's number, the 4-byte words shared at the start, those at the end], the other bytes

import { CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { MAX_KEY_BYTES } from "../../../platform/limits/metrics.ts";
import { MAX_UINT_BYTES, putUint, type VarintReader, type VarintWriter } from "../../../structures/varint.ts";
import { type Column, MISSING } from "../../parse/records/column.ts";

/** A value borrows from the last one that began with the same sixteen bytes, or else from the one before it. */
const OPENING_BYTES = 16;
const OPENING_BITS = 6;
/** Borrowing takes three or four bytes itself. */
const WORTH_BORROWING = 8;
const MAX_ROW_BYTES = MAX_KEY_BYTES + 6 * MAX_UINT_BYTES;

/** By number, pairs of where a value starts and ends: in its column while writing, and in `spelt` while reading. */
const ranges = new Int32Array(2 * (CHUNK_LINES + 1));
const lastOpenedAlike = new Int32Array(1 << OPENING_BITS);

function openingOf(view: DataView, at: number): number {
  const first = Math.imul(view.getInt32(at, true), 0x9e3779b1) ^ view.getInt32(at + 4, true);
  const second = Math.imul(view.getInt32(at + 8, true), 0x85ebca6b) ^ view.getInt32(at + 12, true);
  return Math.imul(Math.imul(first, 0xc2b2ae35) ^ second, 0x9e3779b1) >>> (32 - OPENING_BITS);
}

/** The last word overlaps the one before it. Values are too short for `set` to pay. */
function copy(from: DataView, start: number, to: DataView, toStart: number, length: number): number {
  const last = length - 4;
  if (last < 0) for (let done = 0; done < length; done++) to.setUint8(toStart + done, from.getUint8(start + done));
  else {
    for (let done = 0; done < last; done += 4) to.setInt32(toStart + done, from.getInt32(start + done, true), true);
    to.setInt32(toStart + last, from.getInt32(start + last, true), true);
  }
  return toStart + length;
}

/**
 * Returns the bytes of the values that it spelt. None may be longer than a key. `numbering` has a zero for each of the
 * column's values, before and after.
 */
export function writeTexts(writer: VarintWriter, { ids, values }: Column, rows: Int32Array, numbering: Int32Array) {
  const from = values.view;
  let speltBytes = 0;
  lastOpenedAlike.fill(0);
  for (let index = 0, count = 0; index < rows.length; ) {
    writer.reserve(MAX_ROW_BYTES);
    const to = writer.view;
    let at = writer.length;
    for (const roomEnd = writer.bytes.length - MAX_ROW_BYTES; index < rows.length && at <= roomEnd; index++) {
      const id = ids[rows[index]];
      const isNew = id !== MISSING && numbering[id] === 0;
      if (isNew) numbering[id] = ++count;
      at = putUint(to, at, numbering[id]);
      if (!isNew) continue;
      const start = values.start(id);
      const length = values.length(id);
      speltBytes += length;
      ranges[2 * count] = start;
      ranges[2 * count + 1] = start + length;
      let head = 0;
      let tail = 0;
      let lender = 0;
      if (length >= OPENING_BYTES) {
        const opening = openingOf(from, start);
        lender = lastOpenedAlike[opening] || count - 1;
        lastOpenedAlike[opening] = count;
      }
      if (lender > 0) {
        const theirs = ranges[2 * lender];
        const theirEnd = ranges[2 * lender + 1];
        const most = Math.min(length, theirEnd - theirs) - 4;
        while (head <= most && from.getInt32(start + head, true) === from.getInt32(theirs + head, true)) head += 4;
        while (
          head + tail <= most &&
          from.getInt32(start + length - 4 - tail, true) === from.getInt32(theirEnd - 4 - tail, true)
        )
          tail += 4;
      }
      if (head + tail < WORTH_BORROWING) at = copy(from, start, to, putUint(to, at, 2 * length), length);
      else {
        at = putUint(to, putUint(to, at, 2 * length + 1), lender);
        to.setUint8(at, head >> 2);
        to.setUint8(at + 1, tail >> 2);
        at = copy(from, start + head, to, at + 2, length - head - tail);
      }
    }
    writer.length = at;
  }
  for (let index = 0; index < rows.length; index++) numbering[ids[rows[index]]] = 0;
  return speltBytes;
}

const idOf = new Int32Array(CHUNK_LINES + 1);

/**
 * Reads the rows from `start` to `end`, and spells their values out in `spelt` on the way. In a delta of version 1
 * nothing is borrowed, and a length stands alone.
 */
export function readTexts(
  { reader, version }: { reader: VarintReader; version: number },
  { ids, values }: Column,
  start: number,
  end: number,
  spelt: VarintWriter,
) {
  const flagBits = version === 1 ? 0 : 1;
  const from = reader.view;
  let count = 0;
  spelt.length = 0;
  for (let row = start; row < end; row++) {
    ids[row] = reader.uint();
    if (ids[row] <= count) continue;
    const header = reader.uint();
    const length = header >> flagBits;
    spelt.reserve(length);
    const to = spelt.view;
    let at = spelt.length;
    ranges[2 * count] = at;
    ranges[2 * count++ + 1] = spelt.length += length;
    if ((header & flagBits) === 0) {
      copy(from, reader.position, to, at, length);
      reader.position += length;
    } else {
      const lender = reader.uint() - 1;
      const head = 4 * from.getUint8(reader.position);
      const tail = 4 * from.getUint8(reader.position + 1);
      at = copy(to, ranges[2 * lender], to, at, head);
      at = copy(from, reader.position + 2, to, at, length - head - tail);
      copy(to, ranges[2 * lender + 1] - tail, to, at, tail);
      reader.position += 2 + length - head - tail;
    }
  }
  values.internAll(spelt.view, ranges, count, idOf, 1);
  for (let row = start; row < end; row++) ids[row] = idOf[ids[row]];
}
