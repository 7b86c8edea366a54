// Writes the portable format (RoaringBitmap/RoaringFormatSpec), which every Roaring library reads.

import { CONTAINER_SPAN, sizeOf, valuesOf } from "./container.ts";
import type { Roaring } from "./roaring.ts";

export type Width = 32 | 64;

export const COOKIE_WITHOUT_RUNS = 12346;
export const COOKIE_WITH_RUNS = 12347;
/** A bitmap with runs lists its containers' positions only if it has this many. */
export const MIN_CONTAINERS_WITH_POSITIONS = 4;

/** What the headers say about the members from `start` up to the next multiple of 65,536. */
export interface Outline {
  start: number;
  isRun: boolean;
  size: number;
  bytes: number;
}

/** In order. `bytes` is right only for a compact bitmap. */
export function outlinesOf({ containers }: Roaring): Outline[] {
  return containers.map((held) => {
    const isRun = held.kind === "run";
    const bytes = held.kind === "gaps" ? 2 * held.size : held.data.byteLength + (isRun ? 2 : 0);
    return { start: held.key * CONTAINER_SPAN, isRun, size: sizeOf(held), bytes };
  });
}

const bytesOf = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** The header of up to 2^32 members that share their higher bits. */
function bucketHeader(outlines: Outline[]): Uint8Array {
  const count = outlines.length;
  const hasRuns = outlines.some(({ isRun }) => isRun);
  const sizesAt = hasRuns ? 4 + Math.ceil(count / 8) : 8;
  const positionsAt = sizesAt + 4 * count;
  const hasPositions = !hasRuns || count >= MIN_CONTAINERS_WITH_POSITIONS;
  const header = new Uint8Array(positionsAt + (hasPositions ? 4 * count : 0));
  const view = new DataView(header.buffer);
  view.setUint32(0, hasRuns ? COOKIE_WITH_RUNS + (count - 1) * 2 ** 16 : COOKIE_WITHOUT_RUNS, true);
  if (!hasRuns) view.setUint32(4, count, true);
  let position = header.length;
  for (const [index, { start, isRun, size, bytes }] of outlines.entries()) {
    if (isRun) header[4 + (index >>> 3)] |= 1 << (index & 7);
    view.setUint16(sizesAt + 4 * index, start >>> 16, true);
    view.setUint16(sizesAt + 4 * index + 2, size - 1, true);
    if (hasPositions) view.setUint32(positionsAt + 4 * index, position, true);
    position += bytes;
  }
  return header;
}

/**
 * Writes a bitmap in parts: `header`, then `write` for each part in order. The format lists the containers before it
 * gives any, so the outlines of all parts are needed first.
 */
export class RoaringWriter {
  readonly header: Uint8Array;
  /** Each bucket's outlines, under the start of its first container. */
  readonly #buckets = new Map<number, Outline[]>();

  constructor(outlines: Outline[], width: Width) {
    if (width === 32) {
      if (outlines.some(({ start }) => bucketOf(start) > 0)) throw new RangeError("A member does not fit 32 bits.");
      this.header = bucketHeader(outlines);
      return;
    }
    let bucket: Outline[] = [];
    for (const outline of outlines) {
      if (bucket.length === 0 || bucketOf(bucket[0].start) !== bucketOf(outline.start)) {
        bucket = [];
        this.#buckets.set(outline.start, bucket);
      }
      bucket.push(outline);
    }
    this.header = bytesOf(Uint32Array.of(this.#buckets.size, 0));
  }

  /** The pieces are views of the part wherever they can be. */
  write(part: Roaring): Uint8Array[] {
    const pieces: Uint8Array[] = [];
    for (const held of part.containers) {
      const bucket = this.#buckets.get(held.key * CONTAINER_SPAN);
      if (bucket) pieces.push(bytesOf(Uint32Array.of(bucketOf(bucket[0].start))), bucketHeader(bucket));
      if (held.kind === "run") pieces.push(bytesOf(Uint16Array.of(held.data.length / 2)));
      pieces.push(bytesOf(held.kind === "gaps" ? valuesOf(held) : held.data));
    }
    return pieces;
  }
}

const bucketOf = (value: number) => Math.floor(value / 2 ** 32);

export function joinBytes(pieces: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let filled = 0;
  for (const piece of pieces) {
    bytes.set(piece, filled);
    filled += piece.length;
  }
  return bytes;
}

/** Compacts the bitmap and writes it. */
export function writeRoaring(bitmap: Roaring, width: Width): Uint8Array {
  const writer = new RoaringWriter(outlinesOf(bitmap.compact()), width);
  return joinBytes([writer.header, ...writer.write(bitmap)]);
}
