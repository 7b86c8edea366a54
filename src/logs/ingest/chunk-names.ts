import { crc32, deflateRawSync } from "node:zlib";
import { digest } from "../../platform/digest.ts";
import { KB } from "../../platform/units.ts";
import { HASH, NEWLINE } from "../../structures/bytes/ascii.ts";
import type { Chunk } from "../parse/chunks/chunker.ts";
import type { ParsedChunk } from "../parse/parsed-chunk.ts";
import { type ChunkId, chunkId, lengthInKey } from "../source/retries/idempotency-records.ts";

// workerd's zlib looks for the processor's CRC instructions only when it first compresses. They are four times as fast.
deflateRawSync("");

/** 132 bits. */
const NAME_LENGTH = 22;
/** If two chunks' first lines share a hash by chance, that costs only a comparison. */
const OPENING_HASH_LENGTH = 10;
const MAX_OPENING_BYTES = 4 * KB;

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

/** A text up to the end of its first line that is not a comment, since every file of a W3C log has the same comments. */
function throughFirstLine(text: Uint8Array): Uint8Array {
  const start = text.subarray(0, MAX_OPENING_BYTES);
  for (let line = 0; ; ) {
    const next = start.indexOf(NEWLINE, line) + 1;
    if (next === 0 || start[line] !== HASH) return start.subarray(0, next || start.length);
    line = next;
  }
}

export interface NamedChunk {
  id: ChunkId;
  /** The hash of the body up to the chunk's end. */
  content: string;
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

  /** The name of `text` as the body's next chunk. */
  of(text: Uint8Array): NamedChunk {
    const content = digest(this.#content, ...checksumsOf(text));
    const opening = digest(this.#content, throughFirstLine(text)).slice(0, OPENING_HASH_LENGTH);
    return { id: chunkId(opening, text.length, content.slice(0, NAME_LENGTH)), content };
  }

  /** The length of the first of some earlier chunks, given by their keys, that `chunk` begins with. */
  prefixLength({ bytes }: Chunk, keys: string[]): number | undefined {
    return keys
      .map(lengthInKey)
      .find(
        (length, index) => bytes[length - 1] === NEWLINE && this.of(bytes.subarray(0, length)).id.key === keys[index],
      );
  }

  /** Moves on past a chunk. */
  advance({ content }: NamedChunk): void {
    this.#content = content;
  }

  /** Without a key, the same content is taken for a repeat only if it could hardly have happened twice. */
  isRepeatable({ batch, distinctive, dropped, rejections }: ParsedChunk): boolean {
    this.#hasTimes ||= batch.numbers.time.subarray(0, batch.rows).some((timeMs) => timeMs >= 0);
    this.#isDistinctive ||= distinctive;
    if (this.#hasKey || (this.#hasTimes && this.#isDistinctive)) return true;
    // A chunk with no records has no times to go by, and taking it for a repeat loses no record.
    return batch.rows === 0 && (dropped > 0 ? distinctive : rejections.count > 0);
  }
}
