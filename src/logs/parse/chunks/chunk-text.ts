import { KB } from "../../../platform/units.ts";
import { BACKSLASH, isBlank, NEWLINE } from "../../../structures/bytes/ascii.ts";
import { keepShape } from "../../../structures/shapes.ts";
import { viewOf } from "../../../structures/varint.ts";

/** Scanning reads whole words, so this many bytes must follow the last newline. */
const SLACK_BYTES = 8;
/** Room for what one line's values become once unescaped, and for those of the lines before it that still wait. */
const LINE_SCRATCH_BYTES = 256 * KB;
const WAITING_SCRATCH_BYTES = 64 * KB;

const ONES = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;
const decoder = new TextDecoder();

/** The index of the first byte that a word's `hits` mark. */
export const firstHit = (hits: number) => (31 - Math.clz32(hits & -hits)) >> 3;

/** Marks, among bytes that are ASCII, the first of a word that is `byte`. Later marks may be false. */
const marksOf = (word: number, byte: number) => ((word ^ Math.imul(byte, ONES)) - ONES) | 0;

/** Nonzero if a word holds `byte`, a backslash or a newline. */
export const stopsIn = (word: number, byte: number) =>
  (marksOf(word, byte) | marksOf(word, BACKSLASH) | marksOf(word, NEWLINE)) & ~word & HIGH_BITS;

/** The first `byte`, backslash or newline from `at` on. It looks at four bytes at a time. */
export function scanTo(view: DataView, byte: number, at: number): number {
  for (let next = at; ; next += 4) {
    const hits = stopsIn(view.getInt32(next, true), byte);
    if (hits !== 0) return next + firstHit(hits);
  }
}

/** The first `a`, `b`, space or control character from `at` on. */
export function scanWord(view: DataView, a: number, b: number, at: number): number {
  for (let next = at; ; next += 4) {
    const word = view.getInt32(next, true);
    const hits = (marksOf(word, a) | marksOf(word, b) | (word - 0x21212121)) & ~word & HIGH_BITS;
    if (hits !== 0) return next + firstHit(hits);
  }
}

/** A buffer for `textBytes` of lines, with the room behind them that `ChunkText` needs. */
export function allocateChunk(textBytes: number): Uint8Array {
  return new Uint8Array(
    textBytes + 2 * SLACK_BYTES + Math.min(LINE_SCRATCH_BYTES + WAITING_SCRATCH_BYTES, 8 * textBytes),
  );
}

/**
 * Whole lines, the last ending in a newline, which stops every scan. `start` and `end` mark the value in hand, so that
 * the steps that narrow or decode a value make no objects. Decoded values go to scratch space in the same buffer.
 */
export class ChunkText {
  readonly view: DataView;
  start = 0;
  end = 0;
  #free: number;

  constructor(
    readonly bytes: Uint8Array,
    private readonly scratchStart: number,
  ) {
    this.view = viewOf(bytes);
    this.#free = scratchStart;
  }

  get isScratchLow(): boolean {
    return this.#free - this.scratchStart > WAITING_SCRATCH_BYTES;
  }

  freeScratch(): void {
    this.#free = this.scratchStart;
  }

  /**
   * Replaces the value by what `decode` writes at `to`, which must be no longer, and ends it with a newline.
   * A value is cut to the scratch space that is left.
   */
  decode(decode: (bytes: Uint8Array, start: number, end: number, to: number) => number): void {
    const to = this.#free;
    const room = Math.max(0, this.bytes.length - SLACK_BYTES - to);
    this.end = decode(this.bytes, this.start, Math.min(this.end, this.start + room), to);
    this.start = to;
    this.bytes[this.end] = NEWLINE;
    this.#free = Math.min(this.end + 1, this.bytes.length - SLACK_BYTES);
  }

  /** The first `a` or `b` from `at` on, or else `end`. Both must be ASCII. */
  findEither(a: number, b: number, at: number, end: number): number {
    const { view } = this;
    for (let next = at; next < end; next += 4) {
      const word = view.getInt32(next, true);
      const hits = (marksOf(word, a) | marksOf(word, b)) & ~word & HIGH_BITS;
      if (hits !== 0) return Math.min(end, next + firstHit(hits));
    }
    return end;
  }

  lineEnd(at: number): number {
    return this.findEither(NEWLINE, NEWLINE, at, this.bytes.length);
  }

  skipBlanks(at: number): number {
    let next = at;
    while (isBlank(this.bytes[next])) next++;
    return next;
  }

  text(start: number, end: number): string {
    return decoder.decode(this.bytes.subarray(start, end));
  }
}

keepShape(new ChunkText(new Uint8Array(), 0));
