// The form in which bitmaps are stored, and worked on where they lie. It differs from the portable format in two ways:
// every container is aligned, so none is copied, and an array may be kept as gaps, at about one byte a member.
//
// Little-endian: version (4 bytes) and container count (4); for each container its key (4), size less one (2), and kind
// (top 2 bits) with byte length (14 bits); then each container's bytes, padded to a multiple of 4.

import { type Container, container, LONG_GAP, sizeOf } from "./container.ts";
import { Roaring } from "./roaring.ts";

const VERSION = 1;
const KINDS = ["array", "gaps", "run", "bitmap"] as const;

const padded = (bytes: number) => (bytes + 3) & ~3;

function packed(held: Container): Container {
  if (held.kind !== "array") return held;
  const values = held.data;
  const gaps = new Uint8Array(values.byteLength);
  let length = 0;
  for (let at = 0, previous = 0; at < values.length && length < gaps.length; previous = values[at++]) {
    let gap = values[at] - previous;
    for (; gap >= LONG_GAP; gap -= LONG_GAP) gaps[length++] = LONG_GAP;
    gaps[length++] = gap;
  }
  return length < gaps.length ? container(held.key, "gaps", gaps.subarray(0, length), held.size) : held;
}

/** Compacts the bitmap and packs it. Its members must be below 2^48. */
export function packRoaring(bitmap: Roaring): Uint8Array {
  const containers = bitmap.compact().containers.map(packed);
  let filled = 8 + 8 * containers.length;
  const bytes = new Uint8Array(containers.reduce((sum, { data }) => sum + padded(data.byteLength), filled));
  const header = new Uint32Array(bytes.buffer);
  header.set([VERSION, containers.length]);
  for (const [index, held] of containers.entries()) {
    const { buffer, byteOffset, byteLength } = held.data;
    if (held.key >= 2 ** 32) throw new RangeError("A member does not fit 48 bits.");
    header[2 + 2 * index] = held.key;
    header[3 + 2 * index] = (sizeOf(held) - 1) | (byteLength << 16) | (KINDS.indexOf(held.kind) << 30);
    bytes.set(new Uint8Array(buffer, byteOffset, byteLength), filled);
    filled += padded(byteLength);
  }
  return bytes;
}

/** Views what `packRoaring` made, without checking it. The bytes must start on a multiple of 4 in their buffer. */
export function unpackRoaring({ buffer, byteOffset, length }: Uint8Array): Roaring {
  const header = new Uint32Array(buffer, byteOffset, length / 4);
  if (header[0] !== VERSION) throw new Error(`A bitmap has version ${header[0]}, written by a newer release.`);
  const containers: Container[] = [];
  for (let index = 0, start = byteOffset + 8 + 8 * header[1]; index < header[1]; index++) {
    const described = header[3 + 2 * index];
    const kind = KINDS[described >>> 30];
    const bytes = (described >>> 16) & 0x3fff;
    let data: Container["data"];
    if (kind === "gaps") data = new Uint8Array(buffer, start, bytes);
    else if (kind === "bitmap") data = new Int32Array(buffer, start, bytes / 4);
    else data = new Uint16Array(buffer, start, bytes / 2);
    containers.push(container(header[2 + 2 * index], kind, data, (described & 0xffff) + 1));
    start += padded(bytes);
  }
  return new Roaring(containers);
}

/** Unpacks a bitmap in parts that were each stored in `partBytes`, or in up to one container more. */
export function* unpackRoaringParts(bytes: Uint8Array, partBytes: number): Generator<Roaring> {
  const { containers } = unpackRoaring(bytes);
  for (let first = 0, end = 0; first < containers.length; first = end) {
    for (let taken = 0; taken < partBytes && end < containers.length; ) taken += 8 + containers[end++].data.byteLength;
    yield new Roaring(containers.slice(first, end));
  }
}
