import type { Cause } from "../../../platform/causes.ts";
import { MAX_UNREAD_BATCHES, MAX_UNREAD_BYTES } from "../../../platform/limits/shippers.ts";
import { BlobStore } from "../../../platform/storage/blob-store.ts";
import { migrate } from "../../../platform/storage/migrations.ts";

// A batch that was replayed keeps its row, with no lines, so that a late retry of its chunk does not bring it back.
const LAYOUT = [
  `CREATE TABLE unread (sequence INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,
     arrived_ms INTEGER NOT NULL, lines INTEGER NOT NULL, bytes INTEGER NOT NULL, reason TEXT NOT NULL)`,
  // JSON. Rows from before this step have none.
  "ALTER TABLE unread ADD COLUMN causes TEXT",
];
const TOTALS_KEY = "unread/v1/totals";
const blobKey = (sequence: number) => `unread/v1/${sequence}`;

export interface NewUnread {
  name: string;
  arrivedMs: number;
  lines: number;
  /** Why the first line could not be read. */
  reason: string;
  causes: Cause[];
  packed: Uint8Array;
}

type Row = { sequence: number; arrivedMs: number; lines: number; bytes: number; reason: string };

interface Totals {
  rows: number;
  lines: number;
  bytes: number;
  /** Lines that went without being replayed. */
  discarded: number;
}

export interface UnreadPage extends Omit<Totals, "rows"> {
  batches: Row[];
  more: boolean;
}

const SELECT = "SELECT sequence, arrived_ms AS arrivedMs, lines, bytes, reason FROM unread";

/** The batches that a source could not read, oldest first. Call the methods that write inside a transaction. */
export class UnreadStore {
  readonly #sql: SqlStorage;
  readonly #blobs: BlobStore;
  readonly #totals: Totals;

  constructor(
    storage: DurableObjectStorage,
    private readonly caps = { rows: MAX_UNREAD_BATCHES, bytes: MAX_UNREAD_BYTES },
  ) {
    migrate(storage, "unread", LAYOUT);
    this.#sql = storage.sql;
    this.#blobs = new BlobStore(storage);
    this.#totals = this.#blobs.getJson(TOTALS_KEY) ?? { rows: 0, lines: 0, bytes: 0, discarded: 0 };
  }

  get isEmpty(): boolean {
    return this.#totals.rows === 0;
  }

  get lines(): number {
    return this.#totals.lines;
  }

  holds(name: string): boolean {
    return !this.isEmpty && Boolean(this.#find(name)?.lines);
  }

  /** Says whether the batch is new. */
  keep({ name, arrivedMs, lines, reason, causes, packed }: NewUnread): boolean {
    if (this.#find(name)) return false;
    const totals = this.#totals;
    while (totals.rows >= this.caps.rows || (totals.rows > 0 && totals.bytes + packed.length > this.caps.bytes)) {
      this.#discard(this.#sql.exec<Row>(`${SELECT} ORDER BY sequence LIMIT 1`).one());
    }
    const insert = "INSERT INTO unread VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING sequence";
    const { sequence } = this.#sql
      .exec<Row>(insert, name, arrivedMs, lines, packed.length, reason, JSON.stringify(causes))
      .one();
    this.#blobs.put(blobKey(sequence), packed);
    totals.rows++;
    totals.lines += lines;
    totals.bytes += packed.length;
    this.#blobs.putJson(TOTALS_KEY, totals);
    return true;
  }

  /** Drops the lines of a batch that has now been read, and returns the causes for which they were refused. */
  markReplayed(name: string): Cause[] {
    const row = this.#find(name);
    if (!row?.lines) return [];
    const { causes } = this.#sql
      .exec<{ causes: string | null }>("SELECT causes FROM unread WHERE sequence = ?", row.sequence)
      .one();
    this.#dropLines(row);
    this.#sql.exec(
      "UPDATE unread SET lines = 0, bytes = 0, reason = '', causes = NULL WHERE sequence = ?",
      row.sequence,
    );
    this.#blobs.putJson(TOTALS_KEY, this.#totals);
    return causes ? JSON.parse(causes) : [{ line: 1, reason: row.reason, count: row.lines }];
  }

  /** Discards the batches that arrived at `latestMs` or earlier. */
  expire(latestMs: number): void {
    const expired = this.#sql
      .exec<Row>("SELECT sequence, lines, bytes FROM unread WHERE arrived_ms <= ?", latestMs)
      .toArray();
    for (const row of expired) this.#discard(row);
    if (expired.length > 0) this.#blobs.putJson(TOTALS_KEY, this.#totals);
  }

  page(after: number, limit: number): UnreadPage {
    const query = `${SELECT} WHERE sequence > ? AND lines > 0 ORDER BY sequence LIMIT ?`;
    const rows = this.#sql.exec<Row>(query, after, limit + 1).toArray();
    const { rows: _rows, ...totals } = this.#totals;
    return { ...totals, batches: rows.slice(0, limit), more: rows.length > limit };
  }

  read(sequence: number): Uint8Array | undefined {
    // RPC would copy all of the buffer that a value of several rows was joined in.
    return this.#blobs.get(blobKey(sequence))?.slice();
  }

  #find(name: string): Row | undefined {
    return this.#sql.exec<Row>(`${SELECT} WHERE name = ?`, name).toArray()[0];
  }

  #dropLines({ sequence, lines, bytes }: Row): void {
    this.#blobs.delete(blobKey(sequence));
    this.#totals.lines -= lines;
    this.#totals.bytes -= bytes;
  }

  #discard(row: Row): void {
    this.#dropLines(row);
    this.#sql.exec("DELETE FROM unread WHERE sequence = ?", row.sequence);
    this.#totals.rows--;
    this.#totals.discarded += row.lines;
  }
}
