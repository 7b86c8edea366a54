import { Mutex } from "async-mutex";
import { isolateMemory } from "../../platform/memory.ts";
import type { Transaction } from "../../platform/objects/stored-object.ts";
import type { FrozenState } from "../../platform/storage/snapshots.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import { changeBitmaps } from "../range/calls.ts";
import { ASSIGNED, ERASED, OPTED_OUT } from "../range/layout.ts";
import { ENTRY_WORDS, isOptedOut, NONE, numberOf } from "./entry.ts";
import type { LoggedChange } from "./storage/change-log.ts";
import { freezeShard } from "./storage/shard-snapshot.ts";
import type { ShardStore } from "./storage/shard-store.ts";

/** A query flushes the outbox when it needs to, so the alarm can wait and send many writes at once. */
const OUTBOX_DELAY_MS = MINUTE_MS;
const OUTBOX_OFFSETS_AT_ONCE = 200_000;
const MERGES_PER_ALARM = 64;
const MERGE_GAP_MS = 5;
/** Once a lookup has more runs than this to search, each write merges too, and does not leave that to the alarm. */
const MAX_DEPTH = 24;
/** How long `beginBackup` keeps changes. It is below the cron's period, so that failed backups cannot fill the log. */
const BACKUP_WAIT_MS = 10 * MINUTE_MS;

/** The parts of a Shard that its upkeep and its leases use. */
export interface ShardContext {
  name: string;
  env: Env;
  /** A failed transaction or a deletion replaces the store, so ask for it again after every wait. */
  store(): ShardStore;
  transaction: Transaction;
  wakeBy(timeMs: number): Promise<void>;
}

/**
 * The work that follows a Shard's writes: writing out the memory table, merging runs, sending the outbox to the Ranges and
 * trimming the change log. A backup holds merging and trimming back, since it reads the runs and the log as they stood.
 */
export class Upkeep {
  readonly #outboxMutex = new Mutex();
  /** When the alarm is known to be set for, which spares asking on every write. */
  #alarmMs = Number.POSITIVE_INFINITY;
  #isFrozen = false;
  /** The backups that have begun and not frozen this shard yet, and the time until which changes are kept for them. */
  #backupsBegun = 0;
  #keepChangesUntilMs = 0;

  constructor(private readonly context: ShardContext) {}

  /** The store, with its index held to this shard's share of the isolate's memory. */
  indexedStore(): ShardStore {
    const store = this.context.store();
    isolateMemory.fitShard(this.context.name, store.index, Date.now());
    if (store.needsFlush) this.#advance(() => store.flush());
    return store;
  }

  afterWrite(store: ShardStore): Promise<void> {
    if (store.needsFlush) this.#advance(() => store.flush());
    if (store.index.runs.depth > MAX_DEPTH) this.#mergeOnce();
    return this.#schedule();
  }

  /** Returns once the Ranges have every change up to `through`. */
  async flushOutbox(through = this.context.store().state.logged): Promise<void> {
    const { env, store } = this.context;
    const isBehind = () => store().state.announced < Math.min(through, store().state.logged);
    if (!isBehind()) return;
    await this.#outboxMutex.runExclusive(async () => {
      while (isBehind()) {
        const { changes, state } = store();
        const outbox = readOutbox(changes.after(state.announced));
        await changeBitmaps(env, state.space as SpaceInfo, outbox.bitmapChanges);
        // The shard was deleted meanwhile.
        if (store().state.logged < outbox.through) return;
        store().state.announced = outbox.through;
        this.#advance(() => store().saveState());
      }
    });
  }

  async onAlarm(): Promise<void> {
    this.#alarmMs = Number.POSITIVE_INFINITY;
    for (let merges = 0; merges < MERGES_PER_ALARM && this.#canMerge(); merges++) {
      this.#mergeOnce();
      // This commits the merge, and lets in the requests that wait.
      await scheduler.wait(MERGE_GAP_MS);
    }
    await this.flushOutbox();
    this.#alarmMs = Number.POSITIVE_INFINITY;
    await this.#schedule();
  }

  /**
   * Called before the Ranges are backed up. It returns the last change that their backups are sure to have, and keeps
   * the later ones for `freeze`, so that a restored shard can send them to its Ranges again.
   */
  async beginBackup(): Promise<number> {
    await this.flushOutbox();
    if (Date.now() >= this.#keepChangesUntilMs) this.#backupsBegun = 0;
    this.#backupsBegun++;
    this.#keepChangesUntilMs = Date.now() + BACKUP_WAIT_MS;
    return this.context.store().state.announced;
  }

  /** `announced` is what `beginBackup` returned. */
  freeze(announced: number): FrozenState {
    if (--this.#backupsBegun <= 0) this.#keepChangesUntilMs = this.#backupsBegun = 0;
    const state = freezeShard(this.context.store(), announced, () => {
      this.#isFrozen = false;
      return this.#schedule();
    });
    this.#isFrozen = true;
    return state;
  }

  async #schedule(): Promise<void> {
    const { state } = this.context.store();
    // Once a change is in the runs, only the outbox keeps it in the log, so there is no reason to wait.
    if (this.#canMerge() || state.announced < state.flushed) await this.#wakeIn(0);
    else if (state.announced < state.logged) await this.#wakeIn(OUTBOX_DELAY_MS);
  }

  /** Moves one of the change log's two cursors, and drops the changes that both have passed. */
  #advance(move: () => void): void {
    this.context.transaction(() => {
      move();
      if (!this.#isFrozen && Date.now() >= this.#keepChangesUntilMs) this.context.store().trimChanges();
    });
  }

  #canMerge(): boolean {
    return !this.#isFrozen && this.context.store().index.runs.needsMerge;
  }

  #mergeOnce(): void {
    if (this.#canMerge()) this.context.transaction(() => this.indexedStore().index.runs.mergeOnce());
  }

  async #wakeIn(delayMs: number): Promise<void> {
    const timeMs = Date.now() + delayMs;
    if (this.#alarmMs <= timeMs) return;
    this.#alarmMs = timeMs;
    await this.context.wakeBy(timeMs);
  }
}

/**
 * Turns the oldest of `changes` into changes to the Ranges' bitmaps, which are safe to apply twice. `through` is the
 * sequence number of the last one that it covers. Opt-outs come first, so that no device can be picked before it is
 * opted out.
 */
function readOutbox(changes: Iterable<LoggedChange & { sequence: number }>) {
  const assigned: number[] = [];
  const erased: number[] = [];
  const optedOut = new Map<number, boolean>();
  let through = 0;
  for (const change of changes) {
    if (assigned.length + erased.length + optedOut.size >= OUTBOX_OFFSETS_AT_ONCE) break;
    const { kind, entries } = change;
    through = change.sequence;
    if (typeof change.erased === "number") erased.push(change.erased);
    // The numbers in these entries are not offsets.
    if (kind === "claim" || kind === "inherit") continue;
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
      const offset = numberOf(entries, at);
      if (offset === NONE) continue;
      if (kind === "assign") assigned.push(offset);
      if (kind === "erasing") erased.push(offset);
      if (kind === "opt" || isOptedOut(entries, at)) optedOut.set(offset, isOptedOut(entries, at));
    }
  }
  const opted = (out: boolean) => Float64Array.from([...optedOut.keys()].filter((each) => optedOut.get(each) === out));
  const bitmapChanges = [
    { bitmaps: [OPTED_OUT], offsets: opted(true) },
    { bitmaps: [OPTED_OUT], offsets: opted(false), remove: true },
    { bitmaps: [ERASED], offsets: new Float64Array(erased) },
    { bitmaps: [ASSIGNED], offsets: new Float64Array(assigned) },
  ];
  return { bitmapChanges, through };
}
