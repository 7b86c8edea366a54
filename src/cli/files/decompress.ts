import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { Decompress } from "fzstd";
import { compressionBySignature } from "../../platform/signatures.ts";
import { KB, MB } from "../../platform/units.ts";
import { UsageError } from "../output.ts";

type Pieces = AsyncIterable<Uint8Array>;

/** The zstd decoder inflates all that it is given at once, so it is given little at a time. */
const ZSTD_STEP_BYTES = 4 * KB;

/** Node has zstd only from release 22.15. */
async function* unzstd(pieces: Pieces): AsyncGenerator<Uint8Array> {
  const blocks: Uint8Array[] = [];
  const decoder = new Decompress((block) => block.length > 0 && blocks.push(block));
  for await (const piece of pieces) {
    for (let start = 0; start < piece.length; start += ZSTD_STEP_BYTES) {
      decoder.push(piece.subarray(start, start + ZSTD_STEP_BYTES));
      yield* blocks.splice(0);
    }
  }
  decoder.push(new Uint8Array(), true);
  yield* blocks;
}

const DECOMPRESSORS = {
  gzip: (pieces: Pieces): Pieces => pipeline(pieces, createGunzip({ chunkSize: MB }), () => {}),
  zstd: unzstd,
};

export function compressionOf(head: Uint8Array): keyof typeof DECOMPRESSORS | undefined {
  const compression = compressionBySignature(head);
  return compression === "zlib" ? undefined : compression;
}

/** Inflates gzip and zstd, or `only` one, and passes anything else through. */
export async function* decompressed(
  pieces: AsyncIterableIterator<Uint8Array>,
  name: string,
  only?: "gzip",
): AsyncGenerator<Uint8Array> {
  const first = await pieces.next();
  if (first.done) return;
  async function* all() {
    yield first.value;
    yield* pieces;
  }
  const compression = compressionOf(first.value);
  if (!compression || (only && compression !== only)) return yield* all();
  try {
    yield* DECOMPRESSORS[compression](all());
  } catch (error) {
    throw new UsageError(`${name} is cut short or damaged (${(error as Error).message}).`);
  }
}
