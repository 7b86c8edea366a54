import type { Part } from "../../platform/backup-file/page.ts";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_SHARD_BYTES } from "../../platform/limits/devices.ts";
import { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import type { FrozenState } from "../../platform/storage/snapshots.ts";
import { GB } from "../../platform/units.ts";
import { type SpaceInfo, splitObjectName } from "../directory.ts";
import type { LeaseCounts } from "../space/allocator.ts";
import { entriesWhere, entryCount, indexesWhere, isOptedOut, NONE, numberOf, numbersOf } from "./entry.ts";
import { Leases } from "./leases.ts";
import { PackedIds } from "./packed-ids.ts";
import { available, raiseFloor } from "./segments.ts";
import { restorePart } from "./storage/shard-snapshot.ts";
import { ShardStore } from "./storage/shard-store.ts";
import { type ShardContext, Upkeep } from "./upkeep.ts";

/** Each lease covers everyone who was waiting, so a caller waits again only if newcomers took its offsets. */
const MAX_LEASE_WAITS = 50;
/** Asking for the database's size is a query of its own. This many writes cannot use up the room above the limit. */
const WRITES_PER_SIZE_CHECK = 32;

interface Resolved {
  /** `NONE` where an ID was refused, and `refusal` says why. */
  offsets: Float64Array;
  created: number;
  refusal?: "full" | "paused";
}

/**
 * The only writer of those IDs of a space that hash to it. Every method is safe to repeat.
 * `keys` are entries that hold only a fingerprint, and a write's keys are distinct. `packed` is the bytes of their `PackedIds`.
 */
export class Shard extends BackedUpObject<number> {
  readonly #store = this.lazy(() => new ShardStore(this.ctx.storage));
  readonly #context: ShardContext = {
    name: this.objectName,
    env: this.env,
    store: this.#store,
    transaction: (work) => this.transaction(work),
    wakeBy: (timeMs) => this.wakeBy(timeMs),
  };
  readonly #leases = new Leases(this.#context);
  readonly #upkeep = new Upkeep(this.#context);
  #uncheckedWrites = 0;

  async resolve(space: SpaceInfo, keys: Uint32Array, packed: Uint8Array): Promise<Resolved> {
    const need = { count: 0 };
    try {
      for (let waits = 0; waits < MAX_LEASE_WAITS; waits++) {
        // Nothing waits between this lookup and the write, so no other call can give these IDs an offset.
        const entries = this.entries(keys);
        const missing = indexesWhere(entries, (at) => numberOf(entries, at) === NONE);
        const { assign, supply } = this.#store().state;
        if (!assign || supply.exhausted || missing.length <= available(supply)) {
          return this.#assign(space, entries, packed, missing);
        }
        need.count = missing.length;
        await this.#leases.waitFor(space, need);
      }
    } finally {
      this.#leases.stopWaiting(need);
    }
    throw new Problem(503, "New IDs are arriving faster than offsets can be leased. Send the request again.");
  }

  async lookup(keys: Uint32Array): Promise<Float64Array> {
    const entries = this.entries(keys);
    await this.#flushOptOutsIn(entries);
    return numbersOf(entries);
  }

  /** The IDs of offsets that this shard leased. */
  leasedIds(risingOffsets: Float64Array): Uint8Array {
    return this.#store().ids.read(risingOffsets);
  }

  claimedIds(claims: Uint32Array): Uint8Array {
    return this.#upkeep.indexedStore().claimedIds(claims);
  }

  async claim(space: SpaceInfo, claims: Uint32Array, packed: Uint8Array, dryRun: boolean): Promise<Float64Array> {
    this.#checkRoom();
    return this.#write(space, (store) => store.claim(claims, new PackedIds(packed, entryCount(claims)), dryRun));
  }

  release(space: SpaceInfo, claims: Uint32Array, packed: Uint8Array): Promise<void> {
    return this.#write(space, (store) => store.release(claims, new PackedIds(packed, entryCount(claims))));
  }

  /** Gives claimed offsets to those IDs that have none, and returns the offset that each ID then has. */
  async bind(space: SpaceInfo, keys: Uint32Array, offsets: Float64Array, packed: Uint8Array): Promise<Float64Array> {
    this.#checkRoom();
    await this.#write(space, (store) => store.bind(keys, offsets, packed));
    await this.#flushOptOutsIn(keys);
    return numbersOf(keys);
  }

  /** A full shard still opts out the devices that it has, since they could be messaged, and then refuses the others. */
  async setOptOut(space: SpaceInfo, keys: Uint32Array, optedOut: boolean): Promise<Float64Array> {
    let taken = keys;
    if (optedOut && this.#isFull()) {
      this.#upkeep.indexedStore().index.fill(keys);
      taken = entriesWhere(keys, (at) => numberOf(keys, at) !== NONE || isOptedOut(keys, at));
    }
    await this.#write(space, (store) => store.setOptOut(taken, optedOut));
    await this.flushOutbox(this.#store().state.lastOptChange);
    if (taken.length < keys.length) throw this.#noRoom();
    return numbersOf(keys);
  }

  /** A page of the entries that are opted out, with or without an offset. */
  optedOut(from: number) {
    const none = { entries: new Uint32Array(), next: undefined };
    const page = this.#store().state.lastOptChange === 0 ? none : this.#upkeep.indexedStore().index.optedOut(from);
    return { ...page, secrets: this.inheritedSecrets() };
  }

  inheritedSecrets(): string[] {
    return this.#store().state.inheritedSecrets ?? [];
  }

  /** Takes sorted opt-outs that were hashed under another space's secret, and says how many were new. */
  inherit(space: SpaceInfo, secret: string, keys: Uint32Array, dryRun: boolean): Promise<number> {
    return this.#write(space, (store) => store.inherit(secret, keys, dryRun));
  }

  /** The last change that inherited opt-outs, unless the IDs that came before it have been checked against them. */
  uncheckedInheritance(): number | undefined {
    return this.#store().state.uncheckedInheritance;
  }

  /** A page of the stored IDs that have an inherited opt-out. `next` is where the next page starts, if there is one. */
  inheritingIds(from: number): { bytes: Uint8Array; count: number; next: number | undefined } {
    const store = this.#upkeep.indexedStore();
    const { packed, next } = store.ids.readFrom(from);
    const found = store.inheriting(packed);
    return { bytes: packed.pick(found), count: found.length, next };
  }

  noteInheritanceChecked(change: number): void {
    const store = this.#store();
    if (store.state.uncheckedInheritance !== change) return;
    store.state.uncheckedInheritance = undefined;
    this.transaction(() => store.saveState());
  }

  /** The whole entry of each key. */
  entries(keys: Uint32Array): Uint32Array {
    const entries = keys.slice();
    this.#upkeep.indexedStore().index.fill(entries);
    return entries;
  }

  /** Opts sorted keys out or in as another space has them. The Ranges hear of it with the next `flushOutbox`. */
  copyOptOuts(space: SpaceInfo, keys: Uint32Array, optedOut: boolean): Promise<void> {
    return this.#write(space, (store) => store.setSortedOptOut(keys, optedOut));
  }

  erase(space: SpaceInfo, keys: Uint32Array, offsets: Float64Array): Promise<void> {
    return this.#write(space, (store) => store.erase(keys, offsets));
  }

  retire(space: SpaceInfo, claims: Uint32Array, dryRun: boolean): Promise<Float64Array> {
    return this.#write(space, (store) => store.retire(claims, dryRun));
  }

  eraseClaims(space: SpaceInfo, claims: Uint32Array): Promise<void> {
    return this.#write(space, (store) => store.eraseClaims(claims));
  }

  /** Takes over the Space's settings. */
  configure({ assign, offsetFloor }: { assign: boolean; offsetFloor: number }): void {
    const store = this.#store();
    store.state.assign = assign;
    raiseFloor(store.state.supply, offsetFloor);
    this.transaction(() => store.saveState());
  }

  audit() {
    const { supply, imported, erased, logged } = this.#store().state;
    const { leases, received, used, abandoned } = supply;
    const bytes = this.databaseBytes();
    return { leases, received, used, unused: available(supply), abandoned, imported, erased, logged, bytes };
  }

  /** Returns once the Ranges have every change up to `through`, or every change so far. */
  flushOutbox(through?: number): Promise<void> {
    return this.#upkeep.flushOutbox(through);
  }

  /** Pass what this returns to `backup`, as its scope. */
  beginBackup(): Promise<number> {
    return this.#upkeep.beginBackup();
  }

  /** Ends a restore: the shard joins `space` and sends its Ranges what their backups lack. Returns its leases. */
  async reopen(space: SpaceInfo): Promise<LeaseCounts> {
    const store = this.#store();
    store.state.space = space;
    // The space may have a larger capacity now.
    store.state.supply.exhausted = false;
    store.saveState();
    await this.flushOutbox();
    const { leases, received } = store.state.supply;
    return { leases, received };
  }

  protected override freezeState(announced: number): FrozenState {
    return this.#upkeep.freeze(announced);
  }

  protected override loadParts(parts: Part[]): void {
    const store = this.#store();
    for (const [key, bytes] of parts) restorePart(store, key, bytes);
    store.saveState();
  }

  protected override onAlarm(): Promise<void> {
    return this.#upkeep.onAlarm();
  }

  async #assign(space: SpaceInfo, entries: Uint32Array, packed: Uint8Array, missing: number[]): Promise<Resolved> {
    const { assign, supply } = this.#store().state;
    const fresh = assign ? missing.slice(0, available(supply)) : [];
    if (fresh.length > 0) {
      this.#checkRoom();
      await this.#write(space, (store) => store.assign(entries, new PackedIds(packed, entryCount(entries)), fresh));
      this.#leases.fetchAhead(space);
    }
    await this.#flushOptOutsIn(entries);
    const resolved = { offsets: numbersOf(entries), created: fresh.length };
    if (fresh.length === missing.length) return resolved;
    return { ...resolved, refusal: assign ? "full" : "paused" };
  }

  /** Runs `work` as one transaction, and then does or schedules the upkeep that it calls for. */
  async #write<Result>(space: SpaceInfo, work: (store: ShardStore) => Result): Promise<Result> {
    const store = this.#upkeep.indexedStore();
    store.state.space = space;
    const result = this.transaction(() => work(store));
    await this.#upkeep.afterWrite(store);
    return result;
  }

  /** An opted-out device's offset may be used only once its Range knows of the opt-out. */
  async #flushOptOutsIn(entries: Uint32Array): Promise<void> {
    const { announced, lastOptChange } = this.#store().state;
    if (announced >= lastOptChange) return;
    if (indexesWhere(entries, (at) => isOptedOut(entries, at)).length > 0) await this.flushOutbox(lastOptChange);
  }

  #isFull(): boolean {
    if (this.#uncheckedWrites-- > 0) return false;
    if (this.databaseBytes() >= MAX_SHARD_BYTES) return true;
    this.#uncheckedWrites = WRITES_PER_SIZE_CHECK;
    return false;
  }

  #checkRoom(): void {
    if (this.#isFull()) throw this.#noRoom();
  }

  #noRoom(): Problem {
    const detail = `Shard ${splitObjectName(this.objectName).index} holds ${MAX_SHARD_BYTES / GB} GB and takes no more IDs.`;
    return new Problem(507, `${detail} Back the space up, and restore it with a larger capacity.`);
  }
}
