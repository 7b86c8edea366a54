import { Buffer } from "node:buffer";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_ENVELOPED_RECORD_BYTES } from "../../../platform/limits/shippers.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, QUOTE } from "../../../structures/bytes/ascii.ts";
import { StringSkipper } from "../../../structures/bytes/json.ts";
import { keepShape } from "../../../structures/shapes.ts";
import type { ByPiece, Pieces } from "./protocol.ts";

const MAX_NAME_LENGTH = 32;
const MAX_DEPTH = 64;
/** The depth of an item of a list in the outermost object. */
const GROUP_DEPTH = 2;

export interface FoundObject {
  /** The name of the member, or of the list, that holds it. */
  name: string;
  /** Which item of the document's outermost lists holds it. In OTLP that is its `ResourceLogs`. */
  group: number;
  /** Left out if it is too long. */
  text?: string;
}

const decoder = new TextDecoder();
const damaged = (how: string) => new Problem(400, `The JSON body is ${how}. Send the whole of it again.`);

class ObjectFinder {
  /** The open objects and lists outside the one that is being captured. */
  readonly #open: { name: string; isList: boolean }[] = [];
  readonly #strings = new StringSkipper();
  /** The start of the newest string outside a captured object, with its quotes. */
  #lastString = "";
  #group = 0;
  #name = "";
  #capturedDepth = 0;
  #captured: Uint8Array[] = [];
  #capturedBytes = 0;

  constructor(private readonly names: readonly string[]) {}

  *scan(given: Uint8Array): Generator<FoundObject> {
    const piece = this.#strings.load(given);
    for (let at = 0; at < piece.length; ) {
      if (this.#capturedDepth === 0) at = this.#seek(piece, at);
      const start = at;
      if (start === piece.length) return;
      at = this.#capture(piece, at);
      this.#capturedBytes += at - start;
      const fits = this.#capturedBytes <= MAX_ENVELOPED_RECORD_BYTES;
      const captured = this.#captured;
      if (fits) captured.push(piece.subarray(start, at));
      if (this.#capturedDepth > 0) return;
      const text = fits ? decoder.decode(captured.length > 1 ? Buffer.concat(captured) : captured[0]) : undefined;
      [this.#captured, this.#capturedBytes] = [[], 0];
      yield { name: this.#name, group: this.#group, text };
    }
  }

  finish(): void {
    if (this.#open.length > 0 || this.#capturedDepth > 0 || this.#strings.inString) throw damaged("cut short");
  }

  /** Returns where the next wanted object begins, or the end of the piece. */
  #seek(piece: Uint8Array, start: number): number {
    const open = this.#open;
    const strings = this.#strings;
    for (let at = start; at < piece.length; at++) {
      const byte = piece[at];
      if (strings.inString || byte === QUOTE) {
        if (!strings.inString) this.#lastString = "";
        const after = strings.skip(at);
        while (at < after && this.#lastString.length < MAX_NAME_LENGTH)
          this.#lastString += String.fromCharCode(piece[at++]);
        at = after - 1;
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        const parent = open.at(-1);
        this.#name = parent?.isList ? parent.name : this.#lastString.slice(1, -1);
        if (open.length === GROUP_DEPTH) this.#group++;
        if (byte === OPEN_BRACE && parent && this.names.includes(this.#name)) return at;
        if (open.push({ name: this.#name, isList: byte === OPEN_BRACKET }) > MAX_DEPTH) throw damaged("too deep");
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        if (open.pop()?.isList !== (byte === CLOSE_BRACKET)) throw damaged("damaged: its brackets do not match");
      }
    }
    return piece.length;
  }

  /** Returns where the object that is being captured ends, or the end of the piece. */
  #capture(piece: Uint8Array, start: number): number {
    const strings = this.#strings;
    for (let at = strings.inString ? strings.skip(start) : start; at < piece.length; ) {
      const byte = piece[at];
      at = byte === QUOTE ? strings.skip(at) : at + 1;
      if (byte === OPEN_BRACE) this.#capturedDepth++;
      else if (byte === CLOSE_BRACE && --this.#capturedDepth === 0) return at;
    }
    return piece.length;
  }
}

keepShape(new ObjectFinder([]));

/** The objects that stand under one of `names`, alone or in a list, in JSON of any length. One is held at a time. */
export async function* jsonObjects(body: Pieces, names: readonly string[]): ByPiece<FoundObject> {
  const finder = new ObjectFinder(names);
  for await (const piece of body) yield finder.scan(piece);
  finder.finish();
}
