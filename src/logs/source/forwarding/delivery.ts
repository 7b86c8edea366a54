import { inflate, readPieces } from "../../../platform/http/body.ts";
import { MAX_SINK_BACKOFF_MS, SINK_TIMEOUT_MS } from "../../../platform/limits/forwarding.ts";
import { MAX_INFLATED_BYTES } from "../../../platform/limits/platform.ts";
import { logFailure } from "../../../platform/log.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import { KB, MB } from "../../../platform/units.ts";
import { recordMatcher } from "../../parse/rules/conditions.ts";
import type { Batch } from "../batch-log/batch-index.ts";
import { type BatchLog, batchKey } from "../batch-log/batch-log.ts";
import { connectR2, connectS3 } from "../sinks/archive.ts";
import type { Connection } from "../sinks/connection.ts";
import { connectHttp } from "../sinks/http.ts";
import { connectKafka } from "../sinks/kafka/producer.ts";
import { connectRelp } from "../sinks/relp.ts";
import { HttpError } from "../sinks/request.ts";
import { connectSyslog } from "../sinks/syslog.ts";
import { cutAtLines, filterLines, splitLines } from "./lines.ts";
import { redactSecrets } from "./secrets.ts";
import type { Sink } from "./settings.ts";
import { backoffMs, type Cursor } from "./sink-store.ts";

/** After this many, a new task connects again, so that no connection keeps stale credentials or cluster metadata. */
const BATCHES_PER_TASK = 200;
/** About the most that is sent again when a connection fails before it has confirmed. */
const UNCONFIRMED_BYTES = 32 * MB;
const MAX_ERROR_LENGTH = 300;
/** A batch is decompressed this much at a time, so that only about one part of it is ever held uncompressed. */
const GZIPPED_PIECE_BYTES = 32 * KB;

/** Aborting `signal` closes the connection, and so ends the task. */
type Task = BatchLog & { signal: AbortSignal };

type Progress = Pick<Cursor, "partsDone" | "deliveredRecords">;

const inTime = <Result>(work: Promise<Result>) => withTimeout(SINK_TIMEOUT_MS, work);

function connectSink(sink: Sink, task: Task): Connection {
  switch (sink.type) {
    case "r2":
      return connectR2(sink, task);
    case "s3":
      return connectS3(sink, task);
    case "http":
      return connectHttp(sink, task);
    case "syslog":
      return (/^relp/i.test(sink.url) ? connectRelp : connectSyslog)(sink, task);
    case "kafka":
      return connectKafka(sink, task);
  }
}

/** Sends the parts of a batch that `progress` does not count yet, and adds them to it. False if R2 has no such batch. */
async function sendBatch(task: Task, sink: Sink, connection: Connection, batch: Batch, progress: Progress) {
  const object = await inTime(task.bucket.get(batchKey(task.source, batch.id)));
  if (!object) return false;
  const gzipped = new Uint8Array(await inTime(object.arrayBuffer()));
  const part = { source: task.source, batchId: batch.id, sequence: batch.sequence, arrivedMs: batch.arrivedMs };
  if (connection.sendGzipped && !sink.filter) {
    await inTime(connection.sendGzipped({ ...part, index: 0 }, gzipped));
    progress.deliveredRecords += batch.records;
    return true;
  }
  const matches = sink.filter && recordMatcher(sink.filter);
  const pieces = readPieces(new Blob([gzipped]).stream(), GZIPPED_PIECE_BYTES);
  let index = -1;
  for await (const lines of cutAtLines(inflate(pieces, MAX_INFLATED_BYTES), connection.partBytes)) {
    if (++index < progress.partsDone) continue;
    task.signal.throwIfAborted();
    const ndjson = matches ? filterLines(lines, matches) : lines;
    if (ndjson.length > 0) await inTime(connection.send({ ...part, index }, ndjson));
    progress.partsDone++;
    progress.deliveredRecords += splitLines(ndjson).length;
  }
  return true;
}

function logError(task: Task, sink: Sink, batch: number, message: string): Cursor["lastError"] {
  logFailure("sink_failed", message, { source: task.source, sink: sink.name, batch });
  return { timeMs: Date.now(), message };
}

function afterFailure(task: Task, sink: Sink, cursor: Cursor, progress: Progress, error: unknown): Cursor {
  const message = redactSecrets(sink, error instanceof Error ? error.message : String(error));
  // A sink that takes some parts on each attempt is only slow, so its backoff does not grow.
  const failuresInRow = progress.partsDone > cursor.partsDone ? 1 : cursor.failuresInRow + 1;
  const askedMs = error instanceof HttpError ? Math.min(error.retryAfterMs, MAX_SINK_BACKOFF_MS) : 0;
  return {
    ...cursor,
    ...progress,
    failures: cursor.failures + 1,
    failuresInRow,
    nextTryMs: Date.now() + Math.max(askedMs, backoffMs(failuresInRow, Math.random())),
    lastError: logError(task, sink, cursor.after + 1, message.slice(0, MAX_ERROR_LENGTH)),
  };
}

/** Sends one batch, and returns the cursor that follows it. */
async function deliver(
  task: Task,
  sink: Sink,
  connection: Connection,
  batch: Batch,
  cursor: Cursor,
  progress: Progress,
) {
  const found = await sendBatch(task, sink, connection, batch, progress);
  const next = { ...cursor, ...progress, after: batch.sequence, partsDone: 0, failuresInRow: 0, nextTryMs: 0 };
  if (found) return { ...next, lastDeliveryMs: Date.now() };
  // R2 is strongly consistent, so waiting would only hold up the batches that are still there.
  const message = `Batch ${batch.sequence} is gone from R2. Let no lifecycle rule cover batches/`;
  const lastError = logError(task, sink, batch.sequence, message);
  return { ...next, lostRecords: cursor.lostRecords + batch.records, lastError };
}

const progressOf = ({ partsDone, deliveredRecords }: Cursor): Progress => ({ partsDone, deliveredRecords });

/**
 * Sends several batches over a connection that confirms only at its end, and returns the cursor that follows them.
 * After a failure it sends just one, so that a server that keeps failing does not get many of them again and again.
 */
async function deliverAndConfirm(task: Task, sink: Sink, connection: Connection, start: Cursor): Promise<Cursor> {
  let cursor = start;
  let bytes = 0;
  for (const batch of task.index().after(start.after, start.failuresInRow > 0 ? 1 : BATCHES_PER_TASK)) {
    cursor = await deliver(task, sink, connection, batch, cursor, progressOf(cursor));
    bytes += batch.bytes;
    if (bytes >= UNCONFIRMED_BYTES) break;
  }
  await inTime(connection.confirm?.() as Promise<void>);
  return cursor;
}

/** Sends a sink its batches in order, until it has them all, fails, or is changed. The caller then aborts `task.signal`. */
export async function deliverBacklog(task: Task, name: string): Promise<void> {
  const sink = task.sinks().find(name) as Sink;
  let connection: Connection | undefined;
  for (let sent = 0; sent < BATCHES_PER_TASK; sent++) {
    const cursor = task.sinks().cursor(name);
    const [batch] = task.index().after(cursor.after, 1);
    if (!batch) return;
    const progress = progressOf(cursor);
    let next: Cursor;
    try {
      connection ??= connectSink(sink, task);
      next = connection.confirm
        ? await deliverAndConfirm(task, sink, connection, cursor)
        : await deliver(task, sink, connection, batch, cursor, progress);
    } catch (error) {
      if (task.signal.aborted) return;
      next = afterFailure(task, sink, cursor, progress, error);
    }
    // If the sink was moved, changed or removed meanwhile, saving this progress would undo that.
    if (task.signal.aborted || task.sinks().cursor(name) !== cursor) return;
    task.sinks().update(name, next);
    if (next.failuresInRow || connection?.confirm) return;
  }
}
