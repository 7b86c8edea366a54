// Writes the portable format (RoaringBitmap/RoaringFormatSpec), which every Roaring library reads.

import { CONTAINER_SPAN, type Container, sizeOf, valuesOf } from "./container.ts";
import type { Roaring } from "./roaring.ts";

export type Width = 32 | 64;

export const COOKIE_WITHOUT_RUNS = 12346;
export const COOKIE_WITH_RUNS = 12347;
/** A bitmap with runs lists its containers' positions only if it has this many. */
export const MIN_CONTAINERS_WITH_POSITIONS = 4;

/** What the headers say about a container. They come before any container, so a stream needs all of these first. */
export interface Outline {
  key: number;
  isRun: boolean;
  size: number;
  bytes: number;
}

/** The container must be compact. */
export function outlineOf(held: Container): Outline {
  const isRun = held.kind === "run";
  const bytes = held.kind === "gaps" ? 2 * held.size : held.data.byteLength + (isRun ? 2 : 0);
  return { key: held.key, isRun, size: sizeOf(held), bytes };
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
  for (const [index, { key, isRun, size, bytes }] of outlines.entries()) {
    if (isRun) header[4 + (index >>> 3)] |= 1 << (index & 7);
    view.setUint16(sizesAt + 4 * index, key % CONTAINER_SPAN, true);
    view.setUint16(sizesAt + 4 * index + 2, size - 1, true);
    if (hasPositions) view.setUint32(positionsAt + 4 * index, position, true);
    position += bytes;
  }
  return header;
}

/** Writes a bitmap piece by piece: `start`, then `piecesOf` each outlined container in order. */
export class RoaringWriter {
  readonly start: Uint8Array;
  /** Each bucket's outlines, under the key of its first container. */
  readonly #buckets = new Map<number, Outline[]>();

  constructor(outlines: Outline[], width: Width) {
    if (width === 32) {
      if (outlines.some(({ key }) => key >= CONTAINER_SPAN)) throw new RangeError("A member does not fit 32 bits.");
      this.start = bucketHeader(outlines);
      return;
    }
    let bucket: Outline[] = [];
    for (const outline of outlines) {
      if (bucket.length === 0 || bucketOf(bucket[0].key) !== bucketOf(outline.key)) {
        bucket = [];
        this.#buckets.set(outline.key, bucket);
      }
      bucket.push(outline);
    }
    this.start = bytesOf(Uint32Array.of(this.#buckets.size, 0));
  }

  piecesOf(held: Container): Uint8Array[] {
    const { key, kind, data } = held;
    const bucket = this.#buckets.get(key);
    const pieces: Uint8Array[] = bucket ? [bytesOf(Uint32Array.of(bucketOf(key))), bucketHeader(bucket)] : [];
    if (kind === "run") pieces.push(bytesOf(Uint16Array.of(data.length / 2)));
    pieces.push(bytesOf(kind === "gaps" ? valuesOf(held) : data));
    return pieces;
  }
}

const bucketOf = (key: number) => Math.floor(key / CONTAINER_SPAN);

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
  const { containers } = bitmap.compact();
  const writer = new RoaringWriter(containers.map(outlineOf), width);
  return joinBytes([writer.start, ...containers.flatMap((held) => writer.piecesOf(held))]);
}
