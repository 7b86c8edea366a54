import { type BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import { packRoaring } from "../../structures/roaring/packed.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import { ALL_ROWS, rowOf } from "./layout.ts";
import { cachedRow, cachedUnion, uncacheRow } from "./row-cache.ts";

function rowsOf(offsets: Float64Array): number[] {
  let rows = 0;
  for (let at = 0; at < offsets.length; at++) rows |= 1 << rowOf(offsets[at]);
  return ALL_ROWS.filter((row) => rows & (1 << row));
}

const keyOf = (name: string, row: number) => `bitmaps/${row.toString(16)}/${name}`;

/** Splits a bitmap within one Range into its rows. */
export const splitByRow = (bitmap: Roaring) => bitmap.split(rowOf);

let storesOpened = 0;

interface Edit {
  offsets: Float64Array;
  remove?: boolean;
}

/**
 * The named bitmaps of one Range, each in up to 16 rows. Members are whole offsets.
 * Open a new store whenever the blobs change behind it, as they do when a transaction fails.
 */
export class BitmapStore {
  readonly #cachePrefix = `${storesOpened++} `;
  #rows: number[] | undefined;

  constructor(private readonly blobs: BlobStore) {}

  /** One row of a bitmap, empty if there is none. It is the caller's to change. */
  read(name: string, row: number): Roaring {
    const key = keyOf(name, row);
    return cachedRow(this.#cachePrefix + key, () => this.blobs.get(key));
  }

  /** The union of one row of several bitmaps, if queries keep asking for it. It is the caller's to change. */
  keptUnion(names: string[], row: number): Roaring | undefined {
    const keys = names.map((name) => this.#cachePrefix + keyOf(name, row));
    return cachedUnion(keys, () => names.reduce((union, name) => union.or(this.read(name, row)), new Roaring()));
  }

  /** Replaces one row with `bitmap`, whose members must lie in it. Says whether that changed anything. */
  write(name: string, row: number, bitmap: Roaring): boolean {
    if (bitmap.equals(this.read(name, row))) return false;
    if (bitmap.size === 0) this.dropRow(name, row);
    else this.blobs.put(keyOf(name, row), packRoaring(bitmap));
    this.#forget(name, row);
    return true;
  }

  /** Adds and removes offsets, in order, writing each row once. Returns the rows that changed. */
  edit(name: string, edits: Iterable<Edit>): number[] {
    const bitmap = new Roaring();
    const rowsRead = new Set<number>();
    for (const { offsets, remove } of edits) {
      for (const row of rowsOf(offsets)) {
        if (!rowsRead.has(row)) bitmap.or(this.read(name, row));
        rowsRead.add(row);
      }
      if (remove) bitmap.remove(offsets);
      else bitmap.add(offsets);
    }
    return Array.from(splitByRow(bitmap)).flatMap(([row, own]) => (this.write(name, row, own) ? [row] : []));
  }

  /** For each offset, 1 if the bitmap has it. */
  has(name: string, offsets: Float64Array): Uint8Array {
    return Roaring.union(rowsOf(offsets).map((row) => this.read(name, row))).hasEach(offsets);
  }

  dropRow(name: string, row: number): void {
    this.blobs.delete(keyOf(name, row));
    this.#forget(name, row);
  }

  drop(name: string): void {
    for (const row of ALL_ROWS) this.dropRow(name, row);
  }

  /** The rows in which any bitmap has members. */
  rows(): number[] {
    this.#rows ??= ALL_ROWS.filter((row) => this.blobs.keys(withPrefix(keyOf("", row)), { limit: 1 }).length > 0);
    return [...this.#rows];
  }

  /** In order, the bitmaps with members in `row` whose names start with `prefix` and go on with `from` to `to`. */
  names(prefix: string, row: number, from = "", to = ""): string[] {
    const keys = this.blobs.keys({ from: keyOf(prefix + from, row), to: withPrefix(keyOf(prefix + to, row)).to });
    return keys.map((key) => key.slice(keyOf("", row).length));
  }

  #forget(name: string, row: number): void {
    uncacheRow(this.#cachePrefix + keyOf(name, row));
    this.#rows = undefined;
  }
}
