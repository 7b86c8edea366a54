// Works out from the start of a file whether it is a list or a table, and which column holds what.
import { KB } from "../../platform/units.ts";
import { bareId, isMissing, isNumber } from "./cells.ts";
import { cellsOf, DELIMITERS } from "./csv.ts";
import { readJsonLine } from "./json-lines.ts";
import { TableError } from "./table-error.ts";

/** The layout depends on this many characters at the start of a file, and on nothing after them. */
export const HEAD_LENGTH = 128 * KB;
const HEAD_LINES = 200;
const MAX_TITLE_LINES = 100;
/** Any text can be a text ID, so there a long title is more likely to be a list. */
const MAX_TEXT_TITLE_LINES = 10;
const LISTED_COLUMNS = 20;

const ID_NAME = /^((device|user|install|installation|distinct)?(ids?|uuids?))$/;
/** These head the column of IDs in some files, but may also be a text ID or head a column of device models. */
const ID_WORD = /^(devices?|user|install|installation)$/;
/** Beside other columns these may not be the IDs that are wanted. Above a list they can only be its header. */
const LIST_NAME =
  /^(devices?|emails?|(account|anonymous|client|contact|customer|external|member|player|subscriber)ids?)$/;
const DEVICE_ID = /^[a-z\d]?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;
/** Auth0 joins a provider and a user with a bar, so that a list of its IDs looks like two columns. */
const AUTH0_ID =
  /^(auth0|ad|apple|email|facebook|github|linkedin|oauth2|oidc|samlp|sms|twitter|waad|windowslive|\w+-oauth2)\|/;
/** An object or a list of them, perhaps after a comment or a code fence. */
const JSON_ROWS = /^\s*((#|\/\/|```).*\s+)?(\[\s*[{\]]|\{\s*["}])/;
const JSON_START = /^[[{]\s*($|["\]])/;

/** A column besides the IDs. */
export interface Column {
  name: string;
  /** Matches the names that a header may give it, in lower case and without spaces or punctuation. */
  spellings: Pick<RegExp, "test">;
  /** Whether a cell looks like its values. With this, the column is found without a header, and noticed if misnamed. */
  fits?(cell: string): boolean;
  /** The parameter with which a user can say which column it is. */
  option?: string;
}

export interface TableOptions {
  idFormat: "device" | "text" | "offset";
  /** The columns to read besides the IDs. With none, a file of one column is a list: each whole line is an ID. */
  columns: readonly Column[];
  /** The column of the IDs: its name, or its number from 1. */
  column?: string;
  /** Columns that are known not to matter, separated by commas. */
  ignore?: string;
  /** Whether the file may be NDJSON. */
  takesJson?: boolean;
}

export interface Layout {
  /** A list has none. */
  delimiter?: string;
  /** In NDJSON each key is a column, so the layout grows as the file is read. */
  isJson?: boolean;
  /** The number of the last line that is title or header. */
  headerLine: number;
  header: string[];
  width: number;
  /** The index of the IDs' column, and that of each declared column that the file has. */
  id: number;
  indexes: Record<string, number | undefined>;
  /** The columns that are neither. Without a header their numbers are their names. `isList` says that a key has had only lists. */
  others: { name: string; index: number; isList?: boolean }[];
}

type Columns = Omit<Layout, "others" | "delimiter"> & { delimiter: string };

export const simplified = (name: string) => name.toLowerCase().replace(/[\s_.#$"\ufeff-]/g, "");
const filled = (cells: string[]) => cells.filter((cell) => cell.trim() !== "");
export const isIdName = (cell: string) => ID_NAME.test(simplified(cell)) || ID_WORD.test(simplified(cell));

/** The columns in a parameter such as `ignore=a,b`, simplified. */
export const namesIn = (list = "") => list.split(",").flatMap((name) => simplified(name) || []);

/** Whether `ignore=` has the column's name, or its number from 1. */
export function isIgnored({ name, index }: { name: string; index: number }, ignore: string | undefined): boolean {
  return namesIn(ignore).some((each) => each === simplified(name) || each === String(index + 1));
}

/** Cells as an error message quotes them. */
export function listed(cells: string[]): string {
  const shown = cells.slice(0, LISTED_COLUMNS).map((cell) => JSON.stringify(cell.trim().slice(0, 40)));
  return shown.join(", ") + (cells.length > LISTED_COLUMNS ? " and more" : "");
}

/** `ID` is also the code of Indonesia and of its language, so a row with that value can look like a header. */
function holdsCountryCodes(rows: string[][], index: number): boolean {
  const cells = filled(rows.map((row) => row[index] ?? ""));
  return cells.length > 1 && cells.every((cell) => /^[a-z]{2}$/i.test(cell));
}

/** The first lines of a file, cut into cells by one delimiter. */
interface Split {
  delimiter: string;
  rows: string[][];
}

class LayoutFinder {
  readonly #lines: string[];
  readonly #splits: Split[];
  /** The split that makes the file a table, if one does. */
  readonly #table: Split | undefined;
  readonly #isText: boolean;
  /** The declared columns that a table without a header has, in their order. */
  readonly #positional: Column[];
  /** What `column` says: an index or a name. */
  readonly #chosenIndex: number | undefined;
  readonly #chosenName: string | undefined;

  constructor(
    head: string,
    private readonly options: TableOptions,
  ) {
    const { idFormat, columns, column } = options;
    this.#lines = head.split(/\r\n|\n|\r/, HEAD_LINES);
    this.#isText = idFormat === "text";
    this.#positional = columns.filter(({ fits }) => fits);
    if (column && /^[1-9]\d{0,3}$/.test(column)) this.#chosenIndex = Number(column) - 1;
    else if (column) this.#chosenName = simplified(column);
    const takesSpaces = idFormat === "device" && this.#positional.length > 0;
    this.#splits = (takesSpaces ? [...DELIMITERS, " "] : DELIMITERS).map((delimiter) => ({
      delimiter,
      rows: this.#lines.map((line) => (delimiter === "|" && AUTH0_ID.test(line) ? [line] : cellsOf(line, delimiter))),
    }));
    this.#table = this.#tabular();
  }

  find(): Layout {
    // Other routes take JSON, and in a text space it would pass for one long ID.
    if (JSON_START.test(this.#lines[0])) throw new TableError("the body is JSON. Send CSV, or one ID to a line.");
    return this.named() ?? this.#complete(this.#withoutHeader());
  }

  /** The layout, if a header gives it. */
  named(): Layout | undefined {
    const found = this.#byHeader(true) ?? this.#byHeader(false);
    return found && this.#complete(found);
  }

  #complete(found: Columns): Layout {
    const read = [found.id, ...Object.values(found.indexes)];
    const others = Array.from({ length: found.width }, (_, index) => ({
      name: found.header[index]?.trim() ?? String(index + 1),
      index,
    })).filter(({ name, index }) => !read.includes(index) && simplified(name) !== "");
    const isList = found.width === 1 && this.options.columns.length === 0;
    const layout = { ...found, others, delimiter: isList ? undefined : found.delimiter };
    this.#checkOthers(layout);
    return layout;
  }

  /** Whether these cells are certainly a row. Any text can be a text ID, so there it takes a second cell. */
  #isRow([first = "", second = ""]: string[]): boolean {
    if (this.#isText) return this.#positional.some(({ fits }) => fits?.(second));
    return this.options.idFormat === "offset" ? isNumber(first) : DEVICE_ID.test(bareId(first));
  }

  /**
   * A title such as "Devices, 2026" or "User IDs" can pass for a header, so the first search takes only one that names
   * the IDs exactly.
   */
  #byHeader(mustBeSure: boolean): Columns | undefined {
    let titleLines = 0;
    for (let at = 0; at < Math.min(this.#lines.length, MAX_TITLE_LINES); at++) {
      if (filled(this.#lines[at].split(/[,;|]/)).length === 0) continue;
      const isRow = this.#splits.some(({ rows }) => this.#isRow(rows[at]));
      if (isRow && !this.#isText) return undefined;
      const splits = isRow && titleLines > 0 ? [] : [...this.#splits];
      for (const { delimiter, rows } of splits.sort((a, b) => b.rows[at].length - a.rows[at].length)) {
        const header = rows[at];
        // A space parts cells only in a header that is nothing but known names.
        if (delimiter === " " && !header.every((name) => name === "id" || this.#isDeclared(name))) continue;
        // Only the bare word `id` says that lines with delimiters in them are whole IDs.
        const isTooNarrow = this.#table && filled(header).length === 1 && this.#lines[at] !== "id";
        if (isTooNarrow && (mustBeSure || (this.#isText && header.length === 1 && this.#positional.length === 0)))
          continue;
        if (mustBeSure && !this.#chosenName && !header.some((name) => ID_NAME.test(simplified(name)))) continue;
        const id = this.#idIndex(header, titleLines === 0 && this.#isOnlyColumn(at));
        if (id === undefined || (id > 0 && !this.#chosenName && holdsCountryCodes(rows, id))) continue;
        if (this.#isText) this.#checkTitle(rows, at);
        return { delimiter, headerLine: at + 1, header, width: header.length, id, indexes: this.#indexes(header, id) };
      }
      if (++titleLines >= MAX_TEXT_TITLE_LINES && this.#isText) break;
    }
    return undefined;
  }

  #isOnlyColumn(at: number): boolean {
    return this.#splits.every(({ delimiter, rows }) => delimiter === " " || filled(rows[at]).length <= 1);
  }

  #isDeclared(name: string): boolean {
    return this.options.columns.some(({ spellings }) => spellings.test(simplified(name)));
  }

  /** Where the IDs are, if these cells are a header. */
  #idIndex(cells: string[], isAboveList: boolean): number | undefined {
    const names = cells.map(simplified);
    if (this.#chosenName !== undefined)
      return this.#only(cells, (at) => names[at] === this.#chosenName, "Rename one of them");
    const isNamed = names.some((name) => ID_NAME.test(name));
    const takesWords = !this.#isText || cells.some((name) => this.#isDeclared(name));
    if (isNamed || (takesWords && names.some((name) => ID_WORD.test(name)))) {
      return this.#chosenIndex ?? this.#only(cells, (at) => isIdName(cells[at]), "Choose one with column=");
    }
    if (takesWords && cells.some((name) => this.#isDeclared(name))) return this.#chosenIndex;
    return isAboveList && LIST_NAME.test(names[0]) ? (this.#chosenIndex ?? 0) : undefined;
  }

  /** The index of the one column that passes `test`. */
  #only(header: string[], test: (index: number) => boolean, fix: string): number | undefined {
    const found = [...header.keys()].filter(test);
    if (found.length < 2) return found[0];
    const names = found.slice(0, LISTED_COLUMNS).map((index) => header[index].trim().slice(0, 40));
    throw new TableError(`the columns ${names.join(" and ")} mean the same. ${fix}.`);
  }

  #indexes(header: string[], id: number): Layout["indexes"] {
    if (id >= header.length) throw this.#noSuchColumn();
    const ignored = namesIn(this.options.ignore);
    const names = header.map(simplified);
    const find = ({ name, spellings, option }: Column) => {
      const isIt = (at: number) => at !== id && spellings.test(names[at]) && !ignored.includes(names[at]);
      return [
        name,
        this.#only(header, isIt, option ? `Choose one with ${option}=` : "Pass over all but one with ignore="),
      ];
    };
    return Object.fromEntries(this.options.columns.map(find));
  }

  /** Text IDs above a line that only looks like a header would be lost as its title. */
  #checkTitle(rows: string[][], at: number): void {
    const width = filled(rows[at]).length;
    const alike = rows.slice(0, at).filter((cells) => filled(cells).length === width);
    if (alike.length < Math.min(width, 2) && !this.#isRow(rows[at - 1] ?? [])) return;
    throw new TableError(`line ${at + 1} may be a header or an ID. Make the header the first line, or add one: id.`);
  }

  /** The split in which most lines have several cells, if at least half of them do. */
  #tabular(): Split | undefined {
    const lineCount = filled(this.#lines).length;
    const isWide = (cells: string[]) => (this.#isText ? cells : filled(cells)).length > 1;
    const [{ split, wide }] = this.#splits
      .filter(({ delimiter }) => delimiter !== " ")
      .map((split) => ({ split, wide: split.rows.filter(isWide).length }))
      .sort((a, b) => b.wide - a.wide);
    return wide > 0 && 2 * wide >= lineCount ? split : undefined;
  }

  #withoutHeader(): Columns {
    if (this.#chosenName !== undefined) throw this.#noSuchColumn();
    const table = this.#table;
    const { delimiter, rows } = table ?? this.#splits[0];
    const width = table ? Math.max(...rows.map((cells) => cells.length)) : 1;
    const bare = { delimiter, headerLine: 0, header: [], width, id: this.#chosenIndex ?? 0, indexes: {} };
    if (bare.id >= width) throw this.#noSuchColumn();
    if (this.#chosenIndex !== undefined) return bare;
    const positional = this.#positional.length > 0 ? this.#byPosition(table) : undefined;
    if (positional) return positional;
    // A spreadsheet pads a list with the delimiters of its empty columns.
    if (!table || rows.every((cells) => filled(cells.slice(1)).length === 0)) return bare;
    throw new TableError(`no column is named id. ${this.#choice()}`);
  }

  #byPosition(table: Split | undefined): Columns | undefined {
    const at = this.#lines.findIndex((_, line) => this.#splits.some(({ rows }) => this.#isRow(rows[line])));
    const split =
      at < 0 ? (table ?? this.#splits[0]) : (this.#splits.find(({ rows }) => this.#isRow(rows[at])) as Split);
    const seconds = split.rows.slice(Math.max(at, 0)).map(([, second = ""]) => second.trim());
    const fitting = this.#positional.map(({ fits }) => seconds.some((cell) => fits?.(cell)));
    const known = seconds.filter((cell) => isMissing(cell) || this.#positional.some(({ fits }) => fits?.(cell)));
    if (table && !seconds.every(isMissing) && 2 * filled(known).length < filled(seconds).length) return undefined;
    if (at > 0) this.#checkNotHeader(split.rows[at - 1], split.rows[at], at);
    // The second cell says which declared column comes first: those before it are left out.
    const present = this.#positional.slice(Math.max(0, fitting.lastIndexOf(true)));
    const indexes = Object.fromEntries(present.map(({ name }, index) => [name, index + 1]));
    return { delimiter: split.delimiter, headerLine: 0, header: [], width: present.length + 1, id: 0, indexes };
  }

  /** Under a header that names no ID column, a column's position says nothing about its meaning. */
  #checkNotHeader(above: string[], row: string[], line: number): void {
    const second = above[1]?.trim() ?? "";
    if (row.length < 2 || above.length !== row.length || isMissing(second)) return;
    if (this.#positional.some(({ fits }) => fits?.(second))) return;
    throw new TableError(
      `no column is named id. Line ${line} looks like a header, with ${listed(above)}. Name the IDs' column with column=.`,
    );
  }

  /** Passing over a misnamed column would lose its values, and what an import does in their place cannot be undone. */
  #checkOthers({ delimiter, headerLine, indexes, others }: Layout): void {
    const rows = this.#splits.find((split) => split.delimiter === delimiter)?.rows.slice(headerLine) ?? [];
    const missing = this.#positional.filter(({ name }) => indexes[name] === undefined);
    for (const { name, index } of others) {
      if (isIgnored({ name, index }, this.options.ignore)) continue;
      const meant = missing.find(({ fits }) => rows.some((cells) => fits?.(cells[index] ?? "")));
      if (!meant) continue;
      const advice =
        meant.option && headerLine > 0 ? `${meant.option}=${name}` : `ignore=${name.includes(",") ? index + 1 : name}`;
      const fix = `Name it ${meant.name} in a header, or add ${advice}.`;
      throw new TableError(`the column ${name} may be the ${meant.name}. ${fix}`);
    }
  }

  #noSuchColumn(): TableError {
    return new TableError(`there is no column ${listed([this.options.column ?? ""])}. ${this.#choice()}`);
  }

  #choice(): string {
    const { rows } = this.#table ?? this.#splits[0];
    const widest = Math.max(...rows.map((cells) => filled(cells).length));
    const at = rows.findIndex((cells) => filled(cells).length === widest);
    const choice = `Line ${at + 1} has ${listed(rows[at])}. Say which column has the IDs: add column= with its name in the header, or with its number from 1 if there is no header.`;
    const mayBeList = this.#isText && this.options.columns.length === 0 && !this.options.column;
    return mayBeList ? `${choice} If each whole line is an ID, start the file with the line id.` : choice;
  }
}

/** `start` must be the whole file, or at least `HEAD_LENGTH` of it. */
export function findLayout(start: string, options: TableOptions): Layout {
  if (start.slice(0, 8).includes("\0") && (options.idFormat !== "text" || /^(\ufffd|PK)/.test(start))) {
    throw new TableError("the body is not UTF-8 text. Save the table as CSV UTF-8.", 415);
  }
  const head = start.slice(0, HEAD_LENGTH);
  if (options.takesJson && JSON_ROWS.test(head)) return jsonLayout(head, options);
  return new LayoutFinder(head, options).find();
}

/** The keys of the first lines are the header. */
function jsonLayout(head: string, options: TableOptions): Layout {
  const names = new Set<string>();
  for (const line of head.split(/[\r\n]+/, HEAD_LINES)) readJsonLine(line, (name) => names.add(name));
  if (names.size === 0 || /^\s*(\[|\{\s*\n)/.test(head)) {
    throw new TableError("the body is not NDJSON. Put one object on each line, as jq -c '.[]' does with a list.");
  }
  const header = [...names];
  const layout = new LayoutFinder(header.map((name) => `"${simplified(name)}"`).join(), options).named();
  if (!layout) {
    throw new TableError(
      `no key is named ${options.column ?? "id"}. The keys are ${listed(header)}. Choose one with column=.`,
    );
  }
  const others = layout.others.map(({ index }) => ({ name: header[index], index }));
  return { ...layout, header, others, headerLine: 0, isJson: true };
}
