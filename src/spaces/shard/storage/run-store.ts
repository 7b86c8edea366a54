import { migrate } from "../../../platform/storage/migrations.ts";
import { BloomFilter } from "../../../structures/sketches/bloom.ts";
import { bytesOf, copyEntry, ENTRY_BYTES, ENTRY_WORDS, entryCount, newEntries, sameKey } from "../entry.ts";

const LAYOUT = [
  `CREATE TABLE pages (id INTEGER PRIMARY KEY, entries BLOB NOT NULL);
   CREATE TABLE runs (first_page INTEGER PRIMARY KEY, low INTEGER NOT NULL, count INTEGER NOT NULL,
     fences BLOB NOT NULL, filter BLOB NOT NULL)`,
];

/** As many as fit one 4 KB page of SQLite, so that a cold key costs one read of the disk. */
const PAGE_ENTRIES = 253;
const PAGE_WORDS = PAGE_ENTRIES * ENTRY_WORDS;
/** Fingerprints are spread evenly, so a key's place in a page can be guessed. This many entries around it seldom miss it. */
const WINDOW_ENTRIES = 36;
/** The reply to one query is copied several times, which is quick while it fits the processor's cache. */
const PROBES_PER_QUERY = 256;

// Many keys share one query and one result. A query or a result row for each would cost more than the reads themselves.
const READ_WINDOWS = `SELECT CAST(group_concat(
    substr(entries, (value & 255) * ${ENTRY_BYTES} + 1, ${WINDOW_ENTRIES * ENTRY_BYTES}), '') AS BLOB) AS windows
  FROM json_each(?) CROSS JOIN pages ON pages.id = value >> 8`;

/** Sorted entries in consecutive pages, never changed once written. */
export interface SortedRun {
  /** It also identifies the run and orders runs by age, because page numbers only rise. */
  readonly firstPage: number;
  /** The lowest first word of the slice that it belongs to. */
  readonly low: number;
  readonly count: number;
  /** The first word of each page, and then that of the last entry. Read on first use. */
  fences: Uint32Array | undefined;
  /** Whether memory allows for its filter, which is read on first use. */
  filtered: boolean;
  filter: BloomFilter | undefined;
}

/** A key to look for in a run: where its entry is, and the window of a page in which it should be. */
export interface Probe {
  at: number;
  run: SortedRun;
  page: number;
  first: number;
  count: number;
}

const pageCount = (count: number) => Math.ceil(count / PAGE_ENTRIES);
export const fenceBytes = (run: SortedRun) => 4 * (pageCount(run.count) + 1);

function newRun(firstPage: number, low: number, count: number): SortedRun {
  return { firstPage, low, count, fences: undefined, filtered: false, filter: undefined };
}

/** The last page that starts below `word`, or else the first. */
function pageFor(fences: Uint32Array, word: number): number {
  let low = 0;
  for (let high = fences.length - 2; low < high; ) {
    const middle = (low + high + 1) >>> 1;
    if (fences[middle] < word) low = middle;
    else high = middle - 1;
  }
  return low;
}

function probeFor(run: SortedRun, fences: Uint32Array, entries: Uint32Array, at: number): Probe {
  const page = pageFor(fences, entries[at]);
  const count = Math.min(PAGE_ENTRIES, run.count - page * PAGE_ENTRIES);
  const guess = ((entries[at] - fences[page]) / (fences[page + 1] - fences[page] + 1)) * count;
  const first = Math.max(0, Math.min(Math.floor(guess) - WINDOW_ENTRIES / 2, count - WINDOW_ENTRIES)) | 0;
  return { at, run, page: run.firstPage + page, first, count: Math.min(count, WINDOW_ENTRIES) };
}

function fillFrom(stored: Uint32Array, start: number, end: number, entries: Uint32Array, at: number): boolean {
  const word = entries[at];
  for (let storedAt = start; storedAt < end && stored[storedAt] <= word; storedAt += ENTRY_WORDS) {
    if (!sameKey(stored, storedAt, entries, at)) continue;
    copyEntry(stored, storedAt, entries, at);
    return true;
  }
  return false;
}

/** The runs of one shard, on disk. */
export class RunStore {
  readonly #sql: SqlStorage;
  /** Never read. It keeps the compiler from dropping the prefetches. */
  prefetched = 0;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "runs", LAYOUT);
    this.#sql = storage.sql;
  }

  /** Oldest first. */
  list(): SortedRun[] {
    const rows = this.#sql.exec("SELECT first_page, low, count FROM runs ORDER BY 1").raw<[number, number, number]>();
    return Array.from(rows, (row) => newRun(...row));
  }

  /** Stores `entries` as the newest run, or under the page numbers that it had before a backup. */
  write(low: number, entries: Uint32Array, firstPage = this.#nextPage()): SortedRun {
    const count = entryCount(entries);
    const fences = new Uint32Array(pageCount(count) + 1);
    for (let page = 0; page < fences.length - 1; page++) {
      const words = entries.subarray(page * PAGE_WORDS, (page + 1) * PAGE_WORDS);
      this.#sql.exec("INSERT INTO pages VALUES (?, ?)", firstPage + page, bytesOf(words));
      fences[page] = words[0];
      fences[page + 1] = words[words.length - ENTRY_WORDS];
    }
    const filter = BloomFilter.forKeys(count);
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) filter.add(entries[at + 1], entries[at]);
    const insert = "INSERT INTO runs VALUES (?, ?, ?, ?, ?)";
    this.#sql.exec(insert, firstPage, low, count, bytesOf(fences), bytesOf(filter.words));
    return { ...newRun(firstPage, low, count), fences, filter };
  }

  read(run: SortedRun): Uint32Array {
    const entries = newEntries(run.count);
    const query = "SELECT entries FROM pages WHERE id >= ? AND id < ? ORDER BY id";
    let at = 0;
    for (const [page] of this.#sql.exec(query, run.firstPage, run.firstPage + pageCount(run.count)).raw()) {
      entries.set(new Uint32Array(page as ArrayBuffer), at);
      at += PAGE_WORDS;
    }
    return entries;
  }

  delete(run: SortedRun): void {
    this.#sql.exec("DELETE FROM pages WHERE id >= ? AND id < ?", run.firstPage, run.firstPage + pageCount(run.count));
    this.#sql.exec("DELETE FROM runs WHERE first_page = ?", run.firstPage);
  }

  /** Adds a probe for each of the keys at `wanted` that the run's filter does not rule out. */
  addProbes(run: SortedRun, entries: Uint32Array, wanted: number[], probes: Probe[]): void {
    if (run.count === 0) return;
    if (run.filtered) run.filter ??= new BloomFilter(new Int32Array(this.#column(run, "filter")));
    const { filter } = run;
    let read = 0;
    if (filter) for (let index = 0; index < wanted.length; index++) read |= filter.prefetch(entries[wanted[index] + 1]);
    this.prefetched = read;
    for (let index = 0; index < wanted.length; index++) {
      const at = wanted[index];
      if (!filter || filter.mayHave(entries[at + 1], entries[at]))
        probes.push(probeFor(run, this.#fences(run), entries, at));
    }
  }

  /** Completes the entry of each probe whose key is in its run, from the newest such run. Returns where those are. */
  search(probes: Probe[], entries: Uint32Array): number[] {
    // In page order, keys that share a page share its read, and a newer run comes after an older one.
    const order = new Float64Array(probes.length);
    for (let index = 0; index < probes.length; index++) order[index] = probes[index].page * probes.length + index;
    order.sort();
    const found: number[] = [];
    for (let start = 0; start < probes.length; start += PROBES_PER_QUERY) {
      const next: Probe[] = [];
      const end = Math.min(start + PROBES_PER_QUERY, probes.length);
      for (let index = start; index < end; index++) next.push(probes[order[index] % probes.length]);
      this.#searchWindows(next, entries, found);
    }
    return found;
  }

  #searchWindows(probes: Probe[], entries: Uint32Array, found: number[]): void {
    const places = JSON.stringify(probes.map(({ page, first }) => page * 256 + first));
    const windows = new Uint32Array(this.#sql.exec<{ windows: ArrayBuffer }>(READ_WINDOWS, places).one().windows);
    let end = 0;
    for (const probe of probes) {
      const { at } = probe;
      const start = end;
      end += probe.count * ENTRY_WORDS;
      const isEnclosed = windows[start] < entries[at] && entries[at] < windows[end - ENTRY_WORDS];
      if (fillFrom(windows, start, end, entries, at) || (!isEnclosed && this.#searchPages(probe, entries)))
        found.push(at);
    }
  }

  /** Reads whole pages: usually one, and more where keys with the same first word cross a page's end. */
  #searchPages({ at, run }: Probe, entries: Uint32Array): boolean {
    const fences = this.#fences(run);
    for (let page = pageFor(fences, entries[at]); page < fences.length - 1 && fences[page] <= entries[at]; page++) {
      const query = "SELECT entries FROM pages WHERE id = ?";
      const stored = new Uint32Array(
        this.#sql.exec<{ entries: ArrayBuffer }>(query, run.firstPage + page).one().entries,
      );
      if (fillFrom(stored, 0, stored.length, entries, at)) return true;
    }
    return false;
  }

  #fences(run: SortedRun): Uint32Array {
    run.fences ??= new Uint32Array(this.#column(run, "fences"));
    return run.fences;
  }

  #column(run: SortedRun, column: "fences" | "filter"): ArrayBuffer {
    const query = `SELECT ${column} AS bytes FROM runs WHERE first_page = ?`;
    return this.#sql.exec<{ bytes: ArrayBuffer }>(query, run.firstPage).one().bytes;
  }

  #nextPage(): number {
    const query = "SELECT first_page, count FROM runs ORDER BY first_page DESC LIMIT 1";
    const [newest] = this.#sql.exec<{ first_page: number; count: number }>(query).toArray();
    return newest ? newest.first_page + pageCount(newest.count) + 1 : 0;
  }
}
