import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { compressionBySignature } from "../../platform/signatures.ts";
import { MB } from "../../platform/units.ts";
import { UsageError } from "../output.ts";
import { unzstd } from "./zstd.ts";

type Pieces = AsyncIterable<Uint8Array>;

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
