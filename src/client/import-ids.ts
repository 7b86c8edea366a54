// A table that is too large for one request is read here, with the service's own reader, and sent as small tables that
// name their columns. So no part can be read in another way than the whole would be.

import { DRY_RUN_ROWS_REMEMBERED, MAX_IMPORT_ERRORS } from "../platform/limits/devices.ts";
import { cellAt, isMissing, plainDigits, quoteCell, toCell } from "../spaces/tables/cells.ts";
import { IMPORT_COLUMNS, inImportOrder } from "../spaces/tables/import-table.ts";
import type { Layout } from "../spaces/tables/layout.ts";
import { decodeText, type Rows, readTable } from "../spaces/tables/reader.ts";
import { TableError } from "../spaces/tables/table-error.ts";
import { AcceptedRows, type Pair } from "./dry-run.ts";
import { halveList, sendInHalves } from "./halves.ts";
import { LISTED_ERRORS } from "./logs.ts";
import { type Content, concat, PART_BYTES, piecesOf } from "./parts.ts";
import {
  EdgetallyError,
  type Input,
  isCompressed,
  isTooLargeForProxy,
  type Reply,
  type Transport,
} from "./transport.ts";

const LOOKUP = "POST /v1/spaces/{space}/ids/lookup";
const IMPORT = "POST /v1/spaces/{space}/ids/import";
const NOT_ALL_COMPARED = `Every row was checked against the space and against the first ${DRY_RUN_ROWS_REMEMBERED} IDs. To check the later rows against each other too, import the table into a spare space.`;
/** Cloudflare refuses a body of 100 MB. */
const MAX_COMPRESSED_BYTES = 95_000_000;
const SIGNATURE_BYTES = 4;

type Imported = Reply<typeof IMPORT>;
type Query = NonNullable<Input<typeof IMPORT>["query"]>;
export type ImportOptions = Query & { partBytes?: number; onProgress?: (total: Imported) => void };

interface Row extends Pair {
  line: number;
  /** The row as it is sent, with its line end. */
  text: string;
  state: string;
  /** The length of the ID's cell, which starts `text`. The offset's cell is the next, if the table has one. */
  idLength: number;
}

const presentColumns = ({ indexes }: Layout) => IMPORT_COLUMNS.filter(({ name }) => indexes[name] !== undefined);
/** Beside a semicolon the comma is the decimal mark, so that delimiter stays. */
const delimiterOf = ({ delimiter }: Layout) => (delimiter === ";" ? ";" : ",");

class ImportInParts {
  readonly #total: Imported = { imported: 0, unchanged: 0, rejected: 0, errors: [] };
  #header = "";
  #accepted: AcceptedRows | undefined;
  #hasReadAnId = false;

  constructor(
    private readonly client: Transport,
    private readonly space: string,
    private readonly options: ImportOptions,
  ) {}

  async run(pieces: AsyncIterable<Uint8Array>): Promise<Imported> {
    const { partBytes = PART_BYTES, dryRun } = this.options;
    const total = this.#total;
    const send = (rows: Row[]) =>
      sendInHalves(rows, halveList, (some) => (dryRun ? this.#check(some) : this.#import(some)));
    const part: Row[] = [];
    let bytes = 0;
    for await (const chunk of inImportOrder(
      this.#rows(pieces),
      ({ id, offset }) => id !== "" && offset === undefined,
    )) {
      for (const row of chunk) {
        const rowBytes = /^\p{ASCII}*$/u.test(row.text) ? row.text.length : new TextEncoder().encode(row.text).length;
        // A dry run must learn of every rejected row, and a reply lists only so many.
        const isFull =
          this.#header.length + bytes + rowBytes > partBytes || (dryRun && part.length === MAX_IMPORT_ERRORS);
        if (part.length > 0 && isFull) {
          await send(part.splice(0));
          bytes = 0;
        }
        part.push(row);
        bytes += rowBytes;
      }
    }
    if (part.length > 0) await send(part);
    if (this.#accepted?.isIncomplete) total.warning = NOT_ALL_COMPARED;
    if (this.#hasReadAnId || total.rejected === 0) return total;
    const [first] = total.errors;
    throw this.#refusal(`No row could be read.${first ? ` On line ${first.line}, ${first.reason}.` : ""}`);
  }

  #refusal(detail: string, status = 400): EdgetallyError {
    return new EdgetallyError(detail, status, { status, detail, ...this.#total });
  }

  async *#rows(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Row[]> {
    const { column, ignore } = this.options;
    const { idFormat } = await this.client.call("GET /v1/spaces/{space}", { params: { space: this.space } });
    this.#accepted = new AcceptedRows(idFormat);
    try {
      for await (const rows of readTable(decodeText(pieces), { idFormat, columns: IMPORT_COLUMNS, column, ignore })) {
        const { layout, lines, faults } = rows;
        // The last column has no cells. It shows the delimiter, and no row can then be taken for the header.
        this.#header = `${["id", ...presentColumns(layout).map(({ name }) => name), "_"].join(delimiterOf(layout))}\n`;
        if (layout.others.length > 0) this.#total.ignoredColumns = layout.others.map(({ name }) => name);
        this.#reject(Array.from(faults, ([index, reason]) => ({ line: lines[index], reason })));
        yield rewrite(rows, idFormat === "text" ? toCell : quoteCell);
      }
    } catch (error) {
      if (!(error instanceof TableError)) throw error;
      throw this.#refusal(
        `${this.#header ? "The import stopped" : "No row could be read"}: ${error.message}`,
        error.status,
      );
    }
  }

  async #import(rows: Row[]): Promise<void> {
    this.#add(await this.#send(rows, this.options.maxErrors));
    this.options.onProgress?.(this.#total);
  }

  /** The dry run of one part. */
  async #check(rows: Row[]): Promise<void> {
    const accepted = this.#accepted as AcceptedRows;
    const conflicts = await accepted.conflicts(rows, async (ids) => {
      return (await this.client.call(LOOKUP, { params: { space: this.space }, body: { ids } })).offsets;
    });
    const others = rows.filter((row) => !conflicts.has(row));
    const fresh = others.filter(({ id }) => !accepted.has(id));
    // A repeat is still sent, since its other cells may be bad. It gets its offset, which a paused space would not choose.
    const repeats = others
      .filter(({ id }) => accepted.has(id))
      .map((row) => withOffset(row, accepted.offsetOf(row.id)));
    const [checked, repeated] = [
      await this.#send(fresh, MAX_IMPORT_ERRORS),
      await this.#send(repeats, MAX_IMPORT_ERRORS),
    ];
    this.#add(checked);
    this.#add({ ...repeated, imported: 0, unchanged: repeated.imported + repeated.unchanged });
    this.#reject(Array.from(conflicts, ([{ line }, reason]) => ({ line, reason })));
    const rejected = new Set(checked.errors.map(({ line }) => line));
    for (const row of fresh) if (!rejected.has(row.line)) accepted.add(row);
    this.options.onProgress?.(this.#total);
  }

  async #send(rows: Row[], maxErrors: Query["maxErrors"]): Promise<Imported> {
    if (rows.length === 0) return { imported: 0, unchanged: 0, rejected: 0, errors: [] };
    const { dryRun, dateOrder, allowPlaceholders } = this.options;
    const upload = this.#header + rows.map(({ text }) => text).join("");
    const query = { dryRun, dateOrder, allowPlaceholders, maxErrors };
    let reply: Imported;
    try {
      reply = await this.client.call(IMPORT, { params: { space: this.space }, query, upload });
      this.#hasReadAnId = true;
    } catch (error) {
      // A part of nothing but bad rows is refused whole, though in the middle of a table they are only bad rows.
      if (!(error instanceof EdgetallyError && error.status === 400 && error.problem.rejected === rows.length))
        throw error;
      reply = error.problem as Imported;
    }
    return { ...reply, errors: inWholeTable(reply.errors, rows) };
  }

  #reject(errors: Imported["errors"]): void {
    this.#add({ imported: 0, unchanged: 0, rejected: errors.length, errors });
  }

  #add({ imported, unchanged, rejected, errors }: Imported): void {
    const total = this.#total;
    total.imported += imported;
    total.unchanged += unchanged;
    total.rejected += rejected;
    if (errors.length === 0) return;
    const all = total.errors.concat(errors).sort((a, b) => a.line - b.line);
    total.errors = all.slice(0, this.options.maxErrors ?? LISTED_ERRORS);
  }
}

/** The rows that have no fault, with only the cells that the import reads. */
function rewrite({ layout, ids, lines, cells, faults }: Rows, writeId: (id: string) => string): Row[] {
  const { indexes } = layout;
  const delimiter = delimiterOf(layout);
  const present = presentColumns(layout).map(({ name }) => indexes[name] as number);
  const rows: Row[] = [];
  for (const [at, id] of ids.entries()) {
    if (faults.has(at)) continue;
    const offsetCell = cellAt(cells[at], indexes.offset);
    const offset = isMissing(offsetCell) ? undefined : numberIn(plainDigits(offsetCell, delimiter));
    let text = writeId(id);
    const idLength = text.length;
    for (const index of present) {
      text += delimiter + (index === indexes.offset && offset === undefined ? "" : quoteCell(cells[at][index] ?? ""));
    }
    const state = cellAt(cells[at], indexes.edgetally_state);
    rows.push({ line: lines[at], id, offset, text: `${text}\n`, idLength, state });
  }
  return rows;
}

const numberIn = (digits: string) => (/^\d+$/.test(digits) ? Number(digits) : Number.NaN);

/** The row with its empty offset filled in. */
function withOffset(row: Row, offset: number | undefined): Row {
  if (row.offset !== undefined || offset === undefined) return row;
  return { ...row, text: row.text.slice(0, row.idLength + 1) + offset + row.text.slice(row.idLength + 1) };
}

/** Turns the lines of a part into those of the whole table. A row may span lines, and the header is the first. */
function inWholeTable(errors: Imported["errors"], rows: Row[]): Imported["errors"] {
  if (errors.length === 0) return errors;
  const original = new Map<number, number>();
  let next = 2;
  for (const { line, text } of rows) {
    original.set(next, line);
    next += (text.match(/\r\n?|\n/g) as string[]).length;
  }
  return errors.map(({ line, reason }) => ({ line: original.get(line) as number, reason }));
}

export async function importIds(client: Transport, space: string, table: Content, options: ImportOptions) {
  const { partBytes = PART_BYTES, onProgress, ...query } = options;
  const pieces = piecesOf(table);
  const held: Uint8Array[] = [];
  let heldBytes = 0;
  /** Whether the table ends within `limit` bytes. */
  async function endsWithin(limit: number): Promise<boolean> {
    while (heldBytes <= limit) {
      const { done, value } = await pieces.next();
      if (done) return true;
      held.push(value);
      heldBytes += value.length;
    }
    return false;
  }
  async function* all() {
    yield* held.splice(0);
    yield* pieces;
  }

  const inParts = () => new ImportInParts(client, space, options).run(all());

  const isSmall = await endsWithin(Math.max(partBytes, SIGNATURE_BYTES));
  const canCut = !isCompressed(concat(held.slice(0, SIGNATURE_BYTES)));
  if (!isSmall && canCut) return inParts();
  if (!isSmall && !(await endsWithin(MAX_COMPRESSED_BYTES))) {
    throw new RangeError("This is too large for one request, and cannot be cut. Decompress it first.");
  }
  try {
    const total = await client.call(IMPORT, { params: { space }, query, upload: concat(held) });
    onProgress?.(total);
    return total;
  } catch (error) {
    if (canCut && isTooLargeForProxy(error)) return inParts();
    throw error;
  }
}
