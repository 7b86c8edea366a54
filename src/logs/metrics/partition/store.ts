import { Mutex } from "async-mutex";
import { Problem } from "../../../platform/http/problem.ts";
import { DEFAULT_ROW_RETENTION_SECONDS } from "../../../platform/limits/metrics.ts";
import { isolateMemory } from "../../../platform/memory.ts";
import { BlobStore } from "../../../platform/storage/blob-store.ts";
import { Journal } from "../../../platform/storage/journal.ts";
import type { Receipt } from "../../../platform/storage/receipts.ts";
import { notePeakSize } from "../../../platform/storage/secure-delete.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import { type Block, countRows, splitBlocks } from "../rows/blocks.ts";
import { GROUPS, groupOf, type SlotRange, slotOf } from "../slots.ts";

const JOURNAL_VERSION = 1;
/** The `1` names the value's format. */
const STATE_KEY = "state/1";

/** A change goes before the reads that wait, so that nobody's queries can hold up everyone's logs. */
const CHANGE_PRIORITY = 1;

/** All that a partition keeps outside its journal and its blobs. No snapshot holds it. */
export interface State {
  /** The end of its slots. Its name is their start. */
  to: number;
  /** Numbers the journal's entries and every other change. The newest entry may be ahead of it. */
  sequence: number;
  /** For each group, the last entry whose rows have left the journal. */
  foldedThrough: number[];
  /** When the blobs first came to differ from the last snapshot, if they do. */
  changedMs?: number;
  snapshot?: { sequence: number; timeMs: number };
  /** The rows that have been folded since `sinceMs`, which tell a busy partition. */
  load: { sinceMs: number; rows: number };
  /** Refused hosts with real traffic, which may displace junk when they next come. */
  invited?: string[];
  /** Only a chunk that was first tried by then can have an override of its receipt. */
  overridesUntilMs?: number;
  /** What is left to do of the migration from 0.2.0. */
  legacy?: "relays" | "domains";
  /** A split that has begun. Once `end` is set, the upper half up to there belongs to the new partition. */
  split?: { attempt: number; end?: number; domains?: number };
  /** The ID of the last restore of all its domains. */
  replacedBy?: string;
  isUpkeepDue?: boolean;
  isScrubDue?: boolean;
}

/** What was decided about a chunk's hosts when it came. */
export interface Routing {
  /** Their rows count under `_other`. */
  refused: string[];
  /** An earlier try stored their rows. */
  duplicates: string[];
  /** A restore rolled their rows back, so the Prometheus counters have them already. */
  resent: string[];
}

export interface PendingChunk extends Record<keyof Routing, ReadonlySet<string>> {
  sequence: number;
  arrivedMs: number;
  /** By group. */
  blocks: Map<number, Block[]>;
}

type Header = Routing & Pick<PendingChunk, "sequence" | "arrivedMs">;

function pendingChunk({ sequence, arrivedMs, refused, duplicates, resent }: Header, blocks: Block[]): PendingChunk {
  return {
    sequence,
    arrivedMs,
    refused: new Set(refused),
    duplicates: new Set(duplicates),
    resent: new Set(resent),
    blocks: Map.groupBy(blocks, ({ hosts }) => groupOf(slotOf(hosts[0]))),
  };
}

function readEntry(entry: Uint8Array): PendingChunk {
  const reader = new VarintReader(entry);
  reader.version("journal entry", JOURNAL_VERSION);
  return pendingChunk(JSON.parse(reader.text()), splitBlocks(reader.block()));
}

/** The caller's list of partitions is out of date. It reads the list again, so no user should meet this. */
export const hasSplit = () => new Problem(503, "The service is moving domains. Send this again.", { hasSplit: true });

/**
 * Everything that one Partition stores, and the mutexes that guard it. Work that is done in steps takes them in this
 * order: `appending`, `folding`, a group's.
 */
export class PartitionStore {
  readonly blobs: BlobStore;
  readonly journal: Journal;
  /** Held from checking a chunk's receipt and hosts until it is stored. */
  readonly appending = new Mutex();
  /** Held by whatever changes the blobs, so that a snapshot or a split can have them stand still. */
  readonly folding = new Mutex();
  /** Held while a group is read or changed, since a read that takes many steps must not see rows move. */
  readonly #groups = Array.from({ length: GROUPS }, () => new Mutex());
  /** From the settings, as of the last write or cron run. */
  rowRetentionSeconds = DEFAULT_ROW_RETENTION_SECONDS;
  /** It expires when writes stop, at about the time that an idle object is evicted. */
  readonly #memory = { tokenId: "", bytes: 0, renewedMs: 0 };
  #state: State | undefined;
  #pending: { chunks: PendingChunk[]; rows: number[] } | undefined;

  /** With `scrubs`, it keeps track of the file's size, which overwriting deleted data needs. */
  constructor(
    private readonly ctx: DurableObjectState,
    private readonly from: number,
    readonly scrubs: boolean,
  ) {
    this.blobs = new BlobStore(ctx.storage);
    this.journal = new Journal(ctx.storage, this.blobs);
    this.#state = ctx.storage.kv.get(STATE_KEY);
  }

  get isStarted(): boolean {
    return this.#state !== undefined;
  }

  get state(): State {
    return this.#state as State;
  }

  get range(): SlotRange {
    return { from: this.from, to: this.state.to };
  }

  get storedBytes(): number {
    return this.ctx.storage.sql.databaseSize;
  }

  start(state: Pick<State, "to"> & Partial<State>): void {
    const { sequence = 0 } = state;
    const load = { sinceMs: Date.now(), rows: 0 };
    this.#state = undefined;
    this.update({ sequence, foldedThrough: Array(GROUPS).fill(sequence), load, ...state });
  }

  update(changes: Partial<State>): void {
    this.#state = { ...this.state, ...changes };
    this.ctx.storage.kv.put(STATE_KEY, this.#state);
  }

  /** The journal's entries, oldest first. Some of their groups may have been folded already. */
  get chunks(): PendingChunk[] {
    return this.#loadPending().chunks;
  }

  /** For each group, the rows that wait in the journal. */
  get pendingRows(): number[] {
    return this.#loadPending().rows;
  }

  get sequence(): number {
    return Math.max(this.state.sequence, this.chunks.at(-1)?.sequence ?? 0);
  }

  /** When the oldest change that no snapshot holds was made. */
  get changedMs(): number | undefined {
    return this.state.changedMs ?? this.chunks[0]?.arrivedMs;
  }

  /** The entries that have rows of a group still to be folded. */
  pendingIn(group: number): PendingChunk[] {
    return this.chunks.filter(
      ({ sequence, blocks }) => sequence > this.state.foldedThrough[group] && blocks.has(group),
    );
  }

  /** Stores a chunk in one write. `joined` is `blocks` as the Worker sent them. */
  append(joined: Uint8Array, blocks: Block[], routing: Routing, receipt: Receipt): void {
    const header: Header = { sequence: this.sequence + 1, arrivedMs: Date.now(), ...routing };
    const json = JSON.stringify(header);
    const writer = new VarintWriter(joined.length + json.length + 32);
    writer.uint(JOURNAL_VERSION);
    writer.text(json);
    writer.block(joined);
    this.journal.append(writer.bytes.subarray(0, writer.length), receipt);
    this.#addPending(pendingChunk(header, blocks));
    isolateMemory.noteJournal(this.#memory, this.journal.depth().bytes, Date.now());
  }

  /** Notes that a group's rows in these entries have left the journal. */
  markFolded(group: number, chunks: PendingChunk[]): void {
    const { foldedThrough, load } = this.state;
    const rows = countRows(chunks.flatMap(({ blocks }) => blocks.get(group) ?? []));
    this.pendingRows[group] -= rows;
    this.update({
      foldedThrough: foldedThrough.with(group, chunks[chunks.length - 1].sequence),
      changedMs: this.changedMs,
      load: { ...load, rows: load.rows + rows },
    });
  }

  /** Drops the oldest entries, as far as all their groups have been folded. */
  dropFolded(): void {
    const { chunks, sequence } = this;
    const { foldedThrough } = this.state;
    const waiting = chunks.findIndex((chunk) =>
      [...chunk.blocks.keys()].some((group) => chunk.sequence > foldedThrough[group]),
    );
    const count = waiting < 0 ? chunks.length : waiting;
    if (count === 0) return;
    this.update({ sequence });
    this.journal.dropOldest(count);
    chunks.splice(0, count);
  }

  /** Notes a change that does not come through the journal, and returns its number. */
  noteChange(): number {
    this.update({ sequence: this.sequence + 1, changedMs: this.changedMs ?? Date.now() });
    return this.state.sequence;
  }

  /** After a failure, memory may be ahead of storage and other work may be part-way, so the object starts afresh. */
  transaction<Result>(work: () => Result): Result {
    const { storage } = this.ctx;
    try {
      return storage.transactionSync(() => {
        if (this.scrubs) notePeakSize(storage);
        return work();
      });
    } catch (error) {
      this.ctx.abort(`A partition's transaction failed: ${error instanceof Error ? error.stack : error}`);
      throw error;
    }
  }

  /** Runs `work` alone in the group of some slots, unless a split has taken one of those away. */
  inGroup<Result>(slots: number[], work: () => Result | Promise<Result>, priority = 0): Promise<Result> {
    return this.#groups[groupOf(slots[0])].runExclusive(() => {
      if (slots.some((slot) => slot >= this.state.to)) throw hasSplit();
      return work();
    }, priority);
  }

  /** Makes one change to a slot's group, in a transaction. */
  change<Result>(slot: number, work: () => Result): Promise<Result> {
    return this.folding.runExclusive(() => this.step(slot, work));
  }

  /** The same for a caller that holds `folding`. */
  step<Result>(slot: number, work: () => Result): Promise<Result> {
    return this.inGroup([slot], () => this.transaction(work), CHANGE_PRIORITY);
  }

  /** Waits for the reads that are under way in any group. */
  async awaitReads(): Promise<void> {
    for (const group of this.#groups) await group.runExclusive(() => {}, CHANGE_PRIORITY);
  }

  #loadPending() {
    if (this.#pending) return this.#pending;
    this.#pending = { chunks: [], rows: Array(GROUPS).fill(0) };
    for (const entry of this.journal.entries()) this.#addPending(readEntry(entry));
    return this.#pending;
  }

  #addPending(chunk: PendingChunk): void {
    const { chunks, rows } = this.#loadPending();
    chunks.push(chunk);
    for (const [group, blocks] of chunk.blocks) {
      if (chunk.sequence > this.state.foldedThrough[group]) rows[group] += countRows(blocks);
    }
  }
}
