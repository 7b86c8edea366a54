// The one reader of ID lists and tables. This folder uses nothing of Workers or Node, so the client imports it too.

import { KB } from "../../platform/units.ts";
import { bareId, cellAt, isBare, isBlank, isTotalLabel, plainDigits, unescapeFormula } from "./cells.ts";
import { type CsvRow, CsvSplitter, checkRowLength } from "./csv.ts";
import { STATE_COLUMN } from "./import-table.ts";
import { readJsonLine } from "./json-lines.ts";
import { findLayout, HEAD_LENGTH, isIdName, type Layout, simplified, type TableOptions } from "./layout.ts";
import { cellsIn, joinCells, type PlainRows, type Spans } from "./plain-rows.ts";
import { TableError } from "./table-error.ts";

const MIN_PIECE_LENGTH = 64 * KB;
/** A file with more keys than this uses its values as keys. */
const MAX_JSON_KEYS = 2000;
const CODE_FENCE = "```";
const NOT_UTF8 = "the ID is not UTF-8: save the file as CSV UTF-8";

/** The rows that one piece of a file completes, a list for each field. Blank rows, titles and headers are left out. */
export interface Rows {
  layout: Layout;
  ids: string[];
  /** The line on which each row starts, from 1. */
  lines: number[];
  /** The cells of a column, which are empty if the table has none. They are kept only where columns are declared. */
  column(index: number | undefined): Spans;
  /** Why a row cannot be trusted, by its index. */
  faults: Map<number, string>;
}

/** Adds to `rows` those that `text` completes. */
type Reader = (text: string, isLast: boolean, rows: Rows) => void;

const emptyCells = (count: number): Spans => ({ text: "", bounds: new Int32Array(2 * count) });

/** A text ID is taken as it is, unless it is in double quotes. */
function textOnLine(line: string): string {
  if (isBlank(line)) return "";
  if (line.length < 2 || !line.startsWith('"') || !line.endsWith('"')) return line;
  try {
    return JSON.parse(line);
  } catch {
    return line.slice(1, -1).replaceAll('""', '"');
  }
}

function idOnLine(line: string, idFormat: TableOptions["idFormat"]): string {
  if (idFormat === "text") return textOnLine(line);
  const id = bareId(line);
  if (id.charCodeAt(id.length - 1) <= 0x39) return idFormat === "offset" && id.endsWith(".0") ? id.slice(0, -2) : id;
  // Where files were joined, the header comes again.
  return id.length < 20 && (isIdName(id) || id.startsWith(CODE_FENCE)) ? "" : id;
}

/** Cuts text into lines. The last waits for the next piece, unless there is none. */
export function lineSplitter(firstLine: number) {
  let line = firstLine;
  let rest = "";
  return (piece: string, isLast: boolean) => {
    const text = rest + piece + (isLast ? "\n" : "");
    // A carriage return at the very end may be half of a line ending.
    const whole = text.includes("\r") ? text.split(/\r\n|\n|\r(?!$)/) : text.split("\n");
    rest = whole.pop() as string;
    for (let at = 0; at < whole.length; at++) checkRowLength(whole[at].length, line + at);
    line += whole.length;
    checkRowLength(rest.length - 1, line);
    return { whole, first: line - whole.length, isMangled: text.includes("\ufffd") };
  };
}

function listReader({ headerLine }: Layout, { idFormat }: TableOptions): Reader {
  const split = lineSplitter(headerLine + 1);
  return (piece, isLast, { ids, lines, faults }) => {
    const { whole, first, isMangled } = split(piece, isLast);
    for (let at = 0; at < whole.length; at++) {
      const id = idOnLine(whole[at], idFormat);
      if (id === "") continue;
      if (isMangled && idFormat === "text" && whole[at].includes("\ufffd")) faults.set(ids.length, NOT_UTF8);
      ids.push(id);
      lines.push(first + at);
    }
  };
}

function jsonReader(layout: Layout, { columns }: TableOptions): Reader {
  const split = lineSplitter(1);
  const { header, indexes, others } = layout;
  const indexOf = new Map(header.map((name, index) => [name, index]));
  /** By column, each row that has a value in it, and the value. A row may have few of the columns. */
  let filled: { rows: number[]; values: string[] }[] = [];
  const hasValue: boolean[] = [];
  let [row, id, isRounded] = [0, "", false];

  function addColumn(name: string): number {
    if (header.length >= MAX_JSON_KEYS) throw new TableError(`it has more than ${MAX_JSON_KEYS} different keys.`);
    const index = header.push(name) - 1;
    const declared = columns.find((each) => indexes[each.name] === undefined && each.spellings.test(simplified(name)));
    if (declared) indexes[declared.name] = index;
    else others.push({ name, index });
    indexOf.set(name, index);
    return index;
  }

  function keep(name: string, value: string | number | boolean | undefined): void {
    const index = indexOf.get(name) ?? addColumn(name);
    if (!hasValue[index]) {
      hasValue[index] = value !== undefined;
      for (const other of others) if (other.index === index) other.isList = !hasValue[index];
    }
    if (value === undefined) return;
    if (index === layout.id) {
      id = String(value);
      isRounded = typeof value === "number" && !Number.isSafeInteger(value);
    } else {
      filled[index] ??= { rows: [], values: [] };
      filled[index].rows.push(row);
      filled[index].values.push(String(value));
    }
  }

  return (piece, isLast, rows) => {
    const { ids, lines, faults } = rows;
    const { whole, first } = split(piece, isLast);
    const own: typeof filled = [];
    filled = own;
    rows.column = (index = -1) => {
      const cells = Array<string>(ids.length).fill("");
      own[index]?.rows.forEach((each, at) => {
        cells[each] = own[index].values[at];
      });
      return joinCells(cells);
    };
    for (const [at, line] of whole.entries()) {
      if (isBlank(line)) continue;
      [row, id, isRounded] = [ids.length, "", false];
      const isRead = readJsonLine(line, keep);
      if (!isRead) faults.set(ids.length, "the line is not a JSON object");
      else if (id === "") faults.set(ids.length, "the ID is empty");
      else if (isRounded)
        faults.set(ids.length, "the ID is a number that JSON cannot hold exactly: write it as a string");
      else if (id.includes("\ufffd")) faults.set(ids.length, NOT_UTF8);
      ids.push(id);
      lines.push(first + at);
    }
  };
}

function tableReader(layout: Layout, delimiter: string, { idFormat, columns }: TableOptions): Reader {
  const { header, width } = layout;
  const splitter = new CsvSplitter(delimiter, layout.headerLine + 1);
  const isText = idFormat === "text";
  /** A table with a space after each delimiter has one in its header too. */
  const isPadded = header.some((name) => name !== name.trim());
  // Under a header of one name, that name again may be a text ID.
  const repeated = header.length > (isText ? 1 : 0) ? header.map((name) => name.trim()) : undefined;
  const declared = Object.values(layout.indexes);
  const unreadState = layout.others.find(({ name }) => name === STATE_COLUMN)?.index;
  const refusesExtraCells = layout.id > 0 || columns.length > 0;

  const isFiller = (cells: string[]) =>
    cells.every(isBlank) || cells[0] === CODE_FENCE || repeated?.every((name, at) => cells[at]?.trim() === name);

  function faultOf({ cells, quotes }: CsvRow, cell: string): string | undefined {
    if (quotes === "open") return "a quote is not closed";
    if (quotes === "stray" && cell.startsWith('"')) return "a cell goes on after its closing quote";
    // A delimiter that should have been quoted moves the cells after it.
    if (refusesExtraCells && cells.length > width && !cells.slice(width).every(isBlank)) {
      return `the row has ${cells.length} cells, and the table ${width} columns`;
    }
    if (cell.includes("\ufffd")) return NOT_UTF8;
    if (columns.length > 0 && isBlank(cell) && declared.every((at) => cellAt(cells, at) === ""))
      return "the ID is empty";
    if (!isText || quotes !== "none") return undefined;
    if (isTotalLabel(cell)) return "the row looks like a total: remove it, or quote the ID to keep it";
    if (isPadded || cell === cell.trim() || isBlank(cell)) return undefined;
    return "the ID has spaces around it: remove them, or quote it to keep them";
  }

  function idOf({ quotes }: CsvRow, cell: string): string {
    if (isText) return unescapeFormula(isPadded && quotes === "none" ? cell.trim() : cell);
    return idFormat === "offset" ? plainDigits(bareId(cell), delimiter) : bareId(cell);
  }

  const idName = header[layout.id]?.trim();
  /** A row with such an ID is neither filler nor faulty, and the ID needs no cleaning. */
  const isPlainId = (id: string) => isBare(id) && id !== idName && !(isText && isTotalLabel(id));

  function takePlain(plain: PlainRows, firstLine: number, rows: Rows): boolean {
    const spans = plain.column(layout.id);
    if (spans.text.includes("\ufffd") || spans.text.includes(CODE_FENCE)) return false;
    const ids = cellsIn(spans);
    if (!ids.every(isPlainId)) return false;
    rows.ids = idFormat === "offset" ? ids.map((id) => plainDigits(id, delimiter)) : ids;
    rows.lines = ids.map((_, at) => firstLine + at);
    rows.column = (index = width) => (index < width ? plain.column(index) : emptyCells(ids.length));
    return true;
  }

  return (piece, isLast, rows) => {
    // A file's last line needs no line end.
    const text = isLast && piece !== "" && !/[\r\n]/.test(piece.slice(-1)) ? `${piece}\n` : piece;
    const isWhole = !isLast || text.endsWith("\n");
    if (isWhole && splitter.splitPlain(text, width, (plain, line) => takePlain(plain, line, rows))) return;
    const { ids, lines, faults } = rows;
    const cells: string[][] = [];
    rows.column = (index = -1) => joinCells(cells.map((each) => each[index] ?? ""));
    for (const row of splitter.split(piece, isLast)) {
      if (isFiller(row.cells)) continue;
      const cell = row.cells[layout.id] ?? "";
      if (cell === "" && cellAt(row.cells, unreadState) !== "") continue;
      const fault = faultOf(row, cell);
      if (fault) faults.set(ids.length, fault);
      ids.push(idOf(row, cell));
      lines.push(row.line);
      if (columns.length > 0) cells.push(row.cells);
    }
  };
}

interface TextPiece {
  text: string;
  isLast: boolean;
}

/** A file as UTF-8 text, without its byte order mark. The first piece holds enough to find a table's layout in. */
export async function* decodeText(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<TextPiece> {
  // workerd's TextDecoder can take a U+FEFF that follows a cut for the byte order mark, so that is removed here.
  const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });
  let text = "";
  let isFirst = true;
  const taken = () => (isFirst ? text.replace(/^\ufeff/, "") : text);
  for await (const piece of pieces) {
    text += decoder.decode(piece, { stream: true });
    if (text.length <= (isFirst ? HEAD_LENGTH : MIN_PIECE_LENGTH)) continue;
    yield { text: taken(), isLast: false };
    [text, isFirst] = ["", false];
  }
  yield { text: taken() + decoder.decode(), isLast: true };
}

/** Reads a list or a table from the pieces that `decodeText` gives. It throws a `TableError` if it cannot. */
export async function* readTable(pieces: AsyncIterable<TextPiece>, options: TableOptions): AsyncGenerator<Rows> {
  let opened: { layout: Layout; read: Reader } | undefined;
  for await (let { text, isLast } of pieces) {
    if (!opened) {
      const layout = findLayout(text, options);
      const { delimiter, headerLine, isJson } = layout;
      if (isJson) opened = { layout, read: jsonReader(layout, options) };
      else opened = { layout, read: delimiter ? tableReader(layout, delimiter, options) : listReader(layout, options) };
      text = text.replace(RegExp(`^(?:[^\r\n]*(?:\r\n|\n|\r|$)){${headerLine}}`), "");
    }
    const rows: Rows = { layout: opened.layout, ids: [], lines: [], column: () => emptyCells(0), faults: new Map() };
    opened.read(text, isLast, rows);
    yield rows;
  }
}
