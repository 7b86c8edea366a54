// Searches that test four bytes at a time, read as one little-endian word. They find only ASCII bytes.
import { BACKSLASH, NEWLINE } from "./ascii.ts";

export const ONES = 0x01010101;
export const HIGH_BITS = 0x80808080 | 0;

/**
 * Sets the high bit of the first byte of `word` that equals `byte`. Bits behind it may be set too, and so may those
 * of bytes above ASCII, which callers clear with `& ~word & HIGH_BITS`.
 */
export const hitsOf = (word: number, byte: number) => ((word ^ Math.imul(byte, ONES)) - ONES) | 0;

/** The index of the first byte whose high bit is set. */
export const firstHit = (hits: number) => (31 - Math.clz32(hits & -hits)) >> 3;

/** Nonzero if a word holds `byte`, a backslash or a newline. */
export const stopsIn = (word: number, byte: number) =>
  (hitsOf(word, byte) | hitsOf(word, BACKSLASH) | hitsOf(word, NEWLINE)) & ~word & HIGH_BITS;

/** The first `byte`, backslash or newline from `at` on. The text must end in a newline and three more bytes. */
export function scanTo(view: DataView, byte: number, at: number): number {
  for (let next = at; ; next += 4) {
    const hits = stopsIn(view.getInt32(next, true), byte);
    if (hits !== 0) return next + firstHit(hits);
  }
}

/** The first `a`, `b`, space or control character from `at` on. The text must end as for `scanTo`. */
export function scanToken(view: DataView, a: number, b: number, at: number): number {
  for (let next = at; ; next += 4) {
    const word = view.getInt32(next, true);
    const hits = (hitsOf(word, a) | hitsOf(word, b) | (word - 0x21212121)) & ~word & HIGH_BITS;
    if (hits !== 0) return next + firstHit(hits);
  }
}

export function startsWith(bytes: Uint8Array, at: number, literal: Uint8Array): boolean {
  for (let index = 0; index < literal.length; index++) if (bytes[at + index] !== literal[index]) return false;
  return true;
}
