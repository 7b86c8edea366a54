// Cuts a file of lines into requests. The cuts depend on the content alone, so a file that is sent again is cut alike.
import { adviceIfUnreadable } from "../platform/signatures.ts";
import { KB, MB } from "../platform/units.ts";
import { isCompressed } from "./transport.ts";

export const PART_BYTES = 8 * MB;
/** Cloudflare refuses a body of 100 MB. */
export const MAX_UNCUT_BYTES = 95 * MB;
const HEAD_BYTES = KB;
export const NEWLINE = 0x0a;

/** Put among a file's pieces when no more are coming for now, so that the whole lines so far are sent. */
export const PAUSE = Symbol("pause");
export type Pieces = AsyncIterable<Uint8Array | typeof PAUSE> | Iterable<Uint8Array>;

export interface Part {
  bytes: Uint8Array;
  /** The offsets of its first byte and of the byte after its last. */
  start: number;
  end: number;
}

export const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

export function concat(pieces: Uint8Array[]): Uint8Array {
  if (pieces.length === 1) return pieces[0];
  const all = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let filled = 0;
  for (const piece of pieces) {
    all.set(piece, filled);
    filled += piece.length;
  }
  return all;
}

/** Advice for the user if a file with this start cannot be cut at line ends, and otherwise nothing. */
function adviceIfUncuttable(head: Uint8Array): string | undefined {
  if (isCompressed(head)) return "Decompress it first";
  if (/^\s*(\[\s*[{\]]|\{\s*\n)/.test(decode(head))) return "Put one record on each line first, as jq -c does";
  return adviceIfUnreadable(head);
}

export const canCut = (head: Uint8Array) => !adviceIfUncuttable(head.subarray(0, HEAD_BYTES));

/** A part's two halves, cut at the line end nearest before its middle, or else at the first after it. */
export function halveAtLineEnd({ bytes, start, end }: Part): Part[] | undefined {
  const middle = bytes.length >> 1;
  const length = bytes.lastIndexOf(NEWLINE, middle) + 1 || bytes.indexOf(NEWLINE, middle) + 1;
  if (length === 0 || length === bytes.length || (start === 0 && !canCut(bytes))) return undefined;
  return [
    { bytes: bytes.subarray(0, length), start, end: start + length },
    { bytes: bytes.subarray(length), start: start + length, end },
  ];
}

interface CutOptions {
  partBytes?: number;
  /** Offsets at which an earlier run cut, in rising order. */
  cuts?: readonly number[];
}

class Cutter {
  #pieces: Uint8Array[] = [];
  #bytes = 0;
  #start = 0;
  /** Set while the bytes held have no line end to cut at, so that they are not searched again. */
  #isOneLine = false;
  #uncuttable: string | undefined;

  constructor(
    private readonly partBytes: number,
    private readonly cuts: readonly number[],
  ) {}

  add(piece: Uint8Array): void {
    this.#pieces.push(piece);
    this.#bytes += piece.length;
    if (this.#isOneLine && piece.includes(NEWLINE)) this.#isOneLine = false;
  }

  /** The next part, if enough bytes are held to know where it ends. At a `pause` or the `end`, it may be short. */
  take(moment?: "pause" | "end"): Part | undefined {
    const earlier = (this.cuts.find((cut) => cut > this.#start) ?? Number.POSITIVE_INFINITY) - this.#start;
    const isFull = this.#bytes > this.partBytes;
    if (this.#bytes === 0 || !(moment || isFull || earlier <= this.#bytes)) return undefined;
    if (this.#start === 0) this.#uncuttable ??= adviceIfUncuttable(this.#first(HEAD_BYTES));
    if (earlier <= Math.min(this.partBytes, this.#bytes)) return this.#cut(earlier);
    const length = this.#uncuttable || (moment === "end" && !isFull) ? 0 : this.#wholeLines();
    if (length > 0) return this.#cut(length);
    if (this.#bytes > MAX_UNCUT_BYTES) {
      const fix = this.#uncuttable ?? "Check that it has one record on each line";
      throw new RangeError(`This is too large for one request, and cannot be cut at line ends. ${fix}.`);
    }
    return moment === "end" ? this.#cut(this.#bytes) : undefined;
  }

  /** The length of the whole lines that fit in a part, or else of the first line. */
  #wholeLines(): number {
    if (this.#isOneLine) return 0;
    let length = 0;
    let offset = 0;
    for (const piece of this.#pieces) {
      const room = this.partBytes - offset;
      const last = room > 0 ? piece.lastIndexOf(NEWLINE, room - 1) : -1;
      const newline = last < 0 && length === 0 ? piece.indexOf(NEWLINE) : last;
      if (newline >= 0) length = offset + newline + 1;
      offset += piece.length;
    }
    this.#isOneLine = length === 0;
    return length;
  }

  #first(length: number): Uint8Array {
    const taken: Uint8Array[] = [];
    for (let index = 0, left = Math.min(length, this.#bytes); left > 0; index++) {
      taken.push(this.#pieces[index].subarray(0, left));
      left -= this.#pieces[index].length;
    }
    return concat(taken);
  }

  #cut(length: number): Part {
    const part = { bytes: this.#first(length), start: this.#start, end: this.#start + length };
    let whole = 0;
    let left = length;
    while (left > 0 && left >= this.#pieces[whole].length) left -= this.#pieces[whole++].length;
    this.#pieces = this.#pieces.slice(whole);
    if (left > 0) this.#pieces[0] = this.#pieces[0].subarray(left);
    this.#bytes -= length;
    this.#start += length;
    return part;
  }
}

export async function* cutAtLineEnds(pieces: Pieces, options: CutOptions = {}): AsyncGenerator<Part> {
  const cutter = new Cutter(options.partBytes ?? PART_BYTES, options.cuts ?? []);
  function* ready(moment?: "pause" | "end") {
    for (let part = cutter.take(moment); part; part = cutter.take(moment)) yield part;
  }
  for await (const piece of pieces) {
    if (piece !== PAUSE) cutter.add(piece);
    yield* ready(piece === PAUSE ? "pause" : undefined);
  }
  yield* ready("end");
}

/** A file, or text, or pieces of either as they are read. */
export type Content = string | Uint8Array | Blob | AsyncIterable<Uint8Array>;

export async function* piecesOf(content: Content): AsyncGenerator<Uint8Array> {
  if (typeof content === "string") yield new TextEncoder().encode(content);
  else if (content instanceof Uint8Array) yield content;
  else if (!(content instanceof Blob)) yield* content;
  else
    for (let at = 0; at < content.size; at += MB) yield new Uint8Array(await content.slice(at, at + MB).arrayBuffer());
}
