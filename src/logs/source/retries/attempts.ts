import type { ChunkContext, ChunkId, IdempotencyRecord, IdempotencyRecords } from "./idempotency-records.ts";
import { type ChunkOutcome, type IntakeCounters, NO_LINES } from "./intake-counters.ts";

/** One try at storing one chunk. */
export interface Attempt {
  /** Random. It lets the Source tell a call that is made again from a chunk that is sent again. */
  id: string;
  chunk: ChunkId;
  /** If it is false, the same lines may well be new traffic, so the chunk's record is stored under the try's ID. */
  isRepeatable: boolean;
  arrivedMs: number;
}

export interface BegunAttempt {
  receipt: string;
  /** The context of an earlier try, by which this one must read the chunk. */
  earlier?: ChunkContext;
}

/**
 * Makes a chunk count once in a source's figures, however its tries end. Nearly every try is the first and succeeds, so
 * a first try is counted when it begins, which spares it a second call, and is taken back if it fails. A retry is
 * counted once it has been stored. Every method is safe to repeat.
 */
export class Attempts {
  constructor(
    private readonly records: IdempotencyRecords,
    private readonly intake: IntakeCounters,
    /** Ends every receipt, so that a source that was deleted and made again does not meet its old ones. */
    private readonly receiptSuffix: string,
  ) {}

  /** With `findsPrefixes`, a new chunk that may begin with earlier ones is not begun, and their keys are returned. */
  begin(
    attempt: Attempt,
    proposed: ChunkContext | undefined,
    outcome: ChunkOutcome,
    findsPrefixes: boolean,
  ): BegunAttempt | { prefixes: string[] } {
    const { id, chunk, isRepeatable, arrivedMs } = attempt;
    const found = this.#find(attempt);
    if (found?.countedBy === id) return { receipt: found.receipt };
    if (found?.context) return this.#resume(attempt, found, found.context, proposed);
    const prefixes = findsPrefixes && !found ? this.records.prefixesOf(chunk.key, !isRepeatable) : [];
    if (prefixes.length > 0) return { prefixes };

    const [key, receipt] = isRepeatable ? [found?.key ?? chunk.key, chunk.name + this.receiptSuffix] : [id, id];
    const counted = this.intake.add(outcome, (isRepeatable && found?.counted) || NO_LINES, 0, arrivedMs);
    this.records.put({ key, arrivedMs, context: proposed, receipt, counted, countedBy: id });
    return { receipt };
  }

  /** Counts a retry that has been stored, of whose records `duplicates` had been stored before. */
  finishRetry(attempt: Attempt, outcome: ChunkOutcome, duplicates: number): void {
    const record = this.#find(attempt);
    if (!record || record.countedBy === attempt.id) return;
    const counted = this.intake.add(outcome, record.counted ?? outcome, duplicates, attempt.arrivedMs);
    this.records.put({ ...record, counted, countedBy: attempt.id });
  }

  /** Takes a first try that could not be stored out of the figures. */
  takeBack(attempt: Attempt): void {
    const record = this.#find(attempt);
    if (record?.countedBy !== attempt.id || !record.counted) return;
    this.intake.subtract(record.counted, attempt.arrivedMs);
    this.records.put({ ...record, counted: NO_LINES, countedBy: undefined });
  }

  /**
   * Has the next chunk with the same lines count as the retry of one that is not repeatable, whose request has failed.
   * If that chunk is new traffic after all, the real retry counts in its place, so the totals are right either way.
   */
  expectRetry({ id, chunk }: Attempt): void {
    const record = this.records.get(id);
    if (record?.context) this.#move(record, chunk.key, true);
  }

  #find({ id, chunk, isRepeatable }: Attempt): IdempotencyRecord | undefined {
    return (isRepeatable ? undefined : this.records.get(id)) ?? this.records.get(chunk.key, chunk.name);
  }

  #resume(
    { id, isRepeatable }: Attempt,
    found: IdempotencyRecord,
    context: ChunkContext,
    proposed: ChunkContext | undefined,
  ): BegunAttempt {
    let earlier = context;
    if (proposed && context.withheld) {
      earlier = {
        ...context,
        admitted: [...new Set([...context.admitted, ...proposed.admitted])],
        withheld: proposed.withheld,
      };
    }
    const record = { ...found, context: earlier };
    if (found.hasFailed) this.#move(record, isRepeatable ? found.key : id, undefined);
    else if (earlier !== context) this.records.put(record);
    return { receipt: found.receipt, earlier };
  }

  #move(record: IdempotencyRecord, key: string, hasFailed: true | undefined): void {
    this.records.delete(record.key);
    this.records.put({ ...record, key, hasFailed });
  }
}
