// A delta is up to a chunk's worth of rows, column by column, with each distinct text once.

import { Buffer } from "node:buffer";
import { keepShape } from "../../../structures/shapes.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import { Column, MISSING } from "../../parse/records/column.ts";
import { numberColumn, readNumbers, skipNumbers, writeNumbers } from "./delta-numbers.ts";
import { readTexts, skipTexts, writeTexts } from "./delta-texts.ts";
import { NUMBERS, type NumberName, type RowSource, Rows } from "./rows.ts";

/** Version 4 adds `arrived`, and puts its length before each text column, so that a reader can skip it. */
const VERSION = 4;
/** In place of the version, in journals of 0.2.0: several deltas follow, each behind its length. */
const JOINED = 2;
/** A delta ends with the size of its texts once they are spelt out. One of version 1 does not. */
const TRAILER_BYTES = 4;
const COLUMN_LENGTH_BYTES = 4;
/** What a row's numbers take once decoded. A row that repeats the last is stored in a few bytes. */
const DECODED_ROW_BYTES = 100;
const SAMPLED = NUMBERS.indexOf("sampled");

const encoder = new TextEncoder();

/** One delta for each group of rows, of which none may be longer than a chunk. The hosts are not in it. */
export function encodeDeltas(rows: Rows, groups: Int32Array[]): Uint8Array[] {
  // A sample is one group of a few of the rows.
  const only = groups.length === 1 && groups[0].length < rows.count ? groups[0] : undefined;
  const columns = NUMBERS.map((name) => numberColumn(rows[name], only));
  const texts = rows.dimensions.flatMap((name) =>
    name === "host" ? [] : { name: encoder.encode(name), column: rows.texts(name) as Column },
  );
  const numbering = new Int32Array(Math.max(0, ...texts.map(({ column }) => column.values.size)));
  const writer = new VarintWriter(groups.reduce((sum, group) => sum + 48 * group.length + 512, 2048));
  const ends = groups.map((group) => {
    const present = texts.filter(({ column }) => hasValue(column, group));
    for (const value of [VERSION, group.length, present.length]) writer.uint(value);
    for (const column of columns) writeNumbers(writer, column, group);
    let textBytes = 0;
    for (const { name, column } of present) {
      writer.block(name);
      writer.reserve(COLUMN_LENGTH_BYTES);
      writer.length += COLUMN_LENGTH_BYTES;
      const start = writer.length;
      textBytes += writeTexts(writer, column, group, numbering);
      writer.view.setUint32(start - COLUMN_LENGTH_BYTES, writer.length - start, true);
    }
    writer.reserve(TRAILER_BYTES);
    writer.view.setUint32(writer.length, textBytes, true);
    writer.length += TRAILER_BYTES;
    return writer.length;
  });
  return ends.map((end, index) => writer.bytes.subarray(ends[index - 1] ?? 0, end));
}

function hasValue({ ids }: Column, group: Int32Array): boolean {
  for (let index = 0; index < group.length; index++) if (ids[group[index]] !== MISSING) return true;
  return false;
}

/** The deltas in a journal entry of 0.2.0. */
export function partDeltas(joined: Uint8Array): Uint8Array[] {
  const reader = new VarintReader(joined);
  if (reader.uint() !== JOINED) return [joined];
  const deltas: Uint8Array[] = [];
  while (reader.position < joined.length) deltas.push(reader.block());
  return deltas;
}

function open(delta: Uint8Array) {
  // Columns are read by whole words, which reach into the trailer.
  const reader = new VarintReader(delta[0] === 1 ? Buffer.concat([delta], delta.length + TRAILER_BYTES) : delta);
  const version = reader.version("delta", 1, 3, VERSION);
  return { reader, version, length: reader.uint(), textCount: reader.uint() };
}

/** About what a delta takes once all of it is decoded, which its own size does not bound. */
export function decodedBytes(delta: Uint8Array): number {
  const { reader, version, length } = open(delta);
  const textBytes = version === 1 ? delta.length : reader.view.getUint32(delta.length - TRAILER_BYTES, true);
  return DECODED_ROW_BYTES * length + textBytes;
}

/** A delta whose rows are those from `start` to `end` of several deltas'. */
interface Placed {
  reader: VarintReader;
  version: number;
  start: number;
  end: number;
  /** Where each of its columns of numbers begins. */
  numbersAt: number[];
}

/** A text column, in the deltas that have it. */
interface StoredTexts {
  name: Uint8Array;
  deltas: Placed[];
  positions: number[];
  /** Its stored bytes beyond one for each row, which mostly spell its values. */
  valueBytes: number;
}

function isNameAt({ bytes, position }: VarintReader, name: Uint8Array): boolean {
  if (bytes[position] !== name.length) return false;
  for (let at = 0; at < name.length; at++) if (bytes[position + 1 + at] !== name[at]) return false;
  return true;
}

/** Finds the columns of many deltas, and decodes those that it is asked for. */
class DeltaSource implements RowSource {
  count = 0;
  hasSampled = false;
  readonly dimensions: string[] = [];
  readonly #deltas: Placed[] = [];
  /** In the order of `dimensions`. */
  readonly #texts: StoredTexts[] = [];
  readonly #spelt = new VarintWriter(0);

  add(bytes: Uint8Array): void {
    const { reader, version, length, textCount } = open(bytes);
    const delta: Placed = { reader, version, start: this.count, end: this.count + length, numbersAt: [] };
    this.#deltas.push(delta);
    this.count += length;
    for (let index = 0; index < NUMBERS.length - +(version < VERSION); index++) {
      delta.numbersAt.push(reader.position);
      if (skipNumbers(reader, length) && index === SAMPLED) this.hasSampled = true;
    }
    for (let index = 0; index < textCount; index++) {
      const stored = this.#readName(reader, index);
      const start = reader.position + (version === VERSION ? COLUMN_LENGTH_BYTES : 0);
      if (version === VERSION) reader.position = start + reader.view.getUint32(reader.position, true);
      else skipTexts(delta);
      stored.deltas.push(delta);
      stored.positions.push(start);
      stored.valueBytes += reader.position - start - length;
    }
  }

  numbers(name: NumberName): Float64Array {
    const values = new Float64Array(this.count);
    const index = NUMBERS.indexOf(name);
    for (const { reader, start, end, numbersAt } of this.#deltas) {
      if (index >= numbersAt.length) continue;
      reader.position = numbersAt[index];
      readNumbers(reader, values, start, end);
    }
    return values;
  }

  texts(dimension: string, chosen?: Int32Array): Column | undefined {
    const stored = this.#texts[this.dimensions.indexOf(dimension)];
    if (!stored) return undefined;
    const wanted = chosen?.length ?? this.count;
    const expectedBytes = Math.ceil((stored.valueBytes * wanted) / this.count) + 64;
    const column = new Column(this.count, Math.min(wanted >> 1, expectedBytes >> 4) + 4, expectedBytes);
    let next = 0;
    for (const [index, delta] of stored.deltas.entries()) {
      let own: Int32Array | undefined;
      if (chosen && wanted < this.count) {
        const first = firstFrom(chosen, delta.start, next);
        next = firstFrom(chosen, delta.end, first);
        if (next === first) continue;
        own = chosen.subarray(first, next);
      }
      delta.reader.position = stored.positions[index];
      readTexts(delta, column, this.#spelt, own);
    }
    return column;
  }

  /** Decoding a name takes longer than skipping its column, and most deltas have the same names in the same order. */
  #readName(reader: VarintReader, index: number): StoredTexts {
    const usual = this.#texts[index];
    if (usual && isNameAt(reader, usual.name)) {
      reader.position += 1 + usual.name.length;
      return usual;
    }
    const name = reader.block();
    const dimension = String.fromCharCode(...name);
    if (!this.dimensions.includes(dimension)) {
      this.dimensions.push(dimension);
      this.#texts.push({ name, deltas: [], positions: [], valueBytes: 0 });
    }
    return this.#texts[this.dimensions.indexOf(dimension)];
  }
}

/** The first place, from `at` on, at which ascending `rows` reach `row`. */
function firstFrom(rows: Int32Array, row: number, at: number): number {
  let place = at;
  while (place < rows.length && rows[place] < row) place++;
  return place;
}

/** The rows of many deltas, one after another. */
export function decodeDeltas(deltas: Uint8Array[]): Rows {
  const source = new DeltaSource();
  for (const delta of deltas) source.add(delta);
  return new Rows(source);
}

keepShape(decodeDeltas([]));
