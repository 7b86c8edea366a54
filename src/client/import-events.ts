import { quoteCell, toCell } from "../spaces/tables/cells.ts";
import { eventTable, propertyColumns } from "../spaces/tables/event-table.ts";
import { cellsIn } from "../spaces/tables/plain-rows.ts";
import type { Rows } from "../spaces/tables/reader.ts";
import type { Content } from "./parts.ts";
import { idFormatOf, importTable, type PartOptions, type PartRow, TableParts } from "./table-import.ts";
import type { Input, Reply, Transport } from "./transport.ts";

const IMPORT = "POST /v1/spaces/{space}/activity/import";
/** What a part calls its first three columns. A property may be called `time`, where another column has the times. */
const OWN_COLUMNS = { column: "edgetally_id", timeColumn: "edgetally_time", eventColumn: "edgetally_event" };

type Imported = Reply<typeof IMPORT>;
export type EventImportOptions = NonNullable<Input<typeof IMPORT>["query"]> & PartOptions<Imported>;

/** The rows that have no fault, with only the cells that the import reads. */
function rewrite({ layout, ids, lines, column, faults }: Rows, properties: number[], writeId: (id: string) => string) {
  const columns = [layout.indexes.time, layout.indexes.event, ...properties].map((index) => cellsIn(column(index)));
  const rows: PartRow[] = [];
  for (const [at, id] of ids.entries()) {
    if (faults.has(at)) continue;
    let text = writeId(id);
    for (const cells of columns) text += `,${quoteCell(cells[at])}`;
    rows.push({ line: lines[at], text: `${text}\n` });
  }
  return rows;
}

const sortedUnion = (...lists: (string | undefined)[][]) =>
  [...new Set(lists.flat())].filter((each) => each !== undefined).sort();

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
  // A later line of JSON may bring another. It goes at the end, so the rows before it only have fewer cells.
  const indexes = new Map<string, number>();
  const lists = parts.read(pieces, eventTable(idFormat, options), (rows) => {
    const { properties, ignoredColumns } = propertyColumns(rows.layout, options);
    for (const { name, index } of properties) indexes.set(name, index);
    parts.header = `${[...Object.values(OWN_COLUMNS), ...indexes.keys()].join()}\n`;
    if (ignoredColumns.length > 0) total.ignoredColumns = ignoredColumns;
    return rewrite(rows, [...indexes.values()], idFormat === "text" ? toCell : quoteCell);
  });
  return parts.sendAll(lists, async (rows) => {
    const query = { ...OWN_COLUMNS, properties: [...indexes.keys()].join(), dryRun, dateOrder, event, maxErrors };
    const reply = await parts
      .post(rows, (upload) => client.call(IMPORT, { params: { space }, query, upload }))
      .catch((error) => {
        // The service knows only of this part.
        const imported = total.imported + Number(error.problem?.imported ?? 0);
        const stopped = `The import stopped after ${imported} rows`;
        if (total.imported > 0)
          error.message = error.message.replace(/^Nothing was imported|^The import stopped after \d+ rows/, stopped);
        throw error;
      });
    parts.add(reply);
    total.created += reply.created;
    const days = sortedUnion([total.from, total.to, reply.from, reply.to]);
    if (days.length > 0) [total.from, total.to] = [days[0], days.at(-1)];
    total.events = sortedUnion(total.events, reply.events);
    total.properties = sortedUnion(total.properties, reply.properties);
  });
}

export function importEvents(client: Transport, space: string, table: Content, options: EventImportOptions) {
  const { partBytes, onProgress, ...query } = options;
  return importTable(table, options, {
    whole: (upload) => client.call(IMPORT, { params: { space }, query, upload }),
    inParts: (pieces) => inParts(client, space, pieces, options),
  });
}
