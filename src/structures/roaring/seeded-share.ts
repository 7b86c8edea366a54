import { BLOCK_WORDS, CONTAINER_SPAN, container } from "./container.ts";
import { Roaring } from "./roaring.ts";

/** MurmurHash3's finalizer. */
export function mix(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

/**
 * The integers among the `count` from `first` that a seed chooses, each with the chance `share`. Both bounds must be
 * multiples of 65,536. A larger share keeps all that a smaller one chose. Holdouts depend on the choice, so it must never change.
 *
 * Only one container's worth is hashed. Every container has that block's words, in an order of its own.
 */
export function seededShare(seed: number, share: number, first: number, count: number): Roaring {
  const pattern = new Int32Array(BLOCK_WORDS);
  let size = 0;
  for (let low = 0; low < CONTAINER_SPAN; low++) {
    if (mix(mix(low) ^ seed) >>> 0 >= share * 2 ** 32) continue;
    pattern[low >>> 5] |= 1 << low;
    size++;
  }
  const containers = Array.from({ length: count / CONTAINER_SPAN }, (_, at) => {
    const key = first / CONTAINER_SPAN + at;
    const shuffle = mix(key ^ seed) & (pattern.length - 1);
    const block = new Int32Array(pattern.length);
    for (let word = 0; word < block.length; word++) block[word] = pattern[word ^ shuffle];
    return container(key, "bitmap", block, size);
  });
  return new Roaring(containers);
}
