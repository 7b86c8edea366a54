// SQLite leaves the bytes of deleted rows between live rows and in free pages. workerd allows neither VACUUM nor
// `secure_delete`, so this file rebuilds the table, and overwrites the free pages by filling them with zeros.

import { MAX_REBUILT_BYTES } from "../limits/platform.ts";

const PEAK_KEY = "peak-bytes";
/** A row that is replaced is freed only after the new one is written, so the file passes the peak by up to one row. */
const MARGIN_BYTES = 256 * 1024;
const PAGE_BYTES = 4096;
/** A long row keeps its first bytes in the table's own page, and overwrites whole pages with the rest. */
const HEAD_BYTES = 500;
const OVERFLOW_BYTES = PAGE_BYTES - 4;
/** Keeps a row under 2 MB. */
const PAGES_PER_ROW = 450;

/**
 * Returns the most that the database has held, which is about the size of its file: `databaseSize` leaves free pages out,
 * and workerd offers no other way to count them. Call it before anything is deleted or replaced.
 */
export function notePeakSize({ kv, sql }: DurableObjectStorage): number {
  const peak = kv.get<number>(PEAK_KEY) ?? 0;
  if (sql.databaseSize <= peak) return peak;
  if (peak === 0) {
    // Both tables are made now, before a page that they could get has held anything.
    sql.exec("CREATE TABLE IF NOT EXISTS filler (zeros BLOB)");
    kv.put(PEAK_KEY, 0);
  }
  kv.put(PEAK_KEY, sql.databaseSize);
  return sql.databaseSize;
}

/** SQLite uses every free page before it makes the file longer. */
function zeroFreePages(storage: DurableObjectStorage, marginBytes: number): void {
  const { sql } = storage;
  const fileBytes = notePeakSize(storage) + marginBytes;
  while (sql.databaseSize < fileBytes) {
    const pages = Math.min(PAGES_PER_ROW, Math.ceil((fileBytes - sql.databaseSize) / PAGE_BYTES));
    sql.exec("INSERT INTO filler VALUES (zeroblob(?))", HEAD_BYTES + pages * OVERFLOW_BYTES);
  }
  sql.exec("DELETE FROM filler");
}

/** Removes the traces of some tables' deleted rows. Call it inside a transaction. */
export function overwriteDeletedRows(
  storage: DurableObjectStorage,
  tables: string[],
  marginBytes = MARGIN_BYTES,
): void {
  const { sql } = storage;
  // A page that is used again keeps what its new rows do not cover.
  zeroFreePages(storage, marginBytes);
  if (sql.databaseSize > MAX_REBUILT_BYTES) return;
  const query = "SELECT sql AS definition FROM sqlite_master WHERE name = ?";
  const definitions = tables.map((table) => sql.exec<{ definition: string }>(query, table).one().definition);
  for (const table of tables) sql.exec(`CREATE TABLE kept_${table} AS SELECT * FROM ${table}`);
  notePeakSize(storage);
  for (const table of tables) sql.exec(`DROP TABLE ${table}`);
  zeroFreePages(storage, marginBytes);
  for (const [at, table] of tables.entries())
    sql.exec(`${definitions[at]}; INSERT INTO ${table} SELECT * FROM kept_${table}`);
  notePeakSize(storage);
  for (const table of tables) sql.exec(`DROP TABLE kept_${table}`);
}
