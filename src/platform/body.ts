import { Buffer } from "node:buffer";
import { pipeline, Readable, type Transform } from "node:stream";
import zlib from "node:zlib";
import { MAX_INFLATED_BYTES, MAX_JSON_BODY_BYTES } from "./limits/platform.ts";
import { isProblem, Problem } from "./problem.ts";
import { KB, MB } from "./units.ts";

const PIECE_BYTES = 256 * KB;
/** Cloudflare refuses longer bodies on most plans, so a sender cannot be waiting to finish one. */
const MAX_DRAINED_BYTES = 100 * MB;
/** A zstd frame declares its own window, which the decoder would allocate: 16 MB covers every level up to 19. */
const ZSTD_WINDOW_LOG_MAX = 24;

type Pieces = AsyncGenerator<Uint8Array>;

/** Reads a stream in large pieces. Its default reader gives 4 KB at a time, which is twenty times slower. */
export async function* readPieces(stream: ReadableStream | null, pieceBytes = PIECE_BYTES): Pieces {
  if (!stream) return;
  const reader = stream.getReader({ mode: "byob" });
  try {
    for (;;) {
      const { done, value } = await reader.readAtLeast(pieceBytes, new Uint8Array(pieceBytes));
      if (value?.length) yield value;
      if (done) return;
    }
  } finally {
    reader.releaseLock();
  }
}

function decompressorFor(first: Uint8Array, declared: string | undefined): [name: string, Transform] | undefined {
  const options = { chunkSize: PIECE_BYTES };
  const startsWith = (...magic: number[]) => magic.every((byte, index) => first[index] === byte);
  // Shippers leave out or misstate Content-Encoding, so it is asked only about formats that have no signature.
  if (startsWith(0x1f, 0x8b)) return ["gzip", zlib.createGunzip(options)];
  if (startsWith(0x28, 0xb5, 0x2f, 0xfd)) {
    const params = { [zlib.constants.ZSTD_d_windowLogMax]: ZSTD_WINDOW_LOG_MAX };
    return ["zstd", zlib.createZstdDecompress({ ...options, params })];
  }
  if ([0x01, 0x5e, 0x9c, 0xda].some((level) => startsWith(0x78, level)))
    return ["deflate", zlib.createInflate(options)];
  if (declared === "deflate") return ["deflate", zlib.createInflateRaw(options)];
  if (declared === "br") return ["brotli", zlib.createBrotliDecompress(options)];
  if (declared === "snappy") throw new Problem(415, "Snappy is not supported. Compress with gzip or zstd.");
  return undefined;
}

/** Inflates `pieces` if they are compressed, no faster than the caller reads, and at most to `maxBytes`. */
export async function* inflate(pieces: Pieces, maxBytes: number, contentEncoding?: string | null): Pieces {
  let compression: string | undefined;
  try {
    const first = await pieces.next();
    if (first.done) return;
    async function* all(): Pieces {
      yield first.value;
      yield* pieces;
    }
    let output: AsyncIterable<Uint8Array> = all();
    const decompressor = decompressorFor(first.value, contentEncoding?.toLowerCase());
    if (decompressor) {
      compression = decompressor[0];
      // Failures reach the loop below through the last stream.
      output = pipeline(Readable.from(output, { highWaterMark: 1 }), decompressor[1], () => {});
    }
    let bytes = 0;
    for await (const piece of output) {
      bytes += piece.length;
      if (bytes > maxBytes) throw tooLarge(maxBytes);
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

/** A request's body in pieces, plain or compressed. A broken body throws 400, and one past `maxBytes` 413. */
export function streamBody(request: Request, maxBytes = MAX_INFLATED_BYTES): Pieces {
  const declaredBytes = Number(request.headers.get("content-length"));
  if (declaredBytes > maxBytes) throw tooLarge(maxBytes);
  // A small body should not pay for a large buffer.
  const pieceBytes = declaredBytes > 0 ? Math.min(declaredBytes, PIECE_BYTES) : PIECE_BYTES;
  return inflate(readPieces(request.body, pieceBytes), maxBytes, request.headers.get("content-encoding"));
}

export async function collect(pieces: Pieces): Promise<Uint8Array> {
  const all = await Array.fromAsync(pieces);
  return all.length === 1 ? all[0] : Buffer.concat(all);
}

export async function readJson(request: Request): Promise<unknown> {
  const text = new TextDecoder().decode(await collect(streamBody(request, MAX_JSON_BODY_BYTES)));
  try {
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch (error) {
    throw new Problem(400, `The body is not JSON: ${(error as Error).message}`);
  }
}

/** Reads what is left of a refused request. A sender that is cut off mid-upload sees a broken pipe and not the reason. */
export async function drain(request: Request): Promise<void> {
  let bytes = 0;
  try {
    for await (const piece of readPieces(request.body)) {
      bytes += piece.length;
      if (bytes > MAX_DRAINED_BYTES) return;
    }
  } catch {
    // The sender has gone, or the body is in other hands: there is nobody to spare.
  }
}
