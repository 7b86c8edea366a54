// What a value of a text line looks like. Many layouts separate their first values by spaces alone, so only the values
// themselves show which layout a line has.

import { COLON, COMMA, DASH, DOT, isDigit, isLetter, ZERO } from "../../../structures/bytes/ascii.ts";
import { HIGH_BITS, ONES } from "../../../structures/bytes/scan.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { hop, readHop } from "./addresses.ts";

/** Each value is of one kind. The kinds are bits, so that a layout can allow several. */
export const KIND = {
  /** A dash, or no text. */
  missing: 1,
  /** An address or a list of them, or what proxies write in its place. */
  address: 2,
  /** An address with a port that a server would listen on. */
  serverAddress: 4,
  /** `shop.example` */
  domain: 8,
  /** `shop.example:443`, `localhost:80` */
  nameAndPort: 16,
  /** `localhost`, `web-1` */
  label: 32,
  /** Any other word, such as `INFO` or a hash. */
  word: 64,
  number: 128,
  /** `250ms` */
  milliseconds: 256,
  /** Several values that were taken for one: words with an address or a dash among them, or too long for a name. */
  values: 512,
  other: 1024,
};

const MAX_NAME_BYTES = 260;
const [NINE, LOWER_A, LOWER_F, LOWER_Z] = [0x39, 0x61, 0x66, 0x7a];

/** Sets the high bit of each byte of an ASCII word that lies from `low` to `high`. */
const within = (word: number, low: number, high: number) =>
  (word + Math.imul(0x80 - low, ONES)) & ~(word + Math.imul(0x7f - high, ONES));

/** Whether each of four or more bytes is a digit, lies from `low` to `high`, or is a letter from `a` to `lastLetter`. */
function isMadeOf(view: DataView, start: number, end: number, low: number, high: number, lastLetter: number): boolean {
  let fits = HIGH_BITS;
  for (let at = start; at < end; at += 4) {
    const word = view.getInt32(Math.min(at, end - 4), true);
    fits &= (within(word, ZERO, NINE) | within(word, low, high) | within(word, LOWER_A, lastLetter)) & ~word;
  }
  return fits === HIGH_BITS;
}

const NAMED_KINDS: [kind: number, spelling: RegExp][] = [
  [KIND.milliseconds, /^\d+ms$/],
  [KIND.address, /^(unknown|unix:|fe80:[\da-f:]+%\w+)(, ?[\w.:]+)*$/],
  [KIND.domain, /^(\*\.)?([\w-]+\.)+[a-z][\w-]*\.?$/i],
  [KIND.nameAndPort, /^(\*\.)?([\w-]+\.)*[a-z_][\w-]*\.?:\d{1,5}$/i],
  [KIND.label, /^(?!(https?|stdout|stderr|[\da-f-]{16,})$)[a-z_][a-z\d_-]*$/],
  [KIND.word, /^(?=.*[a-z])[\w.-]+$/i],
  [KIND.values, /(^| )(-|\W?[\da-f]*[.:][\da-f]*[.:][\da-f.:]+\W?)( |$)/],
];

/** Common values are recognised from their bytes. Only rare ones are decoded and tested with regular expressions. */
export function kindOf(text: ChunkText, start: number, end: number): number {
  const { bytes } = text;
  let dots = 0;
  let at = start;
  for (; at < end && (bytes[at] === DOT || isDigit(bytes[at])); at++) dots += +(bytes[at] === DOT);
  if (at < end || at === start) return kindOfLessUsual(text, start, end);
  return dots === 3 ? KIND.address : dots < 2 ? KIND.number : KIND.other;
}

function kindOfLessUsual(text: ChunkText, start: number, end: number): number {
  const { bytes, view } = text;
  if (end === start || (end === start + 1 && bytes[start] === DASH)) return KIND.missing;
  let digits = end;
  while (digits > start && isDigit(bytes[digits - 1])) digits--;
  const nameEnd = digits < end && digits > start && bytes[digits - 1] === COLON ? digits - 1 : end;
  if (nameEnd - start >= 4 && isLetter(bytes[nameEnd - 1]) && isMadeOf(view, start, nameEnd, DASH, DOT, LOWER_Z)) {
    if (nameEnd < end) return KIND.nameAndPort;
    if (text.findEither(DOT, DOT, start, end) < end) return KIND.domain;
  }
  if (end - start > 10 && bytes[start + 4] === COLON && isMadeOf(view, start, end, COLON, COLON, LOWER_F))
    return KIND.address;
  return kindOfRare(text, start, end);
}

function kindOfRare(text: ChunkText, start: number, end: number): number {
  const firstEnd = text.findEither(COMMA, COMMA, start, end);
  if (readHop(text.bytes, start, firstEnd)) {
    // The ports from which clients call have five digits.
    const hasServerPort = hop.end < end && end - hop.end <= ":8080".length + hop.start - start;
    return firstEnd === end && hasServerPort ? KIND.serverAddress : KIND.address;
  }
  if (end - start > MAX_NAME_BYTES) return KIND.values;
  const value = text.text(start, end);
  return NAMED_KINDS.find(([, spelling]) => spelling.test(value))?.[0] ?? KIND.other;
}
