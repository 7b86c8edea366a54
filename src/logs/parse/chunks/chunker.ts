import { Buffer } from "node:buffer";
import { readHead, recyclePiece } from "../../../platform/http/body.ts";
import { CHUNK_BYTES } from "../../../platform/limits/logs.ts";
import { NEWLINE } from "../../../structures/bytes/ascii.ts";
import { allocateChunk } from "./chunk-text.ts";
import { FRAMING_BYTES, type Reframer, reframerFor } from "./framing.ts";

/** A full-size buffer is taken only once this much has come, so that a sender cannot tie one up with a few bytes. */
const READ_AHEAD_BYTES = CHUNK_BYTES / 4;

/** Waits until the chunker may hold `bytes` in all. */
type Hold = (bytes: number) => Promise<void>;

const lengthOf = (pieces: Uint8Array[]) => pieces.reduce((sum, piece) => sum + piece.length, 0);

/** Full-size buffers that are done with. A new one must be zeroed, and brings the next collection nearer. */
const spares: WeakRef<Uint8Array>[] = [];

function takeSpare(): Uint8Array | undefined {
  let spare: Uint8Array | undefined;
  while (!spare && spares.length > 0) spare = spares.pop()?.deref();
  return spare;
}

/** Whole lines at the start of `bytes`, valid until they are consumed. */
export interface Chunk {
  bytes: Uint8Array;
  length: number;
  scratchStart: number;
  /** It is the start of one line that no chunk can hold. The rest of that line is skipped. */
  isOverlong: boolean;
}

/**
 * Cuts a body into chunks of lines. The cuts depend on the content alone, never on how it was compressed or how it
 * arrived, so a body that is sent again is cut the same way. What was read before a break in the body is not a chunk.
 */
export class Chunker {
  /** The text that the buffer holds. A body that ends within its head gets a buffer of its own size. */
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

  /** Reads only the start of the body, and takes no buffer yet. A piece belongs to the chunker once it is yielded. */
  static async open(pieces: AsyncIterator<Uint8Array>): Promise<Chunker> {
    const { head, isWhole } = await readHead(pieces);
    return new Chunker(pieces, head, isWhole);
  }

  /** The lines that come next, the same again until some are consumed. */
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
    for (
      let bytes = lengthOf(this.#waiting);
      bytes < READ_AHEAD_BYTES && !this.ended;
      bytes = lengthOf(this.#waiting)
    ) {
      await hold?.(bytes);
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
