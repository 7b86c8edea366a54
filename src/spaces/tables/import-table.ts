// The table that `ids/import` takes.
import { IMPORT_CHUNK_ROWS } from "../../platform/limits/devices.ts";
import { isNumber } from "./cells.ts";
import { isDate } from "./dates.ts";
import type { Column } from "./layout.ts";

export const IMPORT_COLUMNS: readonly Column[] = [
  { name: "offset", spellings: /^(device)?offsets?$/, fits: isNumber },
  { name: "first_seen", spellings: /^firstseen(at|on|date|day|time)?$/, fits: isDate },
  { name: "edgetally_state", spellings: /^edgetallystate$/ },
];

/**
 * The rows in chunks, in the order in which to import them. A row without an offset is given one above all that were
 * imported so far, which a later row may want. So such rows wait until they fill a chunk, or the table ends.
 */
export async function* inImportOrder<Row>(
  lists: AsyncIterable<Row[]>,
  waits: (row: Row) => boolean,
): AsyncGenerator<Row[]> {
  const ready: Row[] = [];
  const waiting: Row[] = [];
  for await (const list of lists) {
    for (const row of list) {
      const chunk = waits(row) ? waiting : ready;
      if (chunk.push(row) < IMPORT_CHUNK_ROWS) continue;
      if (ready.length > 0) yield ready.splice(0);
      if (chunk === waiting) yield waiting.splice(0);
    }
  }
  yield* [ready, waiting].filter((chunk) => chunk.length > 0);
}
