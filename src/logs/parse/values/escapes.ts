// Each decoder reads `start` to `end`, writes no more than that at `to`, and returns where it stopped writing.
import { BACKSLASH, HASH, hexValue, PERCENT, PLUS, QUOTE, SPACE } from "../../../structures/bytes/ascii.ts";

const REPLACEMENT_CHARACTER = 0xfffd;
const LETTER_U = 0x75;
const LETTER_X = 0x78;

const SHORT_ESCAPES = new Uint8Array(256);
for (const [letter, meaning] of Object.entries({ b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" })) {
  SHORT_ESCAPES[letter.charCodeAt(0)] = meaning.charCodeAt(0);
}
for (const itself of new TextEncoder().encode('"\\/')) SHORT_ESCAPES[itself] = itself;

/** The value of `count` hex digits, or a negative number. */
function hexAt(bytes: Uint8Array, at: number, count: number, end: number): number {
  if (at + count > end) return -1;
  let value = 0;
  for (let digit = at; digit < at + count; digit++) value = (value << 4) | hexValue(bytes[digit]);
  return value;
}

function writeUtf8(bytes: Uint8Array, to: number, code: number): number {
  const length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  bytes[to] = length === 1 ? code : (0xf00 >> length) | (code >> (6 * (length - 1)));
  for (let next = 1; next < length; next++) bytes[to + next] = 0x80 | ((code >> (6 * (length - 1 - next))) & 0x3f);
  return to + length;
}

/** JSON's escapes, and the `\xHH` of nginx and Apache, which turns up inside their JSON too. Others stay as written. */
export function unescapeBackslashes(bytes: Uint8Array, start: number, end: number, to: number): number {
  let out = to;
  for (let at = start; at < end; ) {
    if (bytes[at] !== BACKSLASH || at + 1 === end) {
      bytes[out++] = bytes[at++];
      continue;
    }
    const letter = bytes[at + 1];
    const digits = letter === LETTER_U ? 4 : letter === LETTER_X ? 2 : 0;
    let code = digits > 0 ? hexAt(bytes, at + 2, digits, end) : SHORT_ESCAPES[letter] || -1;
    if (code < 0) {
      bytes[out++] = bytes[at++];
      continue;
    }
    at += 2 + digits;
    if (letter !== LETTER_U) {
      bytes[out++] = code;
      continue;
    }
    if (code >= 0xd800 && code < 0xe000) {
      const low =
        code < 0xdc00 && bytes[at] === BACKSLASH && bytes[at + 1] === LETTER_U ? hexAt(bytes, at + 2, 4, end) : -1;
      const paired = low >= 0xdc00 && low < 0xe000;
      code = paired ? 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00) : REPLACEMENT_CHARACTER;
      if (paired) at += 6;
    }
    out = writeUtf8(bytes, out, code);
  }
  return out;
}

/** W3C's quoted values, in which a quote is written twice. */
export function unescapeQuotes(bytes: Uint8Array, start: number, end: number, to: number): number {
  let out = to;
  for (let at = start; at < end; at += bytes[at] === QUOTE ? 2 : 1) bytes[out++] = bytes[at];
  return out;
}

/** A decoder of bytes that are written as `mark` and two hex digits. */
const hexDecoder = (mark: number) => (bytes: Uint8Array, start: number, end: number, to: number) => {
  let out = to;
  for (let at = start; at < end; ) {
    const code = bytes[at] === mark ? hexAt(bytes, at + 1, 2, end) : -1;
    bytes[out++] = code < 0 ? bytes[at] : code;
    at += code < 0 ? 1 : 3;
  }
  return out;
};

export const decodePercents = hexDecoder(PERCENT);
/** HAProxy writes a quote as `#22`. */
export const decodeHashes = hexDecoder(HASH);

export function decodePluses(bytes: Uint8Array, start: number, end: number, to: number): number {
  for (let at = start; at < end; at++) bytes[to + at - start] = bytes[at] === PLUS ? SPACE : bytes[at];
  return to + end - start;
}
