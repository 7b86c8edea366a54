import { gzipSync } from "node:zlib";
import { Problem } from "../../../platform/http/problem.ts";
import { callObject } from "../../../platform/objects/call.ts";
import { deleteKeys } from "../../../platform/storage/r2.ts";
import { KB } from "../../../platform/units.ts";

/** The `v1` names the format: gzipped NDJSON of the product's own records. */
const batchFolder = (source: string) => `batches/v1/${source}/`;

export const batchKey = (source: string, batchId: string) => `${batchFolder(source)}${batchId}.ndjson.gz`;

/** Deletes a source's batches a page at a time, since their list may not fit in memory. */
export async function deleteBatches(bucket: R2Bucket, source: string): Promise<void> {
  for (let more = true; more; ) {
    const { objects, truncated } = await bucket.list({ prefix: batchFolder(source) });
    await deleteKeys(
      bucket,
      objects.map(({ key }) => key),
    );
    more = truncated;
  }
}

/** Log lines repeat so much that the fastest level gets most of what the slower ones would. */
export const gzip = (bytes: Uint8Array): Uint8Array => gzipSync(bytes, { level: 1, chunkSize: 256 * KB });

/** A chunk's NDJSON as the log stores it. It is a tenth of the size, so it is made before anything is waited for. */
export interface PackedBatch {
  gzipped: Uint8Array;
  /** Before compression. */
  bytes: number;
}

export const packBatch = (ndjson: Uint8Array): PackedBatch => ({ gzipped: gzip(ndjson), bytes: ndjson.length });

interface NewBatch extends PackedBatch {
  /** The chunk's name, the same on every try. */
  id: string;
  records: number;
  arrivedMs: number;
}

/**
 * Adds a batch to a source's log, once however often it is tried. Throws 429 at the backlog's cap.
 * The Source hears of the upload first, so that it can delete an object whose commit never comes.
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
  if (outcome === "lapsed") throw new Problem(503, "The batch took too long to store. Send it again.");
}
