import { Buffer } from "node:buffer";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_ENVELOPED_RECORD_BYTES } from "../../../platform/limits/shippers.ts";
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
} from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { viewOf } from "../../../structures/varint.ts";
import { firstHit, stopsIn } from "../../parse/chunks/chunk-text.ts";
import type { Lots, Pieces } from "./protocol.ts";

const MAX_NAME_LENGTH = 32;
const MAX_DEPTH = 64;
/** The members of a list in the outermost object. */
const GROUP_DEPTH = 2;

export interface Found {
  /** The name of the member, or of the list, that holds it. */
  name: string;
  /** Counts the objects in the document's outermost lists: two that are found in the same one have the same group. */
  group: number;
  /** Left out if it is too long. */
  text?: string;
}

const decoder = new TextDecoder();
const damaged = (how: string) => new Problem(400, `The JSON body is ${how}. Send the whole of it again.`);

class Scanner {
  /** The open objects and lists outside the one that is being captured. */
  readonly #open: { name: string; isList: boolean }[] = [];
  #lastString = "";
  #inString = false;
  #escaped = false;
  #group = 0;
  #name = "";
  #capturedDepth = 0;
  #captured: Uint8Array[] = [];
  #capturedBytes = 0;

  constructor(private readonly names: readonly string[]) {}

  *scan(piece: Uint8Array): Generator<Found> {
    const view = viewOf(piece);
    for (let at = 0; at < piece.length; ) {
      if (this.#capturedDepth === 0) at = this.#seek(piece, at);
      const start = at;
      if (start === piece.length) return;
      at = this.#capture(view, at, piece.length);
      this.#capturedBytes += at - start;
      const fits = this.#capturedBytes <= MAX_ENVELOPED_RECORD_BYTES;
      const captured = this.#captured;
      if (fits) captured.push(new Uint8Array(piece.buffer, piece.byteOffset + start, at - start));
      if (this.#capturedDepth > 0) return;
      const text = fits ? decoder.decode(captured.length > 1 ? Buffer.concat(captured) : captured[0]) : undefined;
      [this.#captured, this.#capturedBytes] = [[], 0];
      yield { name: this.#name, group: this.#group, text };
    }
  }

  finish(): void {
    if (this.#open.length > 0 || this.#capturedDepth > 0 || this.#inString) throw damaged("cut short");
  }

  /** Whether `byte` belongs to a string, its quotes included. */
  #isText(byte: number): boolean {
    if (!this.#inString) {
      this.#inString = byte === QUOTE;
      return this.#inString;
    }
    this.#inString = this.#escaped || byte !== QUOTE;
    this.#escaped = !this.#escaped && byte === BACKSLASH;
    return true;
  }

  /** Returns where the next wanted object begins. */
  #seek(piece: Uint8Array, start: number): number {
    const open = this.#open;
    for (let at = start; at < piece.length; at++) {
      const byte = piece[at];
      const wasInString = this.#inString;
      if (this.#isText(byte)) {
        if (!wasInString) this.#lastString = "";
        else if (this.#inString && this.#lastString.length < MAX_NAME_LENGTH) {
          this.#lastString += String.fromCharCode(byte);
        }
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        const parent = open.at(-1);
        this.#name = parent?.isList ? parent.name : this.#lastString;
        if (open.length === GROUP_DEPTH) this.#group++;
        if (byte === OPEN_BRACE && parent && this.names.includes(this.#name)) return at;
        if (open.push({ name: this.#name, isList: byte === OPEN_BRACKET }) > MAX_DEPTH) throw damaged("too deep");
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        if (open.pop()?.isList !== (byte === CLOSE_BRACKET)) throw damaged("damaged: its brackets do not match");
      }
    }
    return piece.length;
  }

  /** Returns where the object in hand ends. */
  #capture(view: DataView, start: number, end: number): number {
    for (let at = start; at < end; at++) {
      for (let plain = this.#inString && !this.#escaped ? 4 : 0; plain === 4 && at + 4 < end; at += plain) {
        const hits = stopsIn(view.getInt32(at, true), QUOTE);
        if (hits !== 0) plain = firstHit(hits);
      }
      const byte = view.getUint8(at);
      if (this.#isText(byte)) continue;
      if (byte === OPEN_BRACE) this.#capturedDepth++;
      else if (byte === CLOSE_BRACE && --this.#capturedDepth === 0) return at + 1;
    }
    return end;
  }
}

keepShape(new Scanner([]));

/** The objects that stand under one of `names`, alone or in a list, in JSON of any length. One is held at a time. */
export async function* jsonObjects(body: Pieces, names: readonly string[]): Lots<Found> {
  const scanner = new Scanner(names);
  for await (const piece of body) yield scanner.scan(piece);
  scanner.finish();
}
