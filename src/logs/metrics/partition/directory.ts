import type { BlobReader, BlobStore } from "../../../platform/storage/blob-store.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import type { Span } from "../buckets/rings.ts";
import { slotPrefix } from "../slots.ts";

const VERSION = 1;

export const directoryKey = (slot: number) => `${slotPrefix(slot)}directory`;
const countersKey = (slot: number) => `${slotPrefix(slot)}counters`;
export const isCountersKey = (key: string) => /^\d+\/counters$/.test(key);
/** The segments in which a slot's quiet domains have their rows together. */
export const sharedPrefix = (slot: number) => `${slotPrefix(slot)}shared/`;
/** What a domain has to itself: its segments and its History. */
export const ownPrefix = ({ slot, name }: Pick<Entry, "slot" | "name">) => `${slotPrefix(slot)}own/${name}/`;
export const ownRowsPrefix = (entry: Pick<Entry, "slot" | "name">) => `${ownPrefix(entry)}rows/`;

/** The Unix seconds of the earliest and the latest of some rows. */
export interface Times {
  oldest: number;
  newest: number;
}

export const joinTimes = (a: Times | undefined, { oldest, newest }: Times): Times => ({
  oldest: Math.min(a?.oldest ?? oldest, oldest),
  newest: Math.max(a?.newest ?? newest, newest),
});

/** What few domains have. */
interface Traits {
  /** Those beyond what every domain has. */
  dimensions?: string[];
  hasHistory?: true;
  /** Its own segments up to number `through` are in its History, and are only kept for questions. They have `rows`. */
  kept?: { through: number; rows: number };
  /** The rows in its History that it has not kept, and those of which it has no sample either. */
  dropped?: Times;
  unsampled?: Times;
  /** Set while its Domain of 0.2.0 is still to be read, or after that to be erased. */
  legacy?: "import" | "erase";
}

/** What a partition knows of a domain without reading its rows. */
export interface Entry {
  readonly name: string;
  readonly slot: number;
  requests: number;
  bytes: number;
  errors: number;
  /** The Unix seconds of its earliest and latest record, if it has any. */
  oldest: number;
  newest: number;
  /** The partition's sequence number, and the Unix seconds, at its last change. */
  sequence: number;
  changedAt: number;
  /** The rows that are not in its History yet. */
  sharedRows: number;
  ownRows: number;
  ownBytes: number;
  traits: Traits;
}

/** Shared by most entries, so traits are replaced and never changed in place. */
const NO_TRAITS: Traits = Object.freeze({});

function readEntry(slot: number, name: string, numbers: Pick<VarintReader, "uint">, traits = NO_TRAITS): Entry {
  return {
    name,
    slot,
    requests: numbers.uint(),
    bytes: numbers.uint(),
    errors: numbers.uint(),
    oldest: numbers.uint(),
    newest: numbers.uint(),
    sequence: numbers.uint(),
    changedAt: numbers.uint(),
    sharedRows: numbers.uint(),
    ownRows: numbers.uint(),
    ownBytes: numbers.uint(),
    traits,
  };
}

function writeEntry(writer: VarintWriter, entry: Entry): void {
  writer.uint(entry.requests);
  writer.uint(entry.bytes);
  writer.uint(entry.errors);
  writer.uint(entry.oldest);
  writer.uint(entry.newest);
  writer.uint(entry.sequence);
  writer.uint(entry.changedAt);
  writer.uint(entry.sharedRows);
  writer.uint(entry.ownRows);
  writer.uint(entry.ownBytes);
}

const NO_BYTES = new Uint8Array();
const ZEROS = { uint: () => 0 };
export const emptyEntry = (slot: number, name: string) => readEntry(slot, name, ZEROS);

/** About what a row takes in a shared segment, and a domain in its directory. */
const SHARED_ROW_BYTES = 48;
const ENTRY_BYTES = 128;

export const storedBytesOf = ({ ownBytes, sharedRows }: Entry) =>
  ENTRY_BYTES + ownBytes + SHARED_ROW_BYTES * sharedRows;

/** The minutes from a domain's first record to its last. */
export function spanOfEntry({
  requests,
  oldest,
  newest,
}: Pick<Entry, "requests" | "oldest" | "newest">): Span | undefined {
  return requests > 0 ? { from: oldest - (oldest % 60), to: newest - (newest % 60) + 60 } : undefined;
}

export function addDimensions(entry: Entry, added: string[]): void {
  const { dimensions = [] } = entry.traits;
  if (added.every((name) => dimensions.includes(name))) return;
  entry.traits = { ...entry.traits, dimensions: [...new Set([...dimensions, ...added])] };
}

/** The name of the entry that stands for many domains. See `Reading.combines`. */
export const COMBINED = "*";

/** What a read may leave out of a directory. */
export interface Reading {
  /** False if a slot whose names have this JSON surely holds no domain that the read is about. */
  mayBeIn(slot: number, names: string): boolean;
  /**
   * Set for a read of all domains that need not tell them apart. One entry then owns all the shared rows and those in the
   * journal, which saves looking up each host. Only a domain with segments or a History of its own keeps its entry.
   */
  combines: boolean;
}

/** The domains of one slot. Their counters are a blob of their own, in the same order, which a list need not read. */
export class Directory {
  readonly entries = new Map<string, Entry>();
  readonly #storedNames: string[] = [];
  #counters: Map<string, Uint8Array> | undefined;

  /** One that was opened for a `reading` must not be saved. */
  constructor(
    private readonly blobs: Pick<BlobReader, "get">,
    readonly slot: number,
    reading?: Reading,
  ) {
    const bytes = blobs.get(directoryKey(slot));
    if (!bytes) return;
    const reader = new VarintReader(bytes);
    reader.version("directory", VERSION);
    const names = reader.text();
    if (reading?.mayBeIn(slot, names) === false) return;
    const traits: Record<number, Traits> = JSON.parse(reader.text());
    if (reading?.combines) {
      this.#readCombined(reader, names, traits);
      return;
    }
    this.#storedNames = JSON.parse(names);
    for (const [at, name] of this.#storedNames.entries())
      this.entries.set(name, readEntry(slot, name, reader, traits[at]));
  }

  /** A domain's entry, which is added if it is new. */
  entry(name: string): Entry {
    let entry = this.entries.get(name);
    if (!entry) {
      entry = emptyEntry(this.slot, name);
      this.entries.set(name, entry);
    }
    return entry;
  }

  /** Encoded `Counters` by name. */
  get counters(): Map<string, Uint8Array> {
    if (this.#counters) return this.#counters;
    this.#counters = new Map();
    const bytes = this.#storedNames.length > 0 && this.blobs.get(countersKey(this.slot));
    if (!bytes) return this.#counters;
    const reader = new VarintReader(bytes);
    reader.version("set of counters", VERSION);
    for (const name of this.#storedNames) if (reader.position < bytes.length) this.#counters.set(name, reader.block());
    return this.#counters;
  }

  remove(name: string): void {
    this.counters.delete(name);
    this.entries.delete(name);
  }

  /** The names as JSON, the traits as JSON by position, and then each entry's numbers. */
  encode(): Uint8Array {
    const entries = [...this.entries.values()];
    const traits: Record<number, Traits> = {};
    for (let at = 0; at < entries.length; at++) if (entries[at].traits !== NO_TRAITS) traits[at] = entries[at].traits;
    const writer = new VarintWriter(64 * entries.length + 64);
    writer.uint(VERSION);
    writer.text(JSON.stringify([...this.entries.keys()]));
    writer.text(JSON.stringify(traits));
    for (const entry of entries) writeEntry(writer, entry);
    return writer.bytes.subarray(0, writer.length);
  }

  save(blobs: BlobStore): void {
    blobs.put(directoryKey(this.slot), this.encode());
    // New entries come last, so counters that were never read are still in the right order.
    if (!this.#counters) return;
    const writer = new VarintWriter(128 * this.entries.size + 16);
    writer.uint(VERSION);
    for (const name of this.entries.keys()) writer.block(this.#counters.get(name) ?? NO_BYTES);
    blobs.put(countersKey(this.slot), writer.bytes.subarray(0, writer.length));
  }

  #readCombined(reader: VarintReader, namesJson: string, traits: Record<number, Traits>): void {
    const all = this.entry(COMBINED);
    let names: string[] | undefined;
    for (let at = 0; reader.position < reader.bytes.length; at++) {
      const entry = readEntry(this.slot, COMBINED, reader, traits[at]);
      const { dimensions, hasHistory, legacy } = entry.traits;
      if (entry.requests > 0) {
        all.oldest = all.requests > 0 ? Math.min(all.oldest, entry.oldest) : entry.oldest;
        all.newest = Math.max(all.newest, entry.newest);
      }
      all.requests += entry.requests;
      all.sharedRows += entry.sharedRows;
      if (dimensions) addDimensions(all, dimensions);
      if (entry.ownRows === 0 && !hasHistory && !legacy) continue;
      names ??= JSON.parse(namesJson) as string[];
      this.entries.set(names[at], { ...entry, name: names[at], sharedRows: 0 });
    }
  }
}
