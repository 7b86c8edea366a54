import { KB, MB } from "../../../platform/units.ts";
import { ENTRY_BYTES, ENTRY_WORDS, entriesWhere, entryCount, isOptedOut, mergeEntries } from "../entry.ts";
import { EntryCache, EntryTable } from "./hash-tables.ts";
import type { RunStore } from "./run-store.ts";
import { KEYS_END, SortedRuns } from "./sorted-runs.ts";

/** Bounds what a shard reads on waking, and the pause in which it writes its table out. */
const MAX_TABLE_BYTES = 8 * MB;
const MAX_CACHE_BYTES = 8 * MB;
const MIN_BYTES = 4 * KB;
/** Below the load at which a table doubles, with room for the batch that crosses it. */
const FLUSH_LOAD = 0.6;
/** A page of opt-outs ends after this many slices, or with the one that brings it to this many entries. */
const SLICES_PER_PAGE = 8;
const ENTRIES_PER_PAGE = 50_000;

const powerOfTwoWithin = (bytes: number, max: number) =>
  2 ** Math.floor(Math.log2(Math.max(MIN_BYTES, Math.min(bytes, max))));

/**
 * A log-structured merge tree of entries, by fingerprint. A lookup tries a cache, then a table of the latest writes, and
 * then the sorted runs on disk. Every write goes to the cache too, so most lookups end after one read of memory.
 * All that it holds in memory can be dropped between two calls, and is read again when needed.
 */
export class KeyIndex {
  #table: EntryTable | undefined;
  #cache: EntryCache | undefined;
  #runs: SortedRuns | undefined;
  #shareBytes = 0;
  /** Never read. It keeps the compiler from dropping the prefetches. */
  prefetched = 0;

  constructor(
    private readonly store: RunStore,
    /** The entries written since the last `flush`, oldest first. */
    private readonly unflushed: () => Iterable<{ entries: Uint32Array }>,
  ) {}

  get memoryBytes(): number {
    return (this.#table?.bytes ?? 0) + (this.#cache?.bytes ?? 0) + (this.#runs?.memoryBytes ?? 0);
  }

  get runs(): SortedRuns {
    this.#runs ??= new SortedRuns(this.store);
    return this.#runs;
  }

  get needsFlush(): boolean {
    const { size, bytes } = this.#latest();
    return size * ENTRY_BYTES >= this.#tableBytes * FLUSH_LOAD || bytes > this.#tableBytes;
  }

  release(): void {
    this.#table = this.#cache = this.#runs = undefined;
  }

  /** Keeps the cache and the filters to their parts of `shareBytes`. The table's part is kept by `needsFlush`. */
  fit(shareBytes: number): void {
    this.#shareBytes = shareBytes;
    const cacheBytes = powerOfTwoWithin(shareBytes / 3, MAX_CACHE_BYTES);
    if (this.#cache?.bytes !== cacheBytes) this.#cache = this.runs.isEmpty ? undefined : new EntryCache(cacheBytes);
    this.runs.fitFilters(shareBytes - this.#tableBytes - cacheBytes);
  }

  /** Looks keys up in place: each entry whose key is known gets its number and its opt-out flag. */
  fill(entries: Uint32Array): void {
    const table = this.#latest();
    const cache = this.#cache;
    this.prefetched = cache?.prefetch(entries) ?? 0;
    const uncached = cache?.fill(entries) ?? [];
    if (!cache) for (let at = 0; at < entries.length; at += ENTRY_WORDS) uncached.push(at);
    this.prefetched |= table.prefetch(entries, uncached);
    const cold: number[] = [];
    for (let index = 0; index < uncached.length; index++) {
      const at = uncached[index];
      if (table.fill(entries, at)) cache?.put(entries, at);
      else cold.push(at);
    }
    if (cold.length > 0) this.runs.fill(entries, cold, (at) => cache?.put(entries, at));
  }

  put(entries: Uint32Array): void {
    this.#latest().putAll(entries);
    this.#cache?.putAll(entries);
  }

  /** Moves the table to disk. */
  flush(): void {
    const table = this.#latest();
    const entries = table.sorted();
    table.clear(this.#tableBytes);
    const cache = this.#cache;
    this.#addRuns(entries);
    // A cache that has only now been made has missed these writes.
    if (this.#cache !== cache) this.#cache?.putAll(entries);
  }

  /** Stores entries without passing them through the table, which must be empty. */
  putSorted(entries: Uint32Array): void {
    this.#addRuns(entries);
    this.#cache?.putAll(entries);
  }

  /** Some of the opted-out entries, sorted, from the first word `from` on. `next` is where to go on, if anywhere. */
  optedOut(from: number): { entries: Uint32Array; next: number | undefined } {
    const latest = this.#latest().sorted();
    let found: Uint32Array = new Uint32Array();
    let next = from;
    for (let read = 0; read < SLICES_PER_PAGE && next < KEYS_END && entryCount(found) < ENTRIES_PER_PAGE; read++) {
      const { entries, to } = this.runs.readSlice(next, latest);
      const own = entriesWhere(entries, (at) => isOptedOut(entries, at));
      found = mergeEntries(found, own);
      next = to;
    }
    return { entries: found, next: next < KEYS_END ? next : undefined };
  }

  get #tableBytes(): number {
    return powerOfTwoWithin(this.#shareBytes / 2, MAX_TABLE_BYTES);
  }

  #addRuns(entries: Uint32Array): void {
    this.runs.add(entries);
    this.fit(this.#shareBytes);
  }

  #latest(): EntryTable {
    if (!this.#table) {
      const table = new EntryTable();
      for (const { entries } of this.unflushed()) table.putAll(entries);
      this.#table = table;
    }
    return this.#table;
  }
}
