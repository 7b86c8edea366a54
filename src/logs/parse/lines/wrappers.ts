// What syslog, container runtimes and shippers put around a log line: a prefix, or a JSON object.

import {
  BACKSLASH,
  CLOSE_BRACKET,
  COLON,
  DASH,
  isDigit,
  NEWLINE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { JsonReader } from "../readers/json.ts";
import { SPAN } from "../readers/reader.ts";
import { readTime } from "../values/time.ts";

const LESS_THAN = 0x3c;
const GREATER_THAN = 0x3e;
const LETTER_T = 0x54;
const MAX_PRIORITY_DIGITS = 3;
/** The time, host, application, process and message ID. */
const RFC_5424_WORDS = 5;
/** A time of three words, the host and the tag. */
const RFC_3164_WORDS = 5;

/** The position of a prefix's time, and its `end`, where the log line begins. */
export interface Prefix {
  timeStart: number;
  timeEnd: number;
  end: number;
}

/** The position after RFC 5424's structured data. */
function skipStructuredData(bytes: Uint8Array, start: number, lineEnd: number): number {
  if (bytes[start] === DASH) return start + 1;
  let at = start;
  while (at < lineEnd && bytes[at] === OPEN_BRACKET) {
    for (let quoted = false; at < lineEnd && (quoted || bytes[at] !== CLOSE_BRACKET); at++) {
      if (bytes[at] === BACKSLASH) at++;
      else if (bytes[at] === QUOTE) quoted = !quoted;
    }
    at++;
  }
  return at;
}

/** Reads an RFC 5424 or RFC 3164 header from its `<`. Fastly's `classic` prefix is a form of RFC 3164. */
function readSyslogPrefix(text: ChunkText, start: number): Prefix | undefined {
  const { bytes } = text;
  let at = start + 1;
  while (at <= start + MAX_PRIORITY_DIGITS && isDigit(bytes[at])) at++;
  if (at === start + 1 || bytes[at++] !== GREATER_THAN) return undefined;
  const lineEnd = text.lineEnd(at);
  const hasVersion = isDigit(bytes[at]) && bytes[at + 1] === SPACE;
  const timeStart = hasVersion ? at + 2 : at;
  const timeEnd = text.findEither(SPACE, SPACE, timeStart, lineEnd);
  at = timeStart;
  for (let word = 0; word < (hasVersion ? RFC_5424_WORDS : RFC_3164_WORDS); word++) {
    const wordEnd = text.findEither(SPACE, SPACE, at, lineEnd);
    if (!hasVersion && bytes[wordEnd - 1] === COLON) return { timeStart, timeEnd, end: wordEnd };
    at = text.skipBlanks(wordEnd);
  }
  const end = skipStructuredData(bytes, at, lineEnd);
  return hasVersion && end <= lineEnd ? { timeStart, timeEnd, end } : undefined;
}

/** Whether a line begins like `2027-01-02T`. */
const startsWithTime = (bytes: Uint8Array, start: number) =>
  bytes[start + 4] === DASH && bytes[start + 7] === DASH && bytes[start + 10] === LETTER_T && isDigit(bytes[start]);

/** Reads the time that `docker logs` and `kubectl logs` put first when they are given `--timestamps`. */
function readTimePrefix(text: ChunkText, start: number): Prefix | undefined {
  const end = text.findEither(SPACE, NEWLINE, start, text.bytes.length);
  return timeBetween(text, start, end) > 0 ? { timeStart: start, timeEnd: end, end } : undefined;
}

/** The prefix at `start`, if there is one. This runs for every text line, so each kind is first tested by a few bytes. */
export function readPrefix(text: ChunkText, start: number, mayBeTime: boolean): Prefix | undefined {
  if (text.bytes[start] === LESS_THAN) return readSyslogPrefix(text, start);
  return mayBeTime && startsWithTime(text.bytes, start) ? readTimePrefix(text, start) : undefined;
}

/** Where Vector, OTLP, CloudWatch, Logstash, Docker and Fluent Bit note when they saw a line. */
const TIME_NAMES = ["timestamp", "@timestamp", "time", "date"];

/** Its spans follow the order of the names. */
const timeReader = new JsonReader([{ name: "wrapper", fields: { time: TIME_NAMES } }], []);

/** The time from `start` to `end`. An unreadable one is NaN, because a wrapper's time is no reason to reject a line. */
export function timeBetween(text: ChunkText, start: number, end: number): number {
  text.start = start;
  text.end = end;
  const timeMs = end > start ? readTime(text) : Number.NaN;
  return timeMs > 0 ? timeMs : Number.NaN;
}

/** The time that a shipper added to the JSON object at `start`. It reads the object again, so call it only when needed. */
export function wrapperTime(text: ChunkText, start: number): number {
  const { spans } = timeReader;
  spans.fill(0);
  timeReader.read(text, start);
  let timeMs = Number.NaN;
  for (let span = 0; span < SPAN * TIME_NAMES.length && Number.isNaN(timeMs); span += SPAN) {
    timeMs = timeBetween(text, spans[span], spans[span + 1]);
  }
  return timeMs;
}
