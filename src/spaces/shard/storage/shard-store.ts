import { Buffer } from "node:buffer";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_INHERITED_SECRETS } from "../../../platform/limits/devices.ts";
import { migrate } from "../../../platform/storage/migrations.ts";
import type { SpaceInfo } from "../../directory.ts";
import {
  ENTRY_WORDS,
  entriesWhere,
  entryCount,
  indexesWhere,
  isOptedOut,
  NONE,
  numberOf,
  numbersOf,
  pickEntries,
  setNumber,
  setOptedOut,
} from "../entry.ts";
import { INHERITED, inheritedKeys } from "../inherited.ts";
import { PackedIds } from "../packed-ids.ts";
import { emptySupply, type Supply, take } from "../segments.ts";
import { ChangeLog, type LoggedChange } from "./change-log.ts";
import { IdStore } from "./id-store.ts";
import { KeyIndex } from "./key-index.ts";
import { RunStore } from "./run-store.ts";

const LAYOUT = ["CREATE TABLE state (id INTEGER PRIMARY KEY, json TEXT NOT NULL)"];

/** In the `IdStore`, a leased offset is its ID's position. The IDs of claims start here, above every offset. */
export const CLAIMED_IDS = 2 ** 40;
/** Small writes are moved out of the change log after this many, which bounds the rows read on waking. */
const MAX_UNFLUSHED_CHANGES = 4096;

/** The state of an offset when an ID claims it: `held` by that same ID, or `taken` by another. */
export const CLAIM = { free: 0, held: 1, taken: 2, erased: 3 };

export interface ShardState {
  /** Calls name the space. It is kept for the alarm, which has no caller. */
  space?: SpaceInfo;
  assign: boolean;
  supply: Supply;
  /** IDs given an imported offset, IDs erased, and claims made. */
  imported: number;
  erased: number;
  claims: number;
  /** The sequence number of the change log's last row. */
  logged: number;
  /** The last row that is in the sorted runs. */
  flushed: number;
  /** The last row that the outbox has sent to the Ranges. */
  announced: number;
  /** The last row that changed who is opted out. */
  lastOptChange: number;
  /** The secrets of the spaces whose hashed opt-outs were imported. */
  inheritedSecrets?: string[];
  /** The last row that inherited any, until the IDs that the shard had by then have been checked against them. */
  uncheckedInheritance?: number;
}

/** All that one shard stores. The caller makes each write one transaction, and gives each key once in a call. */
export class ShardStore {
  readonly state: ShardState;
  readonly changes: ChangeLog;
  readonly ids: IdStore;
  readonly runs: RunStore;
  readonly index: KeyIndex;
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "shard", LAYOUT);
    this.#sql = storage.sql;
    const [stored] = this.#sql.exec<{ json: string }>("SELECT json FROM state").toArray();
    const counts = { imported: 0, erased: 0, claims: 0, logged: 0, flushed: 0, announced: 0, lastOptChange: 0 };
    this.state = stored ? JSON.parse(stored.json) : { assign: true, supply: emptySupply(), ...counts };
    this.changes = new ChangeLog(storage);
    this.ids = new IdStore(storage);
    this.runs = new RunStore(storage);
    this.index = new KeyIndex(this.runs, () => this.changes.after(this.state.flushed));
  }

  get needsFlush(): boolean {
    const unflushed = this.state.logged - this.state.flushed;
    return unflushed > 0 && (unflushed >= MAX_UNFLUSHED_CHANGES || this.index.needsFlush);
  }

  saveState(): void {
    const upsert = "INSERT INTO state VALUES (1, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
    this.#sql.exec(upsert, JSON.stringify(this.state));
  }

  flush(): void {
    this.index.flush();
    this.state.flushed = this.state.logged;
    this.saveState();
  }

  /** Drops the changes that no reader needs any more. */
  trimChanges(): void {
    this.changes.dropThrough(Math.min(this.state.flushed, this.state.announced));
  }

  /** Gives the next offsets to the entries at `indexes`, which have been looked up. The supply must hold enough. */
  assign(entries: Uint32Array, packed: PackedIds, indexes: number[]): void {
    const { supply } = this.state;
    if (this.state.inheritedSecrets) this.#optOutInheriting(entries, packed, indexes);
    for (let done = 0; done < indexes.length; ) {
      const earlier = supply.used;
      const [start, end] = take(supply, indexes.length - done);
      const own = indexes.slice(done, done + end - start);
      for (let n = 0; n < own.length; n++) setNumber(entries, own[n] * ENTRY_WORDS, start + n);
      this.ids.append(start, new PackedIds(packed.pick(own), own.length), earlier);
      done += own.length;
    }
    this.#record({ kind: "assign", entries: pickEntries(entries, indexes) });
  }

  /** Gives each ID that has no offset the imported one at the same index. */
  bind(entries: Uint32Array, offsets: Float64Array, packed: Uint8Array): void {
    this.index.fill(entries);
    const fresh = indexesWhere(entries, (at) => numberOf(entries, at) === NONE);
    if (this.state.inheritedSecrets) this.#optOutInheriting(entries, new PackedIds(packed, offsets.length), fresh);
    for (const index of fresh) setNumber(entries, index * ENTRY_WORDS, offsets[index]);
    this.state.imported += fresh.length;
    this.#record({ kind: "assign", entries: pickEntries(entries, fresh) });
  }

  setOptOut(entries: Uint32Array, optedOut: boolean): void {
    this.#record(this.#optChange(entries, optedOut));
  }

  /** As `setOptOut`, for keys in order. */
  setSortedOptOut(entries: Uint32Array, optedOut: boolean): void {
    this.#recordSorted(this.#optChange(entries, optedOut));
  }

  /** Stores sorted opt-outs that were hashed under another space's secret. Returns how many were new. */
  inherit(secret: string, keys: Uint32Array, dryRun: boolean): number {
    const secrets = [...new Set(this.state.inheritedSecrets).add(secret)];
    if (secrets.length > MAX_INHERITED_SECRETS) {
      throw new Problem(409, `A space takes hashed opt-outs from at most ${MAX_INHERITED_SECRETS} others.`);
    }
    this.index.fill(keys);
    const entries = entriesWhere(keys, (at) => !isOptedOut(keys, at));
    if (dryRun || entries.length === 0) return entryCount(entries);
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
      setNumber(entries, at, INHERITED + secrets.indexOf(secret));
      setOptedOut(entries, at, true);
    }
    this.#recordSorted({ kind: "inherit", entries });
    Object.assign(this.state, { inheritedSecrets: secrets, uncheckedInheritance: this.state.logged });
    this.saveState();
    return entryCount(entries);
  }

  /** The indexes of the IDs that have an inherited opt-out. */
  inheriting(packed: PackedIds): number[] {
    const found = (this.state.inheritedSecrets ?? []).flatMap((secret) => {
      const keys = inheritedKeys(secret, packed);
      this.index.fill(keys);
      return indexesWhere(keys, (at, index) => isOptedOut(keys, at) && !packed.isEmpty(index));
    });
    return [...new Set(found)];
  }

  /** Takes from each ID the offset at its index, if it still has it. An opt-out stays. */
  erase(keys: Uint32Array, offsets: Float64Array): void {
    this.index.fill(keys);
    // An ID may be named twice.
    const left = new Set(offsets.filter((offset) => offset !== NONE));
    const entries = entriesWhere(
      keys,
      (at, index) => numberOf(keys, at) === offsets[index] && left.delete(offsets[index]),
    );
    if (entries.length === 0) return;
    this.ids.erase(numbersOf(entries));
    this.state.erased += entryCount(entries);
    this.#log({ kind: "erasing", entries });
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) setNumber(entries, at, NONE);
    this.#record({ kind: "erase", entries });
  }

  /** Claims each free offset for the ID at the same index, unless this is a dry run. Returns a `CLAIM` for each. */
  claim(claims: Uint32Array, packed: PackedIds, dryRun: boolean): Float64Array {
    const holders = new PackedIds(this.claimedIds(claims), packed.count);
    const outcomes = numbersOf(claims).map((number, index) => {
      if (number === NONE) return CLAIM.free;
      if (holders.isEmpty(index)) return CLAIM.erased;
      return Buffer.compare(holders.at(index), packed.at(index)) === 0 ? CLAIM.held : CLAIM.taken;
    });
    if (dryRun) return outcomes;
    const free = indexesWhere(claims, (_, index) => outcomes[index] === CLAIM.free);
    const earlier = this.state.claims;
    for (const index of free) setNumber(claims, index * ENTRY_WORDS, this.state.claims++);
    this.ids.append(CLAIMED_IDS + earlier, new PackedIds(packed.pick(free), free.length), earlier);
    this.#record({ kind: "claim", entries: pickEntries(claims, free) });
    return outcomes;
  }

  /** The ID that holds each claim. */
  claimedIds(claims: Uint32Array): Uint8Array {
    this.index.fill(claims);
    return this.ids.read(numbersOf(claims).map((number) => (number === NONE ? NONE : CLAIMED_IDS + number)));
  }

  /** Frees the claims that are held by the ID at the same index. */
  release(claims: Uint32Array, packed: PackedIds): void {
    const outcomes = this.claim(claims, packed, true);
    const released = entriesWhere(claims, (_, index) => outcomes[index] === CLAIM.held);
    this.eraseClaims(released);
    for (let at = 0; at < released.length; at += ENTRY_WORDS) setNumber(released, at, NONE);
    this.#record({ kind: "claim", entries: released });
  }

  /** Forgets who holds each claim. The claims stay, so that nobody else can take those offsets. */
  eraseClaims(claims: Uint32Array): void {
    this.index.fill(claims);
    const held = numbersOf(claims).filter((number) => number !== NONE);
    this.ids.erase(held.map((number) => CLAIMED_IDS + number));
  }

  /**
   * Keeps the offsets of devices that were erased in another space from every ID, and counts them as erased.
   * Returns the earlier state of each, as a `CLAIM`. One that an ID holds is left alone.
   */
  retire(claims: Uint32Array, dryRun: boolean): Float64Array {
    const count = entryCount(claims);
    const outcomes = this.claim(claims, new PackedIds(new Uint8Array(count), count), dryRun);
    if (dryRun) return outcomes;
    const retired = outcomes.filter((outcome) => outcome === CLAIM.free).length;
    this.state.imported += retired;
    this.state.erased += retired;
    this.saveState();
    return outcomes;
  }

  #optChange(entries: Uint32Array, optedOut: boolean): LoggedChange {
    this.index.fill(entries);
    const changed = indexesWhere(entries, (at) => isOptedOut(entries, at) !== optedOut);
    for (const index of changed) {
      const at = index * ENTRY_WORDS;
      setOptedOut(entries, at, optedOut);
      // An inherited entry is nothing but its opt-out.
      if (numberOf(entries, at) >= INHERITED) setNumber(entries, at, NONE);
    }
    return { kind: "opt", entries: pickEntries(entries, changed) };
  }

  #optOutInheriting(entries: Uint32Array, packed: PackedIds, indexes: number[]): void {
    for (const place of this.inheriting(new PackedIds(packed.pick(indexes), indexes.length))) {
      setOptedOut(entries, indexes[place] * ENTRY_WORDS, true);
    }
  }

  #record(change: LoggedChange): void {
    if (entryCount(change.entries) === 0) return;
    this.index.put(change.entries);
    this.#log(change);
  }

  /** Neighbouring keys would all want the same few slots of the memory table, so these go straight to a run. */
  #recordSorted(change: LoggedChange): void {
    if (entryCount(change.entries) === 0) return;
    this.index.flush();
    this.index.putSorted(change.entries);
    this.#log(change);
    this.state.flushed = this.state.logged;
    this.saveState();
  }

  #log(change: LoggedChange): void {
    const { kind, entries } = change;
    this.state.logged = this.changes.append(this.state.logged, change);
    if (kind === "opt" || indexesWhere(entries, (at) => isOptedOut(entries, at)).length > 0) {
      this.state.lastOptChange = this.state.logged;
    }
    this.saveState();
  }
}
