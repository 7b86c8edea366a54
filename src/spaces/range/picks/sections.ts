// A large pick is stored in sections of neighbouring offsets, so that a page or a settlement touches only those that it needs.

import { Roaring } from "../../../structures/roaring/roaring.ts";
import { outlinesOf } from "../../../structures/roaring/writer.ts";

const SECTION_DEVICES = 100_000;

export interface Section {
  /** It reaches from this offset up to the next section's. */
  from: number;
  /** How many devices of each share it has. */
  sizes: number[];
}

/** The positions in the pick that one share's devices in one section have. */
interface PositionSpan {
  section: number;
  share: number;
  start: number;
  end: number;
}

export const sectionOf = (sections: Section[], offset: number) => sections.findLastIndex(({ from }) => from <= offset);

/** Cuts only between containers, so that no container is copied. `members` has a section's part of each share. */
export function cutIntoSections(shares: Roaring[]): (Section & { members: Roaring[] })[] {
  const sections: Section[] = [];
  let devices = SECTION_DEVICES;
  let lastStart = -1;
  for (const { start, size } of shares.flatMap(outlinesOf).sort((a, b) => a.start - b.start)) {
    if (devices >= SECTION_DEVICES && start > lastStart) {
      sections.push({ from: sections.length === 0 ? 0 : start, sizes: [] });
      devices = 0;
    }
    devices += size;
    lastStart = start;
  }
  const parts = shares.map((share) => share.split((from) => sectionOf(sections, from)));
  return sections.map(({ from }, section) => {
    const members = parts.map((bySection) => bySection.get(section) ?? new Roaring());
    return { from, sizes: members.map(({ size }) => size), members };
  });
}

/** A pick's recipients are numbered share after share, and by offset within each. */
export function positionSpansOf(sections: Section[]): PositionSpan[] {
  const spans: PositionSpan[] = [];
  for (const share of sections[0].sizes.keys()) {
    for (const [section, { sizes }] of sections.entries()) {
      const start = spans.at(-1)?.end ?? 0;
      if (sizes[share] > 0) spans.push({ section, share, start, end: start + sizes[share] });
    }
  }
  return spans;
}
