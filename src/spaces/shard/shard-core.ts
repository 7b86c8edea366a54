import { Mutex } from "async-mutex";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_SHARD_BYTES } from "../../platform/limits/devices.ts";
import { isolateMemory } from "../../platform/memory.ts";
import { StoredObject } from "../../platform/objects/stored-object.ts";
import { GB, MINUTE_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import { changeBitmaps } from "../range/calls.ts";
import { indexesWhere, isOptedOut } from "./entry.ts";
import { announcementOf } from "./outbox.ts";
import { ShardStore } from "./storage/shard-store.ts";

/** Queries ask for the outbox when they need it, so the alarm can wait and send many writes at once. */
const ANNOUNCE_AFTER_MS = MINUTE_MS;
const MERGES_PER_ALARM = 64;
const MERGE_GAP_MS = 5;
/** With this many runs to look in, writes stop leaving the merging to the alarm. */
const MAX_DEPTH = 24;
/** Asking for the database's size is a query of its own. This many writes cannot use up the room above the limit. */
const WRITES_PER_SIZE_CHECK = 32;

/** What keeps a Shard going between requests: its share of memory, its merges and its outbox. */
export abstract class ShardCore extends StoredObject {
  protected readonly store = this.lazy(() => new ShardStore(this.ctx.storage));
  /** A backup reads the runs that stood when it began, so none may be merged away meanwhile. */
  protected isBackingUp = false;
  /** Until then, a backup that has begun may still need changes that the runs and the Ranges have been given. */
  protected keepChangesUntilMs = 0;
  #uncheckedWrites = 0;
  readonly #announcing = new Mutex();
  /** When the alarm is known to be set for, which spares asking on every write. */
  #alarmMs = Number.POSITIVE_INFINITY;

  protected get shardIndex(): number {
    return Number(this.objectName.slice(this.objectName.lastIndexOf("/") + 1));
  }

  /** Returns once the Ranges have heard of every change up to `through`. */
  async announce(through = this.store().state.logged): Promise<void> {
    const isBehind = () => this.store().state.announced < Math.min(through, this.store().state.logged);
    if (!isBehind()) return;
    await this.#announcing.runExclusive(async () => {
      while (isBehind()) {
        const { changes, state } = this.store();
        const announcement = announcementOf(changes.after(state.announced));
        await changeBitmaps(this.env, state.space as SpaceInfo, announcement.bitmapChanges);
        // The shard was deleted meanwhile.
        if (this.store().state.logged < announcement.through) return;
        this.store().state.announced = announcement.through;
        this.#advance((store) => store.saveState());
      }
    });
  }

  /** The store, with its index held to this shard's share of the isolate's memory. */
  protected indexed(): ShardStore {
    const store = this.store();
    isolateMemory.fitShard(this.objectName, store.index, Date.now());
    if (store.needsFlush) this.#advance(() => store.flush());
    return store;
  }

  /** Runs `work` as one transaction, and sees to what must follow it. */
  protected async write<Result>(space: SpaceInfo, work: (store: ShardStore) => Result): Promise<Result> {
    const store = this.indexed();
    store.state.space = space;
    const result = this.transaction(() => work(store));
    if (store.needsFlush) this.#advance(() => store.flush());
    if (store.index.runs.depth > MAX_DEPTH) this.#mergeOnce();
    await this.scheduleUpkeep();
    return result;
  }

  /** An opted-out device's offset may be used only once its Range knows of the opt-out. */
  protected async announceOptOutsIn(entries: Uint32Array): Promise<void> {
    const { announced, lastOptChange } = this.store().state;
    if (announced >= lastOptChange) return;
    if (indexesWhere(entries, (at) => isOptedOut(entries, at)).length > 0) await this.announce(lastOptChange);
  }

  databaseBytes(): number {
    return this.ctx.storage.sql.databaseSize;
  }

  protected isFull(): boolean {
    if (this.#uncheckedWrites-- > 0) return false;
    if (this.databaseBytes() >= MAX_SHARD_BYTES) return true;
    this.#uncheckedWrites = WRITES_PER_SIZE_CHECK;
    return false;
  }

  protected checkRoom(): void {
    if (this.isFull()) throw this.noRoom();
  }

  protected noRoom(): Problem {
    const detail = `Shard ${this.shardIndex} holds ${MAX_SHARD_BYTES / GB} GB and takes no more IDs.`;
    return new Problem(507, `${detail} Export the space and import it into one with a larger capacity.`);
  }

  protected async scheduleUpkeep(): Promise<void> {
    const { state } = this.store();
    // Once the runs have a change, only the outbox keeps it in the log.
    if (this.#canMerge() || state.announced < state.flushed) await this.#wakeIn(0);
    else if (state.announced < state.logged) await this.#wakeIn(ANNOUNCE_AFTER_MS);
  }

  protected override async onAlarm(): Promise<void> {
    this.#alarmMs = Number.POSITIVE_INFINITY;
    for (let merges = 0; merges < MERGES_PER_ALARM && this.#canMerge(); merges++) {
      this.#mergeOnce();
      // Commits the merge, and lets in the requests that wait.
      await scheduler.wait(MERGE_GAP_MS);
    }
    await this.announce();
    this.#alarmMs = Number.POSITIVE_INFINITY;
    await this.scheduleUpkeep();
  }

  /** Moves one of the change log's cursors. */
  #advance(move: (store: ShardStore) => void): void {
    this.transaction(() => {
      move(this.store());
      if (!this.isBackingUp && Date.now() >= this.keepChangesUntilMs) this.store().trimChanges();
    });
  }

  #canMerge(): boolean {
    return !this.isBackingUp && this.store().index.runs.needsMerge;
  }

  #mergeOnce(): void {
    if (this.#canMerge()) this.transaction(() => this.indexed().index.runs.mergeOnce());
  }

  async #wakeIn(delayMs: number): Promise<void> {
    const timeMs = Date.now() + delayMs;
    if (this.#alarmMs <= timeMs) return;
    this.#alarmMs = timeMs;
    await this.wakeBy(timeMs);
  }
}
