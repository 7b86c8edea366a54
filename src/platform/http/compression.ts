import zlib from "node:zlib";
import { MAX_COMPRESSED_FRAMES } from "../limits/platform.ts";
import { compressionBySignature } from "../signatures.ts";
import { KB } from "../units.ts";
import { Problem } from "./problem.ts";

const PIECE_BYTES = 256 * KB;
const SMALLEST_PIECE_BYTES = 16 * KB;
/** A zstd frame declares its own window, which the decoder would allocate: 16 MB covers every level up to 19. */
const ZSTD_WINDOW_LOG_MAX = 24;

const USUAL_RATIO = 10;

/** Log lines repeat so much that the fastest level gets most of what the slower ones would. */
export const gzip = (bytes: Uint8Array): Uint8Array => zlib.gzipSync(bytes, { level: 1, chunkSize: PIECE_BYTES });

/** Each decompressor allocates a piece, so a small body, or one of tiny frames, gets small ones. */
const pieceFor = (expectedBytes: number) => Math.min(Math.max(expectedBytes, SMALLEST_PIECE_BYTES), PIECE_BYTES);

type Options = { chunkSize: number };

const DECOMPRESSORS = {
  gzip: (options: Options) => zlib.createGunzip(options),
  zstd: (options: Options) =>
    zlib.createZstdDecompress({ ...options, params: { [zlib.constants.ZSTD_d_windowLogMax]: ZSTD_WINDOW_LOG_MAX } }),
  zlib: (options: Options) => zlib.createInflate(options),
  deflate: (options: Options) => zlib.createInflateRaw(options),
  brotli: (options: Options) => zlib.createBrotliDecompress(options),
};

export type Compression = keyof typeof DECOMPRESSORS;

/** Shippers leave out or misstate Content-Encoding, so it is used only for formats that have no signature. */
export function compressionOf(first: Uint8Array, declared: string | undefined): Compression | undefined {
  const signed = compressionBySignature(first);
  if (signed) return signed;
  if (declared === "deflate") return "deflate";
  if (declared === "br") return "brotli";
  if (declared === "snappy") throw new Problem(415, "Snappy is not supported. Compress with gzip or zstd.");
  return undefined;
}

/** Writes a piece at a time, each once the last is used up. Returns any bytes that follow the end of the frame. */
async function feed(decompressor: zlib.Gunzip, first: Uint8Array, rest: AsyncIterator<Uint8Array>) {
  let fedBytes = 0;
  for (let piece: Uint8Array | undefined = first; piece && !decompressor.destroyed; piece = (await rest.next()).value) {
    fedBytes += piece.length;
    await new Promise((resolve) => decompressor.write(piece, resolve));
    if (decompressor.bytesWritten < fedBytes) return piece.subarray(decompressor.bytesWritten - fedBytes);
  }
  decompressor.end();
  return undefined;
}

/**
 * Decompresses every frame of a body. Except for gzip, a decompressor stops after the first and says nothing of the
 * rest, so the rest goes to a new one.
 */
export async function* decompress(
  compression: Compression,
  first: Uint8Array,
  rest: AsyncIterator<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  let next: Uint8Array | undefined = first;
  let chunkSize = pieceFor(USUAL_RATIO * first.length);
  for (let frames = 1; next; frames++) {
    if (frames > MAX_COMPRESSED_FRAMES) {
      throw new Problem(413, `The body joins more than ${MAX_COMPRESSED_FRAMES} frames. Compress it as one.`);
    }
    const decompressor = DECOMPRESSORS[compression]({ chunkSize });
    const feeding: Promise<Uint8Array | undefined> = feed(decompressor, next, rest).catch((error) => {
      decompressor.destroy(error);
      return undefined;
    });
    let frameBytes = 0;
    for await (const piece of decompressor) {
      frameBytes += piece.length;
      yield piece;
    }
    chunkSize = pieceFor(2 * frameBytes);
    next = await feeding;
  }
}
