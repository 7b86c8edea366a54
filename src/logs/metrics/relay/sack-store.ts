import type { Receipt } from "../../../platform/storage/journal.ts";
import { migrate } from "../../../platform/storage/migrations.ts";
import { type Addressed, type Label, packSacks, type Sack, unpackSack } from "./parcels.ts";

const LAYOUT = [
  `CREATE TABLE sacks (sequence INTEGER PRIMARY KEY, receipt TEXT NOT NULL, first_tried_ms INTEGER NOT NULL,
     first TEXT NOT NULL, last TEXT NOT NULL, bytes BLOB NOT NULL);
   CREATE TABLE numbering (newest INTEGER NOT NULL)`,
];

/** The rows of a Relay. Their numbers only ever rise, because each Domain remembers the last one that it took. */
export class SackStore {
  rows: number;
  newest: number;
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "sacks", LAYOUT);
    this.#sql = storage.sql;
    const query = `SELECT count(*) AS count, coalesce(max(sequence), 0) AS stored,
      coalesce((SELECT newest FROM numbering), 0) AS removed FROM sacks`;
    const { count, stored, removed } = this.#sql.exec<{ count: number; stored: number; removed: number }>(query).one();
    this.rows = count;
    // Starting from the clock, a Relay whose storage was lost still numbers above all that it has sent.
    this.newest = Math.max(stored, removed) || Date.now() * 1000;
  }

  add(sacks: Sack[], { name, firstTriedMs }: Required<Receipt>): void {
    const insert = "INSERT INTO sacks VALUES (?, ?, ?, ?, ?, ?)";
    for (const { first, last, bytes } of sacks) {
      this.#sql.exec(insert, ++this.newest, name, firstTriedMs, first, last, bytes);
      this.rows++;
    }
  }

  /** The sacks numbered above `after` that may hold a domain from `first` to `last`, oldest first. */
  *read(after: number, first = "", last = "\u{10ffff}"): Generator<[label: Label, shares: Addressed[]]> {
    const query = `SELECT sequence, receipt AS name, first_tried_ms AS firstTriedMs, bytes FROM sacks
      WHERE sequence > ? AND last >= ? AND first <= ? ORDER BY sequence`;
    for (const { bytes, ...label } of this.#sql.exec<Label & { bytes: ArrayBuffer }>(query, after, first, last)) {
      yield [label, unpackSack(new Uint8Array(bytes))];
    }
  }

  /** Of the sacks up to `through`, keeps only the domains that `keeps` names. Without it, keeps nothing of them. */
  remove(through: number, keeps?: (domain: string) => boolean): void {
    const query = "SELECT sequence FROM sacks WHERE sequence <= ?";
    for (const { sequence } of this.#sql.exec<{ sequence: number }>(query, through).toArray()) {
      const shares = keeps ? this.#sharesOf(sequence) : [];
      const kept = shares.filter(({ domain }) => keeps?.(domain));
      if (kept.length === 0) {
        this.#sql.exec("DELETE FROM sacks WHERE sequence = ?", sequence);
        this.rows--;
      } else if (kept.length < shares.length) {
        this.#sql.exec("UPDATE sacks SET bytes = ? WHERE sequence = ?", packSacks(kept)[0].bytes, sequence);
      }
    }
    this.numberFrom(this.newest);
  }

  /** Numbers later sacks above `newest`, even when no row is left to show it. */
  numberFrom(newest: number): void {
    this.newest = newest;
    this.#sql.exec("INSERT OR REPLACE INTO numbering (rowid, newest) VALUES (1, ?)", newest);
  }

  #sharesOf(sequence: number): Addressed[] {
    const row = this.#sql.exec<{ bytes: ArrayBuffer }>("SELECT bytes FROM sacks WHERE sequence = ?", sequence).one();
    return unpackSack(new Uint8Array(row.bytes));
  }
}
