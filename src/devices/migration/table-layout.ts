import { Problem } from "../../platform/problem.ts";
import type { SpaceSettings } from "../../spaces/directory.ts";
import { cellsOf, DELIMITERS } from "../csv.ts";
import { parseIds } from "../id-format.ts";
import { isMissing, plainDigits, readDay } from "./cells.ts";

/** The header, or else the first row, must be among this many lines. */
const LINES_SEARCHED = 100;
const MAX_SEARCHED_LINE_LENGTH = 10_000;

const ID_NAME = /^(id|ids|(device|user|install|installation)(id|ids)?|uuid)$/;
const OFFSET_NAME = /^(device)?offsets?$/;
const FIRST_SEEN_NAME = /^firstseen(at|on|date|day|time)?$/;

export interface TableLayout {
  delimiter: string;
  /** The number of the last line that is title or header. */
  headerLine: number;
  header: string[];
  /** The index of each column. A table without a header has them by position. */
  id: number;
  offset?: number;
  firstSeen?: number;
  width: number;
  ignored: string[];
}

type Format = Pick<SpaceSettings, "idFormat">;

const simplified = (name: string) => name.toLowerCase().replace(/[\s_.#-]/g, "");
const isNumber = (cell = "") => /^\d+$/.test(plainDigits(cell.trim(), ""));

function isDate(cell = ""): boolean {
  const read = (order: "dmy" | "mdy") => readDay(cell.trim(), "UTC", Number.POSITIVE_INFINITY, order);
  return !isNumber(cell) && (typeof read("dmy") === "string" || typeof read("mdy") === "string");
}

/** Whether these cells are certainly a row, and no title. Any text can be a text ID, so there it takes a second cell. */
function isRow(space: Format, [id = "", second]: string[]): boolean {
  if (space.idFormat === "text") return isNumber(second) || isDate(second);
  return space.idFormat === "offset" ? isNumber(id) : parseIds(space, [id.trim()]).errors.length === 0;
}

function headerLayout(header: string[], delimiter: string, headerLine: number): TableLayout | undefined {
  const names = header.map(simplified);
  const find = (pattern: RegExp) => {
    const found = header.filter((_, column) => pattern.test(names[column]));
    if (found.length < 2) return found.length === 0 ? undefined : header.indexOf(found[0]);
    throw new Problem(400, `The columns ${found.join(" and ")} mean the same. Name them id, offset and first_seen.`);
  };
  const id = find(ID_NAME);
  if (id === undefined) return undefined;
  const [offset, firstSeen] = [find(OFFSET_NAME), find(FIRST_SEEN_NAME)];
  const ignored = header.filter((_, column) => names[column] !== "" && ![id, offset, firstSeen].includes(column));
  return { delimiter, headerLine, header, id, offset, firstSeen, width: header.length, ignored };
}

/** Passing over a misnamed column would give every device a new offset, or no date, and that cannot be undone. */
function checkIgnored(layout: TableLayout, rows: string[][], allowed: string[]): void {
  for (const name of layout.ignored) {
    if (allowed.map(simplified).includes(simplified(name))) continue;
    const cells = rows.map((row) => row[layout.header.indexOf(name)]?.trim() ?? "").filter((cell) => !isMissing(cell));
    const suspect = (column: number | undefined, test: typeof isDate) => column === undefined && cells.some(test);
    const meant = suspect(layout.offset, isNumber) ? "offset" : suspect(layout.firstSeen, isDate) ? "first_seen" : "";
    if (!meant) continue;
    throw new Problem(400, `The column ${name} may be the ${meant}. Name it ${meant}, or add ignore=${name.trim()}.`);
  }
}

/** Under a header that names no ID column, a column's position says nothing about its meaning. */
function checkNotHeader(above: string[], row: string[], line: number): void {
  const [, second = ""] = above;
  if (row.length < 2 || above.length !== row.length || isMissing(second.trim()) || isNumber(second) || isDate(second))
    return;
  throw new Problem(
    400,
    `Line ${line} looks like a header, but has no column id. Name the columns id, offset and first_seen.`,
  );
}

function positionalLayout(delimiter: string, rows: string[][]): TableLayout {
  const isDated = rows.some(([, second]) => isDate(second));
  const columns = isDated ? { firstSeen: 1, width: 2 } : { offset: 1, firstSeen: 2, width: 3 };
  return { delimiter, headerLine: 0, header: [], id: 0, ...columns, ignored: [] };
}

/** Finds the delimiter and the columns from the start of a table. `ignore` names columns that are known not to matter. */
export function findLayout(space: Format, start: string, ignore: string[]): TableLayout {
  if (start.slice(0, 8).includes("\0") && (space.idFormat !== "text" || /^(\ufffd|PK)/.test(start))) {
    throw new Problem(415, "This is not UTF-8 text. Save the table as CSV UTF-8.");
  }
  const whole = start.split(/\r\n|\n|\r/, 2 * LINES_SEARCHED);
  const lines = whole.map((line) => (line.length > MAX_SEARCHED_LINE_LENGTH ? "" : line));
  const rowsFrom = (index: number, delimiter: string) => lines.slice(index).map((line) => cellsOf(line, delimiter));
  const delimiters = space.idFormat === "device" ? [...DELIMITERS, " "] : DELIMITERS;
  for (const [index, line] of lines.slice(0, LINES_SEARCHED).entries()) {
    const splits = delimiters.map((delimiter) => ({ delimiter, cells: cellsOf(line, delimiter) }));
    const row = splits.find(({ cells }) => isRow(space, cells));
    if (row) {
      checkNotHeader(cellsOf(lines[index - 1] ?? "", row.delimiter), row.cells, index);
      return positionalLayout(row.delimiter, rowsFrom(index, row.delimiter));
    }
    // A space parts cells only where nothing else does, and only in a header that is nothing but known names.
    const spaced = splits.pop() as (typeof splits)[number];
    const isSpaced = spaced.delimiter !== " " || /^id( offset)?( first_seen)?$/i.test(line);
    for (const { delimiter, cells } of [...splits, ...(isSpaced ? [spaced] : [])].sort(byMostCells)) {
      const layout = headerLayout(cells, delimiter, index + 1);
      if (!layout) continue;
      if (space.idFormat === "text" && cells.length === 1 && whole[index - 1]?.trim()) {
        const detail = `Line ${index + 1} looks like a header, but the lines above it could be IDs.`;
        throw new Problem(400, `${detail} Start the file with the header id.`);
      }
      checkIgnored(layout, rowsFrom(index + 1, delimiter), ignore);
      return layout;
    }
  }
  return positionalLayout(",", []);
}

const byMostCells = (a: { cells: string[] }, b: { cells: string[] }) => b.cells.length - a.cells.length;
