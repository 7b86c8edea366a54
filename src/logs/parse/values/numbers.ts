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
  const written = text.text(start, Math.min(end, start + MAX_NUMBER_BYTES));
  if (end - start > MAX_NUMBER_BYTES || !NUMBER.test(written)) return UNREADABLE;
  return Number(written) < 0 ? Number.NaN : Number(written);
}

export function readWhole(text: ChunkText): number {
  const value = readDecimal(text);
  return Number.isSafeInteger(value) || Number.isNaN(value) ? value : UNREADABLE;
}

export function readStatus(text: ChunkText): number {
  const value = readWhole(text);
  return value <= 999 ? value : UNREADABLE;
}

/** No real request takes longer than a year, and sums of such durations stay exact. */
const MAX_DURATION_SECONDS = 366 * 86_400;

/** A duration in seconds, from one written in units of which a second has `perSecond`. */
export function durationReader(perSecond: number, { zeroIsMissing = false } = {}): NumberReader {
  return (text) => {
    const value = readDecimal(text);
    if (value < 0 || value > MAX_DURATION_SECONDS * perSecond) return UNREADABLE;
    return value === 0 && zeroIsMissing ? Number.NaN : value / perSecond;
  };
}

const [readSeconds, readMilliseconds] = [durationReader(1), durationReader(1e3)];

/** `250ms`, where the layout has made sure of the unit. */
export function readMillisecondsWithUnit(text: ChunkText): number {
  text.end -= "ms".length;
  return readMilliseconds(text);
}

/** For logs in which a whole number may just as well be milliseconds. Such a number is read as missing. */
export function readSecondsWithFraction(text: ChunkText): number {
  const seconds = readSeconds(text);
  return seconds < 0 || text.findEither(DOT, DOT, text.start, text.end) < text.end ? seconds : Number.NaN;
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
