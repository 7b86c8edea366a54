const ROUNDS = 12;
const BLOCK_BYTES = 16;

/** Multiplies a 128-bit key by x in the field that Chaskey derives its subkeys in. */
function doubled(key: Int32Array): Int32Array {
  return key.map((word, index) => (word << 1) ^ (index === 0 ? (key[3] >> 31) & 0x87 : key[index - 1] >>> 31));
}

/** A little-endian word of a message that is followed by a one and then zeros. */
function paddedWord(bytes: Uint8Array, at: number, end: number): number {
  if (at + 4 <= end) return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
  if (at > end) return 0;
  let word = 1;
  for (let index = end - 1; index >= at; index--) word = (word << 8) | bytes[index];
  return word;
}

/**
 * Chaskey-12 (ISO/IEC 29192-6), a keyed 128-bit hash. It works on 32-bit words, which JavaScript is quick at: the
 * runtime's own hashes cost more to call than a whole lookup may take.
 */
export class Chaskey {
  readonly #key: Int32Array;
  readonly #wholeBlockKey: Int32Array;
  readonly #paddedBlockKey: Int32Array;

  constructor(key: Uint8Array) {
    this.#key = new Int32Array(Uint8Array.from(key).buffer);
    this.#wholeBlockKey = doubled(this.#key);
    this.#paddedBlockKey = doubled(this.#wholeBlockKey);
  }

  /** Hashes `bytes` from `start` to `end` into four words of `out`, from `outAt` on. */
  hash(bytes: Uint8Array, start: number, end: number, out: Uint32Array, outAt: number): void {
    const last = end > start && (end - start) % BLOCK_BYTES === 0 ? this.#wholeBlockKey : this.#paddedBlockKey;
    let a = this.#key[0];
    let b = this.#key[1];
    let c = this.#key[2];
    let d = this.#key[3];
    let at = start;
    do {
      a ^= paddedWord(bytes, at, end);
      b ^= paddedWord(bytes, at + 4, end);
      c ^= paddedWord(bytes, at + 8, end);
      d ^= paddedWord(bytes, at + 12, end);
      at += BLOCK_BYTES;
      if (at >= end) {
        a ^= last[0];
        b ^= last[1];
        c ^= last[2];
        d ^= last[3];
      }
      for (let round = 0; round < ROUNDS; round++) {
        a = (a + b) | 0;
        b = ((b << 5) | (b >>> 27)) ^ a;
        c = (c + d) | 0;
        d = ((d << 8) | (d >>> 24)) ^ c;
        a = (((a << 16) | (a >>> 16)) + d) | 0;
        d = ((d << 13) | (d >>> 19)) ^ a;
        c = (c + b) | 0;
        b = ((b << 7) | (b >>> 25)) ^ c;
        c = (c << 16) | (c >>> 16);
      }
    } while (at < end);
    out[outAt] = a ^ last[0];
    out[outAt + 1] = b ^ last[1];
    out[outAt + 2] = c ^ last[2];
    out[outAt + 3] = d ^ last[3];
  }
}
