import { Problem } from "../../../platform/http/problem.ts";
import { RETRY_WINDOW_MS } from "../../../platform/limits/platform.ts";
import { migrate } from "../../../platform/storage/migrations.ts";

// A batch's row carries running totals, so the size of any part of the log is the difference of two rows.
// A receipt records that a chunk's upload has begun. It gets a sequence at the commit, and until then its object may or
// may not be in R2.
const LAYOUT = [
  `CREATE TABLE batches (sequence INTEGER PRIMARY KEY, id TEXT NOT NULL, arrivedMs INTEGER NOT NULL,
     records INTEGER NOT NULL, bytes INTEGER NOT NULL, recordsThrough INTEGER NOT NULL, bytesThrough INTEGER NOT NULL);
   CREATE TABLE batch_receipts (chunk TEXT PRIMARY KEY, openedMs INTEGER NOT NULL, sequence INTEGER) WITHOUT ROWID;
   CREATE TABLE abandoned_batches (id TEXT PRIMARY KEY) WITHOUT ROWID;
   CREATE TABLE batch_log (floor INTEGER NOT NULL, receiptsSweptMs INTEGER NOT NULL);
   INSERT INTO batch_log VALUES (0, 0)`,
  // `keptFromMs` is the time from which the log has every batch. Earlier releases kept no record of it.
  `ALTER TABLE batch_log ADD COLUMN keptFromMs INTEGER NOT NULL DEFAULT 0;
   UPDATE batch_log SET keptFromMs = coalesce(
     (SELECT arrivedMs FROM batches WHERE sequence > floor ORDER BY sequence LIMIT 1), unixepoch() * 1000)
   WHERE floor > 0`,
];

export type BatchFacts = { arrivedMs: number; records: number; bytes: number };
export type Batch = BatchFacts & { sequence: number; id: string };
type BatchRow = Batch & { recordsThrough: number; bytesThrough: number };
type Receipt = { chunk: string; openedMs: number; sequence: number | null };

export interface LogSize {
  batches: number;
  records: number;
  bytes: number;
  oldestMs?: number;
}

/** The same chunk may come again after its receipt has expired, and is then another batch. */
const batchId = ({ chunk, openedMs }: Omit<Receipt, "sequence">) => `${openedMs}-${chunk}`;

/** The order of a source's batches. Sequence numbers start at 1, have no gaps and are never used again. */
export class BatchIndex {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "batches", LAYOUT);
    this.#sql = storage.sql;
  }

  /** Batches up to this one have left the log. */
  get floor(): number {
    return this.#sql.exec<{ floor: number }>("SELECT floor FROM batch_log").one().floor;
  }

  /** The newest batch's number. */
  get head(): number {
    return this.#newest()?.sequence ?? this.floor;
  }

  isCommitted(chunk: string): boolean {
    return Boolean(this.#receipt(chunk)?.sequence);
  }

  /** The ID under which to store a chunk, the same on every attempt. */
  open(chunk: string, nowMs: number): string {
    this.#sql.exec("INSERT OR IGNORE INTO batch_receipts VALUES (?, ?, NULL)", chunk, nowMs);
    return batchId(this.#receipt(chunk) as Receipt);
  }

  /** Gives an opened chunk the next number, once. Returns its number, or nothing if `id` is no longer open. */
  commit(chunk: string, id: string, { arrivedMs, records, bytes }: BatchFacts): number | undefined {
    const receipt = this.#receipt(chunk);
    if (!receipt || batchId(receipt) !== id) return undefined;
    if (receipt.sequence) return receipt.sequence;
    const { sequence = this.floor, recordsThrough = 0, bytesThrough = 0 } = this.#newest() ?? {};
    const row = [sequence + 1, id, arrivedMs, records, bytes, recordsThrough + records, bytesThrough + bytes];
    this.#sql.exec("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)", ...row);
    this.#sql.exec("UPDATE batch_receipts SET sequence = ? WHERE chunk = ?", sequence + 1, chunk);
    return sequence + 1;
  }

  after(sequence: number, limit: number): BatchRow[] {
    const query = "SELECT * FROM batches WHERE sequence > ? ORDER BY sequence LIMIT ?";
    return this.#sql.exec<BatchRow>(query, Math.max(sequence, this.floor), limit).toArray();
  }

  /** Refuses a cursor that is ahead of the log, or whose next batches have left it. */
  checkCursor(after: number): void {
    const { floor, head } = this;
    if (after > head) throw new Problem(404, `The log has not come that far: its newest cursor is ${head}.`);
    if (after < floor) {
      const detail = `Batches ${after + 1} to ${floor} are no longer kept. Go on from the cursor ${floor}, and raise retentionSeconds.`;
      throw new Problem(410, detail, { cursor: String(floor) });
    }
  }

  /** The cursor before the first batch that arrived at `timeMs` or later. Refuses if such a batch has left the log. */
  cursorAt(timeMs: number): number {
    const { floor } = this;
    const { keptFromMs } = this.#sql.exec<{ keptFromMs: number }>("SELECT keptFromMs FROM batch_log").one();
    if (timeMs < keptFromMs) {
      const from = new Date(keptFromMs).toISOString();
      const detail = `Batches that arrived before ${from} are no longer kept. Go on from that time, and raise retentionSeconds.`;
      throw new Problem(410, detail, { from, cursor: String(floor) });
    }
    // A retried batch keeps its first time of arrival, so the times are out of order and cannot be bisected.
    const query = "SELECT sequence FROM batches WHERE sequence > ? AND arrivedMs >= ? ORDER BY sequence LIMIT 1";
    const [first] = this.#sql.exec<{ sequence: number }>(query, floor, timeMs);
    return first ? first.sequence - 1 : this.head;
  }

  /** How much of the log follows `sequence`. */
  sizeAfter(sequence: number): LogSize {
    const [first] = this.after(sequence, 1);
    if (!first) return { batches: 0, records: 0, bytes: 0 };
    const last = this.#newest() as BatchRow;
    return {
      batches: last.sequence - first.sequence + 1,
      records: last.recordsThrough - first.recordsThrough + first.records,
      bytes: last.bytesThrough - first.bytesThrough + first.bytes,
      oldestMs: first.arrivedMs,
    };
  }

  /** Takes batches out of the log. Their rows stay until `forget`, as the list of what to delete from R2. */
  raiseFloor(sequence: number): void {
    const newestMs = "SELECT coalesce(max(arrivedMs) + 1, 0) FROM batches WHERE sequence > floor AND sequence <= ?1";
    const update = `UPDATE batch_log SET floor = ?1, keptFromMs = max(keptFromMs, (${newestMs})) WHERE floor < ?1`;
    this.#sql.exec(update, sequence);
  }

  /** Drops the receipts that no retry can need, and says whether any are left. Uncommitted uploads become garbage. */
  expireReceipts(nowMs: number): boolean {
    const beforeMs = nowMs - RETRY_WINDOW_MS;
    const uncommitted = "SELECT * FROM batch_receipts WHERE openedMs < ? AND sequence IS NULL";
    for (const receipt of this.#sql.exec<Receipt>(uncommitted, beforeMs)) {
      this.#sql.exec("INSERT OR IGNORE INTO abandoned_batches VALUES (?)", batchId(receipt));
    }
    this.#sql.exec("DELETE FROM batch_receipts WHERE openedMs < ?", beforeMs);
    this.#sql.exec("UPDATE batch_log SET receiptsSweptMs = ?", nowMs);
    return this.#sql.exec("SELECT 1 FROM batch_receipts LIMIT 1").toArray().length > 0;
  }

  /** When `expireReceipts` last ran. */
  get lastExpiryMs(): number {
    return this.#sql.exec<{ timeMs: number }>("SELECT receiptsSweptMs AS timeMs FROM batch_log").one().timeMs;
  }

  /** Up to `limit` batches whose objects should leave R2, and the step that drops their rows afterwards. */
  garbage(limit: number): { ids: string[]; forget(): void } {
    const trimmed = this.#sql
      .exec<Batch>("SELECT * FROM batches WHERE sequence <= ? ORDER BY sequence LIMIT ?", this.floor, limit)
      .toArray();
    const abandoned = this.#sql
      .exec<{ id: string }>("SELECT id FROM abandoned_batches LIMIT ?", limit - trimmed.length)
      .toArray();
    return {
      ids: [...trimmed, ...abandoned].map(({ id }) => id),
      forget: () => {
        this.#sql.exec("DELETE FROM batches WHERE sequence <= ?", trimmed.at(-1)?.sequence ?? 0);
        for (const { id } of abandoned) this.#sql.exec("DELETE FROM abandoned_batches WHERE id = ?", id);
      },
    };
  }

  #receipt(chunk: string): Receipt | undefined {
    return this.#sql.exec<Receipt>("SELECT * FROM batch_receipts WHERE chunk = ?", chunk).toArray()[0];
  }

  #newest(): BatchRow | undefined {
    return this.#sql.exec<BatchRow>("SELECT * FROM batches ORDER BY sequence DESC LIMIT 1").toArray()[0];
  }
}
