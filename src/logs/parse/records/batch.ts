import { keepShape } from "../../../structures/shapes.ts";
import { Column } from "./column.ts";
import { NUMBER_FIELDS, type NumberField, type TextField } from "./fields.ts";

/** Fields that have many distinct values, and their usual length: their tables start large, so they seldom grow. */
const USUAL_BYTES: Partial<Record<TextField, number>> = {
  path: 48,
  ip: 16,
  forwardedFor: 16,
  referer: 48,
  userAgent: 64,
};

/** The records of one chunk, field by field. A missing number is NaN. */
export class RecordBatch {
  rows = 0;
  readonly numbers = {} as Record<NumberField, Float64Array>;
  readonly text = new Map<TextField, Column>();
  /** Each row's line number in the body. */
  readonly lines: Int32Array;
  /** Set where the source is sampled: how many requests each row stands for, a whole number. */
  weights: Float64Array | undefined;

  constructor(readonly capacity: number) {
    for (const field of NUMBER_FIELDS) this.numbers[field] = new Float64Array(capacity);
    this.lines = new Int32Array(capacity);
  }

  /** A field's column, made on first use with every value missing. */
  column(field: TextField): Column {
    let column = this.text.get(field);
    if (!column) {
      const usualBytes = USUAL_BYTES[field];
      const expected = this.capacity >> 2;
      column = usualBytes ? new Column(this.capacity, expected, expected * usualBytes) : new Column(this.capacity);
      this.text.set(field, column);
    }
    return column;
  }

  /** Drops the rows that `keep` refuses, and returns how many it dropped. */
  filter(keep: (row: number) => boolean): number {
    const kept = new Int32Array(this.rows);
    let count = 0;
    for (let row = 0; row < this.rows; row++) if (keep(row)) kept[count++] = row;
    const dropped = this.rows - count;
    if (dropped === 0) return 0;
    for (const values of [this.lines, ...Array.from(this.text.values(), ({ ids }) => ids)]) {
      for (let row = 0; row < count; row++) values[row] = values[kept[row]];
    }
    for (const values of [...Object.values(this.numbers), ...(this.weights ? [this.weights] : [])]) {
      for (let row = 0; row < count; row++) values[row] = values[kept[row]];
    }
    this.rows = count;
    return dropped;
  }
}

keepShape(new RecordBatch(0));
keepShape(new Column(0));
