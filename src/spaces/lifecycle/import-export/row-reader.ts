import { DAY_MS } from "../../../platform/units.ts";
import { dayOf, isRelativeDay, resolveDay } from "../../calendar.ts";
import { type IdError, parseOffset } from "../../devices/id-format.ts";
import type { SpaceSettings } from "../../directory.ts";
import { NONE } from "../../shard/entry.ts";
import { cellAt, isMissing, plainDigits } from "../../tables/cells.ts";
import { type BadDate, type DateOrder, readDate } from "../../tables/dates.ts";
import { IMPORT_COLUMNS, inImportOrder } from "../../tables/import-table.ts";
import { type Layout, listed } from "../../tables/layout.ts";
import { cellsIn } from "../../tables/plain-rows.ts";
import { decodeText, type Rows, readTable } from "../../tables/reader.ts";

const DAYS_REMEMBERED = 10_000;

export interface ImportRow {
  line: number;
  id: string;
  /** `NONE` if the space is to choose. */
  offset: number;
  firstSeen: string | null;
  /** The cell of the column `edgetally_state`, or nothing. */
  state: string;
  /** Why the row is rejected, once it is. */
  reason?: string;
}

export const idsOf = (rows: ImportRow[]) => rows.map(({ id }) => id);
export const offsetsOf = (rows: ImportRow[]) => new Float64Array(rows.map(({ offset }) => offset));

export function rejectRefused(rows: ImportRow[], errors: IdError[]): void {
  for (const { index, reason } of errors) rows[index].reason = `the ID is ${reason}`;
}

export interface ReadingOptions {
  dateOrder?: DateOrder;
  column?: string;
  ignore?: string;
}

interface Options extends ReadingOptions {
  space: Pick<SpaceSettings, "idFormat" | "capacity" | "timeZone">;
  nowMs: number;
}

/** The day, in the space's time zone, that a `first_seen` cell names. A time without a zone is taken as local. */
export function readDay(cell: string, timeZone: string, nowMs: number, order?: DateOrder): string | BadDate {
  const date = readDate(isRelativeDay(cell) ? resolveDay(cell, dayOf(nowMs, timeZone)) : cell, order);
  if (typeof date === "object") return date;
  const day = typeof date === "number" ? dayOf(date, timeZone) : date;
  if (day < "1970") return { reason: "is before 1970" };
  return Date.parse(day) > nowMs + DAY_MS ? { reason: "is in the future" } : day;
}

/** Turns the cells of an imported table into rows with their offsets and days. */
export class RowReader {
  /** Known once the first piece has been read. */
  layout: Layout | undefined;
  readonly #days = new Map<string, string | BadDate>();

  constructor(private readonly options: Options) {}

  /** The rows in the order in which to import them, bad ones included. */
  chunks(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<ImportRow[]> {
    return inImportOrder(this.#rows(pieces), ({ id, offset, reason }) => offset === NONE && id !== "" && !reason);
  }

  async *#rows(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<ImportRow[]> {
    const { space, column, ignore } = this.options;
    const table = { idFormat: space.idFormat, columns: IMPORT_COLUMNS, column, ignore };
    for await (const rows of readTable(decodeText(pieces), table)) {
      this.layout = rows.layout;
      const columns = IMPORT_COLUMNS.map(({ name }) => cellsIn(rows.column(rows.layout.indexes[name])));
      yield rows.ids.map((_, index) => this.#row(rows, columns, index));
    }
  }

  #row({ layout, ids, lines, faults }: Rows, [offsets, days, states]: string[][], index: number): ImportRow {
    const state = cellAt(states, index);
    const row: ImportRow = {
      line: lines[index],
      id: ids[index],
      offset: NONE,
      firstSeen: null,
      state,
      reason: faults.get(index),
    };
    const offsetCell = cellAt(offsets, index);
    if (!isMissing(offsetCell)) {
      const offset = parseOffset(plainDigits(offsetCell, layout.delimiter), this.options.space.capacity);
      if (typeof offset === "number") row.offset = offset;
      else row.reason ??= `the offset ${listed([offsetCell])} is ${offset}`;
    }
    const dayCell = cellAt(days, index);
    if (!isMissing(dayCell)) {
      const day = this.#day(dayCell);
      if (typeof day === "string") row.firstSeen = day;
      else row.reason ??= `first_seen ${listed([dayCell])} ${day.reason}`;
    }
    return row;
  }

  #day(cell: string): string | BadDate {
    const { space, nowMs, dateOrder } = this.options;
    const day = this.#days.get(cell) ?? readDay(cell, space.timeZone, nowMs, dateOrder);
    if (this.#days.size < DAYS_REMEMBERED && cell.length <= 32) this.#days.set(cell, day);
    return day;
  }
}
