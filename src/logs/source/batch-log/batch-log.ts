import { REMOVED_SINK_GRACE_MS } from "../../../platform/limits/forwarding.ts";
import { deleteKeys } from "../../../platform/storage/r2.ts";
import { MINUTE_MS, SECOND_MS } from "../../../platform/units.ts";
import type { SinkStore } from "../forwarding/sink-store.ts";
import type { BatchIndex } from "./batch-index.ts";

const BATCHES_PER_SWEEP = 1000;

/** The `v1` names the format: gzipped NDJSON of the product's own records. */
export const batchFolder = (source: string) => `batches/v1/${source}/`;
export const batchKey = (source: string, batchId: string) => `${batchFolder(source)}${batchId}.ndjson.gz`;

/** A source's batches in R2, their order, and the sinks that read them. A failed transaction reopens the two stores. */
export interface BatchLog {
  bucket: R2Bucket;
  source: string;
  index(): BatchIndex;
  sinks(): SinkStore;
}

/**
 * Removes a bounded share of what nobody needs any more: removed sinks, delivered batches past their retention, and
 * abandoned uploads. Returns the time at which there will be more to remove: the earliest that a step yields.
 */
export async function sweep(log: BatchLog, nowMs: number): Promise<number | undefined> {
  const [index, sinks] = [log.index(), log.sinks()];
  const dueTimesMs = [...dropRemovedSinks(sinks, nowMs), ...trim(index, sinks, nowMs)];
  // The floor has risen already, so no reader can be sent to an object that is about to go.
  const { ids, forget } = index.garbage(BATCHES_PER_SWEEP);
  const keys = ids.map((id) => batchKey(log.source, id));
  await deleteKeys(log.bucket, keys);
  forget();
  if (ids.length === BATCHES_PER_SWEEP) return nowMs;
  return dueTimesMs.length > 0 ? Math.min(...dueTimesMs) : undefined;
}

function* dropRemovedSinks(sinks: SinkStore, nowMs: number): Generator<number> {
  for (const [name, { removedMs }] of sinks.cursors) {
    if (removedMs === undefined) continue;
    if (removedMs + REMOVED_SINK_GRACE_MS <= nowMs) sinks.delete(name);
    else yield removedMs + REMOVED_SINK_GRACE_MS;
  }
}

function* trim(index: BatchIndex, sinks: SinkStore, nowMs: number): Generator<number> {
  const deliveredThrough = Math.min(...Array.from(sinks.cursors.values(), ({ after }) => after));
  const retentionMs = (sinks.settings.retentionSeconds ?? 0) * SECOND_MS;
  let floor = index.floor;
  for (const lastInSweep = Math.min(floor + BATCHES_PER_SWEEP, deliveredThrough); floor < lastInSweep; floor++) {
    const [oldest] = index.after(floor, 1);
    if (!oldest) break;
    if (oldest.arrivedMs + retentionMs > nowMs) {
      // Waiting a little lets one alarm remove many batches.
      yield Math.max(oldest.arrivedMs + retentionMs, nowMs + MINUTE_MS);
      break;
    }
  }
  index.raiseFloor(floor);
}
