import { CONTAINER_SPAN, type Container, container, smallest } from "../../../src/structures/roaring/container.ts";
import { Roaring } from "../../../src/structures/roaring/roaring.ts";

/** How many of `members` fall in each container when they are spread evenly below `span`. */
export function containerSizes(members: number, span: number): number[] {
  const before = (key: number) => Math.round((members * Math.min(key * CONTAINER_SPAN, span)) / span);
  return Array.from({ length: Math.ceil(span / CONTAINER_SPAN) }, (_, key) => before(key + 1) - before(key));
}

/** Exactly `size` members, drawn at random from those of this container that are below `span`. */
export function randomContainer(key: number, size: number, span: number, random: () => number): Container {
  const room = Math.min(CONTAINER_SPAN, span - key * CONTAINER_SPAN);
  const block = new Int32Array(CONTAINER_SPAN / 32);
  for (let drawn = 0; drawn < size; ) {
    const value = Math.floor(random() * room);
    drawn += ~(block[value >>> 5] >>> value) & 1;
    block[value >>> 5] |= 1 << value;
  }
  return smallest(container(key, "bitmap", block, size));
}

export function randomBitmap(members: number, span: number, random: () => number): Roaring {
  return new Roaring(containerSizes(members, span).map((size, key) => randomContainer(key, size, span, random)));
}
