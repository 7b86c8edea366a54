// Turns the rows of an imported table of events into batches, with a list for each column.
import { ACTIVITY_DAYS_KEPT, MAX_DAYS_AHEAD, MAX_PROPERTY_VALUE_LENGTH } from "../../platform/limits/audiences.ts";
import { MB } from "../../platform/units.ts";
import { keepShape } from "../../structures/shapes.ts";
import { dayNumber } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import { isMissing } from "../tables/cells.ts";
import type { DateOrder } from "../tables/dates.ts";
import { type EventTableOptions, eventTable, NAME_ADVICE, nameFor, propertyColumns } from "../tables/event-table.ts";
import { listed } from "../tables/layout.ts";
import type { Spans } from "../tables/plain-rows.ts";
import { decodeText, type Rows, readTable } from "../tables/reader.ts";
import { type KeptDays, keptDays } from "./activity-days.ts";
import { EventTimes } from "./event-times.ts";

const BATCH_ROWS = 50_000;
/** The IDs keep the text that they were cut from in memory, so long rows make a batch shorter. */
const BATCH_TEXT_LENGTH = 4 * MB;
const RECENT_CELLS = 1024;
const REFUSED = -1;

export interface EventReading extends EventTableOptions {
  dateOrder?: DateOrder;
  /** The event of rows that name none. */
  event?: string;
}

/** A column of a batch: each different value once, and for each row 1 more than its value's index, or 0 for none. */
export class ValueColumn {
  readonly values: string[] = [];
  readonly indexes = new Uint16Array(BATCH_ROWS);
  readonly #known = new Map<string, number>();
  /** Recent cells and their indexes, by a few of their characters. Finding one here makes no string. */
  readonly #recent = Array<string>(RECENT_CELLS).fill("");
  readonly #recentIndexes = new Int32Array(RECENT_CELLS);

  constructor(
    readonly name: string,
    /** What a cell stands for, unless it must be refused. */
    private readonly read: (cell: string) => string | undefined,
  ) {}

  /** Returns false if the cell is refused. */
  set(row: number, { text, bounds }: Spans, at: number): boolean {
    const start = bounds[2 * at];
    const length = bounds[2 * at + 1] - start;
    if (length === 0) {
      this.indexes[row] = 0;
      return true;
    }
    const ends = text.charCodeAt(start) * 31 + text.charCodeAt(start + length - 1);
    const slot = (ends * 7 + text.charCodeAt(start + ((length - 1) >> 1)) + length * 131) & (RECENT_CELLS - 1);
    if (this.#recent[slot].length !== length || !text.startsWith(this.#recent[slot], start)) {
      const cell = text.slice(start, start + length);
      this.#recent[slot] = cell;
      this.#recentIndexes[slot] = this.#known.get(cell) ?? this.#learn(cell);
    }
    this.indexes[row] = this.#recentIndexes[slot];
    return this.#recentIndexes[slot] !== REFUSED;
  }

  #learn(cell: string): number {
    const value = isMissing(cell.trim()) ? "" : this.read(cell.trim());
    if (value === undefined) return REFUSED;
    const index = value === "" ? 0 : this.values.push(value);
    this.#known.set(cell, index);
    return index;
  }
}

const cellOf = ({ text, bounds }: Spans, row: number) => text.slice(bounds[2 * row], bounds[2 * row + 1]).trim();

const propertyValue = (cell: string) =>
  cell.length <= MAX_PROPERTY_VALUE_LENGTH && !cell.includes("\ufffd") ? cell : undefined;

/** Rows that could be read. Their IDs have not been checked. */
export class EventBatch {
  readonly ids: string[] = [];
  readonly lines = new Float64Array(BATCH_ROWS);
  readonly days = new Int32Array(BATCH_ROWS);
  readonly timesMs = new Float64Array(BATCH_ROWS);
  readonly events = new ValueColumn("event", nameFor);
  readonly properties: ValueColumn[] = [];
  /** The rows that could not. */
  readonly errors: { line: number; reason: string }[] = [];

  get isFull(): boolean {
    return this.ids.length + this.errors.length === BATCH_ROWS;
  }

  property(name: string): ValueColumn {
    const known = this.properties.find((column) => column.name === name);
    return known ?? this.properties[this.properties.push(new ValueColumn(name, propertyValue)) - 1];
  }
}

export class EventReader {
  /** Known once the first piece has been read. */
  columns: ReturnType<typeof propertyColumns> | undefined;
  readonly #kept: KeptDays;
  readonly #firstDay: number;
  readonly #lastDay: number;
  readonly #times: EventTimes;
  #textLength = 0;

  constructor(
    private readonly space: Pick<SpaceInfo, "idFormat" | "timeZone">,
    private readonly options: EventReading,
  ) {
    this.#kept = keptDays(Date.now(), space.timeZone);
    [this.#firstDay, this.#lastDay] = [this.#kept.from, this.#kept.to].map(dayNumber);
    this.#times = new EventTimes(this.#kept, space.timeZone, options.dateOrder);
  }

  async *batches(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<EventBatch> {
    let batch = new EventBatch();
    for await (const rows of readTable(this.#measured(pieces), eventTable(this.space.idFormat, this.options))) {
      if (rows.layout.header.length === 0 && rows.ids.length === 0) continue;
      this.columns = propertyColumns(rows.layout, this.options);
      for (let next = 0; next < rows.ids.length; ) {
        next = this.#fill(batch, rows, next, this.columns.properties);
        if (!batch.isFull && this.#textLength < BATCH_TEXT_LENGTH) continue;
        yield batch;
        [batch, this.#textLength] = [new EventBatch(), 0];
      }
    }
    yield batch;
  }

  async *#measured(pieces: AsyncIterable<Uint8Array>) {
    for await (const piece of decodeText(pieces)) {
      this.#textLength += piece.text.length;
      yield piece;
    }
  }

  /** Adds rows from `first` on until the batch is full, and returns the next. */
  #fill(batch: EventBatch, rows: Rows, first: number, properties: { name: string; index: number }[]): number {
    const { ids, lines, faults, layout } = rows;
    const [times, events] = [layout.indexes.time, layout.indexes.event].map(rows.column);
    const cells = properties.map(({ index }) => rows.column(index));
    const columns = properties.map(({ name }) => batch.property(name));
    let at = first;
    for (; at < ids.length && !batch.isFull; at++) {
      const row = batch.ids.length;
      let reason = (faults.size > 0 && faults.get(at)) || this.#readTime(times, at);
      if (!reason && !batch.events.set(row, events, at)) {
        reason = `the event ${listed([cellOf(events, at)])} is not a name: ${NAME_ADVICE}`;
      }
      for (let column = 0; column < columns.length && !reason; column++) {
        if (columns[column].set(row, cells[column], at)) continue;
        reason = `${columns[column].name} is longer than ${MAX_PROPERTY_VALUE_LENGTH} characters, or is not UTF-8`;
      }
      if (reason) {
        batch.errors.push({ line: lines[at], reason });
        continue;
      }
      batch.ids.push(ids[at]);
      batch.lines[row] = lines[at];
      batch.days[row] = this.#times.day;
      batch.timesMs[row] = this.#times.timeMs;
    }
    return at;
  }

  #readTime(times: Spans, at: number): string | undefined {
    const reason = this.#times.read(times.text, times.bounds[2 * at], times.bounds[2 * at + 1]);
    const { day } = this.#times;
    if (reason === undefined && day >= this.#firstDay && day <= this.#lastDay) return undefined;
    const cell = cellOf(times, at);
    if (isMissing(cell)) return "the time is empty";
    const unkept =
      day < this.#firstDay
        ? `is before ${this.#kept.from}, and activity is kept for ${ACTIVITY_DAYS_KEPT} days`
        : `is more than ${MAX_DAYS_AHEAD} days ahead`;
    return `the time ${listed([cell])} ${reason ?? unkept}`;
  }
}

keepShape(new ValueColumn("", String));
