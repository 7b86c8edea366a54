import { MAX_VALUE_BYTES } from "../../../platform/limits/logs.ts";
import { DASH } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { BACKSLASHES, type Binding, type BoundNumber, PLAIN } from "../readers/reader.ts";
import type { RecordBatch } from "../records/batch.ts";
import type { Column } from "../records/column.ts";
import { NUMBER_FIELDS, type TextField } from "../records/fields.ts";
import { unescapeBackslashes, unescapeQuotes } from "../values/escapes.ts";
import { UNREADABLE } from "../values/numbers.ts";
import type { TextTransform } from "../values/texts.ts";

const STATUS = NUMBER_FIELDS.indexOf("status");
const TIME = NUMBER_FIELDS.indexOf("time");
/** The queue is flushed while its lines are still in the processor's cache. */
const MAX_ROWS = 128;

/** The positions of the newest rows' texts. Interning them a column at a time is far quicker than a row at a time. */
export class TextQueue {
  /** For each field in turn, a start and an end for each row. Both are 0 where the value is missing. */
  readonly ranges: Int32Array;
  /** The row that comes first in the queue. */
  firstRow = 0;
  readonly #rows: number;
  readonly #rangesByColumn = new Map<Column, Int32Array>();

  constructor(
    private readonly batch: RecordBatch,
    private readonly text: ChunkText,
    fieldCount: number,
  ) {
    this.#rows = Math.min(MAX_ROWS, batch.capacity);
    this.ranges = new Int32Array(2 * this.#rows * fieldCount);
  }

  /** Where a field's part of `ranges` starts. */
  offsetOf(field: TextField): number {
    const column = this.batch.column(field);
    const start = 2 * this.#rows * this.#rangesByColumn.size;
    const ranges = this.#rangesByColumn.get(column) ?? this.ranges.subarray(start, start + 2 * this.#rows);
    this.#rangesByColumn.set(column, ranges);
    return ranges.byteOffset / Int32Array.BYTES_PER_ELEMENT;
  }

  /** Makes sure that the queue, and the scratch space that holds its decoded values, can take another line. */
  makeRoom(): void {
    if (this.batch.rows - this.firstRow === this.#rows || this.text.isScratchLow) this.flush();
  }

  flush(): void {
    const { firstRow, batch, text } = this;
    for (const [{ values, ids }, ranges] of this.#rangesByColumn)
      values.internAll(text.view, ranges, batch.rows - firstRow, ids, firstRow);
    this.ranges.fill(0);
    this.firstRow = batch.rows;
    text.freeScratch();
  }
}

/** Makes a span the current value, unescaped, and says whether it is present. Logs write a missing value as nothing or as a dash. */
function take(text: ChunkText, spans: Int32Array, span: number): boolean {
  text.start = spans[span];
  text.end = spans[span + 1];
  if (spans[span + 2] !== PLAIN) text.decode(spans[span + 2] === BACKSLASHES ? unescapeBackslashes : unescapeQuotes);
  return isPresent(text.bytes, text.start, text.end);
}

const isPresent = (bytes: Uint8Array, start: number, end: number) =>
  end - start > 1 || (end > start && bytes[start] !== DASH);

/** Appends the lines of one binding to a batch. */
export class RowWriter {
  readonly #values: Float64Array[];
  readonly #texts: { offset: number; span: number; transforms: TextTransform[] }[];

  constructor(
    private readonly batch: RecordBatch,
    private readonly text: ChunkText,
    private readonly queue: TextQueue,
    private readonly spans: Int32Array,
    private readonly binding: Binding,
  ) {
    this.#values = NUMBER_FIELDS.map((field) => batch.numbers[field]);
    this.#texts = binding.texts.map(({ field, span, transforms }) => ({
      offset: queue.offsetOf(field),
      span,
      transforms,
    }));
  }

  hasRequestId(): boolean {
    return this.binding.requestIdSpans.some((span) => take(this.text, this.spans, span));
  }

  /** Appends the line that `spans` describes, or else returns the reason to reject it. */
  write(): string | undefined {
    const { text, spans } = this;
    const { numbers } = this.binding;
    const values = this.#values;
    const row = this.batch.rows;
    for (let field = 0; field < values.length; field++) values[field][row] = Number.NaN;
    for (let index = 0; index < numbers.length; index++) {
      const first = numbers[index];
      if (values[first.field][row] >= 0) continue;
      let sum = 0;
      for (let term: BoundNumber | undefined = first; term; term = term.plus) {
        const value = take(text, spans, term.span) ? term.read(text) : Number.NaN;
        if (value === UNREADABLE) return this.#unreadable(term);
        sum += value;
      }
      if (first.sinceTime) sum = Math.round((sum - values[TIME][row]) * 1e3) / 1e6;
      if (sum >= 0) values[first.field][row] = sum;
    }
    if (text.zone && this.binding.hasLocalDate) values[TIME][row] = text.zone.toUtc(values[TIME][row]);
    // A dash for a status is a request that got no reply, which servers also log as 0.
    if (!(values[STATUS][row] >= 0)) values[STATUS][row] = 0;

    this.#queueTexts(row);
    this.batch.rows++;
    return undefined;
  }

  #queueTexts(row: number): void {
    const { text, spans, queue } = this;
    const texts = this.#texts;
    const { ranges } = queue;
    const { bytes } = text;
    const place = 2 * (row - queue.firstRow);
    for (let index = 0; index < texts.length; index++) {
      const { offset, span, transforms } = texts[index];
      if (ranges[offset + place + 1] !== 0) continue;
      let start = spans[span];
      let end = spans[span + 1];
      if (transforms.length > 0 || spans[span + 2] !== PLAIN) {
        if (!take(text, spans, span)) continue;
        for (let step = 0; step < transforms.length; step++) transforms[step](text);
        ({ start, end } = text);
      }
      if (!isPresent(bytes, start, end)) continue;
      ranges[offset + place] = start;
      ranges[offset + place + 1] = Math.min(end, start + MAX_VALUE_BYTES);
    }
  }

  #unreadable({ name, expected }: BoundNumber): string {
    const { text } = this;
    // The reason is stored, so it quotes only the length of a time, and nothing of a query.
    const value = text.text(text.start, Math.min(text.end, text.start + 40)).split("?")[0];
    return `${name} is ${JSON.stringify(value)}, which is not ${expected}`;
  }
}
