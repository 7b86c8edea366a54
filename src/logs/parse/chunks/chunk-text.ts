import { KB } from "../../../platform/units.ts";
import { isBlank, NEWLINE } from "../../../structures/bytes/ascii.ts";
import { firstHit, HIGH_BITS, hitsOf } from "../../../structures/bytes/scan.ts";
import { viewOf } from "../../../structures/varint.ts";
import type { LocalZone } from "../values/local-zone.ts";

/** Scanning reads whole words, so this many bytes must follow the last newline. */
const SLACK_BYTES = 8;
/** Scratch space holds the decoded values of the current line, and of earlier lines that are not yet interned. */
const LINE_SCRATCH_BYTES = 256 * KB;
const QUEUED_SCRATCH_BYTES = 64 * KB;

const decoder = new TextDecoder();

/** A buffer for `textBytes` of lines, with the room behind them that `ChunkText` needs. */
export function allocateChunk(textBytes: number): Uint8Array {
  return new Uint8Array(
    textBytes + 2 * SLACK_BYTES + Math.min(LINE_SCRATCH_BYTES + QUEUED_SCRATCH_BYTES, 8 * textBytes),
  );
}

/**
 * A chunk while it is parsed. Its last line ends in a newline, which stops every scan. `start` and `end` mark the
 * current value, so that narrowing or decoding one allocates nothing. Decoded values go to scratch space behind the lines.
 */
export class ChunkText {
  readonly view: DataView;
  start = 0;
  end = 0;
  #free: number;

  constructor(
    readonly bytes: Uint8Array,
    private readonly scratchStart: number,
    /** The zone of times that name none. Without it they are UTC. */
    readonly zone?: LocalZone,
  ) {
    this.view = viewOf(bytes);
    this.#free = scratchStart;
  }

  get isScratchLow(): boolean {
    return this.#free - this.scratchStart > QUEUED_SCRATCH_BYTES;
  }

  freeScratch(): void {
    this.#free = this.scratchStart;
  }

  /**
   * Replaces the current value by what `decode` writes at `to`, which must be no longer, and ends it with a newline.
   * A value is cut to the scratch space that is left.
   */
  decode(decode: (bytes: Uint8Array, start: number, end: number, to: number) => number): void {
    const to = this.#free;
    const room = Math.max(0, this.bytes.length - SLACK_BYTES - to);
    this.#endAt(decode(this.bytes, this.start, Math.min(this.end, this.start + room), to));
    this.start = to;
  }

  /** Begins an empty value in the scratch space, for `append` to add to. */
  begin(): void {
    this.start = this.#free;
    this.#endAt(this.start);
  }

  /** Adds the text from `start` to `end` to the value that `begin` began, as far as there is room. */
  append(start: number, end: number): void {
    const length = Math.min(end - start, this.bytes.length - SLACK_BYTES - this.end);
    if (length <= 0) return;
    this.bytes.copyWithin(this.end, start, start + length);
    this.#endAt(this.end + length);
  }

  /** Makes `word` the current value, if there is room. */
  replace(word: Uint8Array): void {
    this.begin();
    if (this.start + word.length > this.bytes.length - SLACK_BYTES) return;
    for (let index = 0; index < word.length; index++) this.bytes[this.start + index] = word[index];
    this.#endAt(this.start + word.length);
  }

  #endAt(end: number): void {
    this.end = end;
    this.bytes[end] = NEWLINE;
    this.#free = Math.min(end + 1, this.bytes.length - SLACK_BYTES);
  }

  /** The first `a` or `b` from `at` on, or else `end`. Both must be ASCII. */
  findEither(a: number, b: number, at: number, end: number): number {
    const { view } = this;
    for (let next = at; next < end; next += 4) {
      const word = view.getInt32(next, true);
      const hits = (hitsOf(word, a) | hitsOf(word, b)) & ~word & HIGH_BITS;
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
