import { Roaring } from "../../../structures/roaring/roaring.ts";
import { OUTCOMES, type Outcome } from "../../dispatcher/ledger.ts";
import type { Outcomes, Pick } from "./pick-log.ts";
import { type Section, sectionOf, stretchesOf } from "./sections.ts";

/** `presumed` lists those whom a webhook took: they count as sent unless they have, or later get, an outcome. */
export const SETTLEMENT_LISTS = [...OUTCOMES, "presumed"] as const;
type List = (typeof SETTLEMENT_LISTS)[number];

export type Settlement = Partial<Record<List, Float64Array>> & {
  /** Everyone from this position on was never handed out, and so has failed. */
  unsentFrom?: number;
};

export const settled = ({ sent, failed, invalid }: Outcomes) => Roaring.union([sent, failed, invalid]);

/** The part of a settlement that falls in one section. `unsentFrom` has, by share, the rank from which nobody was sent to. */
interface SectionSettlement {
  listed: Record<List, Roaring>;
  unsentFrom: { share: number; rank: number }[];
}

/** By section, leaving out those that it does not touch. */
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
  for (const { section, share, start, end } of stretchesOf(sections)) {
    if (end > unsentFrom) partFor(section).unsentFrom.push({ share, rank: Math.max(0, unsentFrom - start) });
  }
  return bySection;
}

/**
 * Enters one section's settlement in `pick` and `outcomes`. A person's first outcome stands, but a click may follow a send and
 * implies one. In one settlement a send wins, since wrongly freeing someone would message them twice.
 * Someone who is reported invalid after another outcome keeps that outcome, and is noted in `lateInvalid`.
 * Returns what is new, and how many of those listed now have the outcome that they were listed under.
 */
export function settle(pick: Pick, members: Roaring[], outcomes: Outcomes, { listed, unsentFrom }: SectionSettlement) {
  const { sent, failed, invalid, clicked } = listed;
  const unsent = Roaring.union(unsentFrom.map(({ share, rank }) => members[share].sliceByRank(rank)));
  const everyone = Roaring.union(members);
  const open = everyone.clone().andNot(settled(outcomes));
  const take = (...people: Roaring[]) => {
    const taken = Roaring.union(people).and(open).compact();
    open.andNot(taken);
    return taken;
  };
  const fresh = { sent: take(sent, clicked), invalid: take(invalid), failed: take(failed, unsent), clicked };
  fresh.clicked = clicked.clone().and(outcomes.sent.or(fresh.sent)).andNot(outcomes.clicked);
  const tally = (outcome: Outcome, people: Roaring, sign = 1) => {
    if (people.size === 0) return;
    const blocks = members.length > 1 ? people.clone().expand() : people;
    for (const [at, share] of pick.shares.entries()) share[outcome] += sign * blocks.andSize(members[at]);
  };
  let agreed = 0;
  for (const outcome of OUTCOMES) {
    agreed += listed[outcome].andSize(outcomes[outcome].or(fresh[outcome]));
    tally(outcome, fresh[outcome]);
  }

  const decided = outcomes.presumed.clone().andNot(open);
  const presumed = listed.presumed.clone().and(open).andNot(outcomes.presumed);
  outcomes.presumed.andNot(decided).or(presumed);
  tally("sent", decided, -1);
  tally("sent", presumed);

  const late = invalid.clone().and(everyone).andNot(outcomes.invalid);
  agreed += late.size;
  const lateInvalid = late.andNot(outcomes.lateInvalid);
  outcomes.lateInvalid.or(lateInvalid);

  const news = { ...fresh, presumed, lateInvalid };
  if (Object.values(news).every(({ size }) => size === 0)) return { fresh: undefined, agreed };
  pick.revision++;
  return { fresh: news, agreed };
}
