// What carriers of logs put before each line.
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
import { timeBetween } from "./wrapper-time.ts";

export const LESS_THAN = 0x3c;
const GREATER_THAN = 0x3e;
const LETTER_T = 0x54;
const MAX_PRIORITY_DIGITS = 3;
/** The time, host, application, process and message ID. */
const RFC_5424_WORDS = 5;
/** A time of three words, the host and the tag. */
const RFC_3164_WORDS = 5;

/** Where a prefix ends and the log line begins, and where the prefix has its time. */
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

/** Reads the header of RFC 5424 or of RFC 3164, of which Fastly's `classic` prefix is a kind, at a line's `<`. */
export function readSyslogPrefix(text: ChunkText, start: number): Prefix | undefined {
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
export const startsWithTime = (bytes: Uint8Array, start: number) =>
  bytes[start + 4] === DASH && bytes[start + 7] === DASH && bytes[start + 10] === LETTER_T && isDigit(bytes[start]);

/** Reads the time that `docker logs` and `kubectl logs` put first when they are given `--timestamps`. */
export function readTimePrefix(text: ChunkText, start: number): Prefix | undefined {
  const end = text.findEither(SPACE, NEWLINE, start, text.bytes.length);
  return timeBetween(text, start, end) > 0 ? { timeStart: start, timeEnd: end, end } : undefined;
}
