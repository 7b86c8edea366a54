// Works out what a sender's report changes in a pick. It stores nothing.
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { OUTCOMES, type Outcome } from "./outcomes.ts";
import type { OutcomeBitmaps, PickRecord } from "./pick-log.ts";
import { locate, type Run, type Section, sectionOf } from "./sections.ts";

/** `presumed` lists a batch that a sender accepted. Its recipients count as sent unless they have, or later get, an outcome. */
export const SETTLEMENT_LISTS = [...OUTCOMES, "presumed"] as const;
type List = (typeof SETTLEMENT_LISTS)[number];

export type Settlement = Partial<Record<List, Float64Array>> & {
  /** These were never handed out, and so have failed. */
  unsent?: Run[];
};

export const settled = ({ sent, failed, invalid }: OutcomeBitmaps) => Roaring.union([sent, failed, invalid]);

/** The part of a settlement that falls in one section. */
interface SectionSettlement {
  listed: Record<List, Roaring>;
  /** Those who were never handed out, by their ranks among the section's members of a share. */
  unsent: { share: number; rank: number; count: number }[];
}

/** Sections that the settlement does not touch are left out. */
export function splitBySection(settlement: Settlement, sections: Section[]): Map<number, SectionSettlement> {
  const bySection = new Map<number, SectionSettlement>();
  const partFor = (section: number) => {
    if (!bySection.has(section)) {
      const listed = Object.fromEntries(SETTLEMENT_LISTS.map((list) => [list, new Roaring()])) as Record<List, Roaring>;
      bySection.set(section, { listed, unsent: [] });
    }
    return bySection.get(section) as SectionSettlement;
  };
  for (const outcome of SETTLEMENT_LISTS) {
    for (const [section, own] of Roaring.of(settlement[outcome] ?? []).split((from) => sectionOf(sections, from))) {
      partFor(section).listed[outcome] = own;
    }
  }
  for (const { section, share, slices } of locate(sections, settlement.unsent ?? [])) {
    for (const { rank, count } of slices) partFor(section).unsent.push({ share, rank, count });
  }
  return bySection;
}

/**
 * Applies one section's settlement to `pick` and `outcomes`. A device's first outcome stands, but a click may follow a
 * send, and implies one. A device in several lists counts as sent, since wrongly freeing it could message it twice.
 * Returns the new outcomes, and how many devices now have the outcome that they were listed under.
 */
export function settle(
  pick: PickRecord,
  members: Roaring[],
  outcomes: OutcomeBitmaps,
  { listed, unsent }: SectionSettlement,
) {
  const { sent, failed, invalid, clicked } = listed;
  const givenBack = unsent.map(({ share, rank, count }) => members[share].sliceByRank(rank, count));
  const everyone = Roaring.union(members);
  const unsettled = everyone.clone().andNot(settled(outcomes));
  const take = (...lists: Roaring[]) => {
    const taken = Roaring.union(lists).and(unsettled).compact();
    unsettled.andNot(taken);
    return taken;
  };
  const fresh = { sent: take(sent, clicked), invalid: take(invalid), failed: take(failed, ...givenBack), clicked };
  fresh.clicked = clicked.clone().and(outcomes.sent.or(fresh.sent)).andNot(outcomes.clicked);
  const count = (outcome: Outcome, devices: Roaring, sign = 1) => {
    if (devices.size === 0) return;
    // Expanding first is quicker when the bitmap is intersected with many shares.
    const expanded = members.length > 1 ? devices.clone().expand() : devices;
    for (const [at, share] of pick.shares.entries()) share[outcome] += sign * expanded.andSize(members[at]);
  };
  let matched = 0;
  for (const outcome of OUTCOMES) {
    matched += listed[outcome].andSize(outcomes[outcome].or(fresh[outcome]));
    count(outcome, fresh[outcome]);
  }

  // Those who were presumed sent and now have an outcome must not be counted twice.
  const decided = outcomes.presumed.clone().andNot(unsettled);
  const presumed = listed.presumed.clone().and(unsettled).andNot(outcomes.presumed);
  outcomes.presumed.andNot(decided).or(presumed);
  count("sent", decided, -1);
  count("sent", presumed);

  // A device that is reported invalid after another outcome keeps that outcome, but is suppressed all the same.
  const late = invalid.clone().and(everyone).andNot(outcomes.invalid);
  matched += late.size;
  const lateInvalid = late.andNot(outcomes.lateInvalid);
  outcomes.lateInvalid.or(lateInvalid);

  const changes = { ...fresh, presumed, lateInvalid };
  if (Object.values(changes).every(({ size }) => size === 0)) return { fresh: undefined, matched };
  pick.revision++;
  return { fresh: changes, matched };
}
