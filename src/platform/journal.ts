import { type BlobStore, withPrefix } from "./blob-store.ts";
import { RETRY_WINDOW_MS } from "./limits/platform.ts";
import { migrate } from "./migrations.ts";
import { joinRows, splitIntoRows } from "./rows.ts";
import { KB } from "./units.ts";

const LAYOUT = [
  `CREATE TABLE journal (sequence INTEGER PRIMARY KEY, receipt TEXT, first_tried_ms INTEGER NOT NULL,
    part INTEGER NOT NULL, parts INTEGER NOT NULL, bytes BLOB NOT NULL)`,
];

// Folded receipts are packed many to a blob, as lines, under the newest first try among them. They cost almost no row
// writes that way, and a snapshot of the blobs holds them together with the state that they describe.
const RECEIPTS = withPrefix("receipts/");
const RECEIPT_BLOB_BYTES = 16 * KB;
const receiptsKey = (timeMs: number) => RECEIPTS.from + String(timeMs).padStart(15, "0");
const receiptsTimeMs = (key: string) => Number(key.slice(RECEIPTS.from.length));

export interface Receipt {
  /** Names the write on every try. One line of text. */
  name: string;
  /** When the write was first tried, if every try knows it. It spares searching older receipts. */
  firstTriedMs?: number;
}

type Row = { part: number; parts: number; bytes: ArrayBuffer };

/**
 * Journal, then fold. A write appends one row and loads no state, so a cold object acknowledges it quickly; `fold`
 * later turns many rows into packed state in one transaction. Entries carry their own format version.
 */
export class Journal {
  readonly #storage: DurableObjectStorage;
  readonly #blobs: BlobStore;

  constructor(storage: DurableObjectStorage, blobs: BlobStore) {
    migrate(storage, "journal", LAYOUT);
    this.#storage = storage;
    this.#blobs = blobs;
  }

  /** What waits to be folded. */
  depth(): { entries: number; bytes: number } {
    const query = "SELECT total(part = 0) AS entries, total(length(bytes)) AS bytes FROM journal";
    return this.#storage.sql.exec<{ entries: number; bytes: number }>(query).one();
  }

  has({ name, firstTriedMs = 0 }: Receipt): boolean {
    if (this.#storage.sql.exec("SELECT 1 FROM journal WHERE receipt = ? LIMIT 1", name).toArray().length > 0)
      return true;
    for (const [, lines] of this.#blobs.entries({ from: receiptsKey(firstTriedMs), to: RECEIPTS.to })) {
      if (new TextDecoder().decode(lines).includes(`\n${name}\n`)) return true;
    }
    return false;
  }

  /** Stores `entry`, unless a write with this receipt was stored before. Says whether it did. */
  append(entry: Uint8Array, receipt?: Receipt): boolean {
    if (receipt && this.has(receipt)) return false;
    const pieces = splitIntoRows(entry);
    const firstTriedMs = receipt?.firstTriedMs ?? Date.now();
    const insert = "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?)";
    for (const [part, piece] of pieces.entries()) {
      this.#storage.sql.exec(insert, receipt?.name ?? null, firstTriedMs, part, pieces.length, piece);
    }
    return true;
  }

  /** Hands every entry to `apply`, oldest first, and empties the journal in the same transaction. */
  fold(apply: (entries: Uint8Array[]) => void): void {
    const rows = this.#storage.sql.exec<Row>("SELECT part, parts, bytes FROM journal ORDER BY sequence");
    const entries = Array.from(joinRows(rows), ([, entry]) => entry);
    if (entries.length === 0) return;
    this.#storage.transactionSync(() => {
      apply(entries);
      this.#packReceipts();
      this.clear();
    });
  }

  /** Drops the entries that wait, and their receipts with them. */
  clear(): void {
    this.#storage.sql.exec("DELETE FROM journal");
  }

  #packReceipts(): void {
    const query = `SELECT group_concat(receipt, char(10)) AS names, max(first_tried_ms) AS newestMs
      FROM journal WHERE receipt IS NOT NULL AND part = 0`;
    const { names, newestMs } = this.#storage.sql.exec<{ names: string | null; newestMs: number }>(query).one();
    if (names === null) return;
    const [lastKey] = this.#blobs.keys(RECEIPTS, { descending: true, limit: 1 });
    let lines = `\n${names}\n`;
    let timeMs = newestMs;
    if (lastKey !== undefined) {
      const last = this.#blobs.get(lastKey) as Uint8Array;
      timeMs = Math.max(newestMs, receiptsTimeMs(lastKey) + 1);
      if (last.length < RECEIPT_BLOB_BYTES) {
        lines = new TextDecoder().decode(last) + lines.slice(1);
        this.#blobs.delete(lastKey);
      }
    }
    this.#blobs.put(receiptsKey(timeMs), new TextEncoder().encode(lines));
    const expired = { from: RECEIPTS.from, to: receiptsKey(Date.now() - RETRY_WINDOW_MS) };
    for (const key of this.#blobs.keys(expired)) this.#blobs.delete(key);
  }
}
