// A delta is up to a chunk's worth of rows, column by column, with each distinct text once.

import { CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { MAX_KEY_BYTES } from "../../../platform/limits/metrics.ts";
import { MAX_UINT_BYTES, putUint, VarintReader, VarintWriter } from "../../../structures/varint.ts";
import type { RecordBatch } from "../../parse/records/batch.ts";
import { Column, MISSING } from "../../parse/records/column.ts";
import { dimensionOf } from "../dimensions.ts";
import { readTexts, writeTexts } from "./delta-texts.ts";
import { cacheCode, methodCode, statusCode } from "./labels.ts";

/** Version 4 adds `arrived`, and puts its length before each text column, so that a reader can skip it. */
const VERSION = 4;
/** In place of the version, in journals of 0.2.0: several deltas follow, each behind its length. */
const JOINED = 2;
/** A delta ends with the size of its texts once they are spelt out. */
const TRAILER_BYTES = 4;
const COLUMN_LENGTH_BYTES = 4;
/** What a row's numbers take once decoded. A row that repeats the last is stored in a few bytes. */
const DECODED_ROW_BYTES = 100;

/** Whole numbers. A duration is its microseconds plus one, so that 0 can mean that there is none. Times are Unix seconds. */
const NUMBERS = [
  "second",
  "labelSet",
  "bytes",
  "requestBytes",
  "duration",
  "upstreamDuration",
  "weight",
  "sampled",
  "arrived",
] as const;
type Numbers = Record<(typeof NUMBERS)[number], Float64Array>;

export interface Rows extends Numbers {
  count: number;
  /** By dimension. */
  text: Map<string, Column>;
}

/** Encoding is done with its numbers when it returns, so every chunk uses the same room. */
const encodingRoom = new Float64Array(NUMBERS.length * CHUNK_LINES);

function allocateRows(count: number, all = new Float64Array(NUMBERS.length * count)): Rows {
  const [second, labelSet, bytes, requestBytes, duration, upstreamDuration, weight, sampled, arrived] = NUMBERS.map(
    (_, index) => all.subarray(index * count, (index + 1) * count),
  );
  return {
    count,
    text: new Map(),
    second,
    labelSet,
    bytes,
    requestBytes,
    duration,
    upstreamDuration,
    weight,
    sampled,
    arrived,
  };
}

/** Every record must have a time. Long keys are cut in `batch` itself. The rows are valid until the next call. */
export function rowsOf(batch: RecordBatch, arrivedMs = Date.now()): Rows {
  const rows = allocateRows(batch.rows, encodingRoom);
  const { time, status, bytes, requestBytes, duration, upstreamDuration } = batch.numbers;
  const [methods, caches] = [batch.column("method"), batch.column("cache")];
  const [methodCodes, cacheCodes] = [methods.codes(methodCode), caches.codes(cacheCode)];
  if (batch.weights) rows.weight.set(batch.weights.subarray(0, batch.rows));
  else rows.weight.fill(1);
  rows.arrived.fill(Math.floor(arrivedMs / 1000));
  rows.sampled.fill(batch.weights ? 1 : 0);
  for (let row = 0; row < batch.rows; row++) {
    rows.second[row] = Math.floor(time[row] / 1000);
    rows.labelSet[row] = statusCode(status[row]) + methodCodes[methods.ids[row]] + cacheCodes[caches.ids[row]];
    rows.bytes[row] = bytes[row] || 0;
    rows.requestBytes[row] = requestBytes[row] || 0;
    rows.duration[row] = Math.round(duration[row] * 1e6) + 1 || 0;
    rows.upstreamDuration[row] = Math.round(upstreamDuration[row] * 1e6) + 1 || 0;
  }
  for (const [field, column] of batch.text) {
    const dimension = dimensionOf(field);
    // A source's own dimension called upstream goes before the record's field.
    if (!dimension || column.values.size === 1 || (field === "upstream" && batch.text.has("extra.upstream"))) continue;
    column.cut(batch.rows, MAX_KEY_BYTES);
    rows.text.set(dimension, column);
  }
  return rows;
}

interface NumberColumn {
  values: Float64Array;
  least: number;
  varies: boolean;
}

function numberColumn(values: Float64Array): NumberColumn {
  let least = values[0];
  let varies = false;
  for (let row = 1; row < values.length; row++) {
    varies ||= values[row] !== least;
    if (values[row] < least) least = values[row];
  }
  return { values, least, varies };
}

/** A least value, then whether any differs from it, then if so each one's distance from it. */
function writeNumbers(writer: VarintWriter, { values, least, varies }: NumberColumn, rows: Int32Array): void {
  writer.uint(least);
  writer.uint(varies ? 1 : 0);
  if (!varies) return;
  writer.reserve(MAX_UINT_BYTES * rows.length);
  const { view } = writer;
  let at = writer.length;
  for (let index = 0; index < rows.length; index++) at = putUint(view, at, values[rows[index]] - least);
  writer.length = at;
}

function readNumbers(reader: VarintReader, values: Float64Array, start: number, end: number): void {
  const least = reader.uint();
  if (reader.uint() === 0) values.fill(least, start, end);
  else for (let row = start; row < end; row++) values[row] = least + reader.uint();
}

const encoder = new TextEncoder();

/** One delta for each group of rows, of which none may be longer than a chunk. The hosts are not in it. */
export function encodeDeltas(rows: Rows, groups: Int32Array[]): Uint8Array[] {
  const columns = NUMBERS.map((name) => numberColumn(rows[name]));
  const texts = [...rows.text].flatMap(([name, column]) =>
    name === "host" ? [] : { name: encoder.encode(name), column },
  );
  const numbering = new Int32Array(Math.max(0, ...texts.map(({ column }) => column.values.size)));
  const writer = new VarintWriter(128 * groups.reduce((most, group) => Math.max(most, group.length), 8));
  return groups.map((group) => {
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
    return writer.take();
  });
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
  const reader = new VarintReader(delta);
  const version = reader.version("delta", 1, 3, VERSION);
  return { reader, version, length: reader.uint(), textCount: reader.uint() };
}

/** About what a delta takes once decoded, which its own size does not bound. */
export function decodedBytes(delta: Uint8Array): number {
  const { reader, version, length } = open(delta);
  const textBytes = version === 1 ? delta.length : reader.view.getUint32(delta.length - TRAILER_BYTES, true);
  return DECODED_ROW_BYTES * length + textBytes;
}

/** Says which text columns to decode, by dimension. Every number is always decoded. */
export type ColumnChoice = (dimension: string) => boolean;
export const EVERY_COLUMN: ColumnChoice = () => true;
export const NO_COLUMNS: ColumnChoice = () => false;

/** Decoding a name takes longer than skipping its column. */
function readName(reader: VarintReader): string {
  let name = "";
  for (const byte of reader.block()) name += String.fromCharCode(byte);
  return name;
}

/** The rows of many deltas, one after another. */
export function decodeDeltas(deltas: Uint8Array[], wanted = EVERY_COLUMN): Rows {
  const opened = deltas.map(open);
  const count = opened.reduce((sum, { length }) => sum + length, 0);
  const rows = allocateRows(count);
  let start = 0;
  const spelt = new VarintWriter();
  for (const delta of opened) {
    const { reader, version, length, textCount } = delta;
    for (const name of version === VERSION ? NUMBERS : NUMBERS.slice(0, -1))
      readNumbers(reader, rows[name], start, start + length);
    for (let text = 0; text < textCount; text++) {
      const dimension = readName(reader);
      if (version === VERSION) {
        const skipped = wanted(dimension) ? 0 : reader.view.getUint32(reader.position, true);
        reader.position += COLUMN_LENGTH_BYTES + skipped;
        if (skipped > 0) continue;
      }
      const column = rows.text.get(dimension) ?? new Column(count, count >> 2);
      rows.text.set(dimension, column);
      readTexts(delta, column, start, start + length, spelt);
    }
    start += length;
  }
  for (const dimension of rows.text.keys()) if (!wanted(dimension)) rows.text.delete(dimension);
  return rows;
}
