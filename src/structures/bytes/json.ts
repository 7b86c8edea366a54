// Skipping through JSON without parsing it. Every scan stops at a newline, so the text must end in one: see `scanTo`.

import { viewOf } from "../varint.ts";
import { BACKSLASH, CLOSE_BRACE, CLOSE_BRACKET, NEWLINE, OPEN_BRACE, OPEN_BRACKET, QUOTE, SPACE } from "./ascii.ts";
import { scanTo } from "./scan.ts";

/** From inside a string, the position of its closing quote or of a newline, whichever comes first. */
export function stringEnd(view: DataView, start: number): number {
  for (let at = scanTo(view, QUOTE, start); ; at = scanTo(view, QUOTE, at + 2)) {
    if (view.getUint8(at) !== BACKSLASH) return at;
    if (view.getUint8(at + 1) === NEWLINE) return at + 1;
  }
}

/** The position behind the object or list at `start`, or -1 if its line ends first. */
export function nestedEnd(view: DataView, start: number): number {
  for (let at = start, depth = 0; ; at++) {
    let byte = view.getUint8(at);
    if (byte === QUOTE) {
      at = stringEnd(view, at + 1);
      byte = view.getUint8(at);
    } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
    else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --depth === 0) return at + 1;
    if (byte === NEWLINE) return -1;
  }
}

/** Skips the strings of a document that arrives in pieces, which may be cut anywhere. */
export class StringSkipper {
  /** Whether the last piece ended inside a string that `skip` has yet to finish. */
  inString = false;
  #endedInEscape = false;
  #view = viewOf(new Uint8Array());
  #end = 0;

  /** Moves on to the next piece. Returns a copy of it, in which newlines inside skipped strings become spaces. */
  load(piece: Uint8Array): Uint8Array {
    const bytes = new Uint8Array(piece.length + 4);
    bytes.set(piece);
    bytes[piece.length] = NEWLINE;
    [this.#view, this.#end] = [viewOf(bytes), piece.length];
    return bytes.subarray(0, piece.length);
  }

  /** From an opening quote, or from the piece's start if `inString`: the position behind the string or the piece. */
  skip(start: number): number {
    const view = this.#view;
    const end = this.#end;
    const isEscaped = this.inString && this.#endedInEscape && view.getUint8(start) !== NEWLINE;
    const first = this.inString && !isEscaped ? start : start + 1;
    let at = stringEnd(view, first);
    for (; at < end && view.getUint8(at) === NEWLINE; at = stringEnd(view, at + 1)) view.setUint8(at, SPACE);
    this.inString = at === end;
    if (at < end) return at + 1;
    while (at > first && view.getUint8(at - 1) === BACKSLASH) at--;
    this.#endedInEscape = (end - at) % 2 === 1;
    return end;
  }
}
