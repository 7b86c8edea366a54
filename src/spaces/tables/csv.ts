// csv-parse reads a byte at a time, builds an Error for every row of another width, and cannot go on after a quote that
// is never closed. A table may have billions of rows and a bad one must not stop it, so rows are cut here.
import { MAX_IMPORT_ROW_BYTES } from "../../platform/limits/devices.ts";
import { KB } from "../../platform/units.ts";
import { TableError } from "./table-error.ts";

export const DELIMITERS = [",", ";", "\t", "|"];
const CARRIAGE_RETURN = 0x0d;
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
  split(piece: string, isLast: boolean): CsvRow[] {
    const text = this.#rest + piece;
    const stop = isLast ? text.length : text.length - LOOKAHEAD;
    const rows: CsvRow[] = [];
    // Where each of these next stands. Each is searched for only once it has been passed, so no text is searched twice.
    let [feed, carriage, quote, delimiter] = [-1, -1, -1, -1];
    let at = 0;
    while (at < stop) {
      if (feed < at) feed = indexFrom(text, "\n", at);
      if (carriage < at) carriage = indexFrom(text, "\r", at);
      if (quote < at) quote = indexFrom(text, '"', at);
      const row: CsvRow = { line: this.#line, cells: [], quotes: "none" };
      const isQuoted = quote < Math.min(feed, carriage);
      const end = isQuoted ? this.#readQuoted(text, at, row) : Math.min(feed, carriage);
      checkRowLength(end - at, row.line);
      // This is several times quicker than `split`.
      for (let start = at; !isQuoted && start <= end; start = delimiter + 1) {
        if (delimiter < start) delimiter = indexFrom(text, this.delimiter, start);
        row.cells.push(text.slice(start, Math.min(delimiter, end)));
      }
      at = end + (text.charCodeAt(end) === CARRIAGE_RETURN && text[end + 1] === "\n" ? 2 : 1);
      this.#line++;
      rows.push(row);
    }
    this.#rest = text.slice(at);
    return rows;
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

/** The text's length if it has no more of the character. */
function indexFrom(text: string, character: string, from: number): number {
  const index = text.indexOf(character, from);
  return index < 0 ? text.length : index;
}
