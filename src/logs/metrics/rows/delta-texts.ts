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

/** Pairs of where a value starts and ends: in its column while writing, and in `spelt` while reading. */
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

/** A text column in a delta, at which `reader` stands. Its rows are those from `start` to `end` of the decoded ones. */
interface Stored {
  reader: VarintReader;
  /** In version 1 nothing is borrowed, and a length stands alone. */
  version: number;
  start: number;
  end: number;
}

// What `skipTexts` has found: each row's number, and by number each value's length, its lender or 0, and its own bytes.
const numberOf = new Int32Array(CHUNK_LINES);
const [lengths, lenders, ownAt] = [0, 1, 2].map(() => new Int32Array(CHUNK_LINES + 1));

/** A varint of up to three bytes, given those three, and how many it takes. Which it is cannot be predicted. */
const threeAt = (view: DataView, at: number) => view.getInt32(at, true) & 0xffffff;
const widthOf = (three: number) => 1 + ((three >> 7) & 1) + ((three >> 7) & (three >> 15) & 1);
const shortUint = (three: number) =>
  ((three & 0x7f) | ((three >> 1) & 0x3f80) | ((three >> 2) & 0x1fc000)) & ~(-1 << (7 * widthOf(three)));

/** Moves past a column, and returns how many values it has. Four bytes must follow it. */
export function skipTexts({ reader, version, start, end }: Stored): number {
  const flagBits = version === 1 ? 0 : 1;
  const { view } = reader;
  let at = reader.position;
  let count = 0;
  for (let row = 0; row < end - start; row++) {
    let three = threeAt(view, at);
    at += widthOf(three);
    const number = shortUint(three);
    numberOf[row] = number;
    if (number <= count) continue;
    three = threeAt(view, at);
    at += widthOf(three);
    const header = shortUint(three);
    let borrowed = 0;
    let lender = 0;
    if ((header & flagBits) !== 0) {
      three = threeAt(view, at);
      lender = shortUint(three);
      at += widthOf(three) + 2;
      borrowed = 4 * (view.getUint8(at - 2) + view.getUint8(at - 1));
    }
    lengths[++count] = header >> flagBits;
    lenders[count] = lender;
    ownAt[count] = at;
    at += (header >> flagBits) - borrowed;
  }
  reader.position = at;
  return count;
}

/** By number, why a value is spelt. */
const needs = new Uint8Array(CHUNK_LINES + 1);
const [LENT, CHOSEN] = [1, 2];
/** By number, where a value starts in `spelt`, and then its place among those that are interned. */
const [speltAt, placeOf] = [0, 1].map(() => new Int32Array(CHUNK_LINES + 1));
const idOf = new Int32Array(CHUNK_LINES + 1);

/** Fills `needs`, and returns the bytes of the values that it marks. */
function markNeeded(count: number, start: number, chosen: Int32Array | undefined): number {
  needs.fill(chosen ? 0 : CHOSEN, 0, count + 1);
  if (chosen) for (let index = 0; index < chosen.length; index++) needs[numberOf[chosen[index] - start]] = CHOSEN;
  let bytes = 0;
  for (let number = count; number > 0; number--) {
    if (needs[number] === 0) continue;
    needs[lenders[number]] |= LENT;
    bytes += lengths[number];
  }
  return bytes;
}

/** It may write three bytes too many. */
function copyWords(from: DataView, start: number, to: DataView, toStart: number, length: number): void {
  for (let done = 0; done < length; done += 4) to.setInt32(toStart + done, from.getInt32(start + done, true), true);
}

/** Spells the marked values out, and returns how many chosen ones it has put in `ranges`. */
function spell(from: DataView, to: DataView, count: number): number {
  let listed = 0;
  for (let number = 1, at = 0; number <= count; number++) {
    if (needs[number] === 0) continue;
    const length = lengths[number];
    const lender = lenders[number];
    const own = ownAt[number];
    if (lender === 0) copyWords(from, own, to, at, length);
    else {
      const head = 4 * from.getUint8(own - 2);
      const tail = 4 * from.getUint8(own - 1);
      copyWords(to, speltAt[lender], to, at, head);
      copyWords(from, own, to, at + head, length - head - tail);
      copyWords(to, speltAt[lender] + lengths[lender] - tail, to, at + length - tail, tail);
    }
    speltAt[number] = at;
    ranges[2 * listed] = at;
    at += length;
    ranges[2 * listed + 1] = at;
    listed += needs[number] >> 1;
    placeOf[number] = listed;
  }
  return listed;
}

/** Reads a column's rows, or only those `chosen`. Their values are spelt out in `spelt` on the way. */
export function readTexts(stored: Stored, { ids, values }: Column, spelt: VarintWriter, chosen?: Int32Array): void {
  const { start, end } = stored;
  const count = skipTexts(stored);
  spelt.reserve(markNeeded(count, start, chosen) + 8);
  values.internAll(spelt.view, ranges, spell(stored.reader.view, spelt.view, count), idOf, 1);
  if (!chosen) for (let row = start; row < end; row++) ids[row] = idOf[placeOf[numberOf[row - start]]];
  else for (let at = 0; at < chosen.length; at++) ids[chosen[at]] = idOf[placeOf[numberOf[chosen[at] - start]]];
}
