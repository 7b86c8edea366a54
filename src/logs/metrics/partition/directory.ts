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

type Stored = [string, number, number, number, number, number, number, number, number, number, number, Traits?];

/** Shared by most entries, so traits are replaced and never changed in place. */
const NO_TRAITS: Traits = Object.freeze({});

function readEntry(slot: number, stored: Stored): Entry {
  const [name, requests, bytes, errors, oldest, newest, sequence, changedAt, sharedRows, ownRows, ownBytes] = stored;
  const traits = stored[11] ?? NO_TRAITS;
  return {
    name,
    slot,
    requests,
    bytes,
    errors,
    oldest,
    newest,
    sequence,
    changedAt,
    sharedRows,
    ownRows,
    ownBytes,
    traits,
  };
}

function writeEntry(entry: Entry): Stored {
  const { name, requests, bytes, errors, oldest, newest, sequence, changedAt, sharedRows, ownRows, ownBytes } = entry;
  const stored: Stored = [
    name,
    requests,
    bytes,
    errors,
    oldest,
    newest,
    sequence,
    changedAt,
    sharedRows,
    ownRows,
    ownBytes,
  ];
  if (entry.traits !== NO_TRAITS) stored.push(entry.traits);
  return stored;
}

export const emptyEntry = (slot: number, name: string) => readEntry(slot, [name, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);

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

/** The domains of one slot. Their counters are a blob of their own, in the same order, which a list need not read. */
export class Directory {
  readonly entries = new Map<string, Entry>();
  readonly #storedNames: string[];
  #counters: Map<string, Uint8Array> | undefined;

  /** A read may pass `isWorthParsing`, and then takes the directory to be empty where that says no. */
  constructor(
    private readonly blobs: Pick<BlobReader, "get">,
    readonly slot: number,
    isWorthParsing: (text: string) => boolean = () => true,
  ) {
    const bytes = blobs.get(directoryKey(slot));
    const text = bytes && new TextDecoder().decode(bytes);
    const { version, domains }: { version: number; domains: Stored[] } =
      text && isWorthParsing(text) ? JSON.parse(text) : { version: VERSION, domains: [] };
    if (version !== VERSION) throw new Error(`A directory has version ${version}, written by a newer release.`);
    for (const stored of domains) this.entries.set(stored[0], readEntry(slot, stored));
    this.#storedNames = domains.map(([name]) => name);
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

  encode(): Uint8Array {
    return new TextEncoder().encode(
      JSON.stringify({ version: VERSION, domains: Array.from(this.entries.values(), writeEntry) }),
    );
  }

  save(blobs: BlobStore): void {
    blobs.put(directoryKey(this.slot), this.encode());
    // New entries come last, so counters that were never read are still in the right order.
    if (!this.#counters) return;
    const writer = new VarintWriter(128 * this.entries.size + 16);
    writer.uint(VERSION);
    for (const name of this.entries.keys()) writer.block(this.#counters.get(name) ?? new Uint8Array());
    blobs.put(countersKey(this.slot), writer.bytes.subarray(0, writer.length));
  }
}
