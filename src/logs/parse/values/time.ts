import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../../platform/units.ts";
import {
  CLOSE_BRACKET,
  COLON,
  COMMA,
  DASH,
  DOT,
  isDigit,
  isLetter,
  OPEN_BRACKET,
  PLUS,
  SLASH,
  SPACE,
  ZERO,
} from "../../../structures/bytes/ascii.ts";
import { Literal } from "../../../structures/bytes/literal.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { readDecimal, UNREADABLE } from "./numbers.ts";

const letters = (bytes: ArrayLike<number>, at: number) =>
  (bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2] | 0x202020;
const wordCode = (word: string) => letters(new TextEncoder().encode(word), 0);
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ").map(wordCode);
const UTC_NAMES = ["utc", "gmt"].map(wordCode);
const LETTER_Z = 0x7a;

/** Two digits' value, or NaN, which makes the whole time NaN without a check at each step. */
function pair(bytes: Uint8Array, at: number): number {
  return isDigit(bytes[at]) && isDigit(bytes[at + 1]) ? 10 * (bytes[at] - ZERO) + bytes[at + 1] - ZERO : Number.NaN;
}

// Neighbouring lines nearly always have the same date, so the last one is cached.
let lastDate = 0;
let lastDateMs = Number.NaN;

function dateMs(year: number, month: number, day: number): number {
  const date = (year * 100 + month) * 100 + day;
  if (date !== lastDate) {
    const midnight = new Date(Date.UTC(Math.max(year, 1900), month - 1, day));
    lastDate = date;
    lastDateMs = midnight.getUTCMonth() === month - 1 ? midnight.getTime() : Number.NaN;
  }
  return lastDateMs;
}

/** A zone's distance from UTC: `Z`, `UTC`, `+01`, `+0100` or `+01:00`. Without one it is 0. */
function zoneMs(bytes: Uint8Array, start: number, end: number): number {
  const at = start < end && bytes[start] === SPACE ? start + 1 : start;
  const length = end - at;
  if (length === 0 || (length === 1 && (bytes[at] | 0x20) === LETTER_Z)) return 0;
  if (length === 3 && UTC_NAMES.includes(letters(bytes, at))) return 0;
  const sign = bytes[at] === PLUS ? 1 : bytes[at] === DASH ? -1 : Number.NaN;
  const minutesAt = bytes[at + 3] === COLON ? at + 4 : at + 3;
  const minutes = length === 3 ? 0 : minutesAt + 2 === end ? pair(bytes, minutesAt) : Number.NaN;
  const hours = pair(bytes, at + 1);
  return hours < 24 && minutes < 60 ? sign * (hours * HOUR_MS + minutes * MINUTE_MS) : Number.NaN;
}

/** The distance from UTC of a time that ends in `+0100` or `+01:00`, or else 0. */
export function finalZoneMs(bytes: Uint8Array, end: number): number {
  return zoneMs(bytes, bytes[end - 3] === COLON ? end - 6 : end - 5, end) || 0;
}

/** Whether the time that `clockMs` read last named no zone. */
let lackedZone = false;

/** `10:00`, `10:00:00` or `10:00:00.123`, and a zone if there is one, as milliseconds from midnight UTC. */
function clockMs(bytes: Uint8Array, start: number, end: number): number {
  const hour = pair(bytes, start);
  const minute = pair(bytes, start + 3);
  let at = start + 5;
  let second = 0;
  if (at < end && bytes[at] === COLON) {
    second = pair(bytes, at + 1);
    at += 3;
  }
  if (at > end || bytes[start + 2] !== COLON || hour > 23 || minute > 59 || second > 60) return Number.NaN;
  let micros = 0;
  if (at < end && (bytes[at] === DOT || bytes[at] === COMMA)) {
    for (let place = 100_000; ++at < end && isDigit(bytes[at]); place = (place / 10) | 0)
      micros += place * (bytes[at] - ZERO);
  }
  lackedZone = at === end;
  return hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS + micros / 1000 - zoneMs(bytes, at, end);
}

/** Seconds, milliseconds, microseconds or nanoseconds since 1970. For any date since 1973, the size tells which. */
function epochMs(text: ChunkText): number {
  const { bytes, start, end } = text;
  if (end - start === 19) {
    // Nanoseconds do not fit a double, and rounding them could cross into another minute.
    let micros = 0;
    for (let at = start; at < start + 16; at += 2) micros = micros * 100 + pair(bytes, at);
    if (pair(bytes, start + 16) + pair(bytes, start + 17) + micros >= 0) return micros / 1000;
  }
  const value = readDecimal(text);
  if (!(value >= 0 && value < 1e20)) return Number.NaN;
  // Some programs call a request's duration `time`. Such a small number is read as no time, not as one in 1970.
  if (value < 1e8) return 0;
  if (value < 1e11) return Math.round(value * 1e6) / 1000;
  return value < 1e14 ? value : value / (value < 1e17 ? 1e3 : 1e6);
}

// `02/Jan/2027:10:00:00` has whole seconds, so a busy server writes the same text many times. The last one is cached.
const lastLocalTime = new Literal();
let lastLocalTimeMs = Number.NaN;
// HAProxy's times have milliseconds, so of those only the day repeats.
const lastLocalDay = new Literal();
let lastLocalDayMs = Number.NaN;

/** The midnight of `02/Jan/2027`. */
function localDayMs({ bytes, view }: ChunkText, start: number): number {
  if (lastLocalDay.length > 0 && lastLocalDay.isAt(view, start)) return lastLocalDayMs;
  const year = 100 * pair(bytes, start + 7) + pair(bytes, start + 9);
  lastLocalDay.copy(view, start, start + 11);
  lastLocalDayMs = dateMs(year, MONTHS.indexOf(letters(bytes, start + 3)) + 1, pair(bytes, start));
  return lastLocalDayMs;
}

const inZone = ({ zone }: ChunkText, timeMs: number) => (lackedZone && zone ? zone.toUtc(timeMs) : timeMs);

function timeMs(text: ChunkText): number {
  const { bytes, view } = text;
  if (text.end - text.start === lastLocalTime.length && lastLocalTime.isAt(view, text.start)) return lastLocalTimeMs;
  // Apache's %t keeps its brackets even inside JSON.
  const brackets = bytes[text.start] === OPEN_BRACKET && bytes[text.end - 1] === CLOSE_BRACKET ? 1 : 0;
  const first = text.start + brackets;
  const end = text.end - brackets;
  // HTTP's dates begin with the day's name.
  const start = isLetter(bytes[first]) && bytes[first + 3] === COMMA ? first + 5 : first;
  const separator = bytes[start + 4];
  if (end - start >= 10 && (separator === DASH || separator === SLASH) && bytes[start + 7] === separator) {
    const year = 100 * pair(bytes, start) + pair(bytes, start + 2);
    const midnightMs = dateMs(year, pair(bytes, start + 5), pair(bytes, start + 8));
    return end - start === 10 ? midnightMs : inZone(text, midnightMs + clockMs(bytes, start + 11, end));
  }
  if (end - start >= 17 && isLetter(bytes[start + 3])) {
    const localMs = localDayMs(text, start) + clockMs(bytes, start + 12, end);
    // The cache is shared by every source, so it holds no time that depends on one's zone.
    if (lackedZone || bytes[start + 20] === DOT) return inZone(text, localMs);
    lastLocalTime.copy(view, text.start, text.end);
    lastLocalTimeMs = localMs;
    return localMs;
  }
  return epochMs(text);
}

/**
 * RFC 3339 and its looser spellings, `02/Jan/2027:10:00:00 +0000`, or a Unix time, as milliseconds.
 * `01/02/2027` could be either of two days, and is unreadable. A zero time is how programs write "none".
 */
export function readTime(text: ChunkText): number {
  const value = timeMs(text);
  return value > 0 ? value : Number.isNaN(value) ? UNREADABLE : Number.NaN;
}

/** A time that is precise enough to measure a duration with. One in whole seconds is read as missing. */
export function readPreciseTime(text: ChunkText): number {
  const { bytes, start, end } = text;
  const isUnixSubsecond = end - start > 11 && isDigit(bytes[start + 4]);
  return isUnixSubsecond || text.findEither(DOT, DOT, start, end) < end ? readTime(text) : Number.NaN;
}

export function readTimeOfDay({ bytes, start, end }: ChunkText): number {
  const value = clockMs(bytes, start, end);
  return value >= 0 ? value : UNREADABLE;
}
