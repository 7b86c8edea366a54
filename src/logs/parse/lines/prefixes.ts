// What syslog, the journal, container runtimes and their tools write before a log line.

import {
  BACKSLASH,
  CLOSE_BRACKET,
  COLON,
  DASH,
  isDigit,
  NEWLINE,
  OPEN_BRACE,
  OPEN_BRACKET,
  PIPE,
  QUOTE,
  SLASH,
  SPACE,
  TAB,
} from "../../../structures/bytes/ascii.ts";
import { scanToken, startsWith } from "../../../structures/bytes/scan.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import type { ReaderSet } from "../readers/reader-set.ts";

const encoded = (text: string) => new TextEncoder().encode(text);
const [LESS_THAN, GREATER_THAN, LETTER_F, LETTER_P, LETTER_T] = encoded("<>FPT");
const [STDOUT, STDERR, POD, UNIX, CADDY_LOGGER] = ["stdout ", "stderr ", "[pod/", "unix:", "\thttp.log."].map(encoded);

const MAX_PRIORITY_DIGITS = 3;
/** The time, host, application, process and message ID. */
const RFC_5424_WORDS = 5;
/** A time of three words, the host and the tag. */
const RFC_3164_WORDS = 5;
/** The host and the tag. */
const SENDER_WORDS = 2;
const MAX_TIME_BYTES = 40;
/** The short name of a month or a day, in UTF-8. */
const MAX_MONTH_BYTES = 12;

/** The result of `readPrefix`. */
export const prefix = {
  /** Where the log line begins. */
  end: 0,
  /** Where the prefix has a time with a year. Both are 0 if it has none. */
  timeStart: 0,
  timeEnd: 0,
  /** Whether a syslog host and tag may come next. */
  mayPrecedeTag: false,
  /** Whether a container runtime has split the line, and this is not its last part. */
  isPartial: false,
};

function found(end: number, timeStart = 0, timeEnd = 0, mayPrecedeTag = false): true {
  prefix.end = end;
  prefix.timeStart = timeStart;
  prefix.timeEnd = timeEnd;
  prefix.mayPrecedeTag = mayPrecedeTag;
  prefix.isPartial = false;
  return true;
}

const wordEnd = ({ view }: ChunkText, start: number) => scanToken(view, SPACE, SPACE, start);

/** The end of a syslog tag, such as `nginx[12]:`, among the next `words`, or -1. `2001:db8::` and `unix:` are clients. */
function tagEnd(text: ChunkText, start: number, words: number): number {
  const { bytes } = text;
  for (let at = start, word = 0; word < words; word++) {
    const end = wordEnd(text, at);
    if (end - at > 1 && bytes[end - 1] === COLON && bytes[end - 2] !== COLON && !startsWith(bytes, at, UNIX))
      return end;
    at = text.skipBlanks(end);
  }
  return -1;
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

/** An RFC 5424 or RFC 3164 header, from its `<`. Fastly's `classic` prefix is a form of RFC 3164. */
function readSyslogHeader(text: ChunkText, start: number): boolean {
  const { bytes } = text;
  let at = start + 1;
  while (at <= start + MAX_PRIORITY_DIGITS && isDigit(bytes[at])) at++;
  if (at === start + 1 || bytes[at++] !== GREATER_THAN) return false;
  const hasVersion = isDigit(bytes[at]) && bytes[at + 1] === SPACE;
  const timeStart = hasVersion ? at + 2 : at;
  const timeEnd = wordEnd(text, timeStart);
  if (!hasVersion) {
    const end = tagEnd(text, timeStart, RFC_3164_WORDS);
    return end >= 0 && found(end, timeStart, timeEnd, true);
  }
  at = timeStart;
  for (let word = 0; word < RFC_5424_WORDS; word++) at = text.skipBlanks(wordEnd(text, at));
  const lineEnd = text.lineEnd(at);
  const end = skipStructuredData(bytes, at, lineEnd);
  return end <= lineEnd && found(end, timeStart, timeEnd, true);
}

/**
 * A syslog file's or the journal's `Jan  2 10:00:00 web-1 nginx:`, from its second word. The first is in the system's
 * language. The journal's `Sat 2027-01-02 10:00:00 UTC web-1 nginx:` has one word more.
 */
function readDatedHeader(text: ChunkText, day: number): boolean {
  const { bytes } = text;
  const clock = wordEnd(text, day) + 1;
  const clockEnd = bytes[clock - 1] === SPACE && bytes[clock + 2] === COLON ? wordEnd(text, clock) : clock;
  if (clockEnd - clock < "10:00:00".length || bytes[clock + 5] !== COLON) return false;
  const end = tagEnd(text, text.skipBlanks(clockEnd), bytes[day + 4] === DASH ? 1 + SENDER_WORDS : SENDER_WORDS);
  return end >= 0 && found(end, 0, 0, true);
}

/** Caddy's console format: a time, a level, a logger and a message, each with a tab behind it, and then JSON. */
function readCaddyHeader(text: ChunkText, start: number): boolean {
  const { bytes } = text;
  const timeEnd = text.findEither(TAB, NEWLINE, start, start + MAX_TIME_BYTES);
  if (bytes[timeEnd] !== TAB) return false;
  const levelEnd = text.findEither(TAB, NEWLINE, timeEnd + 1, bytes.length);
  if (!startsWith(bytes, levelEnd, CADDY_LOGGER)) return false;
  const end = text.findEither(OPEN_BRACE, NEWLINE, levelEnd, bytes.length);
  return bytes[end] === OPEN_BRACE && found(end, start, timeEnd);
}

/** Whether a word begins like `2027-01-02T`. */
const isTime = (bytes: Uint8Array, start: number, end: number) =>
  end - start > 10 &&
  bytes[start + 4] === DASH &&
  bytes[start + 7] === DASH &&
  bytes[start + 10] === LETTER_T &&
  isDigit(bytes[start]);

/**
 * A prefix that begins with an RFC 3339 time. A CRI runtime goes on with `stdout F`, and rsyslog and the journal with a
 * host and a tag. Docker and kubectl write the time alone, if they are given `--timestamps`.
 */
function readTimeHeader(text: ChunkText, start: number, timeEnd: number, mayBeOwnTime: boolean): boolean {
  const { bytes } = text;
  const next = text.skipBlanks(timeEnd);
  const flag = next + STDOUT.length;
  const isStream = startsWith(bytes, next, STDOUT) || startsWith(bytes, next, STDERR);
  if (isStream && (bytes[flag] === LETTER_F || bytes[flag] === LETTER_P) && bytes[flag + 1] <= SPACE) {
    found(flag + 1, start, timeEnd);
    prefix.isPartial = bytes[flag] === LETTER_P;
    return true;
  }
  if (mayBeOwnTime && !isTime(bytes, next, wordEnd(text, next)) && tagEnd(text, next, SENDER_WORDS) < 0) return false;
  return found(timeEnd, start, timeEnd, true);
}

/** Reads the prefix at `start` into `prefix`, and says whether there is one. */
export function readPrefix(text: ChunkText, start: number, own: ReaderSet["ownStarts"], mayBeTag: boolean): boolean {
  const { bytes } = text;
  const first = bytes[start];
  if (first === LESS_THAN) return readSyslogHeader(text, start);
  // The journal also keeps the host and tag that nginx sends it, behind its own.
  const tag = mayBeTag ? tagEnd(text, start, SENDER_WORDS) : -1;
  if (tag >= 0) return found(tag, 0, 0, true);
  const end = wordEnd(text, start);
  // `kubectl logs --prefix`
  if (first === OPEN_BRACKET) return bytes[end - 1] === CLOSE_BRACKET && startsWith(bytes, start, POD) && found(end);
  if (bytes[end] === TAB || bytes[start + 2] === SLASH || bytes[start + 4] === SLASH)
    return isDigit(first) && readCaddyHeader(text, start);
  if (bytes[end] !== SPACE) return false;
  if (isTime(bytes, start, end)) return readTimeHeader(text, start, end, own.time);
  const next = text.skipBlanks(end);
  // Compose's `web-1  | `
  if (bytes[next] === PIPE) return !own.bar && bytes[next + 1] <= SPACE && found(next + 1);
  return end - start <= MAX_MONTH_BYTES && isDigit(bytes[next]) && readDatedHeader(text, next);
}
