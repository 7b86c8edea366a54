import { compareKeys, copyEntry, ENTRY_WORDS, newEntries, sameKey } from "../entry.ts";

const FIRST_SLOTS = 256;
const MAX_LOAD = 0.8;

// A table is far larger than the processor's cache, and a lookup branches on what it reads, so lookups wait for memory
// one after another. `prefetch` reads a batch's slots first without branching, and those waits overlap. It returns what
// it read only so that the compiler keeps the reads.

/** A growing hash table of entries. A slot follows from a key's top bits, so the table is always nearly sorted. */
export class EntryTable {
  #slots = newEntries(FIRST_SLOTS);
  #shift = Math.clz32(FIRST_SLOTS - 1);
  size = 0;

  get bytes(): number {
    return this.#slots.byteLength;
  }

  prefetch(entries: Uint32Array, wanted: number[]): number {
    const slots = this.#slots;
    const shift = this.#shift;
    let read = 0;
    for (let index = 0; index < wanted.length; index++) read |= slots[(entries[wanted[index]] >>> shift) * ENTRY_WORDS];
    return read;
  }

  /** Completes the entry at `at` if its key is here, and says whether it was. */
  fill(entries: Uint32Array, at: number): boolean {
    const slot = this.#slotFor(entries, at);
    if (this.#slots[slot + 1] === 0) return false;
    copyEntry(this.#slots, slot, entries, at);
    return true;
  }

  put(entries: Uint32Array, at: number): void {
    if (this.size * ENTRY_WORDS >= this.#slots.length * MAX_LOAD) this.#grow();
    const slot = this.#slotFor(entries, at);
    if (this.#slots[slot + 1] === 0) this.size++;
    copyEntry(entries, at, this.#slots, slot);
  }

  putAll(entries: Uint32Array): void {
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) this.put(entries, at);
  }

  sorted(): Uint32Array {
    const slots = this.#slots;
    const sorted = newEntries(this.size);
    for (let slot = 0, end = 0; slot < slots.length; slot += ENTRY_WORDS) {
      if (slots[slot + 1] === 0) continue;
      let at = end;
      for (; at > 0 && compareKeys(sorted, at - ENTRY_WORDS, slots, slot) > 0; at -= ENTRY_WORDS) {
        copyEntry(sorted, at - ENTRY_WORDS, sorted, at);
      }
      copyEntry(slots, slot, sorted, at);
      end += ENTRY_WORDS;
    }
    return sorted;
  }

  /** Empties the table, and keeps its slots for the next entries if they take at most `maxBytes`. */
  clear(maxBytes: number): void {
    this.size = 0;
    if (this.bytes <= maxBytes) this.#slots.fill(0);
    else {
      this.#slots = newEntries(FIRST_SLOTS);
      this.#shift = Math.clz32(FIRST_SLOTS - 1);
    }
  }

  #slotFor(entries: Uint32Array, at: number): number {
    const slots = this.#slots;
    let slot = (entries[at] >>> this.#shift) * ENTRY_WORDS;
    while (slots[slot + 1] !== 0 && !sameKey(slots, slot, entries, at))
      slot = (slot + ENTRY_WORDS) & (slots.length - 1);
    return slot;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Uint32Array(old.length * 2);
    this.#shift--;
    for (let at = 0; at < old.length; at += ENTRY_WORDS) {
      if (old[at + 1] !== 0) copyEntry(old, at, this.#slots, this.#slotFor(old, at));
    }
  }
}

const BUCKET_WORDS = 2 * ENTRY_WORDS;

/** A cache of entries with a fixed size, a power of two. A key has two slots, and a new key pushes out the older one. */
export class EntryCache {
  readonly #slots: Uint32Array;
  readonly #mask: number;

  constructor(readonly bytes: number) {
    this.#slots = new Uint32Array(bytes / 4);
    this.#mask = this.#slots.length / BUCKET_WORDS - 1;
  }

  prefetch(entries: Uint32Array): number {
    const slots = this.#slots;
    const mask = this.#mask;
    let read = 0;
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) read |= slots[(entries[at] & mask) * BUCKET_WORDS];
    return read;
  }

  /** Completes the entries whose keys are here, and returns where the others are. */
  fill(entries: Uint32Array): number[] {
    const slots = this.#slots;
    const mask = this.#mask;
    const missing: number[] = [];
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
      let slot = (entries[at] & mask) * BUCKET_WORDS;
      if (!sameKey(slots, slot, entries, at)) slot += ENTRY_WORDS;
      if (sameKey(slots, slot, entries, at)) copyEntry(slots, slot, entries, at);
      else missing.push(at);
    }
    return missing;
  }

  putAll(entries: Uint32Array): void {
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) this.put(entries, at);
  }

  put(entries: Uint32Array, at: number): void {
    const slots = this.#slots;
    const slot = (entries[at] & this.#mask) * BUCKET_WORDS;
    if (!sameKey(slots, slot, entries, at)) copyEntry(slots, slot, slots, slot + ENTRY_WORDS);
    copyEntry(entries, at, slots, slot);
  }
}
