import { MAX_PROPERTY_VALUES } from "../platform/limits/audiences.ts";
import { quoteCell, toCell } from "../spaces/tables/cells.ts";
import { eventTable, propertyColumns, sortedNames } from "../spaces/tables/event-table.ts";
import { cellsIn } from "../spaces/tables/plain-rows.ts";
import type { Rows } from "../spaces/tables/reader.ts";
import { halveList, sendInHalves } from "./halves.ts";
import type { Content } from "./parts.ts";
import { idFormatOf, importTable, type PartOptions, type PartRow, TableParts } from "./table-import.ts";
import type { Input, Reply, Transport } from "./transport.ts";

const IMPORT = "POST /v1/spaces/{space}/activity/import";
/** What a part calls its first three columns. A property may be called `time`, where another column has the times. */
const OWN_COLUMNS = { column: "edgetally_id", timeColumn: "edgetally_time", eventColumn: "edgetally_event" };

type Imported = Reply<typeof IMPORT>;
export type EventImportOptions = NonNullable<Input<typeof IMPORT>["query"]> & PartOptions<Imported>;

/**
 * The first row with each event and each value of a property. A dry run stores nothing, so only a request with all of these
 * shows whether the parts together would pass a limit.
 */
class Examples {
  readonly rows: PartRow[] = [];
  readonly #seen: Set<string>[] = [];

  offer(row: PartRow, cells: string[]): void {
    let isNew = false;
    for (const [column, cell] of cells.entries()) {
      this.#seen[column] ??= new Set();
      const seen = this.#seen[column];
      // Well past the limit, since some of the rows may be rejected.
      if (seen.has(cell) || seen.size > 2 * MAX_PROPERTY_VALUES) continue;
      seen.add(structuredClone(cell));
      isNew = true;
    }
    if (isNew) this.rows.push(structuredClone(row));
  }
}

/** The rows that have no fault, with only the cells that the import reads. */
function rewrite(
  { layout, ids, lines, column, faults }: Rows,
  properties: number[],
  writeId: (id: string) => string,
  examples: Examples | undefined,
) {
  const columns = [layout.indexes.time, layout.indexes.event, ...properties].map((index) => cellsIn(column(index)));
  const rows: PartRow[] = [];
  for (const [at, id] of ids.entries()) {
    if (faults.has(at)) continue;
    let text = writeId(id);
    for (const cells of columns) text += `,${quoteCell(cells[at])}`;
    const row = { line: lines[at], text: `${text}\n` };
    rows.push(row);
    examples?.offer(
      row,
      columns.slice(1).map((cells) => cells[at]),
    );
  }
  return rows;
}

async function inParts(
  client: Transport,
  space: string,
  pieces: AsyncIterable<Uint8Array>,
  options: EventImportOptions,
) {
  const { dryRun, dateOrder, event, maxErrors } = options;
  const total: Imported = { imported: 0, created: 0, rejected: 0, errors: [], events: [], properties: [] };
  const parts = new TableParts(total, options);
  const idFormat = await idFormatOf(client, space);
  // Each property's column. A later line of JSON may bring a new property, which goes last, so earlier rows only lack its cell.
  const indexes = new Map<string, number>();
  const examples = dryRun ? new Examples() : undefined;
  const lists = parts.read(pieces, eventTable(idFormat, options), (rows) => {
    const { properties, ignoredColumns } = propertyColumns(rows.layout, options);
    for (const { name, index } of properties) indexes.set(name, index);
    parts.header = `${[...Object.values(OWN_COLUMNS), ...indexes.keys()].join()}\n`;
    if (ignoredColumns.length > 0) total.ignoredColumns = ignoredColumns;
    else delete total.ignoredColumns;
    return rewrite(rows, [...indexes.values()], idFormat === "text" ? toCell : quoteCell, examples);
  });
  const post = (rows: PartRow[]) => {
    const query = { ...OWN_COLUMNS, properties: [...indexes.keys()].join(), dryRun, dateOrder, event, maxErrors };
    return parts.post(rows, (upload) => client.call(IMPORT, { params: { space }, query, upload }));
  };
  await parts.sendAll(lists, async (rows) => {
    const reply = await post(rows).catch((error) => {
      // The service knows only of this part.
      const imported = total.imported + Number(error.problem?.imported ?? 0);
      const stopped = `The import stopped after ${imported} rows`;
      if (total.imported > 0 && !dryRun)
        error.message = error.message.replace(/^Nothing was imported|^The import stopped after \d+ rows/, stopped);
      throw error;
    });
    parts.add(reply);
    total.created += reply.created;
    const days = sortedNames([total.from, total.to, reply.from, reply.to]);
    if (days.length > 0) [total.from, total.to] = [days[0], days.at(-1)];
    total.events = sortedNames([...total.events, ...reply.events]);
    total.properties = sortedNames([...total.properties, ...reply.properties]);
  });
  if (examples?.rows.length) await sendInHalves(examples.rows, halveList, post);
  return total;
}

export function importEvents(client: Transport, space: string, table: Content, options: EventImportOptions) {
  const { partBytes, onProgress, ...query } = options;
  return importTable(table, options, {
    whole: (upload) => client.call(IMPORT, { params: { space }, query, upload }),
    inParts: (pieces) => inParts(client, space, pieces, options),
  });
}
