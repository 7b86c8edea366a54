// csv-parse reads a byte at a time, builds an Error for every row of another width, and cannot go on after a quote that
// is never closed. A table may have billions of rows and a bad one must not stop it, so rows are cut here.
import { MAX_IMPORT_ROW_BYTES } from "../platform/limits/devices.ts";
import { Problem } from "../platform/problem.ts";
import { KB } from "../platform/units.ts";

export const DELIMITERS = [",", ";", "\t", "|"];
/** Text comes in pieces at least this long, so the first holds enough to find a table's layout in. */
export const MIN_PIECE_LENGTH = 64 * KB;
const LINE_END = /\r\n?|\n|$/g;

interface SplitterOptions {
  maxRowLength?: number;
  /** A quote that is not closed within this many characters is taken to be a slip. */
  maxQuotedLength?: number;
  firstLine?: number;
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
  readonly #maxRowLength: number;
  /** With this much text after a row's start, more cannot change how the row is read. */
  readonly #lookahead: number;
  #rest = "";
  #line: number;

  constructor(
    private readonly delimiter: string,
    { maxRowLength = MAX_IMPORT_ROW_BYTES, maxQuotedLength = 4 * KB, firstLine = 1 }: SplitterOptions = {},
  ) {
    const plain = `[^${delimiter}\r\n]`;
    const padding = delimiter === " " ? "" : " {0,8}";
    const quoted = `${padding}"((?:[^"]|""){0,${maxQuotedLength}})"${padding}(?!${plain})`;
    // It may not span lines, or a quote left open would swallow every row up to the next quote.
    const stray = `("(?:[^"\r\n]|""){0,${maxQuotedLength}}"(?!"))`;
    this.#cell = RegExp(`${quoted}|${stray}?${plain}*`, "y");
    this.#maxRowLength = maxRowLength;
    this.#lookahead = maxRowLength + 3 * maxQuotedLength;
    this.#line = firstLine;
  }

  /** The rows that `piece` completes. The last few wait for more text, unless this piece is the last. */
  *split(piece: string, isLast: boolean): Generator<CsvRow> {
    const text = this.#rest + piece;
    const stop = isLast ? text.length : text.length - this.#lookahead;
    let at = 0;
    while (at < stop) {
      const row: CsvRow = { line: this.#line, cells: [], quotes: "none" };
      let end = lineEnd(text, at);
      const line = text.slice(at, end);
      if (line.includes('"')) end = this.#readQuoted(text, at, row);
      else row.cells = line.split(this.delimiter, this.#maxRowLength);
      if (end - at > this.#maxRowLength) {
        throw new Problem(400, `Line ${row.line} is longer than ${this.#maxRowLength / KB} KB. Send one ID to a line.`);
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
      const [whole, quoted, stray] = this.#cell.exec(text) as RegExpExecArray;
      row.cells.push(quoted?.replaceAll('""', '"') ?? whole);
      if (quoted !== undefined) {
        if (row.quotes === "none") row.quotes = "closed";
        this.#line += quoted.match(/\r\n?|\n/g)?.length ?? 0;
      } else if (whole.startsWith('"') && row.quotes !== "open") row.quotes = stray ? "stray" : "open";
      at += whole.length;
      if (text[at] !== this.delimiter || at - start > this.#maxRowLength) return at;
    }
  }
}

/** The cells of one line. */
export function cellsOf(line: string, delimiter: string): string[] {
  const [row] = new CsvSplitter(delimiter, { maxRowLength: Number.MAX_SAFE_INTEGER }).split(line, true);
  return row?.cells ?? [];
}

/** An upload as UTF-8 text, without its byte order mark. Unless it is the last, the first piece has `firstLength` or more. */
export async function* decodeText(pieces: AsyncIterable<Uint8Array>, firstLength = MIN_PIECE_LENGTH) {
  // workerd's TextDecoder can take a U+FEFF that follows a cut for the byte order mark, so that is removed here.
  const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });
  let text = "";
  let isFirst = true;
  const taken = () => (isFirst ? text.replace(/^\ufeff/, "") : text);
  for await (const piece of pieces) {
    text += decoder.decode(piece, { stream: true });
    if (text.length < (isFirst ? firstLength : MIN_PIECE_LENGTH)) continue;
    yield { text: taken(), isLast: false };
    [text, isFirst] = ["", false];
  }
  yield { text: taken() + decoder.decode(), isLast: true };
}

function lineEnd(text: string, from: number): number {
  LINE_END.lastIndex = from;
  return (LINE_END.exec(text) as RegExpExecArray).index;
}
