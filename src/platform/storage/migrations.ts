import { Problem } from "../http/problem.ts";

/** One step from a layout's version n to n + 1: SQL, or code where stored values must be rewritten. */
type Migration = string | ((sql: SqlStorage) => void);

/**
 * Brings one group of an object's tables up to date. The number of steps applied is the layout's stored version,
 * so a released step is never edited or removed: a change is a new step at the end.
 */
export function migrate(storage: DurableObjectStorage, layout: string, steps: readonly Migration[]): void {
  const { sql } = storage;
  sql.exec("CREATE TABLE IF NOT EXISTS layouts (name TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID");
  const [stored] = sql.exec<{ version: number }>("SELECT version FROM layouts WHERE name = ?", layout);
  const version = stored?.version ?? 0;
  if (version === steps.length) return;
  if (version > steps.length) {
    // 503, so that shippers keep their data until the right release is back.
    const cause = `The ${layout} tables have version ${version}, written by a newer release.`;
    throw new Problem(503, `${cause} Deploy that release.`);
  }
  storage.transactionSync(() => {
    for (const step of steps.slice(version)) {
      if (typeof step === "string") sql.exec(step);
      else step(sql);
    }
    sql.exec("INSERT OR REPLACE INTO layouts VALUES (?, ?)", layout, steps.length);
  });
}
