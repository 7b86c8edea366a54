// The rows that an isolate keeps in memory. Objects share their isolate's memory, so they share this cache.
import { BITMAP_CACHE_BYTES, UNION_CACHE_BYTES } from "../../platform/limits/platform.ts";
import { isolateMemory } from "../../platform/memory.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import { packRoaring, unpackRoaring } from "../../structures/roaring/packed.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";

const CONTAINER_OVERHEAD_BYTES = 200;
const UNION_IDLE_MS = MINUTE_MS;
/** Every write looks through the unions, so there may not be many. */
const MAX_UNIONS = 1000;

interface Row {
  bitmap: Roaring;
  bytes: number;
}

interface Union {
  /** The keys of the rows that it joins. */
  keys: Set<string>;
  /** Undefined while it has been asked for only once. */
  bitmap: Roaring | undefined;
  bytes: number;
  usedMs: number;
}

/** A map that adds up the bytes of its entries. The least recently set entry comes first. */
class SizedMap<Entry extends { bytes: number }> {
  readonly entries = new Map<string, Entry>();
  bytes = 0;

  set(key: string, entry: Entry): void {
    this.delete(key);
    this.entries.set(key, entry);
    this.bytes += entry.bytes;
  }

  delete(key: string): void {
    this.bytes -= this.entries.get(key)?.bytes ?? 0;
    this.entries.delete(key);
  }
}

const rows = new SizedMap<Row>();
const unions = new SizedMap<Union>();

const roomBytes = () => Math.min(BITMAP_CACHE_BYTES, isolateMemory.spareBytes);

/** A union saves more work than a row of its size, so rows go first. */
function trim(): void {
  const room = roomBytes();
  for (const [key, { usedMs }] of unions.entries) {
    if (unions.bytes <= room && Date.now() - usedMs < UNION_IDLE_MS) break;
    unions.delete(key);
  }
  while (rows.bytes + unions.bytes > room) rows.delete(rows.entries.keys().next().value as string);
}

isolateMemory.addCache(trim);

function rowOf(packed: Uint8Array | undefined): Row {
  const bitmap = packed ? unpackRoaring(packed) : new Roaring();
  return { bitmap, bytes: (packed?.length ?? 0) + CONTAINER_OVERHEAD_BYTES * (2 + bitmap.containerCount) };
}

/** The row under `key`, which is the caller's to change. That it is absent is cached too, since most masks are. */
export function cachedRow(key: string, load: () => Uint8Array | undefined): Roaring {
  const row = rows.entries.get(key) ?? rowOf(load());
  rows.set(key, row);
  trim();
  return row.bitmap.clone();
}

/**
 * The union of the rows under `keys`, if it is worth keeping: it has been asked for before, none of them has changed
 * since, and there is room. A union in use is never pushed out by another, so that queries which take turns do not
 * each pay for building one that is gone before their next turn.
 */
export function cachedUnion(keys: string[], build: () => Roaring): Roaring | undefined {
  trim();
  const key = keys.join("\n");
  const keyBytes = 2 * key.length + CONTAINER_OVERHEAD_BYTES * keys.length;
  const hasRoom = unions.bytes < Math.min(UNION_CACHE_BYTES, roomBytes());
  let union = unions.entries.get(key);
  if (!union) {
    if (!hasRoom || unions.entries.size >= MAX_UNIONS) return undefined;
    union = { keys: new Set(keys), bitmap: undefined, bytes: keyBytes, usedMs: 0 };
  } else if (!union.bitmap && hasRoom) {
    // Packing copies it. It could otherwise keep the whole buffer of each row that lent it a container.
    const { bitmap, bytes } = rowOf(packRoaring(build()));
    union = { ...union, bitmap, bytes: keyBytes + bytes };
  }
  union.usedMs = Date.now();
  unions.set(key, union);
  trim();
  return union.bitmap?.clone();
}

/** Drops a row that has changed, and every union of it. */
export function uncacheRow(key: string): void {
  rows.delete(key);
  for (const [unionKey, { keys }] of unions.entries) if (keys.has(key)) unions.delete(unionKey);
}
