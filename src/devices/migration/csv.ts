// csv-parse reads a byte at a time, builds an Error for every row of another width, and cannot go on after a quote that
// is never closed. A table may have billions of rows and a bad one must not stop it, so rows are cut here.
import { MAX_IMPORT_ROW_BYTES } from "../../platform/limits/devices.ts";
import { Problem } from "../../platform/problem.ts";
import { KB } from "../../platform/units.ts";

/** A quote that is not closed within this many characters is taken to be a slip. */
const MAX_QUOTED_LENGTH = 4096;
const LINE_END = /\r\n?|\n|$/g;

export interface CsvRow {
  line: number;
  cells: string[];
  quotes: "none" | "closed" | "open";
}

/** Cuts CSV text into rows, as RFC 4180 has them but with any delimiter and any line ends. */
export class CsvSplitter {
  readonly #cell: RegExp;
  #rest = "";
  #line = 1;

  constructor(private readonly delimiter: string) {
    const quoted = `"((?:[^"]|""){0,${MAX_QUOTED_LENGTH}})"`;
    const padding = delimiter === " " ? "" : " {0,8}";
    this.#cell = RegExp(`${padding}${quoted}${padding}(?![^${delimiter}\r\n])|[^${delimiter}\r\n]*`, "y");
  }

  /** The rows that `piece` completes. The last few wait for more text, unless this piece is the last. */
  *split(piece: string, isLast: boolean): Generator<CsvRow> {
    const text = this.#rest + piece;
    const stop = isLast ? text.length : text.length - MAX_IMPORT_ROW_BYTES - 3 * MAX_QUOTED_LENGTH;
    let at = 0;
    while (at < stop) {
      const row: CsvRow = { line: this.#line, cells: [], quotes: "none" };
      let end = lineEnd(text, at);
      const line = text.slice(at, end);
      if (line.includes('"')) end = this.#readQuoted(text, at, row);
      else row.cells = line.split(this.delimiter, MAX_IMPORT_ROW_BYTES);
      if (end - at > MAX_IMPORT_ROW_BYTES) {
        throw new Problem(
          400,
          `Line ${row.line} is longer than ${MAX_IMPORT_ROW_BYTES / KB} KB. Send one ID to a line.`,
        );
      }
      at = end + (text.startsWith("\r\n", end) ? 2 : 1);
      this.#line++;
      yield row;
    }
    this.#rest = text.slice(at);
  }

  /** Fills `row` from `start` on, and returns where it ends. */
  #readQuoted(text: string, start: number, row: CsvRow): number {
    for (let at = start; ; at++) {
      this.#cell.lastIndex = at;
      const [whole, quoted] = this.#cell.exec(text) as RegExpExecArray;
      row.cells.push(quoted?.replaceAll('""', '"') ?? whole);
      if (quoted !== undefined) {
        if (row.quotes === "none") row.quotes = "closed";
        this.#line += quoted.match(/\r\n?|\n/g)?.length ?? 0;
      } else if (whole.startsWith('"')) row.quotes = "open";
      at += whole.length;
      if (text[at] !== this.delimiter || at - start > MAX_IMPORT_ROW_BYTES) return at;
    }
  }
}

function lineEnd(text: string, from: number): number {
  LINE_END.lastIndex = from;
  return (LINE_END.exec(text) as RegExpExecArray).index;
}
