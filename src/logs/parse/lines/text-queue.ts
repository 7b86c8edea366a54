import { keepShape } from "../../../structures/shapes.ts";
import { ChunkText } from "../chunks/chunk-text.ts";
import { RecordBatch } from "../records/batch.ts";
import type { Column } from "../records/column.ts";
import type { TextField } from "../records/fields.ts";

/** Few enough that their lines are still in the processor's cache. */
const MAX_ROWS = 128;

/** Where the newest rows' texts lie. They are interned a column at a time, which is far quicker than one by one. */
export class TextQueue {
  /** For each field in turn, a start and an end for each row. Both are 0 where the value is missing. */
  readonly ranges: Int32Array;
  /** The row that comes first in the queue. */
  firstRow = 0;
  readonly #rows: number;
  readonly #lanes = new Map<Column, Int32Array>();

  constructor(
    private readonly batch: RecordBatch,
    private readonly text: ChunkText,
    fieldCount: number,
  ) {
    this.#rows = Math.min(MAX_ROWS, batch.capacity);
    this.ranges = new Int32Array(2 * this.#rows * fieldCount);
  }

  /** Where a field's part of `ranges` starts. */
  laneOf(field: TextField): number {
    const column = this.batch.column(field);
    const start = 2 * this.#rows * this.#lanes.size;
    const lane = this.#lanes.get(column) ?? this.ranges.subarray(start, start + 2 * this.#rows);
    this.#lanes.set(column, lane);
    return lane.byteOffset / Int32Array.BYTES_PER_ELEMENT;
  }

  /** Makes sure that the queue, and the scratch space that holds its decoded values, can take another line. */
  makeRoom(): void {
    if (this.batch.rows - this.firstRow === this.#rows || this.text.isScratchLow) this.flush();
  }

  flush(): void {
    const { firstRow, batch, text } = this;
    for (const [{ values, ids }, lane] of this.#lanes)
      values.internAll(text.view, lane, batch.rows - firstRow, ids, firstRow);
    this.ranges.fill(0);
    this.firstRow = batch.rows;
    text.freeScratch();
  }
}

keepShape(new TextQueue(new RecordBatch(0), new ChunkText(new Uint8Array(), 0), 0));
