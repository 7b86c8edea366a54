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

/** The devices with the numbers from `start` up to but not including `end`. */
export interface Run {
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

/**
 * A pick's devices are numbered share after share, and by offset within each. This finds those of some runs: for each
 * share of a section that has any, their ranks among its members, and at which index they come in the runs laid end to end.
 */
export function* locate(sections: Section[], runs: Run[]) {
  let first = 0;
  for (const share of sections[0].sizes.keys()) {
    for (const [section, { sizes }] of sections.entries()) {
      const slices: { rank: number; count: number; index: number }[] = [];
      let before = 0;
      for (const { start, end } of runs) {
        const [from, to] = [Math.max(start, first), Math.min(end, first + sizes[share])];
        if (from < to) slices.push({ rank: from - first, count: to - from, index: before + from - start });
        before += end - start;
      }
      if (slices.length > 0) yield { section, share, slices };
      first += sizes[share];
    }
  }
}
