import { COLON, COMMA, DASH, DOT, isDigit, SPACE, ZERO } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";

/** What a number's reader gives for text that it cannot read. For a missing value it gives NaN. */
export const UNREADABLE = -1;

/** Reads the text's current value, which is neither empty nor a dash. */
export type NumberReader = (text: ChunkText) => number;

const MAX_EXACT_DIGITS = 15;
const POWERS_OF_TEN = Float64Array.from({ length: MAX_EXACT_DIGITS + 1 }, (_, power) => 10 ** power);
const NUMBER = /^\s*[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s*$/i;
const MAX_NUMBER_BYTES = 64;

/** A decimal number. Servers write a negative one for "none", so it is missing. */
export function readDecimal(text: ChunkText, start = text.start, end = text.end): number {
  const { bytes } = text;
  let digits = 0;
  let dotAt = -1;
  let at = start;
  for (; at < end; at++) {
    const byte = bytes[at];
    if (isDigit(byte)) digits = digits * 10 + (byte - ZERO);
    else if (byte === DOT && dotAt < 0 && at > start) dotAt = at;
    else break;
  }
  if (at === end && end - start <= MAX_EXACT_DIGITS)
    return dotAt < 0 ? digits : digits / POWERS_OF_TEN[end - dotAt - 1];
  if (end === start + 2 && bytes[start] === DASH && bytes[start + 1] === ZERO + 1) return Number.NaN;
  const written = text.text(start, Math.min(end, start + MAX_NUMBER_BYTES));
  if (end - start > MAX_NUMBER_BYTES || !NUMBER.test(written)) return UNREADABLE;
  return Number(written) < 0 ? Number.NaN : Number(written);
}

/** Whether a value is nothing but digits. */
export function isWhole({ bytes }: ChunkText, start: number, end: number): boolean {
  let at = start;
  while (at < end && isDigit(bytes[at])) at++;
  return at === end && end > start;
}

export function readWhole(text: ChunkText): number {
  const value = readDecimal(text);
  return Number.isSafeInteger(value) || Number.isNaN(value) ? value : UNREADABLE;
}

export function readStatus(text: ChunkText): number {
  const value = readWhole(text);
  return value <= 999 ? value : UNREADABLE;
}

/** HAProxy logs -1 for a request that got no reply. */
export function readStatusOrNone(text: ChunkText): number {
  const value = readWhole(text);
  return value > 999 ? UNREADABLE : value;
}

/** No real request takes longer than a year, and sums of such durations stay exact. */
const MAX_DURATION_SECONDS = 366 * 86_400;

const [LETTER_H, LETTER_M, LETTER_N, LETTER_S, LETTER_U] = new TextEncoder().encode("hmnsu");
/** The first bytes of the two characters that stand for micro. */
const [MICRO_SIGN, GREEK_MU] = [0xc2, 0xce];

/** How many of the unit from `start` to `end` make a second, or NaN if it is no unit. */
function unitsPerSecond(bytes: Uint8Array, start: number, end: number): number {
  const first = bytes[start];
  if (end - start === 1)
    return first === LETTER_S ? 1 : first === LETTER_M ? 1 / 60 : first === LETTER_H ? 1 / 3600 : Number.NaN;
  if (bytes[end - 1] !== LETTER_S) return Number.NaN;
  if (end - start === 2)
    return first === LETTER_M ? 1e3 : first === LETTER_U ? 1e6 : first === LETTER_N ? 1e9 : Number.NaN;
  return end - start === 3 && (first === MICRO_SIGN || first === GREEK_MU) ? 1e6 : Number.NaN;
}

const isSpelt = ({ bytes, end }: ChunkText) => bytes[end - 1] === LETTER_S;

/** A duration with its units, as Go and Protocol Buffers write one: `0.25s`, `250ms`, `82.5µs` or `1m30s`. */
function readSpeltDuration(text: ChunkText): number {
  const { bytes, end } = text;
  let seconds = 0;
  for (let at = text.start; at < end; ) {
    const start = at;
    while (at < end && (isDigit(bytes[at]) || bytes[at] === DOT)) at++;
    const unit = at;
    while (at < end && !isDigit(bytes[at])) at++;
    const value = unit > start ? readDecimal(text, start, unit) : UNREADABLE;
    if (value < 0) return UNREADABLE;
    seconds += value / unitsPerSecond(bytes, unit, at);
  }
  // Rounding to nanoseconds removes the noise of the division.
  return seconds <= MAX_DURATION_SECONDS ? Math.round(seconds * 1e9) / 1e9 : UNREADABLE;
}

/** A duration in seconds, from one that spells out its unit, or else is in units of which a second has `perSecond`. */
export function durationReader(perSecond: number, { zeroIsMissing = false } = {}): NumberReader {
  return (text) => {
    if (isSpelt(text)) return readSpeltDuration(text);
    const value = readDecimal(text);
    if (value < 0 || value > MAX_DURATION_SECONDS * perSecond) return UNREADABLE;
    return value === 0 && zeroIsMissing ? Number.NaN : value / perSecond;
  };
}

const readSeconds = durationReader(1);

/** For logs in which a whole number may just as well be in a smaller unit. Such a number is read as missing. */
export function readSecondsWithFraction(text: ChunkText): number {
  return isWhole(text, text.start, text.end) ? Number.NaN : readSeconds(text);
}

/** The sum of nginx's list of seconds, one per upstream tried, such as `0.250, - : 0.500`. */
export function readSecondsList(text: ChunkText): number {
  const { bytes, end } = text;
  let sum = Number.NaN;
  for (let start = text.start, at = start; at <= end; at++) {
    if (at < end && bytes[at] !== COMMA && bytes[at] !== COLON && bytes[at] !== SPACE) continue;
    // A comma with no space behind it may be a decimal comma, unless the list has a dot.
    const isBareComma = at + 1 < end && bytes[at] === COMMA && bytes[at + 1] !== SPACE;
    if (isBareComma && text.findEither(DOT, DOT, text.start, end) === end) return UNREADABLE;
    if (at > start && (at > start + 1 || bytes[start] !== DASH)) {
      const value = readDecimal(text, start, at);
      if (value < 0 || value > MAX_DURATION_SECONDS) return UNREADABLE;
      if (value >= 0) sum = (sum || 0) + value;
    }
    start = at + 1;
  }
  return sum;
}
