import type { ChunkId, ChunkRecord, Pin, Pins } from "./idempotency-records.ts";
import { type Intake, NO_LINES, type Outcome } from "./intake.ts";

/** One try at storing one chunk. */
export interface Try {
  /** Random. It lets the Source tell a call that is made again from a chunk that is sent again. */
  id: string;
  chunk: ChunkId;
  /** If it is false, the same lines may well be new traffic, so the chunk's record is stored under the try's ID. */
  isRepeatable: boolean;
  arrivedMs: number;
}

export interface Begun {
  receipt: string;
  /** The pin of an earlier try, by which this one must read the chunk. */
  earlier?: Pin;
}

/**
 * Makes a chunk count once in a source's figures, however its tries end. Nearly every try is the first and succeeds, so
 * a first try is counted when it begins, which spares it a second call, and is taken back if it fails. A retry is
 * counted once it has been stored. Every method is safe to repeat.
 */
export class Tries {
  constructor(
    private readonly pins: Pins,
    private readonly intake: Intake,
    /** Ends every receipt, so that a source that was deleted and made again does not meet its old ones. */
    private readonly receiptSuffix: string,
  ) {}

  /** With `findsPrefixes`, a new chunk that may begin with earlier ones is not begun, and their keys are returned. */
  begin(
    attempt: Try,
    proposed: Pin | undefined,
    outcome: Outcome,
    findsPrefixes: boolean,
  ): Begun | { prefixes: string[] } {
    const { id, chunk, isRepeatable, arrivedMs } = attempt;
    const found = this.#find(attempt);
    if (found?.countedBy === id) return { receipt: found.receipt };
    if (found?.pin) return this.#resume(attempt, found, found.pin, proposed);
    const prefixes = findsPrefixes && !found ? this.pins.prefixesOf(chunk.key, !isRepeatable) : [];
    if (prefixes.length > 0) return { prefixes };

    const [key, receipt] = isRepeatable ? [found?.key ?? chunk.key, chunk.name + this.receiptSuffix] : [id, id];
    const counted = this.intake.add(outcome, (isRepeatable && found?.counted) || NO_LINES, 0, arrivedMs);
    this.pins.put({ key, arrivedMs, pin: proposed, receipt, counted, countedBy: id });
    return { receipt };
  }

  /** Counts a retry that has been stored, of whose records `duplicates` had been stored before. */
  finishRetry(attempt: Try, outcome: Outcome, duplicates: number): void {
    const record = this.#find(attempt);
    if (!record || record.countedBy === attempt.id) return;
    const counted = this.intake.add(outcome, record.counted ?? outcome, duplicates, attempt.arrivedMs);
    this.pins.put({ ...record, counted, countedBy: attempt.id });
  }

  /** Takes a first try that could not be stored out of the figures. */
  takeBack(attempt: Try): void {
    const record = this.#find(attempt);
    if (record?.countedBy !== attempt.id || !record.counted) return;
    this.intake.subtract(record.counted, attempt.arrivedMs);
    this.pins.put({ ...record, counted: NO_LINES, countedBy: undefined });
  }

  /**
   * Has the next chunk with the same lines count as the retry of one that is not repeatable, whose request has failed.
   * If that chunk is new traffic after all, the real retry counts in its place, so the totals are right either way.
   */
  expectRetry({ id, chunk }: Try): void {
    const record = this.pins.get(id);
    if (record?.pin) this.#move(record, chunk.key, true);
  }

  #find({ id, chunk, isRepeatable }: Try): ChunkRecord | undefined {
    return (isRepeatable ? undefined : this.pins.get(id)) ?? this.pins.get(chunk.key, chunk.name);
  }

  #resume({ id, isRepeatable }: Try, found: ChunkRecord, pin: Pin, proposed: Pin | undefined): Begun {
    let earlier = pin;
    if (proposed && pin.withheld) {
      earlier = {
        ...pin,
        admitted: [...new Set([...pin.admitted, ...proposed.admitted])],
        withheld: proposed.withheld,
      };
    }
    const record = { ...found, pin: earlier };
    if (found.hasFailed) this.#move(record, isRepeatable ? found.key : id, undefined);
    else if (earlier !== pin) this.pins.put(record);
    return { receipt: found.receipt, earlier };
  }

  #move(record: ChunkRecord, key: string, hasFailed: true | undefined): void {
    this.pins.delete(record.key);
    this.pins.put({ ...record, key, hasFailed });
  }
}
