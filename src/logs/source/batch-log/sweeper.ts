import { REMOVED_SINK_GRACE_MS } from "../../../platform/limits/forwarding.ts";
import { RETRY_WINDOW_MS } from "../../../platform/limits/platform.ts";
import { deleteKeys } from "../../../platform/storage/r2.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../../platform/units.ts";
import type { Cursors } from "../forwarding/cursors.ts";
import type { BatchIndex } from "./batch-index.ts";
import { batchKey } from "./calls.ts";

const BATCHES_PER_SWEEP = 1000;
const RECEIPTS_PER_SWEEP = 10_000;
/** Finding old receipts reads them all, which is far cheaper than an index on their time as long as it is rare. */
const RECEIPT_SWEEP_EVERY_MS = HOUR_MS;

/** Removes what nobody needs any more: delivered batches past retention, old receipts and abandoned uploads. */
export class Sweeper {
  constructor(
    private readonly bucket: R2Bucket,
    private readonly source: string,
    private readonly index: BatchIndex,
    private readonly cursors: Cursors,
  ) {}

  /** Does a bounded share of the work, and returns when there will be more. */
  async sweep(nowMs: number): Promise<number | undefined> {
    const dueTimesMs = [...this.#dropRemovedSinks(nowMs), ...this.#trim(nowMs), ...this.#expireReceipts(nowMs)];
    // The floor has risen already, so no reader can be sent to an object that is about to go.
    const { ids, forget } = this.index.garbage(BATCHES_PER_SWEEP);
    await deleteKeys(
      this.bucket,
      ids.map((id) => batchKey(this.source, id)),
    );
    forget();
    if (ids.length === BATCHES_PER_SWEEP) return nowMs;
    return dueTimesMs.length > 0 ? Math.min(...dueTimesMs) : undefined;
  }

  *#dropRemovedSinks(nowMs: number): Generator<number> {
    for (const [name, { removedMs }] of this.cursors.all) {
      if (removedMs === undefined) continue;
      if (removedMs + REMOVED_SINK_GRACE_MS <= nowMs) this.cursors.delete(name);
      else yield removedMs + REMOVED_SINK_GRACE_MS;
    }
  }

  *#trim(nowMs: number): Generator<number> {
    const deliveredThrough = Math.min(...Array.from(this.cursors.all.values(), ({ after }) => after));
    const retentionMs = (this.cursors.settings.retentionSeconds ?? 0) * SECOND_MS;
    let floor = this.index.floor;
    for (const lastInSweep = Math.min(floor + BATCHES_PER_SWEEP, deliveredThrough); floor < lastInSweep; floor++) {
      const [oldest] = this.index.after(floor, 1);
      if (!oldest) break;
      if (oldest.arrivedMs + retentionMs > nowMs) {
        // Waiting a little lets one alarm remove many batches.
        yield Math.max(oldest.arrivedMs + retentionMs, nowMs + MINUTE_MS);
        break;
      }
    }
    this.index.raiseFloor(floor);
  }

  *#expireReceipts(nowMs: number): Generator<number> {
    const dueMs = this.index.receiptsSweptMs + RECEIPT_SWEEP_EVERY_MS;
    if (dueMs > nowMs) {
      if (this.index.hasReceipts) yield dueMs;
    } else if (this.index.expireReceipts(nowMs - RETRY_WINDOW_MS, RECEIPTS_PER_SWEEP) === RECEIPTS_PER_SWEEP) {
      yield nowMs;
    } else if (this.index.hasReceipts) {
      this.index.receiptsSweptMs = nowMs;
      yield nowMs + RECEIPT_SWEEP_EVERY_MS;
    }
  }
}
