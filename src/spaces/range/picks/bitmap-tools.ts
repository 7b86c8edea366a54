import {
  andNotInto,
  CONTAINER_SPAN,
  type Container,
  commonSize,
  container,
  orInto,
  sizeOf,
  UNCOUNTED,
  valuesOf,
} from "../../../structures/roaring/container.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";

const scratch = new Int32Array(CONTAINER_SPAN / 32);

export const containersByKey = ({ containers }: Roaring) => new Map(containers.map((held) => [held.key, held]));

export function copyInto(block: Int32Array, held: Container): void {
  if (held.kind === "bitmap") block.set(held.data);
  else orInto(block.fill(0), held);
}

/**
 * How many of `people` each filter removes, when they are applied in order, and how many are left in each container of
 * `people`. It builds no bitmap.
 */
export function countRemoved(people: Roaring, filters: readonly Roaring[]): { removed: number[]; sizes: number[] } {
  const removed = filters.map(() => 0);
  const sizes: number[] = [];
  const byKey = filters.map(containersByKey);
  for (const whole of people.containers) {
    let size = sizeOf(whole);
    let left = whole;
    // A filter is subtracted only once a later one needs that, so the last costs a count alone.
    let owed: Container | undefined;
    for (let index = 0; index < byKey.length; index++) {
      const filter = byKey[index].get(whole.key);
      if (!filter) continue;
      if (owed) {
        if (left === whole) {
          copyInto(scratch, whole);
          left = container(whole.key, "bitmap", scratch, UNCOUNTED);
        }
        andNotInto(scratch, owed);
      }
      const count = commonSize(left, filter);
      removed[index] += count;
      size -= count;
      owed = count > 0 ? filter : undefined;
    }
    sizes.push(size);
  }
  return { removed, sizes };
}

/** At most `count` members in a row, starting with the one that has `first` members below it. */
export function sliceByRank(bitmap: Roaring, first: number, count = Number.POSITIVE_INFINITY): Roaring {
  const containers: Container[] = [];
  let rank = 0;
  for (const held of bitmap.containers) {
    if (rank >= first + count) break;
    const size = sizeOf(held);
    const from = Math.max(0, first - rank);
    const to = Math.min(size, first + count - rank);
    rank += size;
    if (from >= to) continue;
    if (to - from === size) containers.push(held);
    else {
      const values = new Float64Array(valuesOf(held).subarray(from, to));
      for (let at = 0; at < values.length; at++) values[at] += held.key * CONTAINER_SPAN;
      containers.push(...new Roaring().add(values).containers);
    }
  }
  return new Roaring(containers).clone();
}

export const union = (bitmaps: readonly Roaring[]) => bitmaps.reduce((all, each) => all.or(each), new Roaring());
