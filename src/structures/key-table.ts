import { keepShape } from "./shapes.ts";
import { type VarintReader, type VarintWriter, viewOf } from "./varint.ts";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

// Keys come from strangers, who could craft collisions for a hash that they know. No result depends on the seed.
const SEED = (Math.random() * 2 ** 32) | 0;

/** Integers per key in `#keys`: where its words start, its length in bytes, and its hash. */
const STRIDE = 3;

function mixWord(hash: number, word: number): number {
  const spread = Math.imul(word, 0xcc9e2d51);
  const mixed = hash ^ Math.imul((spread << 15) | (spread >>> 17), 0x1b873593);
  return (Math.imul((mixed << 13) | (mixed >>> 19), 5) + 0xe6546b64) | 0;
}

function grown(array: Int32Array, length: number): Int32Array<ArrayBuffer> {
  const larger = new Int32Array(Math.max(length, 2 * array.length));
  larger.set(array);
  return larger;
}

/**
 * Gives each distinct byte string a small integer, counting up from 0, without ever making a JavaScript string.
 * Keys are copied, compared and hashed four bytes at a time.
 * Memory: a key's bytes rounded up to four, and about 28 bytes beside them.
 */
export class KeyTable {
  size = 0;
  /** Every key's bytes, padded with zeros to whole words. Valid until the next key is added. */
  bytes: Uint8Array;
  #view: DataView;
  #words: Int32Array;
  #wordCount = 0;
  #keys: Int32Array;
  /** Open addressing, at most half full: a key's number plus one, or 0. */
  #slots: Int32Array;

  constructor(expectedKeys = 8, expectedBytes = 16 * expectedKeys) {
    this.#words = new Int32Array((expectedBytes >> 2) + 1);
    this.bytes = new Uint8Array(this.#words.buffer);
    this.#view = viewOf(this.bytes);
    this.#keys = new Int32Array(STRIDE * expectedKeys);
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * expectedKeys + 2)));
  }

  /** The number of the key at `start` to `end` of `source`, which is added if it is new. */
  intern(source: DataView, start: number, end: number): number {
    return this.#place(end - start, this.#stage(source, start, end, SEED), true);
  }

  /** Like `intern`, but gives -1 for a new key and does not add it. */
  find(source: DataView, start: number, end: number): number {
    return this.#place(end - start, this.#stage(source, start, end, SEED), false);
  }

  internText(text: string): number {
    const bytes = encoder.encode(text);
    return this.intern(viewOf(bytes), 0, bytes.length);
  }

  /** Interns another table's key, without hashing it again. */
  internFrom(other: KeyTable, id: number): number {
    const length = other.length(id);
    this.#reserve(length);
    const from = other.#words;
    const to = this.#words;
    const first = other.#keys[STRIDE * id];
    for (let word = 0, free = this.#wordCount; word < (length + 3) >> 2; word++) to[free + word] = from[first + word];
    return this.#place(length, other.#keys[STRIDE * id + 2], true);
  }

  /** Interns a key that `write` wrote. */
  read(reader: VarintReader): number {
    const length = reader.uint();
    reader.position += length;
    return this.intern(reader.view, reader.position - length, reader.position);
  }

  write(id: number, writer: VarintWriter): void {
    writer.uint(this.length(id));
    this.copy(id, writer);
  }

  /** Appends a key's bytes alone. */
  copy(id: number, writer: VarintWriter): void {
    const length = this.length(id);
    writer.reserve(length + 3);
    const { view, length: at } = writer;
    const words = this.#words;
    for (let done = 0, word = this.#keys[STRIDE * id]; done < length; done += 4)
      view.setInt32(at + done, words[word++], true);
    writer.length = at + length;
  }

  /** Where a key lies in `bytes`. */
  start(id: number): number {
    return this.#keys[STRIDE * id] << 2;
  }

  length(id: number): number {
    return this.#keys[STRIDE * id + 1];
  }

  text(id: number): string {
    return decoder.decode(this.bytes.subarray(this.start(id), this.start(id) + this.length(id)));
  }

  isAscii(id: number): boolean {
    const words = this.#words;
    let bits = 0;
    for (let word = this.#keys[STRIDE * id], end = word + ((this.length(id) + 3) >> 2); word < end; word++)
      bits |= words[word];
    return (bits & 0x80808080) === 0;
  }

  /** A hash that is the same in every process and every release, so it may be stored. */
  stableHash(id: number): number {
    return this.#stage(this.#view, this.start(id), this.start(id) + this.length(id), 0) >>> 0;
  }

  /** Keeps only `ids`, which must ascend, and numbers them from 0. */
  retain(ids: Int32Array): void {
    const keys = this.#keys;
    const words = this.#words;
    let free = 0;
    for (let kept = 0; kept < ids.length; kept++) {
      const from = STRIDE * ids[kept];
      const first = keys[from];
      const length = keys[from + 1];
      keys[STRIDE * kept] = free;
      keys[STRIDE * kept + 1] = length;
      keys[STRIDE * kept + 2] = keys[from + 2];
      for (let word = first, end = first + ((length + 3) >> 2); word < end; word++) words[free++] = words[word];
    }
    this.size = ids.length;
    this.#wordCount = free;
    this.#index(this.#slots.fill(0));
  }

  #reserve(length: number): void {
    const needed = this.#wordCount + (length >> 2) + 1;
    if (needed > this.#words.length) this.#growWords(needed);
  }

  #growWords(needed: number): void {
    this.#words = grown(this.#words, needed);
    this.bytes = new Uint8Array(this.#words.buffer);
    this.#view = viewOf(this.bytes);
  }

  /** Copies a key behind the last one, where it stays if it proves new, and hashes it on the way. */
  #stage(source: DataView, start: number, end: number, seed: number): number {
    this.#reserve(end - start);
    const words = this.#words;
    let free = this.#wordCount;
    let hash = end - start;
    let at = start;
    for (; at + 4 <= end; at += 4) {
      const word = source.getInt32(at, true);
      words[free++] = word;
      hash = mixWord(hash, word ^ seed);
    }
    if (at < end) {
      let word = 0;
      if (end >= 4) word = source.getInt32(end - 4, true) >>> (8 * (at + 4 - end));
      else for (let last = end - 1; last >= at; last--) word = (word << 8) | source.getUint8(last);
      words[free] = word;
      hash = mixWord(hash, word ^ seed);
    }
    hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
    return hash ^ (hash >>> 16);
  }

  /** Looks up the staged key. */
  #place(length: number, hash: number, add: boolean): number {
    const slots = this.#slots;
    const keys = this.#keys;
    const words = this.#words;
    const staged = this.#wordCount;
    const wordCount = (length + 3) >> 2;
    const mask = slots.length - 1;
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const id = slots[slot] - 1;
      if (id < 0) return add ? this.#add(slot, length, hash) : -1;
      if (keys[STRIDE * id + 2] !== hash || keys[STRIDE * id + 1] !== length) continue;
      const first = keys[STRIDE * id];
      let same = 0;
      while (same < wordCount && words[first + same] === words[staged + same]) same++;
      if (same === wordCount) return id;
    }
  }

  #add(slot: number, length: number, hash: number): number {
    const id = this.size++;
    if (STRIDE * this.size > this.#keys.length) this.#keys = grown(this.#keys, STRIDE * this.size);
    const keys = this.#keys;
    keys[STRIDE * id] = this.#wordCount;
    keys[STRIDE * id + 1] = length;
    keys[STRIDE * id + 2] = hash;
    this.#wordCount += (length + 3) >> 2;
    this.#slots[slot] = id + 1;
    if (2 * this.size >= this.#slots.length) this.#index(new Int32Array(4 * this.#slots.length));
    return id;
  }

  #index(slots: Int32Array): void {
    const keys = this.#keys;
    const mask = slots.length - 1;
    for (let id = 0; id < this.size; id++) {
      let slot = keys[STRIDE * id + 2] & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = id + 1;
    }
    this.#slots = slots;
  }
}

keepShape(new KeyTable());
