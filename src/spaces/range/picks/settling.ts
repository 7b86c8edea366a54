// Works out what a sender's report changes in a pick. It stores nothing.
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { OUTCOMES, type Outcome } from "./outcomes.ts";
import type { OutcomeBitmaps, PickRecord } from "./pick-log.ts";
import { positionSpansOf, type Section, sectionOf } from "./sections.ts";

/** `presumed` lists a batch that a sender accepted. Its recipients count as sent unless they have, or later get, an outcome. */
export const SETTLEMENT_LISTS = [...OUTCOMES, "presumed"] as const;
type List = (typeof SETTLEMENT_LISTS)[number];

export type Settlement = Partial<Record<List, Float64Array>> & {
  /** Everyone from this position on was never handed out, and so has failed. */
  unsentFrom?: number;
};

export const settled = ({ sent, failed, invalid }: OutcomeBitmaps) => Roaring.union([sent, failed, invalid]);

/** The part of a settlement that falls in one section. */
interface SectionSettlement {
  listed: Record<List, Roaring>;
  /** For each share, the rank among the section's members from which nobody was handed out. */
  unsentFrom: { share: number; rank: number }[];
}

/** Sections that the settlement does not touch are left out. */
export function splitBySection(settlement: Settlement, sections: Section[]): Map<number, SectionSettlement> {
  const bySection = new Map<number, SectionSettlement>();
  const partFor = (section: number) => {
    if (!bySection.has(section)) {
      const listed = Object.fromEntries(SETTLEMENT_LISTS.map((list) => [list, new Roaring()])) as Record<List, Roaring>;
      bySection.set(section, { listed, unsentFrom: [] });
    }
    return bySection.get(section) as SectionSettlement;
  };
  for (const outcome of SETTLEMENT_LISTS) {
    for (const [section, own] of Roaring.of(settlement[outcome] ?? []).split((from) => sectionOf(sections, from))) {
      partFor(section).listed[outcome] = own;
    }
  }
  const { unsentFrom = Number.POSITIVE_INFINITY } = settlement;
  for (const { section, share, start, end } of positionSpansOf(sections)) {
    if (end > unsentFrom) partFor(section).unsentFrom.push({ share, rank: Math.max(0, unsentFrom - start) });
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
  { listed, unsentFrom }: SectionSettlement,
) {
  const { sent, failed, invalid, clicked } = listed;
  const unsent = Roaring.union(unsentFrom.map(({ share, rank }) => members[share].sliceByRank(rank)));
  const everyone = Roaring.union(members);
  const unsettled = everyone.clone().andNot(settled(outcomes));
  const take = (...lists: Roaring[]) => {
    const taken = Roaring.union(lists).and(unsettled).compact();
    unsettled.andNot(taken);
    return taken;
  };
  const fresh = { sent: take(sent, clicked), invalid: take(invalid), failed: take(failed, unsent), clicked };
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
