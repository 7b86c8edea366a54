// The table that `ids/import` takes.
import { IMPORT_CHUNK_ROWS } from "../../platform/limits/devices.ts";
import { MB } from "../../platform/units.ts";
import { isNumber } from "./cells.ts";
import { isDate } from "./dates.ts";
import type { Column } from "./layout.ts";

/** One state may have many kilobytes, so rows alone do not bound a chunk. */
const CHUNK_STATE_LENGTH = 2 * MB;

/** An export keeps opt-outs and erasures in this column, some of them in rows that have no ID. */
export const STATE_COLUMN = "edgetally_state";

export const IMPORT_COLUMNS: readonly Column[] = [
  { name: "offset", spellings: /^(device)?offsets?$/, fits: isNumber },
  { name: "first_seen", spellings: /^firstseen(at|on|date|day|time)?$/, fits: isDate },
  { name: STATE_COLUMN, spellings: /^edgetallystate$/ },
];

/** -1 stands for an offset that a dry run cannot know. */
export const idConflict = (offset: number) =>
  `the ID has ${offset < 0 ? "another offset" : `offset ${offset}`} already`;
export const offsetConflict = (offset: number) => `offset ${offset} belongs to another ID`;

/**
 * The rows in chunks, in the order in which to import them. A row without an offset is given one above all that were
 * imported so far, which a later row may want. So such rows wait until they fill a chunk, or the table ends.
 */
export async function* inImportOrder<Row extends { state: string }>(
  lists: AsyncIterable<Row[]>,
  waits: (row: Row) => boolean,
): AsyncGenerator<Row[]> {
  const [ready, waiting] = [0, 1].map(() => ({ rows: [] as Row[], stateLength: 0 }));
  function* take(...chunks: (typeof ready)[]) {
    for (const chunk of chunks) {
      chunk.stateLength = 0;
      if (chunk.rows.length > 0) yield chunk.rows.splice(0);
    }
  }
  for await (const list of lists) {
    for (const row of list) {
      const chunk = waits(row) ? waiting : ready;
      chunk.stateLength += row.state.length;
      if (chunk.rows.push(row) < IMPORT_CHUNK_ROWS && chunk.stateLength < CHUNK_STATE_LENGTH) continue;
      yield* chunk === ready ? take(ready) : take(ready, waiting);
    }
  }
  yield* take(ready, waiting);
}
