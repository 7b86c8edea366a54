import { Buffer } from "node:buffer";
import { keepShape } from "./shapes.ts";
import { type VarintReader, VarintWriter, viewOf } from "./varint.ts";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

// Keys come from strangers, who could craft collisions for a hash that they know. No result depends on these.
const secret = () => (Math.random() * 2 ** 32) | 0x10001;
const LOW_FACTOR = secret();
const HIGH_FACTOR = secret();
const CHAIN_FACTOR = secret();

/** A key's words follow its number, its hash and its length. */
const HEADER_WORDS = 3;
const NUMBER_BEFORE = 3;
const HASH_BEFORE = 2;
const LENGTH_BEFORE = 1;

/** The last pair of words holds the 0 to 7 bytes that fill no pair, and zeros. */
const wordsFor = (length: number) => 2 * (length >> 3) + 2;

const rotated = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits));

function mixed(hash: number, low: number, high: number): number {
  const both = rotated(Math.imul(low, LOW_FACTOR), 16) ^ rotated(Math.imul(high, HIGH_FACTOR), 8);
  return rotated(Math.imul((hash + both) | 0, CHAIN_FACTOR), 15);
}

const lastBytes = new DataView(new ArrayBuffer(8));

/** For a key so near its buffer's end that a pair of words cannot be read there. */
function copyOfLastBytes(source: DataView, start: number, end: number): DataView {
  for (let at = start; at < end; at++) lastBytes.setUint8(at - start, source.getUint8(at));
  return lastBytes;
}

const oneRange = new Int32Array(2);
const oneId = new Int32Array(1);
const oneText = new VarintWriter();

/**
 * Gives each distinct byte string a small integer, counting up from 0, without ever making a JavaScript string.
 * Memory: a key's bytes and about 32 beside them.
 */
export class KeyTable {
  size = 0;
  /** Every key, each behind a header. Valid until the next key is added. */
  bytes: Uint8Array;
  #words: Int32Array;
  #wordCount = 0;
  #view: DataView | undefined;
  /** By number, where a key's words start. */
  #firsts: Int32Array;
  /** The same by open addressing, at most half full. */
  #slots: Int32Array;

  constructor(expectedKeys = 8, expectedBytes = 16 * expectedKeys) {
    this.#words = new Int32Array((expectedBytes >> 2) + (HEADER_WORDS + 1) * expectedKeys);
    this.bytes = new Uint8Array(this.#words.buffer);
    this.#firsts = new Int32Array(expectedKeys);
    this.#slots = new Int32Array(2 << (32 - Math.clz32(Math.max(1, expectedKeys - 1))));
  }

  /** The number of the key at `start` to `end` of `source`, which is added if it is new. */
  intern(source: DataView, start: number, end: number): number {
    return this.#placeOne(source, start, end, true);
  }

  /** Like `intern`, but gives -1 for a new key and does not add it. */
  find(source: DataView, start: number, end: number): number {
    return this.#placeOne(source, start, end, false);
  }

  /** `intern` for `count` keys, given as pairs of a start and an end. Their numbers go to `ids`, from `idsAt` on. */
  internAll(source: DataView, ranges: Int32Array, count: number, ids: Int32Array, idsAt: number): void {
    this.#place(source, ranges, count, ids, idsAt, true);
  }

  internText(text: string): number {
    // A character takes at most three bytes for each of its UTF-16 units.
    oneText.reserve(3 * text.length);
    return this.intern(oneText.view, 0, encoder.encodeInto(text, oneText.bytes).written);
  }

  internFrom(other: KeyTable, id: number): number {
    return this.intern(other.view, other.start(id), other.start(id) + other.length(id));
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
    const words = this.#words;
    const first = this.#firsts[id];
    writer.reserve(words[first - LENGTH_BEFORE] + 8);
    const { view, length: start } = writer;
    writer.length += words[first - LENGTH_BEFORE];
    for (let at = start, word = first, end = writer.length; at < end; at += 8, word += 2) {
      view.setInt32(at, words[word], true);
      view.setInt32(at + 4, words[word + 1], true);
    }
  }

  /** The same memory as `bytes`. */
  get view(): DataView {
    this.#view ??= viewOf(this.bytes);
    return this.#view;
  }

  /** Where a key lies in `bytes`. */
  start(id: number): number {
    return this.#firsts[id] << 2;
  }

  length(id: number): number {
    return this.#words[this.#firsts[id] - LENGTH_BEFORE];
  }

  text(id: number): string {
    return decoder.decode(this.bytes.subarray(this.start(id), this.start(id) + this.length(id)));
  }

  /** Every key's text, by number. A call to the decoder costs more than a short key does, so ASCII keys share one. */
  texts(): string[] {
    const all = Buffer.from(this.bytes.buffer, 0, 4 * this.#wordCount).toString("latin1");
    return Array.from({ length: this.size }, (_, id) =>
      this.isAscii(id) ? all.slice(this.start(id), this.start(id) + this.length(id)) : this.text(id),
    );
  }

  isAscii(id: number): boolean {
    const words = this.#words;
    let bits = 0;
    for (let word = this.#firsts[id], end = word + wordsFor(words[word - LENGTH_BEFORE]); word < end; word += 2)
      bits |= words[word] | words[word + 1];
    return (bits & 0x80808080) === 0;
  }

  /** A hash that is the same in every process and every release, so it may be stored. It takes MurmurHash3's steps. */
  stableHash(id: number): number {
    const words = this.#words;
    let hash = this.length(id);
    for (let word = this.#firsts[id], end = word + ((hash + 3) >> 2); word < end; word++) {
      const spread = Math.imul(rotated(Math.imul(words[word], 0xcc9e2d51), 15), 0x1b873593);
      hash = (Math.imul(rotated(hash ^ spread, 13), 5) + 0xe6546b64) | 0;
    }
    hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
    return (hash ^ (hash >>> 16)) >>> 0;
  }

  /** Keeps only `ids`, which must ascend, and numbers them from 0. */
  retain(ids: Int32Array): void {
    const firsts = this.#firsts;
    const words = this.#words;
    let free = 0;
    for (let kept = 0; kept < ids.length; kept++) {
      const first = firsts[ids[kept]];
      const end = first + wordsFor(words[first - LENGTH_BEFORE]);
      firsts[kept] = free + HEADER_WORDS;
      words[free++] = kept;
      for (let word = first - HASH_BEFORE; word < end; word++) words[free++] = words[word];
    }
    this.size = ids.length;
    this.#wordCount = free;
    this.#index(this.#slots.fill(0));
  }

  #placeOne(source: DataView, start: number, end: number, add: boolean): number {
    oneRange[0] = start;
    oneRange[1] = end;
    this.#place(source, oneRange, 1, oneId, 0, add);
    return oneId[0];
  }

  /**
   * One loop for many keys, with no call in it: V8 checks an array afresh in each call that touches it, and boxes a
   * hash that is passed to one, which together cost more than looking up a short key.
   */
  #place(source: DataView, ranges: Int32Array, count: number, ids: Int32Array, idsAt: number, add: boolean): void {
    const lastPairAt = source.byteLength - 8;
    for (let index = 0; index < count; ) {
      const words = this.#words;
      const firsts = this.#firsts;
      const slots = this.#slots;
      const mask = slots.length - 1;
      const shift = Math.clz32(mask);
      let missingWords = 0;
      for (; index < count; index++) {
        const start = ranges[2 * index];
        const length = ranges[2 * index + 1] - start;
        const restAt = start + (length & ~7);
        let hash = length;
        for (let at = start; at < restAt; at += 8)
          hash = mixed(hash, source.getInt32(at, true), source.getInt32(at + 4, true));
        let low: number;
        let high: number;
        if (restAt <= lastPairAt) {
          low = source.getInt32(restAt, true);
          high = source.getInt32(restAt + 4, true);
        } else {
          low = copyOfLastBytes(source, restAt, start + length).getInt32(0, true);
          high = lastBytes.getInt32(4, true);
        }
        const fillsLow = (length << 29) >> 31;
        const partial = ~(-1 << (length << 3));
        low &= partial | fillsLow;
        high &= partial & fillsLow;
        hash = Math.imul(mixed(hash, low, high), 0x85ebca6b);

        let slot = (hash >>> shift) & mask;
        let first = slots[slot];
        for (; first !== 0; slot = (slot + 1) & mask, first = slots[slot]) {
          if (words[first - HASH_BEFORE] !== hash || words[first - LENGTH_BEFORE] !== length) continue;
          let differing = 0;
          let word = first;
          for (let at = start; at < restAt; at += 8, word += 2)
            differing |= (words[word] ^ source.getInt32(at, true)) | (words[word + 1] ^ source.getInt32(at + 4, true));
          if ((differing | (words[word] ^ low) | (words[word + 1] ^ high)) === 0) break;
        }
        if (first === 0 && add) {
          first = this.#wordCount + HEADER_WORDS;
          const end = first + wordsFor(length);
          if (end > words.length || this.size === firsts.length || 2 * this.size > mask) {
            missingWords = end;
            break;
          }
          words[first - NUMBER_BEFORE] = this.size;
          words[first - HASH_BEFORE] = hash;
          words[first - LENGTH_BEFORE] = length;
          for (let at = start, word = first; at < restAt; at += 8, word += 2) {
            words[word] = source.getInt32(at, true);
            words[word + 1] = source.getInt32(at + 4, true);
          }
          words[end - 2] = low;
          words[end - 1] = high;
          firsts[this.size++] = slots[slot] = first;
          this.#wordCount = end;
        }
        ids[idsAt + index] = first === 0 ? -1 : words[first - NUMBER_BEFORE];
      }
      if (missingWords > 0) this.#grow(missingWords);
    }
  }

  /** Makes room for one more key, with which there are `wordCount` words. */
  #grow(wordCount: number): void {
    const grown = (array: Int32Array, length: number) => {
      const larger = new Int32Array(Math.max(length, 2 * array.length));
      larger.set(array);
      return larger;
    };
    if (wordCount > this.#words.length) {
      this.#words = grown(this.#words, wordCount);
      this.bytes = new Uint8Array(this.#words.buffer);
      this.#view = undefined;
    }
    if (this.size === this.#firsts.length) this.#firsts = grown(this.#firsts, 16);
    if (2 * this.size >= this.#slots.length) this.#index(new Int32Array(4 * this.#slots.length));
  }

  #index(slots: Int32Array): void {
    const firsts = this.#firsts;
    const words = this.#words;
    const mask = slots.length - 1;
    for (let id = 0; id < this.size; id++) {
      let slot = (words[firsts[id] - HASH_BEFORE] >>> Math.clz32(mask)) & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = firsts[id];
    }
    this.#slots = slots;
  }
}

keepShape(new KeyTable());
