import { crc32 } from "node:zlib";
import type { Chunk } from "../logs/chunks.ts";
import type { ParsedChunk } from "../logs/parse.ts";
import { digest } from "../platform/digest.ts";
import { KB } from "../platform/units.ts";

/** 132 bits. */
const NAME_LENGTH = 22;

/** Texts up to this long are hashed whole. */
const SLICE_BYTES = 64 * KB;

/**
 * Stands in for a text in a hash, which would take a tenth of all the time if it read every byte: the first and last
 * slice, and a CRC of each. Two texts give the same only if they begin and end alike, and each slice in which they differ
 * has the same CRC by a chance of 2^-32.
 */
function checksumsOf(text: Uint8Array): Uint8Array[] {
  if (text.length <= SLICE_BYTES) return [text];
  const sums = Uint32Array.from({ length: Math.ceil(text.length / SLICE_BYTES) }, (_, slice) =>
    crc32(text.subarray(slice * SLICE_BYTES, (slice + 1) * SLICE_BYTES)),
  );
  return [text.subarray(0, SLICE_BYTES), text.subarray(-SLICE_BYTES), new Uint8Array(sums.buffer)];
}

/**
 * Names a body's chunks in turn, so that a chunk that is sent again has the same name. The content is part of the name
 * even beside a key: a key that is used again for other lines must not make them vanish.
 */
export class ChunkNames {
  #content: string;
  #hasTimes = false;
  #isDistinctive = false;
  readonly #hasKey: boolean;

  constructor({ source, domain, key }: { source: string; domain?: string; key?: string }) {
    this.#content = digest(JSON.stringify([source, domain, key]));
    this.#hasKey = key !== undefined;
  }

  /** Without a key, the same content is taken for a repeat only if it could hardly have happened twice. */
  next({ bytes }: Chunk, { length, batch, distinctive }: ParsedChunk): { name: string; isRepeatable: boolean } {
    this.#content = digest(this.#content, ...checksumsOf(bytes.subarray(0, length)));
    this.#hasTimes ||= batch.numbers.time.subarray(0, batch.rows).some((timeMs) => timeMs >= 0);
    this.#isDistinctive ||= distinctive;
    const isRepeatable = this.#hasKey || (this.#hasTimes && this.#isDistinctive);
    return { name: this.#content.slice(0, NAME_LENGTH), isRepeatable };
  }
}
