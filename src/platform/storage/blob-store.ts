import { migrate } from "./migrations.ts";
import { joinRows, splitIntoRows } from "./rows.ts";
import type { FrozenState } from "./snapshots.ts";

// `stamp` changes with every write, and stands before `bytes` so that listing never reads a value's pages.
const COLUMNS = `(key TEXT NOT NULL, part INTEGER NOT NULL, parts INTEGER NOT NULL, stamp INTEGER NOT NULL,
  bytes BLOB NOT NULL, PRIMARY KEY (key, part))`;
const LAYOUT = [
  `CREATE TABLE blobs ${COLUMNS}; CREATE TABLE held_blobs ${COLUMNS}; CREATE TABLE staged_blobs ${COLUMNS}`,
];

type Table = "blobs" | "held_blobs" | "staged_blobs";
type Row = { key: string; part: number; parts: number; bytes: ArrayBuffer };

/** The keys from `from` up to, but not including, `to`. */
export interface KeyRange {
  from: string;
  to: string;
}

export function withPrefix(prefix: string): KeyRange {
  return { from: prefix, to: `${prefix}\u{10ffff}` };
}

/** An object's packed state: values of any length under ordered keys, which can be snapshotted while they change. */
export class BlobStore {
  readonly #storage: DurableObjectStorage;
  readonly #sql: SqlStorage;
  /** While frozen: the keys whose frozen value is still the one in `blobs`. */
  #unchangedSinceFreeze: Set<string> | undefined;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "blobs", LAYOUT);
    this.#storage = storage;
    this.#sql = storage.sql;
  }

  get(key: string): Uint8Array | undefined {
    return this.#read("blobs", key);
  }

  put(key: string, bytes: Uint8Array): void {
    this.#hold(key);
    this.#write("blobs", key, bytes);
  }

  delete(key: string): void {
    this.#hold(key);
    this.#sql.exec("DELETE FROM blobs WHERE key = ?", key);
  }

  getJson<Value>(key: string): Value | undefined {
    const bytes = this.get(key);
    return bytes && JSON.parse(new TextDecoder().decode(bytes));
  }

  putJson(key: string, value: unknown): void {
    this.put(key, new TextEncoder().encode(JSON.stringify(value)));
  }

  keys({ from, to }: KeyRange, { descending = false, limit = -1 } = {}): string[] {
    const order = descending ? "DESC" : "ASC";
    const query = `SELECT key FROM blobs WHERE key >= ? AND key < ? AND part = 0 ORDER BY key ${order} LIMIT ?`;
    return Array.from(this.#sql.exec<{ key: string }>(query, from, to, limit), (row) => row.key);
  }

  /** Reads one value at a time, in key order. Finish before writing or awaiting. */
  *entries({ from, to }: KeyRange): Generator<[key: string, value: Uint8Array]> {
    const query = "SELECT key, part, parts, bytes FROM blobs WHERE key >= ? AND key < ? ORDER BY key, part";
    for (const [row, value] of joinRows(this.#sql.exec<Row>(query, from, to))) yield [row.key, value];
  }

  /** The store as it is now. Writes go on: the first to touch a key sets its old value aside on disk. */
  freeze(): FrozenState {
    if (this.#unchangedSinceFreeze) throw new Error("The store is frozen already.");
    const parts = this.#parts();
    const unchanged = new Set(parts.map(({ key }) => key));
    this.#unchangedSinceFreeze = unchanged;
    return {
      parts,
      // A write that was rolled back leaves nothing held, and the frozen value where it was.
      read: (key) => ((unchanged.has(key) ? undefined : this.#read("held_blobs", key)) ?? this.get(key)) as Uint8Array,
      release: () => {
        this.#unchangedSinceFreeze = undefined;
        this.#sql.exec("DELETE FROM held_blobs");
      },
    };
  }

  differsFrom(frozen: FrozenState): boolean {
    return JSON.stringify(this.#parts()) !== JSON.stringify(frozen.parts);
  }

  /** Replaces everything with `values`, or nothing if reading them fails. `alongside` runs in the same transaction. */
  async replaceAll(values: AsyncIterable<[string, Uint8Array]>, alongside: () => void = () => {}): Promise<void> {
    this.#sql.exec("DELETE FROM staged_blobs");
    try {
      for await (const [key, bytes] of values) this.#write("staged_blobs", key, bytes);
      this.#storage.transactionSync(() => {
        for (const key of this.#unchangedSinceFreeze ?? []) this.#hold(key);
        this.#sql.exec("DELETE FROM blobs; INSERT INTO blobs SELECT * FROM staged_blobs");
        alongside();
      });
    } finally {
      this.#sql.exec("DELETE FROM staged_blobs");
    }
  }

  #parts(): FrozenState["parts"] {
    const query = "SELECT key, stamp FROM blobs WHERE part = 0 ORDER BY key";
    return this.#sql.exec<{ key: string; stamp: number }>(query).toArray();
  }

  #hold(key: string): void {
    if (!this.#unchangedSinceFreeze?.delete(key)) return;
    this.#sql.exec("DELETE FROM held_blobs WHERE key = ?", key);
    this.#sql.exec("INSERT INTO held_blobs SELECT * FROM blobs WHERE key = ?", key);
  }

  #read(table: Table, key: string): Uint8Array | undefined {
    const rows = this.#sql.exec<Row>(`SELECT part, parts, bytes FROM ${table} WHERE key = ? ORDER BY part`, key);
    const [found] = joinRows(rows.toArray());
    return found?.[1];
  }

  #write(table: Table, key: string, bytes: Uint8Array): void {
    const pieces = splitIntoRows(bytes);
    const stamp = Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
    // An update in place is one billed row; a delete and an insert would be four.
    const upsert = `INSERT INTO ${table} VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, part)
      DO UPDATE SET parts = excluded.parts, stamp = excluded.stamp, bytes = excluded.bytes`;
    for (const [part, piece] of pieces.entries()) this.#sql.exec(upsert, key, part, pieces.length, stamp, piece);
    this.#sql.exec(`DELETE FROM ${table} WHERE key = ? AND part >= ?`, key, pieces.length);
  }
}
