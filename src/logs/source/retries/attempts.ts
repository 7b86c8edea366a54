import type { Cause } from "../../../platform/causes.ts";
import type { ChunkContext, ChunkId, IdempotencyRecord, IdempotencyRecords } from "./idempotency-records.ts";
import { type ChunkOutcome, type IntakeCounters, NO_LINES } from "./intake-counters.ts";

/** One attempt to store one chunk. */
export interface Attempt {
  /** Random. It lets the Source tell a call that is made again from a chunk that is sent again. */
  id: string;
  chunk: ChunkId;
  /**
   * Whether the same lines, if they come again, must be a retry. Where they could be new traffic, the idempotency record
   * is stored under the attempt's ID, so that no later chunk finds it.
   */
  isRepeatable: boolean;
  arrivedMs: number;
}

export interface BegunAttempt {
  receipt: string;
  /** Set on a retry, which must read the chunk just as the first attempt did. */
  earlier?: ChunkContext;
}

/**
 * Makes each chunk count once in a source's intake, however its attempts end. Nearly every attempt is the first and
 * succeeds, so a first attempt is counted when it begins, which saves a second call, and is rolled back if it fails.
 * A retry is counted after it has been stored. Every method is idempotent.
 */
export class Attempts {
  constructor(
    private readonly records: IdempotencyRecords,
    private readonly intake: IntakeCounters,
    /** Changes when the source is deleted, so that a new source of that name does not reuse its receipts. */
    private readonly receiptSuffix: string,
  ) {}

  /**
   * A shipper may resend a batch with more lines at its end. So with `findsPrefixes`, if a new chunk may start with
   * earlier chunks, nothing is recorded, and their keys are returned for the caller to compare.
   */
  begin(
    attempt: Attempt,
    proposed: ChunkContext | undefined,
    outcome: ChunkOutcome,
    findsPrefixes: boolean,
  ): BegunAttempt | { prefixes: string[] } {
    const { id, chunk, isRepeatable, arrivedMs } = attempt;
    const found = this.#find(attempt);
    if (found?.countedBy === id) return { receipt: found.receipt };
    if (found?.context) {
      if (found.hasFailed) this.#move(found, isRepeatable ? found.key : id, undefined);
      return { receipt: found.receipt, earlier: found.context };
    }
    const prefixes = findsPrefixes && !found ? this.records.prefixesOf(chunk.key, !isRepeatable) : [];
    if (prefixes.length > 0) return { prefixes };

    const [key, receipt] = isRepeatable ? [found?.key ?? chunk.key, chunk.name + this.receiptSuffix] : [id, id];
    const counted = this.intake.add(outcome, (isRepeatable && found?.counted) || NO_LINES, 0, arrivedMs);
    this.records.put({ key, arrivedMs, context: proposed, receipt, counted, countedBy: id });
    return { receipt };
  }

  /** Counts a retry that has been stored. `duplicates` is how many of its records an earlier attempt had stored. */
  finishRetry(attempt: Attempt, outcome: ChunkOutcome, duplicates: number): void {
    const record = this.#find(attempt);
    if (!record || record.countedBy === attempt.id) return;
    const counted = this.intake.add(outcome, record.counted ?? outcome, duplicates, attempt.arrivedMs);
    this.records.put({ ...record, counted, countedBy: attempt.id });
  }

  /** Subtracts a first attempt that could not be stored from the intake. */
  rollBack(attempt: Attempt, causes: Cause[]): void {
    const record = this.#find(attempt);
    if (record?.countedBy !== attempt.id || !record.counted) return;
    this.intake.subtract(record.counted, causes, attempt.arrivedMs);
    this.records.put({ ...record, counted: NO_LINES, countedBy: undefined });
  }

  /**
   * For a failed attempt that is not repeatable: the next chunk with the same lines will be taken for its retry.
   * If that chunk is new traffic after all, the real retry counts in its place, so the totals are right either way.
   */
  expectRetry({ id, chunk }: Attempt): void {
    const record = this.records.get(id);
    if (record?.context) this.#move(record, chunk.key, true);
  }

  #find({ id, chunk, isRepeatable }: Attempt): IdempotencyRecord | undefined {
    return (isRepeatable ? undefined : this.records.get(id)) ?? this.records.get(chunk.key, chunk.name);
  }

  #move(record: IdempotencyRecord, key: string, hasFailed: true | undefined): void {
    this.records.delete(record.key);
    this.records.put({ ...record, key, hasFailed });
  }
}
