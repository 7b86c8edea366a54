// Each transform narrows or decodes the text's current value. An empty result means that the value is missing.

import { COLON, HASH, isLetter, QUESTION, QUOTE, SLASH, SPACE } from "../../../structures/bytes/ascii.ts";
import type { ChunkText } from "../chunks/chunk-text.ts";
import { findClient, hop, Networks } from "./addresses.ts";
import { decodePercents, decodePluses } from "./escapes.ts";
import { KIND, kindOf } from "./kinds.ts";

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

export function withoutQuery(text: ChunkText): void {
  text.end = text.findEither(QUESTION, HASH, text.start, text.end);
}

export function queryOnly(text: ChunkText): void {
  text.start = Math.min(text.end, text.findEither(QUESTION, QUESTION, text.start, text.end) + 1);
}

/** For an address that always has a port, even an IPv6 one without brackets. */
export function withoutPort(text: ChunkText): void {
  let at = text.end - 1;
  while (at > text.start && text.bytes[at] !== COLON) at--;
  if (at > text.start) text.end = at;
}

const holdsAddress = (text: ChunkText) =>
  (kindOf(text, text.start, text.end) & (KIND.address | KIND.serverAddress)) !== 0;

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

/** For a value that has quotes unless it is a dash. */
export function unquoted(text: ChunkText): void {
  if (text.end - text.start < 2 || text.bytes[text.start] !== QUOTE || text.bytes[text.end - 1] !== QUOTE) return;
  text.start++;
  text.end--;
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
