import { Buffer } from "node:buffer";
import { migrate } from "../../../platform/storage/migrations.ts";
import { PackedIds } from "../packed-ids.ts";
import { type IdRow, MAX_ROOM, readRow, rowBytes, type StoredRow, sizeFor, usedBytes } from "./id-rows.ts";

// `names` holds rows of packed IDs. A volume is the rows from its start up to the next volume's, and is one part of
// a backup.
const LAYOUT = [
  `CREATE TABLE names (start INTEGER PRIMARY KEY, count INTEGER NOT NULL, bytes BLOB NOT NULL);
   CREATE TABLE volumes (start INTEGER PRIMARY KEY, erasures INTEGER NOT NULL)`,
  "ALTER TABLE names ADD COLUMN padding INTEGER NOT NULL DEFAULT 0",
];

const VOLUME_IDS = 16_384;
const ROWS_PER_READ = 32;
const EMPTY_ID = new Uint8Array(1);

interface Volume {
  start: number;
  /** Rises whenever IDs in it are erased, which tells a backup that it has changed. */
  erasures: number;
}

const endOf = (row: IdRow) => row.start + row.packed.count;

/**
 * IDs by their position, for going from an offset back to its ID. They are appended at rising positions, so a row
 * needs only the position of its first.
 */
export class IdStore {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "names", LAYOUT);
    this.#sql = storage.sql;
  }

  /** Stores IDs from position `start` on. `earlier` is how many IDs of this kind, leased or claimed, came before them. */
  append(start: number, { bytes, starts, count }: PackedIds, earlier: number): void {
    for (let first = 0, end = 0; first < count; first = end) {
      const inVolume = (earlier + first) % VOLUME_IDS;
      const limit = Math.min(count, first + VOLUME_IDS - inVolume);
      if (inVolume === 0) this.putVolume({ start: start + first, erasures: 0 });
      // The last row is filled first, so that IDs that come a few at a time do not each keep a row.
      const last = first === 0 && inVolume > 0 ? this.#rowAt(start - 1) : undefined;
      const spare = last?.padding ? last.room - usedBytes(last.packed).length : 0;
      const open = starts[first + 1] - starts[first] <= spare ? last : undefined;
      while (end < limit && starts[end + 1] - starts[first] <= (open ? spare : MAX_ROOM)) end++;
      const piece = bytes.subarray(starts[first], starts[end]);
      if (open) this.#overwrite(open, open.packed.count + end, [usedBytes(open.packed), piece]);
      else this.putRow(start + first, end - first, piece);
    }
  }

  /** The IDs at `positions`, empty where there is none. Rising positions read each row once. */
  read(positions: ArrayLike<number>): Uint8Array {
    let found = new Uint8Array(positions.length * 18);
    let length = 0;
    let row: IdRow | undefined;
    for (let index = 0; index < positions.length; index++) {
      const position = positions[index];
      if (position < 0) row = undefined;
      else if (!row || position < row.start || position >= endOf(row)) row = this.#rowAt(position);
      const from = row ? row.packed.starts[position - row.start] : 0;
      const size = row ? row.packed.bytes[from] + 1 : 1;
      if (length + size > found.length) found = Buffer.concat([found], 2 * (length + size));
      for (let byte = 0; row && byte < size; byte++) found[length + byte] = row.packed.bytes[from + byte];
      length += size;
    }
    return Uint8Array.prototype.slice.call(found, 0, length);
  }

  /** The IDs in some rows from the position `from` on, and the position after them if more rows may follow. */
  readFrom(from: number): { packed: PackedIds; next: number | undefined } {
    const query = `SELECT * FROM names WHERE start >= ? ORDER BY start LIMIT ${ROWS_PER_READ}`;
    const rows = Array.from(this.#sql.exec<StoredRow>(query, from), readRow);
    const count = rows.reduce((sum, { packed }) => sum + packed.count, 0);
    const packed = new PackedIds(Buffer.concat(rows.map(({ packed }) => usedBytes(packed))), count);
    return { packed, next: rows.length === ROWS_PER_READ ? endOf(rows[rows.length - 1]) : undefined };
  }

  /** Empties the IDs at `positions`, where there are any. It writes each row once. */
  erase(positions: Float64Array): void {
    const rising = positions.toSorted();
    const touch =
      "UPDATE volumes SET erasures = erasures + 1 WHERE start = (SELECT max(start) FROM volumes WHERE start <= ?)";
    for (let next = 0; next < rising.length; ) {
      const row = this.#rowAt(rising[next]);
      if (!row) {
        next++;
        continue;
      }
      const { bytes, starts, count } = row.packed;
      const pieces: Uint8Array[] = [];
      let keptFrom = 0;
      for (; rising[next] < endOf(row); next++) {
        const index = rising[next] - row.start;
        if (index < keptFrom || row.packed.isEmpty(index)) continue;
        pieces.push(bytes.subarray(starts[keptFrom], starts[index]), EMPTY_ID);
        keptFrom = index + 1;
      }
      if (pieces.length === 0) continue;
      this.#overwrite(row, count, [...pieces, bytes.subarray(starts[keptFrom], starts[count])]);
      this.#sql.exec(touch, row.start);
    }
  }

  volumes(): Volume[] {
    return this.#sql.exec<{ start: number; erasures: number }>("SELECT * FROM volumes ORDER BY start").toArray();
  }

  /** The position after the last ID that lies below `limit`. */
  endBelow(limit: number): number {
    const query = "SELECT start + count AS position FROM names WHERE start < ? ORDER BY start DESC LIMIT 1";
    return this.#sql.exec<{ position: number }>(query, limit).toArray()[0]?.position ?? 0;
  }

  /** The rows that start from `start` up to, but not including, `end`. */
  rows(start: number, end: number): IdRow[] {
    const query = "SELECT * FROM names WHERE start >= ? AND start < ? ORDER BY start";
    return Array.from(this.#sql.exec<StoredRow>(query, start, end), readRow);
  }

  putVolume({ start, erasures }: Volume): void {
    this.#sql.exec("INSERT INTO volumes VALUES (?, ?)", start, erasures);
  }

  putRow(start: number, count: number, bytes: Uint8Array): void {
    const row = sizeFor(bytes.length);
    this.#sql.exec("INSERT INTO names VALUES (?, ?, ?, ?)", start, count, rowBytes(row, count, [bytes]), row.padding);
  }

  #overwrite(row: IdRow, count: number, pieces: Uint8Array[]): void {
    const update = "UPDATE names SET count = ?, bytes = ? WHERE start = ?";
    this.#sql.exec(update, count, rowBytes(row, count, pieces), row.start);
  }

  #rowAt(position: number): IdRow | undefined {
    const query = `SELECT * FROM names WHERE start = (SELECT max(start) FROM names WHERE start <= ?1)
      AND start + count > ?1`;
    return this.#sql.exec<StoredRow>(query, position).toArray().map(readRow)[0];
  }
}
