import { RETRY_WINDOW_MS } from "../limits/platform.ts";
import type { BlobStore } from "./blob-store.ts";
import { migrate } from "./migrations.ts";
import { PackedReceipts, type Receipt, receiptLine } from "./receipts.ts";
import { joinRows, splitIntoRows } from "./rows.ts";

const LAYOUT = [
  `CREATE TABLE journal (sequence INTEGER PRIMARY KEY, receipt TEXT, first_tried_ms INTEGER NOT NULL,
    part INTEGER NOT NULL, parts INTEGER NOT NULL, bytes BLOB NOT NULL)`,
];

/** The blobs that hold the receipts of entries that have left the journal. */
export const RECEIPTS_PREFIX = "receipts/";

interface Depth {
  entries: number;
  bytes: number;
}

type Row = { part: number; parts: number; bytes: ArrayBuffer };
type Head = { sequence: number; receipt: string | null; firstTriedMs: number; parts: number };

/**
 * A write appends one row and loads no state, so a cold object acknowledges it quickly. A fold later turns many rows into
 * packed state. Entries carry their own format version.
 */
export class Journal {
  readonly #storage: DurableObjectStorage;
  readonly #packed: PackedReceipts;
  #depth: Depth | undefined;
  /** The notes of the entries' receipts, by name. */
  #notes: Map<string, string[]> | undefined;

  constructor(storage: DurableObjectStorage, blobs: BlobStore) {
    migrate(storage, "journal", LAYOUT);
    this.#storage = storage;
    this.#packed = new PackedReceipts(blobs, RECEIPTS_PREFIX);
  }

  /** What waits to be folded. */
  depth(): Depth {
    const query = "SELECT total(part = 0) AS entries, total(length(bytes)) AS bytes FROM journal";
    this.#depth ??= this.#storage.sql.exec<Depth & Record<string, number>>(query).one();
    return this.#depth;
  }

  /** The note of each stored receipt with this name, or "" where it has none. A new write has no stored receipt. */
  notesOf(receipt: Receipt): string[] {
    if (!this.#notes) {
      this.#notes = new Map();
      for (const head of this.#heads()) if (head.receipt) this.#remember(head.receipt);
    }
    return [...(this.#notes.get(receipt.name) ?? []), ...this.#packed.notesOf(receipt)];
  }

  append(entry: Uint8Array, receipt?: Receipt): void {
    const pieces = splitIntoRows(entry);
    const line = receipt ? receiptLine(receipt) : null;
    const firstTriedMs = receipt ? (receipt.firstTriedMs ?? Date.now()) : 0;
    const insert = "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?)";
    for (const [part, piece] of pieces.entries()) {
      this.#storage.sql.exec(insert, part === 0 ? line : null, firstTriedMs, part, pieces.length, piece);
    }
    if (line) this.#remember(line);
    this.#depth &&= { entries: this.#depth.entries + 1, bytes: this.#depth.bytes + entry.length };
  }

  /** Oldest first. */
  entries(): Uint8Array[] {
    const rows = this.#storage.sql.exec<Row>("SELECT part, parts, bytes FROM journal ORDER BY sequence");
    return Array.from(joinRows(rows), ([, entry]) => entry);
  }

  /** Hands every entry to `apply`, and empties the journal in the same transaction. */
  fold(apply: (entries: Uint8Array[]) => void): void {
    if (this.depth().entries === 0) return;
    const entries = this.entries();
    this.#storage.transactionSync(() => {
      apply(entries);
      this.dropOldest(entries.length);
    });
  }

  /** Drops entries that have been folded, and keeps their receipts. Call it inside a transaction. */
  dropOldest(count: number): void {
    const heads = this.#heads(count);
    const last = heads.at(-1);
    if (!last) return;
    const lines = heads.flatMap(({ receipt }) => receipt ?? []);
    if (lines.length > 0) {
      this.#packed.add(lines, Math.max(...heads.map(({ firstTriedMs }) => firstTriedMs)));
      this.#packed.dropBefore(Date.now() - RETRY_WINDOW_MS);
    }
    this.#storage.sql.exec("DELETE FROM journal WHERE sequence < ?", last.sequence + last.parts);
    this.#depth = undefined;
    this.#notes = undefined;
  }

  /** The first row of each entry, without its bytes. */
  #heads(limit = -1): Head[] {
    const query = `SELECT sequence, receipt, first_tried_ms AS firstTriedMs, parts FROM journal
      WHERE part = 0 ORDER BY sequence LIMIT ?`;
    return this.#storage.sql.exec<Head>(query, limit).toArray();
  }

  #remember(line: string): void {
    const [name, note = ""] = line.split("\t");
    this.#notes?.set(name, [...(this.#notes.get(name) ?? []), note]);
  }
}
