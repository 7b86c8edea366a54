import { Problem } from "../../../platform/http/problem.ts";
import { KB } from "../../../platform/units.ts";
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COMMA,
  NEWLINE,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  RETURN,
  SPACE,
} from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { viewOf } from "../../../structures/varint.ts";
import { firstHit, stopsIn } from "./chunk-text.ts";

/** How much of a body's start is looked at to tell how its records are laid out. */
export const FRAMING_BYTES = 64 * KB;

/** Rewrites a body, piece by piece, so that it has one record a line. */
export interface Reframer {
  rewrite(piece: Uint8Array): Uint8Array;
  /** Throws if the body ended too soon. */
  finish?(): void;
}

const returnsAsNewlines: Reframer = { rewrite: (piece) => piece.map((byte) => (byte === RETURN ? NEWLINE : byte)) };

/** Rewrites JSON arrays, indented objects and objects that follow each other directly, as one record a line. */
class JsonLines implements Reframer {
  #depth = 0;
  #inArray = false;
  #inString = false;
  #escaped = false;
  #lineIsEmpty = true;

  rewrite(piece: Uint8Array): Uint8Array {
    // The shortest record, `{}`, gains one byte.
    const lines = new Uint8Array(piece.length + (piece.length >> 1) + 1);
    let length = 0;
    let inString = this.#inString;
    let escaped = this.#escaped;
    const [from, to] = [viewOf(piece), viewOf(lines)];
    for (let at = 0, end = piece.length; at < end; at++) {
      // Most of the text is in strings, which are copied a word at a time up to the next byte that matters.
      for (let plain = inString && !escaped ? 4 : 0; plain === 4 && at + 4 < end; at += plain, length += plain) {
        const word = from.getInt32(at, true);
        const hits = stopsIn(word, QUOTE);
        to.setInt32(length, word, true);
        if (hits !== 0) plain = firstHit(hits);
      }
      const byte = piece[at];
      if (inString) {
        lines[length++] = byte === NEWLINE ? SPACE : byte;
        inString = escaped || byte !== QUOTE;
        escaped = !escaped && byte === BACKSLASH;
        continue;
      }
      // Outside strings, bytes above ASCII can only be a byte order mark.
      if (byte <= SPACE || byte > 0x7f) continue;
      let endsLine = false;
      if (this.#depth === 0 && (byte === COMMA || byte === (this.#inArray ? CLOSE_BRACKET : OPEN_BRACKET))) {
        if (byte !== COMMA) this.#inArray = !this.#inArray;
        endsLine = !this.#lineIsEmpty;
      } else {
        lines[length++] = byte;
        this.#lineIsEmpty = false;
        if (byte === QUOTE) inString = true;
        else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) this.#depth++;
        else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && this.#depth > 0) endsLine = --this.#depth === 0;
      }
      if (endsLine) {
        lines[length++] = NEWLINE;
        this.#lineIsEmpty = true;
      }
    }
    this.#inString = inString;
    this.#escaped = escaped;
    return lines.subarray(0, length);
  }

  finish(): void {
    if (this.#inArray || this.#depth > 0 || this.#inString) {
      throw new Problem(
        400,
        "The JSON body is cut short: a bracket or a quote is never closed. Send the whole of it again.",
      );
    }
  }
}

keepShape(new JsonLines());

/** What a body that begins with `head` needs. One that has a record a line, ended by newlines, needs nothing. */
export function reframerFor(head: Uint8Array): Reframer | undefined {
  const opening = new TextDecoder().decode(head.subarray(0, KB));
  if (/^\s*(\[\s*[{\]]|\{\s*[\r\n])/.test(opening)) return new JsonLines();
  if (head.includes(RETURN) && !head.subarray(0, -1).includes(NEWLINE)) return returnsAsNewlines;
  if (!/^\s*\{/.test(opening)) return undefined;
  const start = head.indexOf(OPEN_BRACE);
  const newline = head.indexOf(NEWLINE, start);
  const firstLine = new JsonLines().rewrite(head.subarray(start, newline < 0 ? head.length : newline));
  const firstEnd = firstLine.indexOf(NEWLINE);
  return firstEnd >= 0 && firstLine[firstEnd + 1] === OPEN_BRACE ? new JsonLines() : undefined;
}
