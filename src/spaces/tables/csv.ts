// csv-parse reads a byte at a time, builds an Error for every row of another width, and cannot go on after a quote that
// is never closed. A table may have billions of rows and a bad one must not stop it, so rows are cut here.
import { MAX_IMPORT_ROW_BYTES } from "../../platform/limits/devices.ts";
import { KB } from "../../platform/units.ts";
import { type PlainRows, scanPlainRows } from "./plain-rows.ts";
import { TableError } from "./table-error.ts";

export const DELIMITERS = [",", ";", "\t", "|"];
const LINE_END = /\r\n?|\n|$/g;
/** With this much text after a row's start, more cannot change how the row is read. */
const LOOKAHEAD = 4 * MAX_IMPORT_ROW_BYTES;

export function checkRowLength(length: number, line: number): void {
  if (length <= MAX_IMPORT_ROW_BYTES) return;
  throw new TableError(`line ${line} is longer than ${MAX_IMPORT_ROW_BYTES / KB} KB. Send one ID to a line.`);
}

export interface CsvRow {
  line: number;
  cells: string[];
  /** A `stray` quote is closed before its cell ends, as in `"Big" sale`. That cell is given as it stands. */
  quotes: "none" | "closed" | "stray" | "open";
}

/** Cuts CSV text into rows, as RFC 4180 has them but with any delimiter and any line ends. */
export class CsvSplitter {
  readonly #cell: RegExp;
  #rest = "";
  #line: number;

  constructor(
    private readonly delimiter: string,
    firstLine = 1,
  ) {
    const plain = `[^${delimiter}\r\n]`;
    const padding = delimiter === " " ? "" : " {0,8}";
    const quoted = `${padding}"((?:[^"]|""){0,${MAX_IMPORT_ROW_BYTES}})"${padding}(?!${plain})`;
    // It may not span lines, or a quote left open would swallow every row up to the next quote.
    const stray = `("(?:[^"\r\n]|""){0,${MAX_IMPORT_ROW_BYTES}}"(?!"))`;
    this.#cell = RegExp(`${quoted}|${stray}?${plain}*`, "y");
    this.#line = firstLine;
  }

  /** The rows that `piece` completes. The last few wait for more text, unless this piece is the last. */
  *split(piece: string, isLast: boolean): Generator<CsvRow> {
    const text = this.#rest + piece;
    const stop = isLast ? text.length : text.length - LOOKAHEAD;
    let at = 0;
    while (at < stop) {
      const row: CsvRow = { line: this.#line, cells: [], quotes: "none" };
      let end = lineEnd(text, at);
      const line = text.slice(at, end);
      if (line.includes('"')) end = this.#readQuoted(text, at, row);
      else row.cells = line.split(this.delimiter, MAX_IMPORT_ROW_BYTES);
      checkRowLength(end - at, row.line);
      at = end + (text.startsWith("\r\n", end) ? 2 : 1);
      this.#line++;
      yield row;
    }
    this.#rest = text.slice(at);
  }

  /**
   * As `split`, if all the rows are plain, have `width` cells and are accepted. That is several times quicker. Otherwise it
   * takes nothing, and the piece must go to `split`.
   */
  splitPlain(piece: string, width: number, accept: (rows: PlainRows, firstLine: number) => boolean): boolean {
    // Unlike `+`, this makes one flat string, whose characters are quicker to read.
    const text = [this.#rest, piece].join("");
    const rows = scanPlainRows(text, this.delimiter, width);
    if (!rows || !accept(rows, this.#line)) return false;
    this.#line += rows.count;
    this.#rest = text.slice(rows.end);
    return true;
  }

  /** Fills `row` from `start` on, and returns where it ends. */
  #readQuoted(text: string, start: number, row: CsvRow): number {
    for (let at = start; ; at++) {
      this.#cell.lastIndex = at;
      const [whole, quoted, stray] = this.#cell.exec(text) as RegExpExecArray;
      row.cells.push(quoted?.replaceAll('""', '"') ?? whole);
      if (quoted !== undefined) {
        if (row.quotes === "none") row.quotes = "closed";
        this.#line += quoted.match(/\r\n?|\n/g)?.length ?? 0;
      } else if (whole.startsWith('"') && row.quotes !== "open") row.quotes = stray ? "stray" : "open";
      at += whole.length;
      if (text[at] !== this.delimiter || at - start > MAX_IMPORT_ROW_BYTES) return at;
    }
  }
}

/** The cells of one line, or of as much of it as a row may hold. */
export function cellsOf(line: string, delimiter: string): string[] {
  const start = line.slice(0, MAX_IMPORT_ROW_BYTES);
  if (!start.includes('"')) return start.split(delimiter);
  const [row] = new CsvSplitter(delimiter).split(start, true);
  return row.cells;
}

function lineEnd(text: string, from: number): number {
  LINE_END.lastIndex = from;
  return (LINE_END.exec(text) as RegExpExecArray).index;
}
