import { type Bundle, cutIntoBundles, packBundle } from "./bundles.ts";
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

export const EVERY_KEY = withPrefix("");

/** What reading needs, so that the same code can read a snapshot's parts. */
export type BlobReader = Pick<BlobStore, "get" | "keys" | "entries">;

/** An object's packed state: values of any length under ordered keys, which can be snapshotted while they change. */
export class BlobStore {
  readonly #sql: SqlStorage;
  /** While frozen: the keys that have been written to since, and were not there then. */
  #newKeys: Set<string> | undefined;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "blobs", LAYOUT);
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

  deleteRange(range: KeyRange): void {
    if (this.#newKeys) for (const key of this.keys(range)) this.#hold(key);
    this.#sql.exec("DELETE FROM blobs WHERE key >= ? AND key < ?", range.from, range.to);
  }

  count(): number {
    return this.#sql.exec<{ count: number }>("SELECT count(*) AS count FROM blobs").one().count;
  }

  /** The size of the values in a range, which it does not read. */
  bytesIn({ from, to }: KeyRange): number {
    const query = "SELECT total(length(bytes)) AS bytes FROM blobs WHERE key >= ? AND key < ?";
    return this.#sql.exec<{ bytes: number }>(query, from, to).one().bytes;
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

  /** Each key with a number that changes whenever its value is written. */
  stamps({ from, to }: KeyRange): FrozenState["parts"] {
    const query = "SELECT key, stamp FROM blobs WHERE key >= ? AND key < ? AND part = 0 ORDER BY key";
    return this.#sql.exec<{ key: string; stamp: number }>(query, from, to).toArray();
  }

  /**
   * The store as it is now. Writes go on: the first to touch a key sets its old value aside on disk.
   * If it has more values than `maxParts`, the parts are bundles, which must be loaded through `valuesIn`.
   */
  freeze(maxParts?: number): FrozenState {
    if (this.#newKeys) throw new Error("The store is frozen already.");
    // A crash during the last snapshot may have left values here. With a WHERE, an empty table costs no write.
    this.#sql.exec("DELETE FROM held_blobs WHERE true");
    const release = () => {
      this.#newKeys = undefined;
      this.#sql.exec("DELETE FROM held_blobs WHERE true");
    };
    // A power of two, so that the cuts seldom move as the store grows.
    const meanCount = maxParts ? 2 ** Math.ceil(Math.log2(this.count() / maxParts)) : 1;
    const state =
      meanCount > 1
        ? this.#inBundles(meanCount)
        : { parts: this.stamps(EVERY_KEY), read: (key: string) => this.#readFrozen(key) };
    this.#newKeys = new Set();
    return { ...state, release };
  }

  /** Puts `values` aside on disk. Once all are there, `commit` may delete a range and swap them in. One at a time. */
  async stage(
    values: AsyncIterable<[string, Uint8Array]>,
    commit: (swapIn: (replaced: KeyRange) => void) => void | Promise<void>,
  ): Promise<void> {
    this.#sql.exec("DELETE FROM staged_blobs");
    try {
      for await (const [key, bytes] of values) this.#write("staged_blobs", key, bytes);
      await commit((replaced) => {
        this.deleteRange(replaced);
        this.#sql.exec("INSERT OR REPLACE INTO blobs SELECT * FROM staged_blobs");
      });
    } finally {
      this.#sql.exec("DELETE FROM staged_blobs");
    }
  }

  #inBundles(meanCount: number): Pick<FrozenState, "parts" | "read"> {
    const sizes = "SELECT key, stamp, parts * length(bytes) AS bytes FROM blobs WHERE part = 0 ORDER BY key";
    const bundles = cutIntoBundles(this.#sql.exec<{ key: string; stamp: number; bytes: number }>(sizes), meanCount);
    const byKey = new Map(bundles.map((bundle) => [bundle.key, bundle]));
    const between = `SELECT key FROM blobs WHERE key BETWEEN ?1 AND ?2
      UNION SELECT key FROM held_blobs WHERE key BETWEEN ?1 AND ?2`;
    const read = (bundle: string) => {
      const { first, last } = byKey.get(bundle) as Bundle;
      const keys = Array.from(this.#sql.exec<{ key: string }>(between, first, last), ({ key }) => key);
      return packBundle(keys.filter((key) => !this.#newKeys?.has(key)).map((key) => [key, this.#readFrozen(key)]));
    };
    return { parts: bundles.map(({ key, stamp }) => ({ key, stamp })), read };
  }

  #readFrozen(key: string): Uint8Array {
    return (this.#read("held_blobs", key) ?? this.get(key)) as Uint8Array;
  }

  #hold(key: string): void {
    if (!this.#newKeys || this.#newKeys.has(key) || this.#has("held_blobs", key)) return;
    if (this.#has("blobs", key)) this.#sql.exec("INSERT INTO held_blobs SELECT * FROM blobs WHERE key = ?", key);
    else this.#newKeys.add(key);
  }

  #has(table: Table, key: string): boolean {
    return this.#sql.exec(`SELECT 1 FROM ${table} WHERE key = ? LIMIT 1`, key).toArray().length > 0;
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
