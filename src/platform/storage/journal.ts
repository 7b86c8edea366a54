import { RETRY_WINDOW_MS } from "../limits/platform.ts";
import { KB } from "../units.ts";
import { type BlobStore, withPrefix } from "./blob-store.ts";
import { migrate } from "./migrations.ts";
import { joinRows, splitIntoRows } from "./rows.ts";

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

interface Depth {
  entries: number;
  bytes: number;
}

type Row = { part: number; parts: number; bytes: ArrayBuffer };

/**
 * Journal, then fold. A write appends one row and loads no state, so a cold object acknowledges it quickly; `fold`
 * later turns many rows into packed state in one transaction. Entries carry their own format version.
 */
export class Journal {
  readonly #storage: DurableObjectStorage;
  readonly #blobs: BlobStore;
  #depth: Depth | undefined;

  constructor(storage: DurableObjectStorage, blobs: BlobStore) {
    migrate(storage, "journal", LAYOUT);
    this.#storage = storage;
    this.#blobs = blobs;
  }

  /** What waits to be folded. */
  depth(): Depth {
    const query = "SELECT total(part = 0) AS entries, total(length(bytes)) AS bytes FROM journal";
    this.#depth ??= this.#storage.sql.exec<Depth & Record<string, number>>(query).one();
    return this.#depth;
  }

  /** Those of `writes` whose receipts are not stored, and of two with one name only the first. */
  unseen<Write extends Receipt>(writes: Write[]): Write[] {
    const unseen = new Map(writes.toReversed().map((write) => [write.name, write]));
    const sinceMs = Math.min(...writes.map(({ firstTriedMs = 0 }) => firstTriedMs), Number.MAX_SAFE_INTEGER);
    const strike = (lines: string) => {
      for (const name of lines.split("\n")) unseen.delete(name);
    };
    for (const { receipt } of this.#waitingReceipts(sinceMs)) strike(receipt);
    for (const [, lines] of this.#blobs.entries({ from: receiptsKey(sinceMs), to: RECEIPTS.to })) {
      strike(new TextDecoder().decode(lines));
    }
    return writes.filter((write) => unseen.get(write.name) === write);
  }

  /** Stores `entry`, which is the outcome of the writes that `receipts` name. */
  append(entry: Uint8Array, receipts: Receipt[] = []): void {
    const pieces = splitIntoRows(entry);
    const names = receipts.map(({ name }) => name).join("\n") || null;
    const newestMs = Math.max(0, ...receipts.map(({ firstTriedMs = Date.now() }) => firstTriedMs));
    const insert = "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?)";
    for (const [part, piece] of pieces.entries()) {
      this.#storage.sql.exec(insert, part === 0 ? names : null, newestMs, part, pieces.length, piece);
    }
    this.#depth &&= { entries: this.#depth.entries + 1, bytes: this.#depth.bytes + entry.length };
  }

  /** Hands every entry to `apply`, oldest first, and empties the journal in the same transaction. */
  fold(apply: (entries: Uint8Array[]) => void): void {
    if (this.depth().entries === 0) return;
    const rows = this.#storage.sql.exec<Row>("SELECT part, parts, bytes FROM journal ORDER BY sequence");
    const entries = Array.from(joinRows(rows), ([, entry]) => entry);
    this.#storage.transactionSync(() => {
      apply(entries);
      this.#packReceipts();
      this.clear();
    });
  }

  /** Drops the entries that wait, and their receipts with them. */
  clear(): void {
    this.#storage.sql.exec("DELETE FROM journal");
    this.#depth = undefined;
  }

  /** A row's `receipt` has a name on each line, and its time is the newest first try among them. */
  #waitingReceipts(sinceMs: number) {
    const query = `SELECT receipt, first_tried_ms AS newestMs FROM journal
      WHERE first_tried_ms >= ? AND receipt IS NOT NULL AND part = 0`;
    return this.#storage.sql.exec<{ receipt: string; newestMs: number }>(query, sinceMs).toArray();
  }

  #packReceipts(): void {
    const waiting = this.#waitingReceipts(0);
    if (waiting.length === 0) return;
    const names = waiting.map(({ receipt }) => receipt).join("\n");
    const newestMs = waiting.reduce((newest, row) => Math.max(newest, row.newestMs), 0);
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
