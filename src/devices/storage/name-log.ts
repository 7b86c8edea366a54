import { Buffer } from "node:buffer";
import { migrate } from "../../platform/migrations.ts";
import { KB } from "../../platform/units.ts";
import { Names } from "../names.ts";

// A volume is the rows from its start up to the next volume's. It is what a backup uploads, or finds unchanged.
const LAYOUT = [
  `CREATE TABLE names (start INTEGER PRIMARY KEY, count INTEGER NOT NULL, bytes BLOB NOT NULL);
   CREATE TABLE volumes (start INTEGER PRIMARY KEY, erasures INTEGER NOT NULL)`,
];

/** Large enough that rows are few, small enough that reading one name is quick. */
const ROW_BYTES = 16 * KB;
/** A row shorter than this is added to, so that IDs that come one at a time do not each keep a row. */
const OPEN_ROW_BYTES = 2 * KB;
const VOLUME_NAMES = 16_384;
const ROWS_PER_READ = 32;

interface NameRow {
  start: number;
  names: Names;
}

interface Volume {
  start: number;
  erasures: number;
}

type Stored = { start: number; count: number; bytes: ArrayBuffer };

const toRow = ({ start, count, bytes }: Stored): NameRow => ({ start, names: new Names(new Uint8Array(bytes), count) });
const endOf = (row: NameRow) => row.start + row.names.count;

/** Position to ID. Names are appended at rising positions, so a row needs only the position of its first. */
export class NameLog {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "names", LAYOUT);
    this.#sql = storage.sql;
  }

  /** Stores `names` from position `start` on. `earlier` is how many names this stretch of the log has had before. */
  append(start: number, { bytes, starts, count }: Names, earlier: number): void {
    for (let first = 0, end = 0; first < count; first = end) {
      const inVolume = (earlier + first) % VOLUME_NAMES;
      const limit = Math.min(count, first + VOLUME_NAMES - inVolume);
      while (end < limit && starts[end] - starts[first] < ROW_BYTES) end++;
      const piece = bytes.subarray(starts[first], starts[end]);
      if (inVolume === 0) this.putVolume({ start: start + first, erasures: 0 });
      else if (first === 0 && this.#extendOpenRow(start, end, piece)) continue;
      this.putRow(start + first, end - first, piece);
    }
  }

  /** The names at `positions`, empty where there is none. Rising positions read each row once. */
  read(positions: ArrayLike<number>): Uint8Array {
    let found = new Uint8Array(positions.length * 18);
    let length = 0;
    let row: NameRow | undefined;
    for (let index = 0; index < positions.length; index++) {
      const position = positions[index];
      if (position < 0) row = undefined;
      else if (!row || position < row.start || position >= endOf(row)) row = this.#rowAt(position);
      const from = row ? row.names.starts[position - row.start] : 0;
      const size = row ? row.names.bytes[from] + 1 : 1;
      if (length + size > found.length) found = Buffer.concat([found], 2 * (length + size));
      for (let byte = 0; row && byte < size; byte++) found[length + byte] = row.names.bytes[from + byte];
      length += size;
    }
    return Uint8Array.prototype.slice.call(found, 0, length);
  }

  /** The names in some rows from the position `from` on, and the position after them if more rows may follow. */
  readFrom(from: number): { names: Names; next: number | undefined } {
    const query = `SELECT * FROM names WHERE start >= ? ORDER BY start LIMIT ${ROWS_PER_READ}`;
    const rows = Array.from(this.#sql.exec<Stored>(query, from), toRow);
    const count = rows.reduce((sum, { names }) => sum + names.count, 0);
    const names = new Names(Buffer.concat(rows.map((row) => row.names.bytes)), count);
    return { names, next: rows.length === ROWS_PER_READ ? endOf(rows[rows.length - 1]) : undefined };
  }

  /** Empties the name at `position`, if there is one. */
  erase(position: number): void {
    const row = this.#rowAt(position);
    if (!row || row.names.isEmpty(position - row.start)) return;
    const { bytes, starts, count } = row.names;
    const index = position - row.start;
    const kept = [bytes.subarray(0, starts[index]), new Uint8Array(1), bytes.subarray(starts[index + 1])];
    this.putRow(row.start, count, Buffer.concat(kept));
    const touch =
      "UPDATE volumes SET erasures = erasures + 1 WHERE start = (SELECT max(start) FROM volumes WHERE start <= ?)";
    this.#sql.exec(touch, position);
  }

  volumes(): Volume[] {
    return this.#sql.exec<{ start: number; erasures: number }>("SELECT * FROM volumes ORDER BY start").toArray();
  }

  /** The position after the last name that lies below `limit`. */
  endBelow(limit: number): number {
    const query = "SELECT start + count AS position FROM names WHERE start < ? ORDER BY start DESC LIMIT 1";
    return this.#sql.exec<{ position: number }>(query, limit).toArray()[0]?.position ?? 0;
  }

  /** The rows that start from `start` up to, but not including, `end`. */
  rows(start: number, end: number): NameRow[] {
    const query = "SELECT * FROM names WHERE start >= ? AND start < ? ORDER BY start";
    return Array.from(this.#sql.exec<Stored>(query, start, end), toRow);
  }

  putVolume({ start, erasures }: Volume): void {
    this.#sql.exec("INSERT INTO volumes VALUES (?, ?)", start, erasures);
  }

  putRow(start: number, count: number, bytes: Uint8Array): void {
    const upsert =
      "INSERT INTO names VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = excluded.count, bytes = excluded.bytes";
    this.#sql.exec(upsert, start, count, bytes);
  }

  #extendOpenRow(start: number, count: number, bytes: Uint8Array): boolean {
    const update = `UPDATE names SET count = count + ?2, bytes = CAST(bytes || ?3 AS BLOB)
      WHERE start = (SELECT max(start) FROM names WHERE start < ?1) AND start + count = ?1
        AND length(bytes) < ${OPEN_ROW_BYTES}`;
    return this.#sql.exec(update, start, count, bytes).rowsWritten > 0;
  }

  #rowAt(position: number): NameRow | undefined {
    const query = `SELECT * FROM names WHERE start = (SELECT max(start) FROM names WHERE start <= ?1)
      AND start + count > ?1`;
    return this.#sql.exec<Stored>(query, position).toArray().map(toRow)[0];
  }
}
