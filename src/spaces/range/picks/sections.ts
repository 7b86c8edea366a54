// A large pick is stored in sections of neighbouring offsets, so that a page or a settlement reads and rewrites only its own.

import { CONTAINER_SPAN, sizeOf } from "../../../structures/roaring/container.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";

const SECTION_PEOPLE = 100_000;

export interface Section {
  /** It reaches from this offset up to the next section's. */
  from: number;
  /** How many people of each share it has. */
  sizes: number[];
}

/** One share's people in one section, and the position in the pick of the first of them. */
interface Stretch {
  section: number;
  share: number;
  start: number;
  end: number;
}

/** Each section with its part of each share. */
export function cutIntoSections(shares: Roaring[]): (Section & { members: Roaring[] })[] {
  const all = shares.flatMap(({ containers }, share) => containers.map((held) => ({ held, share })));
  const sections: (Section & { members: Roaring[] })[] = [];
  let people = SECTION_PEOPLE;
  let lastKey = -1;
  for (const { held, share } of all.sort((a, b) => a.held.key - b.held.key)) {
    if (people >= SECTION_PEOPLE && held.key > lastKey) {
      const from = sections.length === 0 ? 0 : held.key * CONTAINER_SPAN;
      sections.push({ from, sizes: shares.map(() => 0), members: shares.map(() => new Roaring()) });
      people = 0;
    }
    const { sizes, members } = sections[sections.length - 1];
    members[share].containers.push(held);
    sizes[share] += sizeOf(held);
    people += sizeOf(held);
    lastKey = held.key;
  }
  return sections;
}

/** The people of a pick stand share after share, each in offset order. */
export function stretchesOf(sections: Section[]): Stretch[] {
  const stretches: Stretch[] = [];
  for (const share of sections[0].sizes.keys()) {
    for (const [section, { sizes }] of sections.entries()) {
      const start = stretches.at(-1)?.end ?? 0;
      if (sizes[share] > 0) stretches.push({ section, share, start, end: start + sizes[share] });
    }
  }
  return stretches;
}
