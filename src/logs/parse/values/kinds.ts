// What a value of a text line looks like. Many layouts separate their first values by spaces alone, so only the values
// themselves show which layout a line has.

import { COLON, COMMA, DASH, DOT, isDigit, isLetter, NEWLINE, QUOTE, ZERO } from "../../../structures/bytes/ascii.ts";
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
  /** Several values that were taken for one: words with an address or a dash among them, or too long for a name. */
  values: 256,
  other: 512,
};

/** For a value that a format spells in a way of its own: whether the text from `start` to `end` is spelt so. */
export interface ValueTest {
  (text: ChunkText, start: number, end: number): boolean;
  /** What a refusal says of a value that fails, if the likely cause is known. */
  problem?: string;
}

/** What a layout may demand of a value: a sum of `KIND`, or a test. */
export type Expected = number | ValueTest;

export const isAsExpected = (expected: Expected, text: ChunkText, start: number, end: number) =>
  typeof expected === "number" ? (kindOf(text, start, end) & expected) !== 0 : expected(text, start, end);

export const ADDRESS = KIND.address | KIND.serverAddress;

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

/**
 * For the last value of a layout that needs no quotes. Some logs begin with X-Forwarded-For, in which a visitor could write
 * a whole line of such a layout. The quotes of the real request behind it give that away.
 */
export const hasNoQuoteBehind: ValueTest = (text, start) =>
  text.bytes[text.findEither(QUOTE, NEWLINE, start, text.bytes.length)] === NEWLINE;

/** Where the port begins, with its colon, in an address that always has one. IPv6 may then have no brackets. */
export function portStart(bytes: Uint8Array, start: number, end: number): number {
  let at = end - 1;
  while (at > start && bytes[at] !== COLON) at--;
  return at > start ? at : end;
}

/** HAProxy's client. For a Unix socket that is `unix:1`. */
export const isAddressAndPort: ValueTest = (text, start, end) =>
  (kindOf(text, start, portStart(text.bytes, start, end)) & (ADDRESS | KIND.label)) !== 0;
