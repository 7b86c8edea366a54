import { DASH, DOT, hexValue, isDigit, isLetter, SLASH } from "../../../structures/bytes/ascii.ts";
import { copyToScratch } from "./step.ts";

const PLACEHOLDER = new TextEncoder().encode(":id");
const UUID_BYTES = 36;
/** A shorter run of hex digits may be a word or a version. One of this length is a hash if it has a decimal digit. */
const MIN_HASH_BYTES = 8;
const SURE_HASH_BYTES = 16;

const DIGIT = 1;
const HEX_LETTER = 2;
/** Any other letter, and what belongs to one: `%` and the bytes of UTF-8. */
const OTHER = 4;
/** Bytes of no kind stand between words. */
const KINDS = Uint8Array.from({ length: 256 }, (_, byte) => {
  if (hexValue(byte) >= 0) return isDigit(byte) ? DIGIT : HEX_LETTER;
  return isLetter(byte) || byte > 0x7f || byte === 0x25 ? OTHER : 0;
});

function isUuid(bytes: Uint8Array, start: number, end: number): boolean {
  if (start + UUID_BYTES > end || (start + UUID_BYTES < end && KINDS[bytes[start + UUID_BYTES]] !== 0)) return false;
  for (let index = 0; index < UUID_BYTES; index++) {
    const isDash = index === 8 || index === 13 || index === 18 || index === 23;
    if (isDash ? bytes[start + index] !== DASH : hexValue(bytes[start + index]) < 0) return false;
  }
  return true;
}

/** Whether a number that began a segment is all of it but for an extension. `1.2.3` and `2fa` are not IDs. */
const endsSegment = (bytes: Uint8Array, at: number, end: number) =>
  at === end || bytes[at] === SLASH || (bytes[at] === DOT && at + 1 < end && isLetter(bytes[at + 1]));

/** Writes a path to the scratch space with `:id` for each number, UUID and hash. Returns its length, or 0 if it has none. */
export function writeWithoutIds(bytes: Uint8Array, start: number, end: number): number {
  let length = 0;
  let copied = start;
  for (let at = start; at < end; at++) {
    const word = at;
    let kinds = 0;
    for (; at < end && KINDS[bytes[at]] !== 0; at++) kinds |= KINDS[bytes[at]];
    if (kinds === 0 || kinds >= OTHER) continue;
    if (at - word === 8 && isUuid(bytes, word, end)) at = word + UUID_BYTES;
    const isHash = at - word >= (kinds === HEX_LETTER ? SURE_HASH_BYTES : MIN_HASH_BYTES);
    if (isHash || (kinds === DIGIT && word > start && bytes[word - 1] === SLASH && endsSegment(bytes, at, end))) {
      length = copyToScratch(PLACEHOLDER, 0, PLACEHOLDER.length, copyToScratch(bytes, copied, word, length));
      copied = at;
    }
  }
  return length && copyToScratch(bytes, copied, end, length);
}
