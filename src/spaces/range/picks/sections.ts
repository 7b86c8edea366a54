// A large pick is stored in sections of neighbouring offsets, so that a page or a settlement reads and rewrites only its own.

import { Roaring } from "../../../structures/roaring/roaring.ts";
import { outlinesOf } from "../../../structures/roaring/writer.ts";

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

export const sectionOf = (sections: Section[], offset: number) => sections.findLastIndex(({ from }) => from <= offset);

/** Each section with its part of each share. */
export function cutIntoSections(shares: Roaring[]): (Section & { members: Roaring[] })[] {
  const sections: Section[] = [];
  let people = SECTION_PEOPLE;
  let lastStart = -1;
  for (const { start, size } of shares.flatMap(outlinesOf).sort((a, b) => a.start - b.start)) {
    if (people >= SECTION_PEOPLE && start > lastStart) {
      sections.push({ from: sections.length === 0 ? 0 : start, sizes: [] });
      people = 0;
    }
    people += size;
    lastStart = start;
  }
  const parts = shares.map((share) => share.split((from) => sectionOf(sections, from)));
  return sections.map(({ from }, section) => {
    const members = parts.map((bySection) => bySection.get(section) ?? new Roaring());
    return { from, sizes: members.map(({ size }) => size), members };
  });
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
