import { inflate } from "../../../platform/http/body.ts";
import { MAX_SINK_BACKOFF_MS, SINK_TIMEOUT_MS } from "../../../platform/limits/forwarding.ts";
import { MAX_INFLATED_BYTES } from "../../../platform/limits/platform.ts";
import { logFailure } from "../../../platform/log.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import { KB, MB } from "../../../platform/units.ts";
import { recordMatcher } from "../../parse/rules/conditions.ts";
import type { Batch, BatchIndex } from "../batch-log/batch-index.ts";
import { batchKey } from "../batch-log/calls.ts";
import { connectSink } from "../sinks/connect.ts";
import type { Connection } from "../sinks/connection.ts";
import { Refusal } from "../sinks/request.ts";
import { backoffMs, type Cursor, type Cursors } from "./cursors.ts";
import { cutAtLines, filterLines, splitLines } from "./lines.ts";
import { redactSecrets } from "./secrets.ts";
import type { Sink } from "./settings.ts";

/** A task then starts afresh, so that no connection outlives its credentials or its view of a cluster for long. */
const BATCHES_PER_TASK = 200;
/** About the most that is sent again when a connection fails before it has confirmed. */
const UNCONFIRMED_BYTES = 32 * MB;
const MAX_ERROR_LENGTH = 300;
/** Inflating is fed this much at a time, so that only about one part is ever held in the clear. */
const GZIPPED_PIECE_BYTES = 32 * KB;

interface Log {
  bucket: R2Bucket;
  source: string;
  /** Aborting it closes the connection, and so ends the task. */
  signal: AbortSignal;
  index(): BatchIndex;
  cursors(): Cursors;
}

type Progress = Pick<Cursor, "partsDone" | "deliveredRecords">;

const inTime = <Result>(work: Promise<Result>) => withTimeout(SINK_TIMEOUT_MS, work);

async function* inPieces(bytes: Uint8Array): AsyncGenerator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += GZIPPED_PIECE_BYTES) {
    yield bytes.subarray(start, start + GZIPPED_PIECE_BYTES);
  }
}

/** Sends the parts of a batch that `progress` does not count yet, and counts them. False if R2 has no such batch. */
async function sendBatch(log: Log, sink: Sink, connection: Connection, batch: Batch, progress: Progress) {
  const object = await inTime(log.bucket.get(batchKey(log.source, batch.id)));
  if (!object) return false;
  const gzipped = new Uint8Array(await inTime(object.arrayBuffer()));
  const part = { source: log.source, batchId: batch.id, sequence: batch.sequence, arrivedMs: batch.arrivedMs };
  if (connection.sendGzipped && !sink.filter) {
    await inTime(connection.sendGzipped({ ...part, index: 0 }, gzipped));
    progress.deliveredRecords += batch.records;
    return true;
  }
  const matches = sink.filter && recordMatcher(sink.filter);
  let index = -1;
  for await (const lines of cutAtLines(inflate(inPieces(gzipped), MAX_INFLATED_BYTES), connection.partBytes)) {
    if (++index < progress.partsDone) continue;
    log.signal.throwIfAborted();
    const ndjson = matches ? filterLines(lines, matches) : lines;
    if (ndjson.length > 0) await inTime(connection.send({ ...part, index }, ndjson));
    progress.partsDone++;
    progress.deliveredRecords += splitLines(ndjson).length;
  }
  return true;
}

function report(log: Log, sink: Sink, batch: number, message: string): Cursor["lastError"] {
  logFailure("sink_failed", message, { source: log.source, sink: sink.name, batch });
  return { timeMs: Date.now(), message };
}

function afterFailure(log: Log, sink: Sink, cursor: Cursor, progress: Progress, error: unknown): Cursor {
  const message = redactSecrets(sink, error instanceof Error ? error.message : String(error));
  // A sink that takes some parts on each try is only slow, and should not be left for longer each time.
  const failuresInRow = progress.partsDone > cursor.partsDone ? 1 : cursor.failuresInRow + 1;
  const askedMs = error instanceof Refusal ? Math.min(error.retryAfterMs, MAX_SINK_BACKOFF_MS) : 0;
  return {
    ...cursor,
    ...progress,
    failures: cursor.failures + 1,
    failuresInRow,
    nextTryMs: Date.now() + Math.max(askedMs, backoffMs(failuresInRow, Math.random())),
    lastError: report(log, sink, cursor.after + 1, message.slice(0, MAX_ERROR_LENGTH)),
  };
}

/** Sends one batch, and returns the cursor that follows it. */
async function pass(log: Log, sink: Sink, connection: Connection, batch: Batch, cursor: Cursor, progress: Progress) {
  const found = await sendBatch(log, sink, connection, batch, progress);
  const passed = { ...cursor, ...progress, after: batch.sequence, partsDone: 0, failuresInRow: 0, nextTryMs: 0 };
  if (found) return { ...passed, lastDeliveryMs: Date.now() };
  // R2 is strongly consistent, so waiting would only hold up the batches that are still there.
  const message = `Batch ${batch.sequence} is gone from R2. Let no lifecycle rule cover batches/`;
  const lastError = report(log, sink, batch.sequence, message);
  return { ...passed, lostRecords: cursor.lostRecords + batch.records, lastError };
}

const progressOf = ({ partsDone, deliveredRecords }: Cursor): Progress => ({ partsDone, deliveredRecords });

/**
 * Sends several batches over a connection that confirms only at its end, and returns the cursor that follows them.
 * After a failure it sends just one, so that a server that keeps failing does not get many of them again and again.
 */
async function passConfirmed(log: Log, sink: Sink, connection: Connection, start: Cursor): Promise<Cursor> {
  let cursor = start;
  let bytes = 0;
  for (const batch of log.index().after(start.after, start.failuresInRow > 0 ? 1 : BATCHES_PER_TASK)) {
    cursor = await pass(log, sink, connection, batch, cursor, progressOf(cursor));
    bytes += batch.bytes;
    if (bytes >= UNCONFIRMED_BYTES) break;
  }
  await inTime(connection.confirm?.() as Promise<void>);
  return cursor;
}

/** Sends a sink its batches in order, until it has them all, fails, or is changed. The caller then aborts `log.signal`. */
export async function deliverBacklog(log: Log, name: string): Promise<void> {
  const sink = log.cursors().sink(name) as Sink;
  let connection: Connection | undefined;
  for (let sent = 0; sent < BATCHES_PER_TASK; sent++) {
    const cursor = log.cursors().of(name);
    const [batch] = log.index().after(cursor.after, 1);
    if (!batch) return;
    const progress = progressOf(cursor);
    let next: Cursor;
    try {
      connection ??= connectSink(sink, log);
      next = connection.confirm
        ? await passConfirmed(log, sink, connection, cursor)
        : await pass(log, sink, connection, batch, cursor, progress);
    } catch (error) {
      if (log.signal.aborted) return;
      next = afterFailure(log, sink, cursor, progress, error);
    }
    // The operator has moved, changed or removed the sink meanwhile, and that stands.
    if (log.signal.aborted || log.cursors().of(name) !== cursor) return;
    log.cursors().update(name, next);
    if (next.failuresInRow || connection?.confirm) return;
  }
}
