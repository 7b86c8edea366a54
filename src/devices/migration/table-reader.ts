import { Problem } from "../../platform/problem.ts";
import type { SpaceSettings } from "../../spaces/directory.ts";
import { type CsvRow, CsvSplitter, decodeText, MIN_PIECE_LENGTH } from "../csv.ts";
import { NONE } from "../entry.ts";
import { parseOffset } from "../id-format.ts";
import { type DateOrder, isMissing, plainDigits, type Refusal, readDay, unguard } from "./cells.ts";
import type { Row } from "./rows.ts";
import { findLayout, type TableLayout } from "./table-layout.ts";

const DAYS_REMEMBERED = 10_000;

interface Options {
  space: Omit<SpaceSettings, "weekStart">;
  nowMs: number;
  dateOrder?: DateOrder;
  ignore: string[];
}

const quoted = (cell: string) => JSON.stringify(cell.slice(0, 40));

/** Reads a CSV table of `id`, `offset` and `first_seen`, a piece at a time. */
export class TableReader {
  layout: TableLayout | undefined;
  readonly #days = new Map<string, string | Refusal>();

  constructor(private readonly options: Options) {}

  /** The rows in lists of at most `size`, bad ones included. Blank lines, the title and the header are left out. */
  async *chunks(pieces: AsyncIterable<Uint8Array>, size: number): AsyncGenerator<Row[]> {
    let splitter: CsvSplitter | undefined;
    const withOffset: Row[] = [];
    // These are given offsets above all that were imported so far, which later rows may want. So they wait if they can.
    const without: Row[] = [];
    for await (const { text, isLast } of decodeText(pieces)) {
      if (!splitter && text === "")
        throw new Problem(400, "The body is empty. Send CSV with the header id,offset,first_seen.");
      this.layout ??= findLayout(this.options.space, text.slice(0, MIN_PIECE_LENGTH), this.options.ignore);
      const { layout } = this;
      splitter ??= new CsvSplitter(layout.delimiter);
      for (const csvRow of splitter.split(text, isLast)) {
        if (csvRow.line <= layout.headerLine || this.#isFiller(csvRow.cells, layout)) continue;
        const row = this.#row(csvRow, layout);
        const rows = row.offset === NONE && row.reason === undefined ? without : withOffset;
        if (rows.push(row) < size) continue;
        if (withOffset.length > 0) yield withOffset.splice(0);
        if (rows === without) yield without.splice(0);
      }
    }
    yield* [withOffset, without].filter((rows) => rows.length > 0);
  }

  /** A blank row, or the header again where files were joined. */
  #isFiller(cells: string[], { header }: TableLayout): boolean {
    const isText = this.options.space.idFormat === "text";
    if (cells.every((cell) => cell.trim() === "")) return true;
    return header.length > (isText ? 1 : 0) && header.every((name, column) => cells[column] === name);
  }

  #row({ line, cells, quotes }: CsvRow, layout: TableLayout): Row {
    const { idFormat, capacity } = this.options.space;
    const cellAt = (column: number | undefined) => (column === undefined ? "" : (cells[column]?.trim() ?? ""));
    const id = idFormat === "text" ? unguard(cells[layout.id] ?? "") : cellAt(layout.id);
    const row: Row = { line, id, offset: NONE, firstSeen: null, reason: undefined };
    if (idFormat === "offset") row.id = plainDigits(id, layout.delimiter);
    if (id.includes("\ufffd")) row.reason = "the ID is not UTF-8: save the file as CSV UTF-8";
    if (cells.length > layout.width && cells.slice(layout.width).some((cell) => cell.trim() !== "")) {
      row.reason = `the row has ${cells.length} cells, and the table ${layout.width} columns`;
    }
    if (quotes === "none" && id !== id.trim())
      row.reason = "the ID has spaces around it: remove them, or quote it to keep them";
    if (quotes === "stray") row.reason = "a cell goes on after its closing quote";
    if (quotes === "open") row.reason = "a quote is not closed";
    if (!isMissing(cellAt(layout.offset))) {
      const offset = parseOffset(plainDigits(cellAt(layout.offset), layout.delimiter), capacity);
      if (typeof offset === "number") row.offset = offset;
      else row.reason ??= `the offset ${quoted(cellAt(layout.offset))} is ${offset}`;
    }
    if (!isMissing(cellAt(layout.firstSeen))) {
      const day = this.#day(cellAt(layout.firstSeen));
      if (typeof day === "string") row.firstSeen = day;
      else row.reason ??= `first_seen ${quoted(cellAt(layout.firstSeen))} ${day.reason}`;
    }
    return row;
  }

  #day(cell: string): string | Refusal {
    const { space, nowMs, dateOrder } = this.options;
    const day = this.#days.get(cell) ?? readDay(cell, space.timeZone, nowMs, dateOrder);
    if (this.#days.size < DAYS_REMEMBERED && cell.length <= 32) this.#days.set(cell, day);
    return day;
  }
}
