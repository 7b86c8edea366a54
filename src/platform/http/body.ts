import { BODY_PIECE_TIMEOUT_MS, MAX_INFLATED_BYTES } from "../limits/platform.ts";
import { KB, MB, SECOND_MS } from "../units.ts";
import { type Compression, compressionOf, decompress } from "./compression.ts";
import { isProblem, Problem } from "./problem.ts";
import { HEAD_BYTES, type RequestMemory } from "./request-memory.ts";

const PIECE_BYTES = 256 * KB;
const MAX_SPARE_PIECES = 4;
/** Cloudflare refuses longer bodies on most plans, so there is no need to drain more. */
const MAX_DRAINED_BYTES = 100 * MB;
/** Requests without a token are drained too, outside the memory budget, so the pieces are small. */
const DRAINED_PIECE_BYTES = 32 * KB;
/** The bytes of memory that a reader of IDs needs for each byte that it has read, until it reaches its peak. */
const UPLOAD_WEIGHT = 16;

type Pieces = AsyncGenerator<Uint8Array>;

const recyclable = new WeakSet<Uint8Array>();
const sparePieces: Uint8Array<ArrayBuffer>[] = [];

/** Returns a piece to `readPieces` for reuse. That saves zeroing a new buffer, and this one is still in the CPU's cache. */
export function recyclePiece(piece: Uint8Array): void {
  if (recyclable.delete(piece) && sparePieces.length < MAX_SPARE_PIECES)
    sparePieces.push(piece as Uint8Array<ArrayBuffer>);
}

/** The result of a read, or a 408 once it has taken `timeoutMs`. The stream is then cancelled, which frees its buffer. */
async function readInTime<Result>(reader: ReadableStreamBYOBReader, reading: Promise<Result>, timeoutMs: number) {
  const deadlineMs = Date.now() + timeoutMs;
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setInterval(() => {
    if (Date.now() < deadlineMs) return;
    const cause = `The body is arriving too slowly: less than ${PIECE_BYTES / KB} KB in ${timeoutMs / SECOND_MS} seconds.`;
    reject(new Problem(408, `${cause} Send it again, in smaller parts if the connection is slow.`));
    reader.cancel().catch(() => {});
  }, SECOND_MS);
  try {
    return await Promise.race([reading, timeout]);
  } finally {
    clearInterval(timer);
  }
}

/**
 * Reads a stream in large pieces. Its default reader gives 4 KB at a time, which is twenty times slower.
 * `timeoutMs` is for a whole piece, so a sender that trickles is cut off like one that stalls.
 */
export async function* readPieces(stream: ReadableStream | null, pieceBytes = PIECE_BYTES, timeoutMs?: number): Pieces {
  if (!stream) return;
  const reader = stream.getReader({ mode: "byob" });
  try {
    for (;;) {
      const room = (pieceBytes === PIECE_BYTES && sparePieces.pop()) || new Uint8Array(pieceBytes);
      const reading = reader.readAtLeast(pieceBytes, room);
      const { done, value } = await (timeoutMs ? readInTime(reader, reading, timeoutMs) : reading);
      if (value?.length === PIECE_BYTES) recyclable.add(value);
      if (value?.length) yield value;
      if (done) return;
    }
  } finally {
    reader.releaseLock();
  }
}

/** Called after each piece of a compressed body, with the totals so far. It may throw a Problem to stop the body. */
export type OnInflated = (inflatedBytes: number, sentBytes: number) => void;

/** Inflates `pieces` if they are compressed, no faster than the caller reads, and at most to `maxBytes`. */
export async function* inflate(
  pieces: Pieces,
  maxBytes: number,
  contentEncoding?: string | null,
  onInflated?: OnInflated,
): Pieces {
  let compression: Compression | undefined;
  try {
    const first = await pieces.next();
    if (first.done) return;
    let sentBytes = first.value.length;
    async function* rest(): Pieces {
      for await (const piece of pieces) {
        sentBytes += piece.length;
        yield piece;
      }
    }
    async function* plain(): Pieces {
      yield first.value;
      yield* pieces;
    }
    compression = compressionOf(first.value, contentEncoding?.toLowerCase());
    let bytes = 0;
    for await (const piece of compression ? decompress(compression, first.value, rest()) : plain()) {
      bytes += piece.length;
      if (bytes > maxBytes) throw tooLarge(maxBytes);
      if (compression) onInflated?.(bytes, sentBytes);
      yield piece;
    }
  } catch (error) {
    if (isProblem(error)) throw error;
    const what = compression ? `The ${compression} body is cut short or damaged` : "The body is cut short";
    throw new Problem(400, `${what} (${(error as Error).message}). Send the whole of it again.`);
  } finally {
    await pieces.return(undefined);
  }
}

function tooLarge(maxBytes: number): Problem {
  return new Problem(413, `The body holds more than ${maxBytes / MB} MB. Send it in smaller parts.`);
}

/** A request's body in pieces, plain or compressed. It throws 400 if broken, 408 if slow, and 413 past `maxBytes`. */
export function streamBody(request: Request, maxBytes = MAX_INFLATED_BYTES, onInflated?: OnInflated): Pieces {
  const declaredBytes = Number(request.headers.get("content-length"));
  if (declaredBytes > maxBytes) throw tooLarge(maxBytes);
  // A small body should not pay for a large buffer.
  const pieceBytes = declaredBytes > 0 ? Math.min(declaredBytes, PIECE_BYTES) : PIECE_BYTES;
  const pieces = readPieces(request.body, pieceBytes, BODY_PIECE_TIMEOUT_MS);
  return inflate(pieces, maxBytes, request.headers.get("content-encoding"), onInflated);
}

/** The pieces that hold a body's first `HEAD_BYTES`, and whether the body ended before that. */
export async function readHead(pieces: AsyncIterator<Uint8Array>) {
  const head: Uint8Array[] = [];
  let bytes = 0;
  while (bytes < HEAD_BYTES) {
    const { done, value } = await pieces.next();
    if (done) break;
    head.push(value);
    bytes += value.length;
  }
  return { head, bytes, isWhole: bytes < HEAD_BYTES };
}

/** `streamBody` for a reader of IDs that holds at most `peakBytes`. Its memory is allocated as the body arrives. */
export async function* streamUpload(request: Request, memory: RequestMemory, peakBytes: number): Pieces {
  const body = streamBody(request);
  try {
    let { head, bytes, isWhole } = await readHead(body);
    const hold = () =>
      memory.hold(UPLOAD_WEIGHT * bytes, Math.min(peakBytes, isWhole ? UPLOAD_WEIGHT * bytes : peakBytes));
    await hold();
    yield* head.splice(0);
    for await (const piece of body) {
      bytes += piece.length;
      await hold();
      yield piece;
    }
  } finally {
    await body.return(undefined);
  }
}

/** Reads what is left of a refused request. A sender that is cut off mid-upload sees a broken pipe and not the reason. */
export async function drain(request: Request): Promise<void> {
  let bytes = 0;
  try {
    for await (const piece of readPieces(request.body, DRAINED_PIECE_BYTES, BODY_PIECE_TIMEOUT_MS)) {
      bytes += piece.length;
      if (bytes > MAX_DRAINED_BYTES) return;
    }
  } catch {
    // The sender has gone, or something else is reading the body. Either way there is nothing to drain.
  }
}
