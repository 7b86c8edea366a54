// Turns the rows of an imported table of events into batches, with a list for each column.
import { ACTIVITY_DAYS_KEPT, MAX_DAYS_AHEAD, MAX_PROPERTY_VALUE_LENGTH } from "../../platform/limits/audiences.ts";
import { MB } from "../../platform/units.ts";
import { keepShape } from "../../structures/shapes.ts";
import { dayNumber } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import { cellAt, isMissing } from "../tables/cells.ts";
import type { DateOrder } from "../tables/dates.ts";
import { type EventTableOptions, eventTable, NAME_ADVICE, nameFor, propertyColumns } from "../tables/event-table.ts";
import { listed } from "../tables/layout.ts";
import { decodeText, type Rows, readTable } from "../tables/reader.ts";
import { type KeptDays, keptDays } from "./activity-days.ts";
import { EventTimes } from "./event-times.ts";

const BATCH_ROWS = 50_000;
/** The IDs keep the text that they were cut from in memory, so long rows make a batch shorter. */
const BATCH_TEXT_LENGTH = 4 * MB;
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

  constructor(
    readonly name: string,
    /** What a cell stands for, unless it must be refused. */
    private readonly read: (cell: string) => string | undefined,
  ) {}

  /** Returns false if the cell is refused. */
  set(row: number, cell: string): boolean {
    const index = this.#known.get(cell) ?? this.#learn(cell);
    this.indexes[row] = index;
    return index !== REFUSED;
  }

  #learn(cell: string): number {
    const value = isMissing(cell.trim()) ? "" : this.read(cell.trim());
    // Rejected rows bring values too, and take no place in the batch.
    if (value === undefined || this.values.length === 0xffff) return REFUSED;
    const index = value === "" ? 0 : this.values.push(value);
    this.#known.set(cell, index);
    return index;
  }
}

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
  hasHeader = false;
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
      this.hasHeader = rows.layout.header.length > 0;
      if (!this.hasHeader && rows.ids.length === 0) continue;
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
    const { ids, lines, cells, faults, layout } = rows;
    const { time, event } = layout.indexes;
    const columns = properties.map(({ name }) => batch.property(name));
    let at = first;
    for (; at < ids.length && !batch.isFull; at++) {
      const row = batch.ids.length;
      let reason = (faults.size > 0 && faults.get(at)) || this.#readTime(cellAt(cells[at], time));
      const eventCell = event === undefined ? "" : (cells[at][event] ?? "");
      if (!reason && !batch.events.set(row, eventCell))
        reason = `the event ${listed([eventCell])} has no name here: ${NAME_ADVICE}`;
      for (let column = 0; column < columns.length && !reason; column++) {
        if (columns[column].set(row, cells[at][properties[column].index] ?? "")) continue;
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

  #readTime(cell: string): string | undefined {
    const reason = this.#times.read(cell);
    const { day } = this.#times;
    if (reason === undefined && day >= this.#firstDay && day <= this.#lastDay) return undefined;
    if (isMissing(cell)) return "the time is empty";
    const unkept =
      day < this.#firstDay
        ? `is before ${this.#kept.from}, and activity is kept for ${ACTIVITY_DAYS_KEPT} days`
        : `is more than ${MAX_DAYS_AHEAD} days ahead`;
    return `the time ${listed([cell])} ${reason ?? unkept}`;
  }
}

keepShape(new ValueColumn("", String));
