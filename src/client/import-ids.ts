import { DRY_RUN_ROWS_REMEMBERED, MAX_IMPORT_ERRORS } from "../platform/limits/devices.ts";
import { cellAt, isMissing, plainDigits, quoteCell, toCell } from "../spaces/tables/cells.ts";
import { IMPORT_COLUMNS, inImportOrder } from "../spaces/tables/import-table.ts";
import type { Layout } from "../spaces/tables/layout.ts";
import { cellsIn } from "../spaces/tables/plain-rows.ts";
import type { Rows } from "../spaces/tables/reader.ts";
import { AcceptedRows, type Pair } from "./dry-run.ts";
import type { Content } from "./parts.ts";
import { idFormatOf, importTable, type PartOptions, type PartRow, TableParts } from "./table-import.ts";
import type { Input, Reply, Transport } from "./transport.ts";

const LOOKUP = "POST /v1/spaces/{space}/ids/lookup";
const IMPORT = "POST /v1/spaces/{space}/ids/import";
const NOT_ALL_COMPARED = `Every row was checked against the space and against the first ${DRY_RUN_ROWS_REMEMBERED} IDs. To check the later rows against each other too, import the table into a spare space.`;

type Imported = Reply<typeof IMPORT>;
type Query = NonNullable<Input<typeof IMPORT>["query"]>;
export type ImportOptions = Query & PartOptions<Imported>;

interface Row extends Pair, PartRow {
  state: string;
  /** The length of the ID's cell, which starts `text`. The offset's cell is the next, if the table has one. */
  idLength: number;
}

const presentColumns = ({ indexes }: Layout) => IMPORT_COLUMNS.filter(({ name }) => indexes[name] !== undefined);
/** Beside a semicolon the comma is the decimal mark, so that delimiter stays. */
const delimiterOf = ({ delimiter }: Layout) => (delimiter === ";" ? ";" : ",");

class ImportInParts {
  readonly #parts: TableParts<Imported>;

  constructor(
    private readonly client: Transport,
    private readonly space: string,
    private readonly options: ImportOptions,
  ) {
    this.#parts = new TableParts<Imported>({ imported: 0, unchanged: 0, rejected: 0, errors: [] }, options);
  }

  async run(pieces: AsyncIterable<Uint8Array>): Promise<Imported> {
    const { column, ignore, dryRun, maxErrors } = this.options;
    const parts = this.#parts;
    const idFormat = await idFormatOf(this.client, this.space);
    const lists = parts.read(pieces, { idFormat, columns: IMPORT_COLUMNS, column, ignore }, (rows) => {
      const { layout } = rows;
      // The last column has no cells. It shows the delimiter, and no row can then be taken for the header.
      parts.header = `${["id", ...presentColumns(layout).map(({ name }) => name), "_"].join(delimiterOf(layout))}\n`;
      if (layout.others.length > 0) parts.total.ignoredColumns = layout.others.map(({ name }) => name);
      return rewrite(rows, idFormat === "text" ? toCell : quoteCell);
    });
    const chunks = inImportOrder(lists, ({ id, offset }) => id !== "" && offset === undefined);
    if (!dryRun) return parts.sendAll(chunks, async (rows) => this.#add(await this.#send(rows, maxErrors)));
    const accepted = new AcceptedRows(idFormat);
    // A dry run must learn of every rejected row, and a reply lists only so many.
    const total = await parts.sendAll(chunks, (rows) => this.#check(rows, accepted), MAX_IMPORT_ERRORS);
    return accepted.isIncomplete ? { ...total, warning: NOT_ALL_COMPARED } : total;
  }

  /** The dry run of one part. */
  async #check(rows: Row[], accepted: AcceptedRows): Promise<void> {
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
    this.#parts.reject(Array.from(conflicts, ([{ line }, reason]) => ({ line, reason })));
    const rejected = new Set(checked.errors.map(({ line }) => line));
    for (const row of fresh) if (!rejected.has(row.line)) accepted.add(row);
  }

  async #send(rows: Row[], maxErrors: Query["maxErrors"]): Promise<Imported> {
    if (rows.length === 0) return { imported: 0, unchanged: 0, rejected: 0, errors: [] };
    const { dryRun, dateOrder, allowPlaceholders } = this.options;
    const query = { dryRun, dateOrder, allowPlaceholders, maxErrors };
    return this.#parts.post(rows, (upload) =>
      this.client.call(IMPORT, { params: { space: this.space }, query, upload }),
    );
  }

  #add(reply: Imported): void {
    this.#parts.add(reply);
    this.#parts.total.unchanged += reply.unchanged;
  }
}

/** The rows that have no fault, with only the cells that the import reads. */
function rewrite({ layout, ids, lines, column, faults }: Rows, writeId: (id: string) => string): Row[] {
  const delimiter = delimiterOf(layout);
  const columns = IMPORT_COLUMNS.map(({ name }) => cellsIn(column(layout.indexes[name])));
  const [offsets, , states] = columns;
  const present = columns.filter((_, at) => layout.indexes[IMPORT_COLUMNS[at].name] !== undefined);
  const rows: Row[] = [];
  for (const [at, id] of ids.entries()) {
    if (faults.has(at)) continue;
    const offsetCell = cellAt(offsets, at);
    const offset = isMissing(offsetCell) ? undefined : numberIn(plainDigits(offsetCell, delimiter));
    let text = writeId(id);
    const idLength = text.length;
    for (const cells of present)
      text += delimiter + (cells === offsets && offset === undefined ? "" : quoteCell(cells[at]));
    rows.push({ line: lines[at], id, offset, text: `${text}\n`, idLength, state: cellAt(states, at) });
  }
  return rows;
}

const numberIn = (digits: string) => (/^\d+$/.test(digits) ? Number(digits) : Number.NaN);

/** The row with its empty offset filled in. */
function withOffset(row: Row, offset: number | undefined): Row {
  if (row.offset !== undefined || offset === undefined) return row;
  return { ...row, text: row.text.slice(0, row.idLength + 1) + offset + row.text.slice(row.idLength + 1) };
}

export function importIds(client: Transport, space: string, table: Content, options: ImportOptions) {
  const { partBytes, onProgress, ...query } = options;
  return importTable(table, options, {
    whole: (upload) => client.call(IMPORT, { params: { space }, query, upload }),
    inParts: (pieces) => new ImportInParts(client, space, options).run(pieces),
  });
}
