// An entry is four 32-bit words: a 91-bit fingerprint, an opt-out flag, and a 36-bit number (stored plus one, so that
// zero is none). Entries lie end to end in a Uint32Array, in memory, in calls and on disk; `at` is an index of words.
// The second word is never zero, which marks an empty slot.

export const ENTRY_WORDS = 4;
export const ENTRY_BYTES = 16;
/** The number of an entry that has none. */
export const NONE = -1;

const HIGH_BITS = 0xf;
const OPTED_OUT = 0x10;
const FINGERPRINT_SHIFT = 5;

export const entryCount = (entries: Uint32Array) => entries.length / ENTRY_WORDS;
export const newEntries = (count: number) => new Uint32Array(count * ENTRY_WORDS);

/** Turns a 128-bit hash into an entry with no number and no flag. */
export function hashToEntry(entries: Uint32Array, at: number): void {
  if (entries[at + 1] === 0) entries[at + 1] = 1;
  entries[at + 2] &= ~(HIGH_BITS | OPTED_OUT);
  entries[at + 3] = 0;
}

export function numberOf(entries: Uint32Array, at: number): number {
  return (entries[at + 2] & HIGH_BITS) * 2 ** 32 + entries[at + 3] - 1;
}

export function setNumber(entries: Uint32Array, at: number, number: number): void {
  entries[at + 2] = (entries[at + 2] & ~HIGH_BITS) | ((number + 1) / 2 ** 32);
  entries[at + 3] = number + 1;
}

export function isOptedOut(entries: Uint32Array, at: number): boolean {
  return (entries[at + 2] & OPTED_OUT) !== 0;
}

export function setOptedOut(entries: Uint32Array, at: number, optedOut: boolean): void {
  entries[at + 2] = (entries[at + 2] & ~OPTED_OUT) | (optedOut ? OPTED_OUT : 0);
}

/** A blank entry says nothing, and is stored only to hide an older one. */
function isBlank(entries: Uint32Array, at: number): boolean {
  return entries[at + 3] === 0 && (entries[at + 2] & (HIGH_BITS | OPTED_OUT)) === 0;
}

export function sameKey(a: Uint32Array, aAt: number, b: Uint32Array, bAt: number): boolean {
  return a[aAt] === b[bAt] && a[aAt + 1] === b[bAt + 1] && (a[aAt + 2] ^ b[bAt + 2]) >>> FINGERPRINT_SHIFT === 0;
}

export function compareKeys(a: Uint32Array, aAt: number, b: Uint32Array, bAt: number): number {
  if (a[aAt] !== b[bAt]) return a[aAt] < b[bAt] ? -1 : 1;
  if (a[aAt + 1] !== b[bAt + 1]) return a[aAt + 1] < b[bAt + 1] ? -1 : 1;
  return (a[aAt + 2] >>> FINGERPRINT_SHIFT) - (b[bAt + 2] >>> FINGERPRINT_SHIFT);
}

export function copyEntry(from: Uint32Array, fromAt: number, to: Uint32Array, toAt: number): void {
  to[toAt] = from[fromAt];
  to[toAt + 1] = from[fromAt + 1];
  to[toAt + 2] = from[fromAt + 2];
  to[toAt + 3] = from[fromAt + 3];
}

/** The entries at `indexes`, in that order. */
export function pickEntries(entries: Uint32Array, indexes: ArrayLike<number>): Uint32Array {
  const picked = newEntries(indexes.length);
  for (let n = 0; n < indexes.length; n++) copyEntry(entries, indexes[n] * ENTRY_WORDS, picked, n * ENTRY_WORDS);
  return picked;
}

export function numbersOf(entries: Uint32Array): Float64Array {
  const numbers = new Float64Array(entryCount(entries));
  for (let index = 0; index < numbers.length; index++) numbers[index] = numberOf(entries, index * ENTRY_WORDS);
  return numbers;
}

/** The indexes of the entries that pass `test`. */
export function indexesWhere(entries: Uint32Array, test: (at: number, index: number) => boolean): number[] {
  const indexes: number[] = [];
  for (let index = 0; index < entryCount(entries); index++) if (test(index * ENTRY_WORDS, index)) indexes.push(index);
  return indexes;
}

export function entriesWhere(entries: Uint32Array, test: (at: number, index: number) => boolean): Uint32Array {
  return pickEntries(entries, indexesWhere(entries, test));
}

/** The entries' fingerprints alone, as a shard takes them. */
export function keysOf(entries: Uint32Array): Uint32Array {
  const keys = entries.slice();
  for (let at = 0; at < keys.length; at += ENTRY_WORDS) hashToEntry(keys, at);
  return keys;
}

/** The entries in the order of their keys, each key once. */
export function sortEntries(entries: Uint32Array): Uint32Array {
  const compare = (a: number, b: number) => compareKeys(entries, a * ENTRY_WORDS, entries, b * ENTRY_WORDS);
  const order = [...Array(entryCount(entries)).keys()].sort(compare);
  return pickEntries(
    entries,
    order.filter((index, place) => place === 0 || compare(order[place - 1], index) !== 0),
  );
}

/** Merges two sorted lists. Where both have a key, `newer` wins. */
export function mergeEntries(older: Uint32Array, newer: Uint32Array): Uint32Array {
  const merged = new Uint32Array(older.length + newer.length);
  let olderAt = 0;
  let newerAt = 0;
  let at = 0;
  for (; olderAt < older.length && newerAt < newer.length; at += ENTRY_WORDS) {
    const order = compareKeys(older, olderAt, newer, newerAt);
    if (order < 0) copyEntry(older, olderAt, merged, at);
    else copyEntry(newer, newerAt, merged, at);
    if (order <= 0) olderAt += ENTRY_WORDS;
    if (order >= 0) newerAt += ENTRY_WORDS;
  }
  const rest = olderAt < older.length ? older.subarray(olderAt) : newer.subarray(newerAt);
  merged.set(rest, at);
  return merged.subarray(0, at + rest.length);
}

/** Drops blank entries, in place. */
export function withoutBlanks(entries: Uint32Array): Uint32Array {
  let kept = 0;
  for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
    if (isBlank(entries, at)) continue;
    if (kept !== at) copyEntry(entries, at, entries, kept);
    kept += ENTRY_WORDS;
  }
  return entries.subarray(0, kept);
}

export const bytesOf = (words: ArrayBufferView) => new Uint8Array(words.buffer, words.byteOffset, words.byteLength);
