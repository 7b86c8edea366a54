// A delta is one domain's share of a chunk: its rows column by column, with each distinct text once.

import { CHUNK_LINES } from "../../platform/limits/logs.ts";
import { MAX_KEY_BYTES } from "../../platform/limits/metrics.ts";
import { MAX_UINT_BYTES, putUint, VarintReader, VarintWriter } from "../../structures/varint.ts";
import type { RecordBatch } from "../parse/records/batch.ts";
import { Column } from "../parse/records/column.ts";
import { readTexts, writeTexts } from "./delta-texts.ts";
import { dimensionOf } from "./dimensions.ts";
import { cacheCode, methodCode, statusCode } from "./labels.ts";

const VERSION = 3;
/** In place of the version: several deltas follow, each behind its length. */
const JOINED = 2;
/** A delta ends with the size of its texts once they are spelt out. */
const TRAILER_BYTES = 4;
/** What a row's numbers take in a fold. A row that repeats the last is stored in a few bytes. */
const DECODED_ROW_BYTES = 100;

/** Whole numbers. A duration is its microseconds plus one, so that 0 can mean that there is none. */
const NUMBERS = [
  "second",
  "labelSet",
  "bytes",
  "requestBytes",
  "duration",
  "upstreamDuration",
  "weight",
  "sampled",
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
  const [second, labelSet, bytes, requestBytes, duration, upstreamDuration, weight, sampled] = NUMBERS.map((_, index) =>
    all.subarray(index * count, (index + 1) * count),
  );
  return { count, text: new Map(), second, labelSet, bytes, requestBytes, duration, upstreamDuration, weight, sampled };
}

function numbersOf(batch: RecordBatch): Numbers {
  const numbers = allocateRows(batch.rows, encodingRoom);
  const { time, status, bytes, requestBytes, duration, upstreamDuration } = batch.numbers;
  const [methods, caches] = [batch.column("method"), batch.column("cache")];
  const [methodCodes, cacheCodes] = [methods.codes(methodCode), caches.codes(cacheCode)];
  if (batch.weights) numbers.weight.set(batch.weights.subarray(0, batch.rows));
  else numbers.weight.fill(1);
  numbers.sampled.fill(batch.weights ? 1 : 0);
  for (let row = 0; row < batch.rows; row++) {
    numbers.second[row] = Math.floor(time[row] / 1000);
    numbers.labelSet[row] = statusCode(status[row]) + methodCodes[methods.ids[row]] + cacheCodes[caches.ids[row]];
    numbers.bytes[row] = bytes[row] || 0;
    numbers.requestBytes[row] = requestBytes[row] || 0;
    numbers.duration[row] = Math.round(duration[row] * 1e6) + 1 || 0;
    numbers.upstreamDuration[row] = Math.round(upstreamDuration[row] * 1e6) + 1 || 0;
  }
  return numbers;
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

/** One delta for each group of rows. Every record must have a time. Long keys are cut in `batch` itself. */
export function encodeDeltas(batch: RecordBatch, groups: Int32Array[]): Uint8Array[] {
  const numbers = numbersOf(batch);
  const columns = NUMBERS.map((name) => numberColumn(numbers[name]));
  const texts = [...batch.text].flatMap(([field, column]) => {
    const dimension = dimensionOf(field);
    if (!dimension || column.values.size === 1) return [];
    column.cut(batch.rows, MAX_KEY_BYTES);
    return [{ name: new TextEncoder().encode(dimension), column }];
  });
  const numbering = new Int32Array(Math.max(0, ...texts.map(({ column }) => column.values.size)));
  const writer = new VarintWriter(128 * Math.max(0, ...groups.map((rows) => rows.length)));
  return groups.map((rows) => {
    for (const value of [VERSION, rows.length, texts.length]) writer.uint(value);
    for (const column of columns) writeNumbers(writer, column, rows);
    let textBytes = 0;
    for (const { name, column } of texts) {
      writer.block(name);
      textBytes += writeTexts(writer, column, rows, numbering);
    }
    writer.reserve(TRAILER_BYTES);
    writer.view.setUint32(writer.length, textBytes, true);
    writer.length += TRAILER_BYTES;
    return writer.take();
  });
}

/** Many deltas as one value. */
export function joinDeltas(deltas: Uint8Array[]): Uint8Array {
  if (deltas.length === 1) return deltas[0];
  const writer = new VarintWriter(deltas.reduce((sum, delta) => sum + delta.length + MAX_UINT_BYTES, MAX_UINT_BYTES));
  writer.uint(JOINED);
  for (const delta of deltas) writer.block(delta);
  return writer.bytes.subarray(0, writer.length);
}

/** The deltas that `joinDeltas` joined. */
export function partDeltas(joined: Uint8Array): Uint8Array[] {
  const reader = new VarintReader(joined);
  if (reader.uint() !== JOINED) return [joined];
  const deltas: Uint8Array[] = [];
  while (reader.position < joined.length) deltas.push(reader.block());
  return deltas;
}

function open(delta: Uint8Array) {
  const reader = new VarintReader(delta);
  const version = reader.version("delta", 1, VERSION);
  const [length, textCount] = [reader.uint(), reader.uint()];
  const textBytes = version === 1 ? delta.length : reader.view.getUint32(delta.length - TRAILER_BYTES, true);
  return { reader, version, length, textCount, decodedBytes: DECODED_ROW_BYTES * length + textBytes };
}

/** Deltas in groups that take about `decodedBytes` once decoded, which their own size does not bound. */
export function* inGroups(deltas: Uint8Array[], decodedBytes: number): Generator<Uint8Array[]> {
  for (let next = 0; next < deltas.length; ) {
    const first = next;
    for (let held = 0; next < deltas.length && held < decodedBytes; next++) held += open(deltas[next]).decodedBytes;
    yield deltas.slice(first, next);
  }
}

/** The rows of many deltas, one after another. */
export function decodeDeltas(deltas: Uint8Array[]): Rows {
  const opened = deltas.map(open);
  const count = opened.reduce((sum, { length }) => sum + length, 0);
  const rows = allocateRows(count);
  let start = 0;
  const spelt = new VarintWriter();
  for (const delta of opened) {
    const { reader, length, textCount } = delta;
    for (const name of NUMBERS) readNumbers(reader, rows[name], start, start + length);
    for (let text = 0; text < textCount; text++) {
      const dimension = reader.text();
      const column = rows.text.get(dimension) ?? new Column(count, count >> 2);
      rows.text.set(dimension, column);
      readTexts(delta, column, start, start + length, spelt);
    }
    start += length;
  }
  return rows;
}
