// A bitmap's members one container at a time, for loops that look each member up in an array of 65,536 cells.
import {
  andInto,
  BLOCK_WORDS,
  CONTAINER_SPAN,
  type Container,
  container,
  isListed,
  orInto,
  UNCOUNTED,
  valuesOf,
} from "./container.ts";
import { Roaring } from "./roaring.ts";

// V8 compiles a loop over constant arrays without checking them at each step, so the loops copy into these first.
const listed = new Uint16Array(CONTAINER_SPAN);
const scratchBlock = new Int32Array(BLOCK_WORDS);

/** The members are `key * 65,536` plus each of the first `count` of `lows`, which hold only until the next call. */
type Visit = (key: number, lows: Uint16Array, count: number) => void;

function load(held: Container): void {
  if (held.kind === "bitmap") scratchBlock.set(held.data);
  else orInto(scratchBlock.fill(0), held);
}

function listBlock(): number {
  let count = 0;
  for (let at = 0; at < BLOCK_WORDS; at++) {
    const last = (at << 5) | 31;
    for (let word = scratchBlock[at]; word !== 0; word &= word - 1) {
      listed[count & 0xffff] = last - Math.clz32(word & -word);
      count = (count + 1) | 0;
    }
  }
  return count;
}

/** Keeps those of the listed values that are in the block. */
function keepHeld(size: number): number {
  let count = 0;
  for (let at = 0; at < size; at++) {
    const value = listed[at & 0xffff];
    listed[count & 0xffff] = value;
    count = (count + ((scratchBlock[value >>> 5] >>> value) & 1)) | 0;
  }
  return count;
}

/** Visits the members of the containers whose keys are wanted. */
export function listMembers(bitmap: Roaring, visit: Visit, isWanted: (key: number) => boolean = () => true): void {
  for (const held of bitmap.containers) {
    if (!isWanted(held.key)) continue;
    if (isListed(held)) visit(held.key, valuesOf(held, listed), held.size);
    else {
      load(held);
      visit(held.key, listed, listBlock());
    }
  }
}

/** Visits the members that two bitmaps share. It is quickest if the second has been expanded. */
export function listCommon(bitmap: Roaring, other: Roaring, visit: Visit): void {
  let at = 0;
  for (const held of bitmap.containers) {
    while (other.containers[at]?.key < held.key) at++;
    if (other.containers[at]?.key !== held.key) continue;
    load(other.containers[at]);
    if (isListed(held)) {
      const values = valuesOf(held, listed);
      if (values !== listed) listed.set(values);
      visit(held.key, listed, keepHeld(held.size));
    } else {
      andInto(scratchBlock, held);
      visit(held.key, listed, listBlock());
    }
  }
}

/** A bitmap of these blocks of 65,536 bits, by key. They are not copied. */
export function fromBlocks(blocks: [key: number, block: Int32Array][]): Roaring {
  return new Roaring(
    blocks.sort(([a], [b]) => a - b).map(([key, block]) => container(key, "bitmap", block, UNCOUNTED)),
  );
}
