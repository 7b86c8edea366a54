// A bitmap's members one container at a time, for loops that look each member up in an array of 65,536 cells.
import { CONTAINER_SPAN, type Container, container, orInto, UNCOUNTED, valuesOf } from "./container.ts";
import { Roaring } from "./roaring.ts";

export const BLOCK_WORDS = CONTAINER_SPAN / 32;

const listed = new Uint16Array(CONTAINER_SPAN + 1);
const scratchBlock = new Int32Array(BLOCK_WORDS);
const fullBlock = new Int32Array(BLOCK_WORDS).fill(-1);

/** The members are `key * 65,536` plus each of the first `count` of `lows`, which hold only until the next call. */
type Visit = (key: number, lows: Uint16Array, count: number) => void;

function listCommonBits(a: Int32Array, b: Int32Array, lows: Uint16Array): number {
  let count = 0;
  for (let at = 0; at < BLOCK_WORDS; at++) {
    const last = (at << 5) | 31;
    for (let word = a[at] & b[at]; word !== 0; word &= word - 1) lows[count++] = last - Math.clz32(word & -word);
  }
  return count;
}

function listHeld(values: Uint16Array, size: number, block: Int32Array, lows: Uint16Array): number {
  let count = 0;
  for (let at = 0; at < size; at++) {
    const value = values[at];
    lows[count] = value;
    count += (block[value >>> 5] >>> value) & 1;
  }
  return count;
}

function blockOf(held: Container): Int32Array {
  if (held.kind === "bitmap") return held.data;
  orInto(scratchBlock.fill(0), held);
  return scratchBlock;
}

/** Visits the members of the containers whose keys are wanted. */
export function listMembers(bitmap: Roaring, visit: Visit, isWanted: (key: number) => boolean = () => true): void {
  for (const held of bitmap.containers) {
    if (!isWanted(held.key)) continue;
    if (held.kind === "bitmap") visit(held.key, listed, listCommonBits(held.data, fullBlock, listed));
    else visit(held.key, valuesOf(held, listed), held.size);
  }
}

/** Visits the members that two bitmaps share. It is quickest if the second has been expanded. */
export function listCommon(bitmap: Roaring, other: Roaring, visit: Visit): void {
  let at = 0;
  for (const held of bitmap.containers) {
    while (other.containers[at]?.key < held.key) at++;
    if (other.containers[at]?.key !== held.key) continue;
    const block = blockOf(other.containers[at]);
    const count =
      held.kind === "bitmap"
        ? listCommonBits(held.data, block, listed)
        : listHeld(valuesOf(held, listed), held.size, block, listed);
    visit(held.key, listed, count);
  }
}

/** A bitmap of these blocks of 65,536 bits, by key. They are not copied. */
export function fromBlocks(blocks: [key: number, block: Int32Array][]): Roaring {
  return new Roaring(
    blocks.sort(([a], [b]) => a - b).map(([key, block]) => container(key, "bitmap", block, UNCOUNTED)),
  );
}
