// Each transform narrows or decodes the text's current value. An empty result means that the value is missing.

import {
  byteTable,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  DOT,
  HASH,
  isDigit,
  isLetter,
  OPEN_BRACKET,
  QUESTION,
  SLASH,
  SPACE,
  ZERO,
} from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { findClient, hop, Networks } from "./addresses.ts";
import { decodeHashes, decodePercents, decodePluses } from "./escapes.ts";
import { ADDRESS, kindOf, portStart } from "./kinds.ts";

export type TextTransform = (text: ChunkText) => void;

/** "HTTP" as a little-endian word. */
const HTTP = 0x50545448;

/** Where the method of `GET /path HTTP/1.1` ends. If the text is no request line, that is its start. */
function methodEnd({ bytes, start, end }: ChunkText): number {
  let at = start;
  while (at < end && isLetter(bytes[at])) at++;
  return at + 1 < end && bytes[at] === SPACE && bytes[at + 1] > SPACE ? at : start;
}

export function requestMethod(text: ChunkText): void {
  text.end = methodEnd(text);
}

export function requestTarget(text: ChunkText): void {
  const { bytes, view, start, end } = text;
  const at = methodEnd(text);
  text.start = at === start ? end : at + 1;
  // The target itself may hold spaces, so the protocol is looked for from the end.
  for (let space = end - 7; space > at && space >= end - 9; space--) {
    if (at > start && bytes[space] === SPACE && view.getInt32(space + 1, true) === HTTP) text.end = space;
  }
}

/** Narrows `https://host/path` to `host/path`, and says whether there was a scheme. */
function dropScheme(text: ChunkText): boolean {
  const slash = text.findEither(SLASH, SLASH, text.start, text.end);
  if (slash === text.start || slash + 2 > text.end || text.bytes[slash - 1] !== COLON) return false;
  text.start = slash + 2;
  return true;
}

export function urlHost(text: ChunkText): void {
  text.end = dropScheme(text) ? text.findEither(SLASH, QUESTION, text.start, text.end) : text.start;
}

export function urlPath(text: ChunkText): void {
  if (!dropScheme(text)) return;
  const hostStart = text.start;
  text.start = text.findEither(SLASH, QUESTION, hostStart, text.end);
  if (text.start < text.end && text.bytes[text.start] === SLASH) return;
  // A URL without a path means `/`. The second slash of `://` supplies that text.
  text.start = hostStart - 1;
  text.end = hostStart;
}

/** The host of a request line of HTTP/2 or later, whose URL stands in place of a Host header. */
export function http2Host(text: ChunkText): void {
  const { bytes, start, end } = text;
  const major = bytes[end - 2] === DOT ? end - 3 : end - 1;
  const isHttp2 = major - start > 1 && bytes[major - 1] === SLASH && isDigit(bytes[major]) && bytes[major] >= ZERO + 2;
  if (isHttp2) {
    requestTarget(text);
    urlHost(text);
  } else text.end = start;
}

/** The host of what a proxy was asked for: a URL, or the `host:port` of a tunnel. */
export function proxyHost(text: ChunkText): void {
  const { start, end } = text;
  if (text.findEither(SLASH, SLASH, start, end) < end) urlHost(text);
  else if (!isDigit(text.bytes[end - 1]) || text.findEither(COLON, COLON, start, end) === end) text.end = start;
}

/** A tunnel has no path, and Squid writes notes such as `error:invalid-request` in a URL's place. */
export function onlyWithSlash(text: ChunkText): void {
  if (text.findEither(SLASH, SLASH, text.start, text.end) === text.end) text.end = text.start;
}

export function withoutQuery(text: ChunkText): void {
  text.end = text.findEither(QUESTION, HASH, text.start, text.end);
}

export function queryOnly(text: ChunkText): void {
  text.start = Math.min(text.end, text.findEither(QUESTION, QUESTION, text.start, text.end) + 1);
}

export function withoutPort(text: ChunkText): void {
  text.end = portStart(text.bytes, text.start, text.end);
}

/** For an address that may have a port, and has brackets then if it is IPv6. */
export function withoutAnyPort(text: ChunkText): void {
  const { bytes, start, end } = text;
  if (bytes[start] === OPEN_BRACKET) {
    text.end = text.findEither(CLOSE_BRACKET, CLOSE_BRACKET, ++text.start, end);
    return;
  }
  const colon = text.findEither(COLON, COLON, start, end);
  if (colon < end && text.findEither(COLON, COLON, colon + 1, end) === end) text.end = colon;
}

const holdsAddress = (text: ChunkText) => (kindOf(text, text.start, text.end) & ADDRESS) !== 0;

export function onlyAddress(text: ChunkText): void {
  if (!holdsAddress(text)) text.end = text.start;
}

export function unlessAddress(text: ChunkText): void {
  if (holdsAddress(text)) text.end = text.start;
}

const PRIVATE = new Networks(["private"]);

/** Narrows a list of addresses to the last that is not private. */
export function lastPublicAddress(text: ChunkText): void {
  const { bytes, start, end } = text;
  text.end = findClient(bytes, start, end, PRIVATE) && !hop.isProxy ? hop.end : start;
  if (text.end > start) text.start = hop.start;
}

/** The client in X-Forwarded-For, for a line that has no other address. In a list of private ones, it is the first. */
export function forwardedClient(text: ChunkText): void {
  const { start, end } = text;
  if (text.findEither(COMMA, COMMA, start, end) < end) {
    lastPublicAddress(text);
    if (text.end > text.start) return;
    text.end = end;
  }
  onlyAddress(text);
}

const IN_SERVER_NAME = byteTable(/[\w.:<>-]/);

/** Widens HAProxy's backend to the `/server` behind it. */
export function withServer(text: ChunkText): void {
  const { bytes } = text;
  if (bytes[text.end] !== SLASH) return;
  do text.end++;
  while (IN_SERVER_NAME[bytes[text.end]] === 1);
}

/** "true" as a little-endian word. */
const TRUE = 0x65757274;

/** For a flag in JSON: `true` becomes `meaning`, and anything else is missing. */
export function flagMeaning(meaning: string): TextTransform {
  const bytes = new TextEncoder().encode(meaning);
  return (text) => {
    if (text.view.getInt32(text.start, true) === TRUE) text.replace(bytes);
    else text.end = text.start;
  };
}

export function hashEncoded(text: ChunkText): void {
  if (text.findEither(HASH, HASH, text.start, text.end) < text.end) text.decode(decodeHashes);
}

/** CloudFront encodes some characters once and others twice. */
export function percentEncoded(text: ChunkText): void {
  text.decode(decodePercents);
  text.decode(decodePercents);
}

/** IIS writes a space as a plus, except in quoted values, which have real spaces. */
export function plusEncoded(text: ChunkText): void {
  if (text.findEither(SPACE, SPACE, text.start, text.end) === text.end) text.decode(decodePluses);
}
