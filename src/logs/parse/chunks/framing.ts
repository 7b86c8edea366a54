import { Problem } from "../../../platform/http/problem.ts";
import { KB } from "../../../platform/units.ts";
import {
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
import { StringSkipper } from "../../../structures/bytes/json.ts";
import { keepShape } from "../../../structures/shapes.ts";

/** How much of a body's start is looked at to tell how its records are laid out. */
export const FRAMING_BYTES = 64 * KB;

/** Rewrites a body, piece by piece, so that it has one record a line. */
export interface Reframer {
  rewrite(piece: Uint8Array): Uint8Array;
  /** Throws if the body ended too soon. */
  finish?(): void;
}

const returnsAsNewlines: Reframer = { rewrite: (piece) => piece.map((byte) => (byte === RETURN ? NEWLINE : byte)) };

/** Copies four bytes at a time, so both buffers need three to spare. Returns where the copy ends. */
function copyRun(from: DataView, start: number, end: number, to: DataView, offset: number): number {
  for (let at = start; at < end; at += 4) to.setInt32(offset + at - start, from.getInt32(at, true), true);
  return offset + end - start;
}

/** Rewrites JSON arrays, indented objects and objects that follow each other directly, as one record a line. */
class JsonLines implements Reframer {
  readonly #strings = new StringSkipper();
  #depth = 0;
  #inArray = false;
  #lineIsEmpty = true;

  rewrite(given: Uint8Array): Uint8Array {
    const strings = this.#strings;
    const piece = strings.load(given);
    // The shortest record, `{}`, gains one byte.
    const lines = new Uint8Array(piece.length + (piece.length >> 1) + 4);
    const [from, to] = [new DataView(piece.buffer), new DataView(lines.buffer)];
    let length = 0;
    // Most bytes stay as they are, so they are copied in runs. The current run begins here.
    let run = 0;
    for (let at = 0, end = piece.length; at < end; ) {
      const byte = piece[at];
      if (strings.inString || byte === QUOTE) {
        at = strings.skip(at);
        this.#lineIsEmpty = false;
        continue;
      }
      at++;
      const separates =
        this.#depth === 0 && (byte === COMMA || byte === (this.#inArray ? CLOSE_BRACKET : OPEN_BRACKET));
      // Outside strings, bytes above ASCII can only be a byte order mark.
      const isKept = !separates && byte > SPACE && byte <= 0x7f;
      if (isKept) {
        this.#lineIsEmpty = false;
        if (byte === OPEN_BRACE || byte === OPEN_BRACKET) this.#depth++;
        const closes = (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && this.#depth > 0;
        if (!closes || --this.#depth > 0) continue;
      }
      length = copyRun(from, run, isKept ? at : at - 1, to, length);
      while (at < end && piece[at] <= SPACE) at++;
      run = at;
      if (separates && byte !== COMMA) this.#inArray = !this.#inArray;
      if ((isKept || separates) && !this.#lineIsEmpty) {
        lines[length++] = NEWLINE;
        this.#lineIsEmpty = true;
      }
    }
    return lines.subarray(0, copyRun(from, run, piece.length, to, length));
  }

  finish(): void {
    if (this.#inArray || this.#depth > 0 || this.#strings.inString) {
      throw new Problem(
        400,
        "The JSON body is cut short: a bracket or a quote is never closed. Send the whole of it again.",
      );
    }
  }
}

keepShape(new JsonLines());

/** The reframer for a body that begins with `head`, or none if it already has one record a line. */
export function reframerFor(head: Uint8Array): Reframer | undefined {
  const opening = new TextDecoder().decode(head.subarray(0, KB));
  if (/^\s*(\[\s*[{\]]|\{\s*[\r\n])/.test(opening)) return new JsonLines();
  if (!head.subarray(0, -1).includes(NEWLINE) && head.includes(RETURN)) return returnsAsNewlines;
  if (!/^\s*\{/.test(opening)) return undefined;
  const start = head.indexOf(OPEN_BRACE);
  const newline = head.indexOf(NEWLINE, start);
  const firstLine = new JsonLines().rewrite(head.subarray(start, newline < 0 ? head.length : newline));
  const firstEnd = firstLine.indexOf(NEWLINE);
  return firstEnd >= 0 && firstLine[firstEnd + 1] === OPEN_BRACE ? new JsonLines() : undefined;
}
