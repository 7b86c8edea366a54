import type { Chunk } from "../logs/chunks.ts";
import type { ParsedChunk } from "../logs/parse.ts";
import { digest } from "../platform/digest.ts";

/** 132 bits. */
const NAME_LENGTH = 22;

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
    this.#content = digest(this.#content, bytes.subarray(0, length));
    this.#hasTimes ||= batch.numbers.time.subarray(0, batch.rows).some((timeMs) => timeMs >= 0);
    this.#isDistinctive ||= distinctive;
    const isRepeatable = this.#hasKey || (this.#hasTimes && this.#isDistinctive);
    return { name: this.#content.slice(0, NAME_LENGTH), isRepeatable };
  }
}
