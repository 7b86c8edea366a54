import { CHUNK_LINES } from "../../../platform/limits/logs.ts";
import { MAX_KEY_BYTES } from "../../../platform/limits/metrics.ts";
import type { RecordBatch } from "../../parse/records/batch.ts";
import type { Column } from "../../parse/records/column.ts";
import { dimensionOf } from "../dimensions.ts";
import { cacheCode, methodCode, statusCode } from "./labels.ts";

/** Whole numbers. A duration is its microseconds plus one, so that 0 can mean that there is none. Times are Unix seconds. */
export const NUMBERS = [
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
export type NumberName = (typeof NUMBERS)[number];

/** Where rows get their columns from. */
export interface RowSource {
  count: number;
  /** The dimensions that have a text column. */
  dimensions: string[];
  /** Whether any row may stand for others too, because its source sends only a sample. */
  hasSampled: boolean;
  numbers(name: NumberName): Float64Array;
  /** It may leave out the values of the rows that are not `chosen`, which ascend. */
  texts(dimension: string, chosen?: Int32Array): Column | undefined;
}

const NOT_DECODED: Partial<Record<NumberName, Float64Array>> = Object.fromEntries(NUMBERS.map((name) => [name]));

/** Requests, column by column. A column is decoded when it is first used, since most questions need only a few. */
export class Rows {
  readonly count: number;
  readonly hasSampled: boolean;
  readonly dimensions: string[];
  readonly #numbers = { ...NOT_DECODED };
  readonly #texts = new Map<string, Column | undefined>();

  constructor(private readonly source: RowSource) {
    this.count = source.count;
    this.hasSampled = source.hasSampled;
    this.dimensions = source.dimensions;
  }

  get second() {
    return this.#numbers.second ?? this.#decode("second");
  }
  get labelSet() {
    return this.#numbers.labelSet ?? this.#decode("labelSet");
  }
  get bytes() {
    return this.#numbers.bytes ?? this.#decode("bytes");
  }
  get requestBytes() {
    return this.#numbers.requestBytes ?? this.#decode("requestBytes");
  }
  get duration() {
    return this.#numbers.duration ?? this.#decode("duration");
  }
  get upstreamDuration() {
    return this.#numbers.upstreamDuration ?? this.#decode("upstreamDuration");
  }
  get weight() {
    return this.#numbers.weight ?? this.#decode("weight");
  }
  get sampled() {
    return this.#numbers.sampled ?? this.#decode("sampled");
  }
  get arrived() {
    return this.#numbers.arrived ?? this.#decode("arrived");
  }

  /** A column is sure to have values only for the rows that were `chosen` when it was first asked for. */
  texts(dimension: string, chosen?: Int32Array): Column | undefined {
    if (!this.#texts.has(dimension)) this.#texts.set(dimension, this.source.texts(dimension, chosen));
    return this.#texts.get(dimension);
  }

  setTexts(dimension: string, column: Column): void {
    if (!this.dimensions.includes(dimension)) this.dimensions.push(dimension);
    this.#texts.set(dimension, column);
  }

  #decode(name: NumberName): Float64Array {
    this.#numbers[name] = this.source.numbers(name);
    return this.#numbers[name];
  }
}

/** Encoding is done with its numbers when it returns, so every chunk uses the same room. */
const encodingRoom = new Float64Array(NUMBERS.length * CHUNK_LINES);

/** Every record must have a time. Long keys are cut in `batch` itself. The rows are valid until the next call. */
export function rowsOf(batch: RecordBatch, arrivedMs = Date.now()): Rows {
  const count = batch.rows;
  const columns = new Map<string, Column>();
  for (const [field, column] of batch.text) {
    const dimension = dimensionOf(field);
    // A source's own dimension called upstream goes before the record's field.
    if (!dimension || column.values.size === 1 || (field === "upstream" && batch.text.has("extra.upstream"))) continue;
    column.cut(count, MAX_KEY_BYTES);
    columns.set(dimension, column);
  }
  const rows = new Rows({
    count,
    dimensions: [...columns.keys()],
    hasSampled: batch.weights !== undefined,
    numbers: (name) => encodingRoom.subarray(NUMBERS.indexOf(name) * count, (NUMBERS.indexOf(name) + 1) * count),
    texts: (dimension) => columns.get(dimension),
  });
  if (batch.weights) rows.weight.set(batch.weights.subarray(0, count));
  else rows.weight.fill(1);
  rows.arrived.fill(Math.floor(arrivedMs / 1000));
  rows.sampled.fill(+rows.hasSampled);
  copyNumbers(batch, rows);
  return rows;
}

function copyNumbers(batch: RecordBatch, rows: Rows): void {
  const { second, labelSet, bytes, requestBytes, duration, upstreamDuration } = rows;
  const from = batch.numbers;
  const [methods, caches] = [batch.column("method"), batch.column("cache")];
  const [methodCodes, cacheCodes] = [methods.codes(methodCode), caches.codes(cacheCode)];
  for (let row = 0; row < second.length; row++) {
    second[row] = Math.floor(from.time[row] / 1000);
    labelSet[row] = statusCode(from.status[row]) + methodCodes[methods.ids[row]] + cacheCodes[caches.ids[row]];
    bytes[row] = from.bytes[row] || 0;
    requestBytes[row] = from.requestBytes[row] || 0;
    duration[row] = Math.round(from.duration[row] * 1e6) + 1 || 0;
    upstreamDuration[row] = Math.round(from.upstreamDuration[row] * 1e6) + 1 || 0;
  }
}
