import { Roaring } from "../../structures/roaring.ts";
import { OUTCOMES, type Outcome } from "../ledger.ts";
import { sliceByRank, union } from "./bitmap-tools.ts";
import type { Outcomes, Pick } from "./pick-log.ts";

export type Settlement = Partial<Record<Outcome, Float64Array>> & {
  /** Everyone from this position on was never handed out, and so has failed. */
  unsentFrom?: number;
};

export const settled = ({ sent, failed, invalid }: Outcomes) => union([sent, failed, invalid]);

/** The people of a pick stand share after share, each in offset order. This gives those from a position on. */
function fromPosition(members: Roaring[], position: number): Roaring {
  const people = new Roaring();
  let skipped = position;
  for (const share of members) {
    people.or(sliceByRank(share, Math.max(0, skipped)));
    skipped -= share.size;
  }
  return people;
}

/**
 * Enters a settlement in `pick` and `outcomes`. A person's first outcome stands, but a click may follow a send and
 * implies one. In one settlement a send wins, since wrongly freeing someone would message them twice.
 * Returns what is new, and how many of those listed now have the outcome that they were listed under.
 */
export function settle(pick: Pick, members: Roaring[], outcomes: Outcomes, settlement: Settlement) {
  const [sent, failed, invalid, clicked] = OUTCOMES.map((outcome) => Roaring.of(settlement[outcome] ?? []));
  const listed = { sent, failed, invalid, clicked };
  const unsent = settlement.unsentFrom === undefined ? new Roaring() : fromPosition(members, settlement.unsentFrom);
  const open = union(members).andNot(settled(outcomes));
  const take = (...people: Roaring[]) => {
    const taken = union(people).and(open).compact();
    open.andNot(taken);
    return taken;
  };
  const fresh = { sent: take(sent, clicked), invalid: take(invalid), failed: take(failed, unsent), clicked };
  fresh.clicked = clicked.clone().and(outcomes.sent.or(fresh.sent)).andNot(outcomes.clicked);
  let changes = 0;
  let agreed = 0;
  for (const outcome of OUTCOMES) {
    agreed += listed[outcome].andSize(outcomes[outcome].or(fresh[outcome]));
    if (fresh[outcome].size === 0) continue;
    changes++;
    fresh[outcome].expand();
    for (const [at, share] of pick.shares.entries()) share[outcome] += fresh[outcome].andSize(members[at]);
  }
  if (changes > 0) pick.revision++;
  return { fresh: changes > 0 ? fresh : undefined, agreed };
}
