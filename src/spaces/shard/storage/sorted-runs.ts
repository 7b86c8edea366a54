import { BloomFilter } from "../../../structures/sketches/bloom.ts";
import { ENTRY_WORDS, entryCount, mergeEntries, withoutBlanks } from "../entry.ts";
import { fenceBytes, type Probe, type RunStore, type SortedRun } from "./run-store.ts";

/** Above the first word of every key. */
export const KEYS_END = 2 ** 32;
/** A slice that is merged into more entries than this is split, which bounds the time and memory of a merge. */
const SLICE_ENTRIES = 2 ** 18;
/** A run is merged with those after it once together they are this many times its size. */
const OLDEST_RUN_GROWTH = 1.5;
const NEWER_RUN_GROWTH = 6;

/** The keys whose first word is from `low` up to the next slice's, in runs from oldest to newest. */
interface KeySlice {
  low: number;
  runs: SortedRun[];
}

/** Where the runs that are worth merging start, or -1. */
function firstToMerge(runs: SortedRun[]): number {
  let first = -1;
  for (let index = runs.length - 1, total = 0; index >= 0; index--) {
    total += runs[index].count;
    const growth = index === 0 ? OLDEST_RUN_GROWTH : NEWER_RUN_GROWTH;
    if (index < runs.length - 1 && total >= runs[index].count * growth) first = index;
  }
  return first;
}

/** Where the first entry is whose first word is `word` or more. */
function lowerBound(entries: Uint32Array, word: number): number {
  let low = 0;
  for (let high = entryCount(entries); low < high; ) {
    const middle = (low + high) >>> 1;
    if (entries[middle * ENTRY_WORDS] < word) low = middle + 1;
    else high = middle;
  }
  return low * ENTRY_WORDS;
}

/**
 * A shard's entries on disk. The keys are cut into slices that merge on their own, so a merge is one small transaction
 * whatever the shard's size, and the disk never holds a second copy of more than one slice.
 */
export class SortedRuns {
  readonly #slices: KeySlice[];
  /** The memory that filters were last fitted to. Undefined once the runs have changed. */
  #fittedBytes: number | undefined;
  /** What the fences and the chosen filters take when all are read. */
  memoryBytes = 0;

  constructor(
    private readonly store: RunStore,
    private readonly sliceEntries = SLICE_ENTRIES,
  ) {
    const slices = Array.from(
      Map.groupBy(store.list(), (run) => run.low),
      ([low, runs]) => ({ low, runs }),
    );
    this.#slices = slices.length > 0 ? slices.sort((a, b) => a.low - b.low) : [{ low: 0, runs: [] }];
  }

  get isEmpty(): boolean {
    return this.#slices[0].runs.length === 0;
  }

  /** The most runs that one key may have to be looked for in. */
  get depth(): number {
    return Math.max(...this.#slices.map(({ runs }) => runs.length));
  }

  get needsMerge(): boolean {
    return this.#slices.some(({ runs }) => firstToMerge(runs) >= 0);
  }

  /** Completes the entries at `wanted` whose keys are stored, and calls `onFound` with each. */
  fill(entries: Uint32Array, wanted: number[], onFound: (at: number) => void): void {
    const groups: number[][] = [];
    for (const at of wanted) {
      const slice = this.#sliceFor(entries[at]);
      groups[slice] ??= [];
      groups[slice].push(at);
    }
    // A round reads one filter after another in a tight loop, and then asks SQLite once. It stops short of a run without
    // a filter, which only the keys that are still missing should pay for.
    let searches = groups.flatMap((pending, slice) => ({ pending, runs: [...this.#slices[slice].runs] }));
    const isFound = new Uint8Array(entryCount(entries));
    while (searches.length > 0) {
      const probes: Probe[] = [];
      for (const { pending, runs } of searches) {
        const first = runs.at(-1)?.filtered ? runs.findLastIndex((run) => !run.filtered) + 1 : runs.length - 1;
        for (const run of runs.splice(first)) this.store.addProbes(run, entries, pending, probes);
      }
      for (const at of this.store.search(probes, entries)) {
        isFound[at / ENTRY_WORDS] = 1;
        onFound(at);
      }
      searches = searches
        .filter(({ runs }) => runs.length > 0)
        .map(({ pending, runs }) => ({ pending: pending.filter((at) => !isFound[at / ENTRY_WORDS]), runs }));
    }
  }

  /** Stores sorted entries that are newer than all the others. */
  add(entries: Uint32Array): void {
    for (const [index, { low, runs }] of this.#slices.entries()) {
      const own = entries.subarray(lowerBound(entries, low), lowerBound(entries, this.#endOf(index)));
      if (own.length > 0) runs.push(this.store.write(low, own));
    }
    this.#fittedBytes = undefined;
  }

  /**
   * The current entries whose first word is from `from` up to `to`, which is where that slice ends.
   * `newer` are sorted entries that no run has yet.
   */
  readSlice(from: number, newer: Uint32Array): { entries: Uint32Array; to: number } {
    const index = this.#sliceFor(from);
    const to = this.#endOf(index);
    const own = newer.subarray(lowerBound(newer, from), lowerBound(newer, to));
    const merged = this.#merged(this.#slices[index].runs, own);
    return { entries: merged.subarray(lowerBound(merged, from)), to };
  }

  /** Does the one merge that is most overdue, if there is any. */
  mergeOnce(): void {
    const due = this.#slices.filter(({ runs }) => firstToMerge(runs) >= 0);
    if (due.length === 0) return;
    const slice = due.reduce((a, b) => (b.runs.length > a.runs.length ? b : a));
    const inputs = slice.runs.splice(firstToMerge(slice.runs));
    const merged = this.#merged(inputs, new Uint32Array());
    // The newest input goes last: while it exists, the merged run gets page numbers that no earlier run had.
    for (const run of inputs.slice(0, -1)) this.store.delete(run);
    if (slice.runs.length > 0) slice.runs.push(this.store.write(slice.low, merged));
    else this.#replace(slice, withoutBlanks(merged));
    this.store.delete(inputs[inputs.length - 1]);
    this.#fittedBytes = undefined;
  }

  /** Chooses the filters that fit in `bytes`. Every filter saves the same reads, so the smallest go first. */
  fitFilters(bytes: number): void {
    if (bytes === this.#fittedBytes) return;
    const runs = this.#slices.flatMap((slice) => slice.runs).sort((a, b) => a.count - b.count);
    let used = runs.reduce((sum, run) => sum + fenceBytes(run), 0);
    for (const run of runs) {
      const filterBytes = BloomFilter.bytesFor(run.count);
      run.filtered = used + filterBytes <= bytes;
      if (run.filtered) used += filterBytes;
      else run.filter = undefined;
    }
    this.memoryBytes = used;
    this.#fittedBytes = bytes;
  }

  #merged(runs: SortedRun[], newer: Uint32Array): Uint32Array {
    return runs.reduceRight((merged, run) => mergeEntries(this.store.read(run), merged), newer);
  }

  #endOf(slice: number): number {
    return this.#slices[slice + 1]?.low ?? KEYS_END;
  }

  /**
   * Makes `entries` the only run of `slice`, or of each of its halves. An empty run is stored too, since it records
   * the slice's bound.
   */
  #replace(slice: KeySlice, entries: Uint32Array): void {
    const middleWord = entries[(entryCount(entries) >>> 1) * ENTRY_WORDS];
    const cut = entryCount(entries) > this.sliceEntries ? lowerBound(entries, middleWord) : 0;
    slice.runs.push(this.store.write(slice.low, cut > 0 ? entries.subarray(0, cut) : entries));
    if (cut === 0) return;
    const upper = { low: middleWord, runs: [this.store.write(middleWord, entries.subarray(cut))] };
    this.#slices.splice(this.#slices.indexOf(slice) + 1, 0, upper);
  }

  #sliceFor(word: number): number {
    const slices = this.#slices;
    let low = 0;
    for (let high = slices.length - 1; low < high; ) {
      const middle = (low + high + 1) >>> 1;
      if (slices[middle].low <= word) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
