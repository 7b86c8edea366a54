import { Buffer } from "node:buffer";
import { readHead, recyclePiece } from "../../../platform/http/body.ts";
import { CHUNK_BYTES } from "../../../platform/limits/logs.ts";
import { NEWLINE } from "../../../structures/bytes/ascii.ts";
import { allocateChunk } from "./chunk-text.ts";
import { FRAMING_BYTES, type Reframer, reframerFor } from "./framing.ts";

/** A full-size buffer is taken only once this much has come, so that a sender cannot tie one up with a few bytes. */
const READ_AHEAD_BYTES = CHUNK_BYTES / 4;

/** Waits until the memory budget lets the chunker hold `bytes` in all. */
type Hold = (bytes: number) => Promise<void>;

const lengthOf = (pieces: Uint8Array[]) => pieces.reduce((sum, piece) => sum + piece.length, 0);

/** Full-size buffers to use again. Allocating one means zeroing it, and brings the next garbage collection nearer. */
const spares: WeakRef<Uint8Array>[] = [];

function takeSpare(): Uint8Array | undefined {
  let spare: Uint8Array | undefined;
  while (!spare && spares.length > 0) spare = spares.pop()?.deref();
  return spare;
}

/** Whole lines at the start of `bytes`. The buffer is used again for the next chunk. */
export interface Chunk {
  bytes: Uint8Array;
  length: number;
  scratchStart: number;
  /** The text is only the start of a line that is too long for any chunk. The rest of that line is skipped. */
  isOverlong: boolean;
}

/** A copy of `text` as a chunk. */
export function chunkOf(text: Uint8Array): Chunk {
  const bytes = allocateChunk(text.length);
  bytes.set(text);
  return { bytes, length: text.length, scratchStart: text.length, isOverlong: false };
}

/**
 * Cuts a body into chunks of lines. The cuts depend only on the content, never on its compression or on how it arrived,
 * so a body that is sent again is cut the same way. If the body breaks off, the unfinished chunk is discarded.
 */
export class Chunker {
  /** How many bytes of text the buffer holds. A short body gets a buffer of its own size. */
  readonly capacity: number;
  readonly #reframer: Reframer | undefined;
  #buffer: Uint8Array | undefined;
  #filled = 0;
  #waiting: Uint8Array[];
  #skippingLine = false;

  private constructor(
    private readonly pieces: AsyncIterator<Uint8Array>,
    head: Uint8Array[],
    private ended: boolean,
  ) {
    const reframer = reframerFor(Buffer.concat(head, Math.min(lengthOf(head), FRAMING_BYTES)));
    this.#reframer = reframer;
    this.#waiting = reframer ? head.map((piece) => reframer.rewrite(piece)) : head;
    if (ended) reframer?.finish?.();
    this.capacity = ended ? Math.min(CHUNK_BYTES, lengthOf(this.#waiting) + 1) : CHUNK_BYTES;
  }

  /** Reads the start of the body, and allocates no buffer yet. The caller must not use a piece after yielding it. */
  static async open(pieces: AsyncIterator<Uint8Array>): Promise<Chunker> {
    const { head, isWhole } = await readHead(pieces);
    return new Chunker(pieces, head, isWhole);
  }

  /** The next chunk. Its lines are returned again until `consume` removes them. */
  async next(hold?: Hold): Promise<Chunk | undefined> {
    const isFullSize = this.capacity === CHUNK_BYTES;
    if (!this.#buffer) {
      await this.#readAhead(hold);
      await hold?.(this.capacity);
      this.#buffer = (isFullSize && takeSpare()) || allocateChunk(this.capacity);
    }
    const bytes = this.#buffer;
    await this.#fill(bytes);
    if (this.#filled === 0) {
      if (isFullSize) spares.push(new WeakRef(bytes));
      this.#buffer = undefined;
      return undefined;
    }
    if (this.#filled < this.capacity && bytes[this.#filled - 1] !== NEWLINE) bytes[this.#filled++] = NEWLINE;
    const length = bytes.lastIndexOf(NEWLINE, this.#filled - 1) + 1;
    this.#skippingLine = length === 0;
    return { bytes, length: length || this.#filled, scratchStart: this.capacity, isOverlong: length === 0 };
  }

  consume(length: number): void {
    this.#buffer?.copyWithin(0, length, this.#filled);
    this.#filled -= length;
  }

  async #readAhead(hold?: Hold): Promise<void> {
    while (lengthOf(this.#waiting) < READ_AHEAD_BYTES && !this.ended) {
      await hold?.(lengthOf(this.#waiting));
      const piece = await this.#nextPiece();
      if (piece?.length) this.#waiting.push(piece);
    }
  }

  async #fill(bytes: Uint8Array): Promise<void> {
    while (this.#filled < this.capacity) {
      let piece = this.#waiting.shift() ?? (await this.#nextPiece());
      if (!piece) return;
      if (this.#skippingLine) {
        const newline = piece.indexOf(NEWLINE);
        if (newline < 0) continue;
        piece = piece.subarray(newline + 1);
        this.#skippingLine = false;
      }
      const room = this.capacity - this.#filled;
      if (piece.length > room) this.#waiting.unshift(piece.subarray(room));
      bytes.set(piece.subarray(0, room), this.#filled);
      this.#filled += Math.min(room, piece.length);
      if (piece.length <= room) recyclePiece(piece);
    }
  }

  async #nextPiece(): Promise<Uint8Array | undefined> {
    if (this.ended) return undefined;
    const { done, value } = await this.pieces.next();
    if (!done) return this.#reframer?.rewrite(value) ?? value;
    this.ended = true;
    this.#reframer?.finish?.();
    return undefined;
  }
}
