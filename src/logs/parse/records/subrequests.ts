import type { RecordBatch } from "./batch.ts";

/**
 * What marks a line as no visitor's request. Logpush logs a Worker's own calls beside the request that caused them. S3 logs
 * its own housekeeping, each key of a batch delete, and the reading half of a copy.
 */
const SUBREQUEST = /^(true|edgeWorker|[\da-f]{16}|S3\.|BATCH\.|REST\.COPY\.\w+_GET$)/;

/** Drops such lines, with which one request would count several times. */
export function dropSubrequests(batch: RecordBatch): void {
  const isSubrequest = batch.text.get("subrequest")?.memoized((value) => SUBREQUEST.test(value));
  if (isSubrequest) batch.filter((row) => !isSubrequest(row));
}
