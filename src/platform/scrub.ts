import { KB } from "./units.ts";

const FILLER_BYTES = 256 * KB;

/** Fills the database's free pages with zeros. SQLite uses them all before it makes the file longer. */
function zeroFreePages(sql: SqlStorage): void {
  const pages = () => sql.exec<{ page_count: number }>("PRAGMA page_count").one().page_count;
  sql.exec("CREATE TABLE filler (zeros BLOB)");
  const before = pages();
  while (pages() === before) sql.exec("INSERT INTO filler VALUES (zeroblob(?))", FILLER_BYTES);
  sql.exec("DROP TABLE filler");
}

/**
 * Removes the traces of a small table's deleted rows, which SQLite leaves between the live rows and in free pages.
 * workerd allows neither VACUUM nor `secure_delete`. Call it inside a transaction.
 */
export function scrubTable(sql: SqlStorage, table: string): void {
  const { create } = sql
    .exec<{ create: string }>('SELECT sql AS "create" FROM sqlite_master WHERE name = ?', table)
    .one();
  // A page that is used again keeps what its new rows do not cover.
  zeroFreePages(sql);
  sql.exec(`CREATE TABLE kept AS SELECT * FROM ${table}; DROP TABLE ${table}`);
  zeroFreePages(sql);
  sql.exec(`${create}; INSERT INTO ${table} SELECT * FROM kept; DROP TABLE kept`);
}
