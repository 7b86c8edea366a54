import { migrate } from "../../../platform/storage/migrations.ts";
import { bytesOf, ENTRY_WORDS } from "../entry.ts";

const LAYOUT = [
  "CREATE TABLE changes (sequence INTEGER PRIMARY KEY, kind TEXT NOT NULL, erased INTEGER, entries BLOB NOT NULL)",
];
const ROW_WORDS = 32_768 * ENTRY_WORDS;
const ROWS_PER_READ = 8;

export interface LoggedChange {
  /**
   * A claim's entries are keyed by an imported offset; all others by an ID. An erasure is two changes: `erasing` has the
   * entries as they were, with the offsets that the Ranges must mask, and `erase` has them as they are now.
   */
  kind: "assign" | "opt" | "erasing" | "erase" | "claim" | "inherit";
  entries: Uint32Array;
  /** Up to 0.2.0 an erasure was one `erase` for each ID, with the offset that it took away here. */
  erased?: number | null;
}

type Row = { sequence: number; kind: LoggedChange["kind"]; erased: number | null; entries: ArrayBuffer };

/**
 * A shard's latest writes, in order. It has two readers, each with a cursor: the memory table is rebuilt from it after
 * a restart, and it is the outbox that feeds the Ranges.
 */
export class ChangeLog {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "changes", LAYOUT);
    this.#sql = storage.sql;
  }

  /** Appends `change` after the row numbered `last`, and returns the new last number. */
  append(last: number, { kind, erased = null, entries }: LoggedChange): number {
    let sequence = last;
    for (let at = 0; at < entries.length; at += ROW_WORDS) {
      const bytes = bytesOf(entries.subarray(at, at + ROW_WORDS));
      this.#sql.exec("INSERT INTO changes VALUES (?, ?, ?, ?)", ++sequence, kind, erased, bytes);
    }
    return sequence;
  }

  /** Reads a few rows at a time, so a reader may stop early and leave no query open. */
  *after(sequence: number): Generator<LoggedChange & { sequence: number }> {
    const query = `SELECT * FROM changes WHERE sequence > ? ORDER BY sequence LIMIT ${ROWS_PER_READ}`;
    for (let last = sequence; ; ) {
      const rows = this.#sql.exec<Row>(query, last).toArray();
      for (const row of rows) yield { ...row, entries: new Uint32Array(row.entries) };
      if (rows.length < ROWS_PER_READ) return;
      last = rows[rows.length - 1].sequence;
    }
  }

  /** The length in bytes of each row after `sequence`. */
  sizesAfter(sequence: number): { sequence: number; bytes: number }[] {
    const query = "SELECT sequence, length(entries) AS bytes FROM changes WHERE sequence > ? ORDER BY sequence";
    return this.#sql.exec<{ sequence: number; bytes: number }>(query, sequence).toArray();
  }

  dropThrough(sequence: number): void {
    this.#sql.exec("DELETE FROM changes WHERE sequence <= ?", sequence);
  }
}
