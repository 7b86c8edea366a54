// Uniform random samples without replacement: every subset of the wanted size is equally likely.

import {
  andNotInto,
  asBitmap,
  BLOCK_WORDS,
  bitsIn,
  type Container,
  commonSize,
  container,
  MAX_ARRAY_SIZE,
  orInto,
  sizeOf,
  smallest,
  UNCOUNTED,
} from "./container.ts";
import { Roaring } from "./roaring.ts";

/** A count that is this much less likely than the likeliest is below what a random double can choose. */
const NEGLIGIBLE_WEIGHT = 2 ** -53;

const block = new Int32Array(BLOCK_WORDS);
/** One bit for each rank within a container. It is all zero between calls. */
const chosenRanks = new Int32Array(BLOCK_WORDS);

const containersByKey = ({ containers }: Roaring) => new Map(containers.map((held) => [held.key, held]));

function copyToBlock(held: Container): void {
  if (held.kind === "bitmap") block.set(held.data);
  else orInto(block.fill(0), held);
}

/**
 * How many members each filter removes when the filters are applied in order. It builds no bitmap.
 * `sizes` has what is left of each container, for passing on to `sample`.
 */
export function countRemoved(bitmap: Roaring, filters: readonly Roaring[]): { removed: number[]; sizes: number[] } {
  const removed = filters.map(() => 0);
  const sizes: number[] = [];
  const byKey = filters.map(containersByKey);
  for (const whole of bitmap.containers) {
    let size = sizeOf(whole);
    let left = whole;
    // A filter is subtracted only once a later one needs that, so the last costs a count alone.
    let deferred: Container | undefined;
    for (let index = 0; index < byKey.length; index++) {
      const filter = byKey[index].get(whole.key);
      if (!filter) continue;
      if (deferred) {
        if (left === whole) {
          copyToBlock(whole);
          left = container(whole.key, "bitmap", block, UNCOUNTED);
        }
        andNotInto(block, deferred);
      }
      const count = commonSize(left, filter);
      removed[index] += count;
      size -= count;
      deferred = count > 0 ? filter : undefined;
    }
    sizes.push(size);
  }
  return { removed, sizes };
}

/** How many of `draws` items, taken at random from `total`, fall in a group of `size`: a hypergeometric variate. */
function drawsInGroup(size: number, total: number, draws: number): number {
  if (size === 0 || draws === 0) return 0;
  if (size === total || draws === total) return Math.min(size, draws);
  // P(count + 1) / P(count). Walking out from the mode with it needs no factorials, and stops where the tails vanish.
  const ratio = (count: number) =>
    ((size - count) * (draws - count)) / ((count + 1) * (total - size - draws + count + 1));
  const mode = Math.floor(((draws + 1) * (size + 1)) / (total + 2));
  let sum = 1;
  let highest = mode;
  for (let weight = 1; highest < Math.min(size, draws) && weight > NEGLIGIBLE_WEIGHT; sum += weight) {
    weight *= ratio(highest++);
  }
  let count = mode;
  let weight = 1;
  for (; count > Math.max(0, draws + size - total) && weight > NEGLIGIBLE_WEIGHT; sum += weight)
    weight /= ratio(--count);
  for (let left = Math.random() * sum - weight; left >= 0 && count < highest; left -= weight) weight *= ratio(count++);
  return count;
}

/** How many members of a sample of `count` come from each of the groups. It takes them all if they are fewer. */
export function splitSample(sizes: readonly number[], count: number): number[] {
  let total = sizes.reduce((sum, size) => sum + size, 0);
  let wanted = Math.min(count, total);
  return sizes.map((size) => {
    const own = drawsInGroup(size, total, wanted);
    total -= size;
    wanted -= own;
    return own;
  });
}

/** `count` of the `size` values in `block`, in order. Floyd's algorithm chooses their ranks, with one draw for each. */
function sampleBlock(size: number, count: number): Uint16Array {
  for (let last = size - count; last < size; last++) {
    const drawn = (Math.random() * (last + 1)) | 0;
    const rank = (chosenRanks[drawn >>> 5] >>> drawn) & 1 ? last : drawn;
    chosenRanks[rank >>> 5] |= 1 << rank;
  }
  const values = new Uint16Array(count);
  // `word` is what is left of the block's word at `at`, and holds the ranks from `first` up to `end`.
  let at = -1;
  let word = 0;
  let first = 0;
  let end = 0;
  for (let index = 0, filled = 0; filled < count; chosenRanks[index++] = 0) {
    for (let ranks = chosenRanks[index]; ranks !== 0; ranks &= ranks - 1) {
      const rank = index * 32 + 31 - Math.clz32(ranks & -ranks);
      while (rank >= end) {
        word = block[++at];
        first = end;
        end += bitsIn(word);
      }
      for (; first < rank; first++) word &= word - 1;
      values[filled++] = at * 32 + 31 - Math.clz32(word & -word);
    }
  }
  return values;
}

/**
 * Up to `count` of the members that are in none of the filters, without building that difference.
 * With filters, `sizes` must come from `countRemoved`.
 */
export function sample(
  bitmap: Roaring,
  count: number,
  filters: readonly Roaring[] = [],
  sizes = bitmap.containers.map(sizeOf),
): Roaring {
  const byKey = filters.map(containersByKey);
  const containers: Container[] = [];
  for (const [at, own] of splitSample(sizes, count).entries()) {
    if (own === 0) continue;
    const { key } = bitmap.containers[at];
    copyToBlock(bitmap.containers[at]);
    for (const filter of byKey) {
      const removed = filter.get(key);
      if (removed) andNotInto(block, removed);
    }
    const taken =
      own === sizes[at]
        ? container(key, "bitmap", block, own)
        : container(key, "array", sampleBlock(sizes[at], own), own);
    containers.push(taken.kind === "array" && own <= MAX_ARRAY_SIZE ? taken : smallest(asBitmap(taken)));
  }
  return new Roaring(containers);
}
