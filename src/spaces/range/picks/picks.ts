import { Problem } from "../../../platform/http/problem.ts";
import { MB } from "../../../platform/units.ts";
import { packRoaring, unpackRoaring } from "../../../structures/roaring/packed.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { countRemoved, sample } from "../../../structures/roaring/sampling.ts";
import { type Funnel, sumFunnels } from "../../dispatcher/funnel.ts";
import { emptyTally } from "../../dispatcher/ledger.ts";
import { splitByRow } from "../bitmap-store.ts";
import { type PastSend, pickIdOf } from "../calls.ts";
import type { Expression, PlannedAudience, ReadSnapshot } from "../expression.ts";
import { ASSIGNED, ERASED, OPTED_OUT, SUPPRESSED } from "../layout.ts";
import { audienceRow, rowsFor } from "../queries.ts";
import type { RangeStore } from "../range-store.ts";
import { DeviceCounts } from "./device-counts.ts";
import type { Pick, PickLog } from "./pick-log.ts";
import { pickByPreference, pickEvenly } from "./picking.ts";
import type { Rests, RestsView, Rules } from "./rests.ts";
import { stretchesOf } from "./sections.ts";
import { type Settlement, settle, settled, splitBySection } from "./settling.ts";

const SCANNED_AT_ONCE = 65_536;
/** A page of past sends ends with this many, or with the one that brings it to this size. */
const SENDS_PER_PAGE = 1000;
const SENDS_PAGE_BYTES = 2 * MB;

/** How the pacer wants its people chosen. */
export interface Steering {
  /** The audiences of the other campaigns that are short of people. */
  scarce: Expression[];
  publishers: { name: string; sends: number; audience: Expression }[];
}

interface Timing {
  id: string;
  restMs: number;
  /** Rests and windows run from then, if that is later than now. */
  handedOutByMs: number;
}

export interface Order extends Timing {
  audience: PlannedAudience;
  rules: Rules;
  quota: number;
  publisher: string | null;
  steering?: Steering | undefined;
}

/** Some of a pick's people, with their positions in it. */
export interface PickPage {
  offsets: Float64Array;
  positions: Float64Array;
  /** Unsettled people who were passed over, because they have opted out or been erased since the pick. */
  withheld: Float64Array;
  withheldPositions: Float64Array;
  next: number;
}

/** A Range's part in reservations: it counts the eligible, picks people, lists them and records their outcomes. */
export class Picks {
  constructor(
    private readonly store: RangeStore,
    private readonly log: PickLog,
    private readonly rests: Rests,
    /** Throws if the Range is full. */
    private readonly checkRoom: () => void,
  ) {}

  /** Each audience's funnel. `withDay` adds how many sends it has had on the day, and the reach of the whole Range. */
  survey(pin: ReadSnapshot, audiences: Expression[], rules: Rules, withDay: boolean) {
    const funnels = audiences.map((): Funnel[] => []);
    const sends = audiences.map(() => 0);
    const reach = { devices: 0, reachable: 0, reached: 0 };
    const { rows, rests } = this.#open(pin, rules);
    for (const row of rows) {
      const filters = this.#filters(rests, row);
      const counts = withDay ? rests.sendsOnDay(row) : undefined;
      for (const [at, expression] of audiences.entries()) {
        const people = audienceRow(this.store, { ...pin, expression }, row);
        funnels[at].push(funnelOf(people, filters).funnel);
        sends[at] += counts?.total(people) ?? 0;
      }
      if (!counts) continue;
      const everyone = audienceRow(this.store, { ...pin, expression: ASSIGNED }, row);
      const reached = counts.atLeast(1);
      // Whoever opted out after today's message was reachable today, so the share never passes 100%.
      const unreachable = Roaring.union(filters.slice(0, 2)).andNot(reached);
      reach.devices += everyone.size;
      reach.reachable += everyone.andNotSize(unreachable);
      reach.reached += everyone.andSize(reached);
    }
    return { funnels: funnels.map(sumFunnels), sends, ...reach };
  }

  /** Picks up to the quota and starts their rests, in one transaction. The same ID gives the first call's pick. */
  pick(order: Order): Pick {
    const earlier = this.log.get(order.id);
    if (earlier) return earlier;
    this.checkRoom();
    const { funnel, shares } = this.#choose(order);
    return this.#record(order, funnel, shares);
  }

  /** The pick, if it was made. Otherwise it records an empty one, so that a call still on its way picks nobody. */
  close(id: string): Pick {
    return this.log.get(id) ?? this.#record({ id, restMs: 0, handedOutByMs: 0 }, sumFunnels([]), new Map());
  }

  /** Up to `limit` people who may still be messaged, at the positions from `from` up to `to`. */
  page(id: string, from: number, to: number, limit: number, includeSent: boolean): PickPage {
    const pick = this.#existing(id);
    if (Date.now() >= pick.restUntilMs) throw restIsOver();
    this.store.fold();
    const room = Math.max(0, Math.min(limit, to - from));
    const [offsets, positions] = [new Float64Array(room), new Float64Array(room)];
    const [withheld, withheldPositions]: number[][] = [[], []];
    let count = 0;
    let next = from;
    let held: { section: number; members: Roaring[]; done: Roaring } | undefined;
    for (const { section, share, start, end } of stretchesOf(this.log.sections(pick))) {
      while (next < Math.min(to, end) && count < limit) {
        if (held?.section !== section) {
          const outcomes = this.log.outcomes(id, section);
          const done = settled(includeSent ? { ...outcomes, sent: new Roaring() } : outcomes);
          held = { section, members: this.log.members(id, section), done };
        }
        const scanned = Math.min(to - next, Math.max(limit, next - from), SCANNED_AT_ONCE);
        const people = held.members[share].sliceByRank(next - start, scanned);
        const barred = Roaring.union(Array.from(splitByRow(people), ([row, own]) => this.#barred(row, own)));
        const passedOver = Roaring.union([barred, held.done]);
        const hasGaps = passedOver.andSize(people) > 0;
        const values = people.values();
        for (let at = 0; at < values.length && count < limit; at++, next++) {
          if (!hasGaps || !passedOver.has(values[at])) {
            offsets[count] = values[at];
            positions[count++] = next;
          } else if (!held.done.has(values[at])) {
            withheld.push(values[at]);
            withheldPositions.push(next);
          }
        }
      }
    }
    return {
      offsets: offsets.slice(0, count),
      positions: positions.slice(0, count),
      withheld: new Float64Array(withheld),
      withheldPositions: new Float64Array(withheldPositions),
      next,
    };
  }

  settle(id: string, settlement: Settlement): { pick: Pick; agreed: number } {
    const pick = this.#existing(id);
    // A waiting removal from the suppressed came first, and must not undo this.
    this.store.fold();
    let agreed = 0;
    const [unsent, invalid] = [new Roaring(), new Roaring()];
    this.store.transaction(() => {
      for (const [section, own] of splitBySection(settlement, this.log.sections(pick))) {
        const outcomes = this.log.outcomes(id, section);
        const entered = settle(pick, this.log.members(id, section), outcomes, own);
        agreed += entered.agreed;
        if (!entered.fresh) continue;
        this.log.putOutcomes(pick, section, outcomes);
        unsent.or(Roaring.union([entered.fresh.failed, entered.fresh.invalid]).compact());
        invalid.or(Roaring.union([entered.fresh.invalid, entered.fresh.lateInvalid]).compact());
      }
      this.rests.undo(pick, unsent);
      this.store.bitmaps.edit(SUPPRESSED, [{ offsets: invalid.values() }]);
    });
    return { pick, agreed };
  }

  /** The picks after the ID `after`, as another space needs them. `last` is where to go on, if anywhere. */
  pastSends(after: string): { sends: PastSend[]; last: string | undefined } {
    const sends: PastSend[] = [];
    let last: string | undefined;
    let bytes = 0;
    for (const id of this.log.standingAfter(after, SENDS_PER_PAGE)) {
      if (bytes >= SENDS_PAGE_BYTES) break;
      last = id;
      const messaged = this.log.messaged(id);
      if (messaged.size === 0) continue;
      const { timeMs, restUntilMs } = this.#existing(id);
      const people = packRoaring(messaged);
      sends.push({ id, timeMs, restUntilMs, people });
      bytes += people.length;
    }
    return { sends, last };
  }

  /** Counts another space's sends towards rests and caps here, each once. Returns how many were new. */
  addPastSends(sends: PastSend[], dryRun: boolean): number {
    const isNew = ({ id }: PastSend) => !this.log.get(id) && !this.log.get(pickIdOf(id));
    const fresh = [...new Map(sends.map((send) => [send.id, send])).values()].filter(isNew);
    if (dryRun || fresh.length === 0) return fresh.length;
    this.checkRoom();
    this.store.transaction(() => {
      const picks = fresh.map(({ people, ...timing }) => {
        const members = unpackRoaring(people);
        const shares = [{ ...emptyTally(), publisher: null, reserved: members.size }];
        const pick = { ...timing, funnel: sumFunnels([]), shares, revision: 1 };
        this.log.add(pick, [members]);
        return pick;
      });
      this.rests.adopt(picks, Date.now());
    });
    return fresh.length;
  }

  #open(pin: ReadSnapshot, rules: Rules): { rows: number[]; rests: RestsView } {
    const rows = rowsFor(this.store, pin);
    return { rows, rests: this.store.transaction(() => this.rests.advance(Date.now(), rules)) };
  }

  /** In the funnel's order. The resting, who come last, may be several bitmaps. */
  #filters(rests: RestsView, row: number): Roaring[] {
    const [optedOut, suppressed] = [OPTED_OUT, SUPPRESSED].map((name) => this.store.bitmaps.read(name, row));
    return [optedOut, suppressed, rests.capped(row), ...rests.resting(row)];
  }

  #barred(row: number, people: Roaring): Roaring {
    return Roaring.union([OPTED_OUT, SUPPRESSED, ERASED].map((name) => this.store.bitmaps.read(name, row).and(people)));
  }

  #choose({ audience: pin, rules, quota, publisher, steering }: Order) {
    const audience = pin.expression;
    const members = (expression: Expression, row: number) => audienceRow(this.store, { ...pin, expression }, row);
    const { rows, rests } = this.#open(pin, rules);
    // Each row is read again for its sample, so that only one is in memory at a time.
    const pools = rows.map((row) => {
      const { funnel, sizes } = funnelOf(members(audience, row), this.#filters(rests, row));
      const take = (count: number) => sample(members(audience, row), count, this.#filters(rests, row), sizes);
      return { row, funnel, size: funnel.eligible, sample: take };
    });
    const funnel = sumFunnels(pools.map((pool) => pool.funnel));
    if (funnel.eligible === 0 || quota === 0) return { funnel, shares: new Map() };
    if (!steering) return { funnel, shares: new Map([[publisher, pickEvenly(pools, quota)]]) };
    const eligible = (row: number) =>
      this.#filters(rests, row).reduce((left, out) => left.andNot(out), members(audience, row));
    const candidates = pools.filter(({ size }) => size > 0).map(({ row }): [number, Roaring] => [row, eligible(row)]);
    const shares = pickByPreference(candidates, quota, {
      sendsToday: rests.sendsOnDay,
      demand: (row) => {
        const demand = new DeviceCounts();
        for (const wanted of steering.scarce) demand.increment(members(wanted, row));
        return demand;
      },
      publishers: steering.publishers.map((each) => ({ ...each, subscribers: (row) => members(each.audience, row) })),
    });
    return { funnel, shares };
  }

  #record({ id, restMs, handedOutByMs }: Timing, funnel: Funnel, people: Map<string | null, Roaring>): Pick {
    const timeMs = Math.max(Date.now(), handedOutByMs);
    const shares = Array.from(people, ([publisher, { size }]) => ({ ...emptyTally(), publisher, reserved: size }));
    const pick = { id, timeMs, restUntilMs: timeMs + restMs, funnel, shares, revision: 1 };
    this.store.transaction(() => {
      this.log.add(pick, [...people.values()]);
      this.rests.begin(pick, Roaring.union([...people.values()]));
    });
    return pick;
  }

  #existing(id: string): Pick {
    const pick = this.log.get(id);
    if (!pick) throw new Problem(410, "This reservation is too old, and its people are no longer kept.");
    return pick;
  }
}

export const restIsOver = () =>
  new Problem(410, "This reservation's rest is over, so its people may be in another by now. Make a new reservation.");

/** `sizes` has the number of eligible people in each container of `people`. */
function funnelOf(people: Roaring, filters: Roaring[]): { funnel: Funnel; sizes: number[] } {
  const audience = people.size;
  const { removed, sizes } = countRemoved(people, filters);
  const [optedOut, suppressed, capped, ...rests] = removed;
  const resting = rests.reduce((sum, count) => sum + count, 0);
  const eligible = audience - optedOut - suppressed - capped - resting;
  return { funnel: { audience, optedOut, suppressed, capped, resting, eligible }, sizes };
}
