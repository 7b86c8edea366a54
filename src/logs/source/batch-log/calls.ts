import { gzip } from "../../../platform/http/compression.ts";
import { Problem } from "../../../platform/http/problem.ts";
import { callObject } from "../../../platform/objects/call.ts";
import { batchKey } from "./batch-log.ts";

/** A chunk's NDJSON as the log stores it. Pack it before any `await`, so that only the compressed bytes are held meanwhile. */
export interface PackedBatch {
  gzipped: Uint8Array;
  /** Before compression. */
  bytes: number;
}

export const packBatch = (ndjson: Uint8Array): PackedBatch => ({ gzipped: gzip(ndjson), bytes: ndjson.length });

interface NewBatch extends PackedBatch {
  /** The chunk's name, the same on every attempt. */
  id: string;
  records: number;
  arrivedMs: number;
}

/**
 * Adds a batch to a source's log, only once however often it is sent. Throws 429 at the backlog's cap.
 * The batch is opened before the upload, so that the Source can delete an R2 object whose commit never comes.
 */
export async function appendBatch(
  env: Env,
  source: string,
  { id: chunk, gzipped, bytes, records, arrivedMs }: NewBatch,
) {
  if (records === 0) return;
  const id = await callObject(env.SOURCE, source, (stub) => stub.openBatch(chunk, bytes));
  if (id === null) return;
  await env.BUCKET.put(batchKey(source, id), gzipped);
  const facts = { arrivedMs, records, bytes };
  const outcome = await callObject(env.SOURCE, source, (stub) => stub.commitBatch(chunk, id, facts));
  if (outcome === "kept") return;
  await env.BUCKET.delete(batchKey(source, id));
  if (outcome === "expired") throw new Problem(503, "The batch took too long to store. Send it again.");
}
