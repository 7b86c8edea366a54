import { type BlobStore, withPrefix } from "../platform/blob-store.ts";
import { BITMAP_CACHE_BYTES } from "../platform/limits/audiences.ts";
import { Roaring } from "../structures/roaring.ts";
import { CONTAINER_SPAN, type Container, contains } from "../structures/roaring-container.ts";
import { readRoaring } from "../structures/roaring-reader.ts";
import { writeRoaring } from "../structures/roaring-writer.ts";
import { RANGE_SPAN, ROWS_PER_RANGE, rowOf } from "./range-layout.ts";

/** A version in four bytes, which keeps the containers after it aligned. */
const ROW_PREFIX = Uint8Array.of(1, 0, 0, 0);
const ALL_ROWS = Array.from({ length: ROWS_PER_RANGE }, (_, row) => row);
const CONTAINERS_PER_RANGE = RANGE_SPAN / CONTAINER_SPAN;
const CONTAINER_OVERHEAD_BYTES = 200;

function rowsOf(offsets: Float64Array): number[] {
  let rows = 0;
  for (let at = 0; at < offsets.length; at++) rows |= 1 << rowOf(offsets[at]);
  return ALL_ROWS.filter((row) => rows & (1 << row));
}

const keyOf = (name: string, row: number) => `bitmaps/${row.toString(16)}/${name}`;

export const encodeBitmap = (bitmap: Roaring) => writeRoaring(bitmap, 64, ROW_PREFIX);

export function decodeBitmap(bytes: Uint8Array): Roaring {
  if (bytes[0] !== ROW_PREFIX[0]) throw new Error(`A bitmap has version ${bytes[0]}, written by a newer release.`);
  return readRoaring(bytes.subarray(ROW_PREFIX.length), 64, { trusted: true });
}

/** Splits a bitmap within one Range into its rows. */
export function splitByRow({ containers }: Roaring): Map<number, Roaring> {
  const rows = Map.groupBy(containers, ({ key }: Container) => rowOf(key * CONTAINER_SPAN));
  return new Map(Array.from(rows, ([row, own]) => [row, new Roaring(own)]));
}

// Objects share their isolate's memory, so they share one cache. The least recently read row comes first.
const cache = new Map<string, { bitmap: Roaring; bytes: number }>();
let cachedBytes = 0;
let storesOpened = 0;

function uncache(key: string): void {
  cachedBytes -= cache.get(key)?.bytes ?? 0;
  cache.delete(key);
}

interface Edit {
  offsets: Float64Array;
  remove?: boolean;
}

/**
 * The named bitmaps of one Range, each in up to 16 rows. Members are whole offsets.
 * Open a new store whenever the blobs change behind it, as they do when a transaction fails.
 */
export class BitmapStore {
  readonly #blobs: BlobStore;
  readonly #cachePrefix = `${storesOpened++} `;

  constructor(blobs: BlobStore) {
    this.#blobs = blobs;
  }

  /** One row of a bitmap, empty if there is none. It is the caller's to change. */
  read(name: string, row: number): Roaring {
    const key = keyOf(name, row);
    const cacheKey = this.#cachePrefix + key;
    let entry = cache.get(cacheKey);
    if (!entry) {
      const bytes = this.#blobs.get(key);
      if (!bytes) return new Roaring();
      const bitmap = decodeBitmap(bytes);
      // Containers that had to be copied for alignment are held twice.
      const copies = bitmap.containers.filter(({ data }) => data.buffer !== bytes.buffer);
      const copiedBytes = copies.reduce((sum, { data }) => sum + data.byteLength, 0);
      entry = { bitmap, bytes: bytes.length + copiedBytes + CONTAINER_OVERHEAD_BYTES * bitmap.containers.length };
    }
    uncache(cacheKey);
    cache.set(cacheKey, entry);
    cachedBytes += entry.bytes;
    while (cachedBytes > BITMAP_CACHE_BYTES) uncache(cache.keys().next().value as string);
    return entry.bitmap.clone();
  }

  /** Replaces one row with `bitmap`, whose members must lie in it. Says whether that changed anything. */
  write(name: string, row: number, bitmap: Roaring): boolean {
    if (bitmap.equals(this.read(name, row))) return false;
    if (bitmap.size === 0) this.dropRow(name, row);
    else this.#blobs.put(keyOf(name, row), encodeBitmap(bitmap));
    uncache(this.#cachePrefix + keyOf(name, row));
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
    const containers = Array<Container | undefined>(CONTAINERS_PER_RANGE).fill(undefined);
    for (const row of rowsOf(offsets)) {
      for (const held of this.read(name, row).containers) containers[held.key % CONTAINERS_PER_RANGE] = held;
    }
    const found = new Uint8Array(offsets.length);
    for (let at = 0; at < offsets.length; at++) {
      const held = containers[(offsets[at] >>> 16) % CONTAINERS_PER_RANGE];
      if (held && contains(held, offsets[at] & 0xffff)) found[at] = 1;
    }
    return found;
  }

  dropRow(name: string, row: number): void {
    this.#blobs.delete(keyOf(name, row));
    uncache(this.#cachePrefix + keyOf(name, row));
  }

  drop(name: string): void {
    for (const row of ALL_ROWS) this.dropRow(name, row);
  }

  /** The rows in which any bitmap has members. */
  rows(): number[] {
    return ALL_ROWS.filter((row) => this.#blobs.keys(withPrefix(keyOf("", row)), { limit: 1 }).length > 0);
  }

  /** In order, the bitmaps with members in `row` whose names start with `prefix` and go on with `from` to `to`. */
  names(prefix: string, row: number, from = "", to = ""): string[] {
    const keys = this.#blobs.keys({ from: keyOf(prefix + from, row), to: withPrefix(keyOf(prefix + to, row)).to });
    return keys.map((key) => key.slice(keyOf("", row).length));
  }
}
