// What a Sender has done with the latest batch of each reservation. It is what keeps a message from going twice.
import { migrate } from "../../platform/storage/migrations.ts";

// The key starts with the expiry, so that old rows are found without an index, whose entries would be billed.
const LAYOUT = [
  `CREATE TABLE batches (kept_until_ms INTEGER NOT NULL, reservation TEXT NOT NULL, number INTEGER NOT NULL,
     offsets BLOB NOT NULL, results BLOB NOT NULL, PRIMARY KEY (kept_until_ms, reservation)) WITHOUT ROWID`,
];

export interface BatchId {
  /** The reservation's ID, and the time after which nobody asks about it. */
  reservation: string;
  keptUntilMs: number;
  /** A reservation's batches are numbered in order, and each starts only when the one before has been settled. */
  number: number;
}

export interface LoggedBatch {
  number: number;
  offsets: Float64Array;
  /** Each recipient's `RESULT`. */
  results: Uint8Array;
}

export class BatchLog {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "batches", LAYOUT);
    this.#sql = storage.sql;
  }

  latest({ reservation, keptUntilMs }: BatchId): LoggedBatch | undefined {
    const query = "SELECT number, offsets, results FROM batches WHERE kept_until_ms = ? AND reservation = ?";
    type Row = { number: number; offsets: ArrayBuffer; results: ArrayBuffer };
    const [row] = this.#sql.exec<Row>(query, keptUntilMs, reservation).toArray();
    return row && { number: row.number, offsets: new Float64Array(row.offsets), results: new Uint8Array(row.results) };
  }

  put({ reservation, keptUntilMs, number }: BatchId, offsets: Float64Array, results: Uint8Array): void {
    const upsert = `INSERT INTO batches VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
      SET number = excluded.number, offsets = excluded.offsets, results = excluded.results`;
    this.#sql.exec(upsert, keptUntilMs, reservation, number, offsets, results);
  }

  dropExpired(): void {
    this.#sql.exec("DELETE FROM batches WHERE kept_until_ms < ?", Date.now());
  }
}
