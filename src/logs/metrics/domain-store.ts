import { FOLD_AT_BYTES, FOLD_AT_ENTRIES, FOLD_MEMORY_BYTES, JUNK_REQUESTS } from "../../platform/limits/metrics.ts";
import { BlobStore, withPrefix } from "../../platform/storage/blob-store.ts";
import { Journal, type Receipt } from "../../platform/storage/journal.ts";
import { migrate } from "../../platform/storage/migrations.ts";
import { decodeDeltas, inGroups, joinDeltas, partDeltas } from "./delta.ts";
import { History } from "./history.ts";
import type { Parcel } from "./relay/parcels.ts";
import { Tally } from "./tally.ts";
import { Totals } from "./totals.ts";

const LAYOUT = ["CREATE TABLE marks (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID"];

/** What a restore must not roll back, and so is kept apart from the blobs. */
interface Marks {
  /** Present once the domain is known to be listed. */
  listed: 1;
  /** The Prometheus counters: encoded Totals. */
  counters: ArrayBuffer;
  /** Present while the blobs differ from the last snapshot: when they first did. */
  changedMs: number;
  snapshotMs: number;
  /** Kept only while the domain is small enough to be junk. */
  foldedMs: number;
  /** JSON: the keys that have a Prometheus series, by dimension. */
  scrapedKeys: string;
  /** Present from when deletion begins. */
  closing: "forget" | "retire";
  /** The sequence number of the last parcel that came from that Relay. */
  [relayed: `relayed/${string}`]: number;
}

/** While a domain could still prove to be junk, its deltas are kept as they came, ready to be handed to `_other`. */
const EARLY_DELTAS = withPrefix("early/");

/** Everything that one Domain stores. */
export class DomainStore {
  readonly blobs: BlobStore;
  readonly journal: Journal;
  readonly #history: History;
  readonly #sql: SqlStorage;
  #isOpen = false;

  /** `ranksHosts` is for `_other`. Any other domain has only its own. */
  constructor(
    storage: DurableObjectStorage,
    private readonly ranksHosts: boolean,
  ) {
    migrate(storage, "domain", LAYOUT);
    this.#sql = storage.sql;
    this.blobs = new BlobStore(storage);
    this.journal = new Journal(storage, this.blobs);
    this.#history = new History(this.blobs);
  }

  get storedBytes(): number {
    return this.#sql.databaseSize;
  }

  mark<Name extends keyof Marks>(name: Name): Marks[Name] | undefined {
    const [row] = this.#sql.exec<{ value: Marks[Name] }>("SELECT value FROM marks WHERE name = ?", name);
    return row?.value;
  }

  setMark<Name extends keyof Marks>(name: Name, value: Marks[Name] | undefined): void {
    if (name === "closing") this.#isOpen = false;
    if (value === undefined) this.#sql.exec("DELETE FROM marks WHERE name = ?", name);
    else this.#sql.exec("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, value);
  }

  /** Whether it is listed and not closing. Every write asks, so a yes is remembered. */
  get isOpen(): boolean {
    this.#isOpen ||= this.mark("listed") !== undefined && this.mark("closing") === undefined;
    return this.#isOpen;
  }

  noteChange(): void {
    if (this.mark("changedMs") === undefined) this.setMark("changedMs", Date.now());
  }

  /** Stores those deltas whose receipts are new, in one row, and returns how many they were. */
  append(writes: (Receipt & { delta: Uint8Array })[]): number {
    const fresh = this.journal.unseen(writes);
    if (fresh.length === 0) return 0;
    // Folding first, so that a fold that fails refuses the write and does not strike after it.
    const { entries, bytes } = this.journal.depth();
    if (entries >= FOLD_AT_ENTRIES || bytes >= FOLD_AT_BYTES) this.fold();
    this.journal.append(joinDeltas(fresh.map(({ delta }) => delta)), fresh);
    return fresh.length;
  }

  /** A Relay may send a parcel again after its receipt has expired or been rolled back, so its number decides first. */
  receive(relay: string, parcels: Parcel[]): void {
    const taken = this.mark(`relayed/${relay}`) ?? 0;
    const due = parcels.filter(({ sequence }) => sequence > taken);
    if (due.length === 0) return;
    this.append(due);
    this.setMark(`relayed/${relay}`, due[due.length - 1].sequence);
  }

  /** With every acknowledged write in it. */
  history(): History {
    this.fold();
    return this.#history;
  }

  /** The totals since the domain was first seen, which no restore lowers. */
  counters(): Totals {
    const encoded = this.mark("counters");
    return new Totals().merge(encoded && new Uint8Array(encoded));
  }

  earlyDeltas(): [key: string, delta: Uint8Array][] {
    return [...this.blobs.entries(EARLY_DELTAS)];
  }

  fold(): void {
    this.journal.fold((entries) => {
      for (const deltas of inGroups(entries.flatMap(partDeltas), FOLD_MEMORY_BYTES)) this.#count(deltas);
    });
  }

  #count(deltas: Uint8Array[]): void {
    const rows = decodeDeltas(deltas);
    if (!this.ranksHosts) rows.text.delete("host");
    const tally = new Tally(rows);
    this.#history.add(rows, tally);
    const counters = this.counters();
    const before = counters.requests;
    counters.merge(tally.counters(new Int32Array(rows.count).map((_, row) => row)).encode());
    this.setMark("counters", counters.encode().buffer as ArrayBuffer);
    this.noteChange();
    if (counters.requests < JUNK_REQUESTS) {
      this.blobs.put(`${EARLY_DELTAS.from}${before}`, joinDeltas(deltas));
      this.setMark("foldedMs", Date.now());
    } else if (before < JUNK_REQUESTS) {
      for (const key of this.blobs.keys(EARLY_DELTAS)) this.blobs.delete(key);
    }
  }
}
