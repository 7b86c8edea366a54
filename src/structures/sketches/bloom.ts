const BITS_PER_KEY = 10;
const BLOCK_WORDS = 4;

/** The two bits that `hash` picks in one word of a block. */
const bitPair = (hash: number) => (1 << (hash & 31)) | (1 << ((hash >>> 5) & 31));

/**
 * A blocked Bloom filter over keys that are already hashed into two independent 32-bit words.
 * It never denies a key that was added, and admits under 2% of others while it holds no more keys than it was made for.
 * It takes 10 bits a key, and a test reads 16 adjacent bytes. `words` is both its working and its stored form.
 */
export class BloomFilter {
  readonly #blocksPerHash: number;

  constructor(readonly words: Int32Array) {
    this.#blocksPerHash = words.length / BLOCK_WORDS / 2 ** 32;
  }

  static bytesFor(keys: number): number {
    return Math.max(1, Math.ceil((keys * BITS_PER_KEY) / (32 * BLOCK_WORDS))) * BLOCK_WORDS * 4;
  }

  static forKeys(keys: number): BloomFilter {
    return new BloomFilter(new Int32Array(BloomFilter.bytesFor(keys) / 4));
  }

  add(first: number, second: number): void {
    const { words } = this;
    const block = (((first >>> 0) * this.#blocksPerHash) | 0) * BLOCK_WORDS;
    words[block] |= bitPair(second);
    words[block + 1] |= bitPair(second >>> 10);
    words[block + 2] |= bitPair(second >>> 20);
    words[block + 3] |= bitPair(first);
  }

  /** A word of the block that `mayHave` will read. Reading many in a row lets their waits for memory overlap. */
  prefetch(first: number): number {
    return this.words[(((first >>> 0) * this.#blocksPerHash) | 0) * BLOCK_WORDS];
  }

  mayHave(first: number, second: number): boolean {
    const { words } = this;
    const block = (((first >>> 0) * this.#blocksPerHash) | 0) * BLOCK_WORDS;
    const missing =
      (bitPair(second) & ~words[block]) |
      (bitPair(second >>> 10) & ~words[block + 1]) |
      (bitPair(second >>> 20) & ~words[block + 2]) |
      (bitPair(first) & ~words[block + 3]);
    return missing === 0;
  }
}
