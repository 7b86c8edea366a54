import { OPTED_OUT } from "../devices/announcements.ts";
import { SETTLE_WINDOW_MS } from "../platform/limits/campaigns.ts";
import { Problem } from "../platform/problem.ts";
import { DAY_MS } from "../platform/units.ts";
import { splitByRow } from "../spaces/bitmap-store.ts";
import { BitmapRange } from "../spaces/range.ts";
import type { Expression, Pin, PinnedAudience } from "../spaces/range-expression.ts";
import { ASSIGNED, ERASED } from "../spaces/range-layout.ts";
import { Roaring } from "../structures/roaring.ts";
import { type Funnel, sumFunnels } from "./funnel.ts";
import { emptyTally } from "./ledger.ts";
import { countRemoved, sliceByRank, union } from "./picks/bitmap-tools.ts";
import { DeviceCounts } from "./picks/device-counts.ts";
import { type Pick, PickLog } from "./picks/pick-log.ts";
import { pickByPreference, pickEvenly } from "./picks/picking.ts";
import { Rests, type Rules } from "./picks/rests.ts";
import { stretchesOf } from "./picks/sections.ts";
import { type Settlement, settle, settled, splitBySection } from "./picks/settling.ts";

export const SUPPRESSED = "suppressed";
const SCANNED_AT_ONCE = 65_536;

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

interface Order extends Timing {
  audience: PinnedAudience;
  rules: Rules;
  quota: number;
  /** Where among the eligible to start, from 0 up to 1. */
  start: number;
  publisher: string | null;
  steering?: Steering | undefined;
}

/** Some of a pick's people, with their positions in it. */
export interface PickPage {
  offsets: Float64Array;
  positions: Float64Array;
  /** Unsettled people who were passed over, because they have opted out or been erased since the pick. */
  withheld: Float64Array;
  next: number;
}

/** Adds rests, caps and reservations to a Range's bitmaps. Every method may be called again after a lost reply. */
export class Range extends BitmapRange {
  readonly #log = this.lazy(() => new PickLog(this.ctx.storage));
  readonly #rests = this.lazy(() => new Rests(this.blobs(), this.bitmaps(), this.#log()));

  /** Each audience's funnel. `withDay` adds how many sends it has had on the day, and the reach of the whole Range. */
  survey(pin: Pin, audiences: Expression[], rules: Rules, withDay: boolean) {
    const funnels = audiences.map((): Funnel[] => []);
    const sends = audiences.map(() => 0);
    const reach = { devices: 0, reached: 0 };
    for (const row of this.#open(pin, rules)) {
      const filters = this.#filters(rules, row);
      const counts = withDay ? this.#rests().sendsOn(rules.day, row) : undefined;
      for (const [at, expression] of audiences.entries()) {
        const people = this.evaluate({ ...pin, expression }, row);
        funnels[at].push(funnelOf(people, filters));
        sends[at] += counts?.total(people) ?? 0;
      }
      if (!counts) continue;
      const everyone = this.evaluate({ ...pin, expression: ASSIGNED }, row);
      reach.devices += everyone.size;
      reach.reached += everyone.andSize(counts.atLeast(1));
    }
    return { funnels: funnels.map(sumFunnels), sends, ...reach };
  }

  /** Picks up to the quota and starts their rests, in one transaction. The same ID gives the first call's pick. */
  async pick(order: Order): Promise<Pick> {
    await this.wakeBy(Date.now() + SETTLE_WINDOW_MS + DAY_MS);
    const earlier = this.#log().get(order.id);
    if (earlier) return earlier;
    this.checkRoom();
    const { funnel, shares } = this.#choose(order);
    return this.#record(order, funnel, shares);
  }

  /** The pick, if it was made. Otherwise it records an empty one, so that a call still on its way picks nobody. */
  async closePick(id: string): Promise<Pick> {
    await this.wakeBy(Date.now() + SETTLE_WINDOW_MS + DAY_MS);
    return this.#log().get(id) ?? this.#record({ id, restMs: 0, handedOutByMs: 0 }, sumFunnels([]), new Map());
  }

  /** Up to `limit` people who may still be messaged, at the positions from `from` up to `to`. */
  pickPage(id: string, from: number, to: number, limit: number, includeSent: boolean): PickPage {
    const pick = this.#existing(id);
    if (Date.now() >= pick.restUntilMs) throw restIsOver();
    this.fold();
    const [offsets, positions, withheld]: number[][] = [[], [], []];
    let next = from;
    let held: { section: number; members: Roaring[]; done: Roaring } | undefined;
    for (const { section, share, start, end } of stretchesOf(this.#log().sections(pick))) {
      while (next < Math.min(to, end) && offsets.length < limit) {
        if (held?.section !== section) {
          const outcomes = this.#log().outcomes(id, section);
          const done = settled(includeSent ? { ...outcomes, sent: new Roaring() } : outcomes);
          held = { section, members: this.#log().members(id, section), done };
        }
        const scanned = Math.min(to - next, Math.max(limit, next - from), SCANNED_AT_ONCE);
        const people = sliceByRank(held.members[share], next - start, scanned);
        const barred = union(Array.from(splitByRow(people), ([row, own]) => this.#barred(row, own)));
        for (const offset of people.values()) {
          if (offsets.length === limit) break;
          const position = next++;
          if (held.done.has(offset)) continue;
          if (barred.has(offset)) withheld.push(offset);
          else {
            offsets.push(offset);
            positions.push(position);
          }
        }
      }
    }
    const packed = (values: number[]) => new Float64Array(values);
    return { offsets: packed(offsets), positions: packed(positions), withheld: packed(withheld), next };
  }

  settlePick(id: string, settlement: Settlement): { pick: Pick; agreed: number } {
    const pick = this.#existing(id);
    // A waiting removal from the suppressed came first, and must not undo this.
    this.fold();
    let agreed = 0;
    const [failed, invalid] = [new Roaring(), new Roaring()];
    this.transaction(() => {
      for (const [section, own] of splitBySection(settlement, this.#log().sections(pick))) {
        const outcomes = this.#log().outcomes(id, section);
        const entered = settle(pick, this.#log().members(id, section), outcomes, own);
        agreed += entered.agreed;
        if (!entered.fresh) continue;
        this.#log().putOutcomes(pick, section, outcomes);
        failed.or(entered.fresh.failed.compact());
        invalid.or(entered.fresh.invalid.compact());
      }
      this.#rests().undo(pick, union([failed, invalid]));
      this.bitmaps().edit(SUPPRESSED, [{ offsets: invalid.values() }]);
    });
    return { pick, agreed };
  }

  /** Backups hold no picks, so these rests would never end. The Dispatcher holds the whole space back instead. */
  override async restore(fromSpaceKey: string, snapshotId: string): Promise<void> {
    await super.restore(fromSpaceKey, snapshotId);
    this.transaction(() => this.#rests().forget());
  }

  protected override async onAlarm(): Promise<void> {
    await super.onAlarm();
    const dueMs = this.transaction(() => this.#rests().purge(Date.now()));
    if (dueMs !== undefined) await this.wakeBy(dueMs);
  }

  #open(pin: Pin, rules: Rules): number[] {
    const rows = this.rowsFor(pin);
    this.transaction(() => this.#rests().advance(Date.now(), rules));
    return rows;
  }

  /** In the funnel's order. */
  #filters({ caps }: Rules, row: number): Roaring[] {
    const [optedOut, suppressed] = [OPTED_OUT, SUPPRESSED].map((name) => this.bitmaps().read(name, row));
    return [optedOut, suppressed, this.#rests().capped(caps, row), this.#rests().resting(row)];
  }

  #barred(row: number, people: Roaring): Roaring {
    return union([OPTED_OUT, SUPPRESSED, ERASED].map((name) => this.bitmaps().read(name, row).and(people)));
  }

  #choose({ audience: pin, rules, quota, start, publisher, steering }: Order) {
    const audience = pin.expression;
    const members = (expression: Expression, row: number) => this.evaluate({ ...pin, expression }, row);
    const pools = this.#open(pin, rules).map((row) => {
      const funnel = funnelOf(members(audience, row), this.#filters(rules, row));
      const people = () => this.#filters(rules, row).reduce((left, out) => left.andNot(out), members(audience, row));
      return { row, funnel, size: funnel.eligible, people };
    });
    const funnel = sumFunnels(pools.map((pool) => pool.funnel));
    if (funnel.eligible === 0 || quota === 0) return { funnel, shares: new Map() };
    if (!steering) return { funnel, shares: new Map([[publisher, pickEvenly(pools, quota, start)]]) };
    const shares = pickByPreference(pools, quota, start, {
      sendsToday: (row) => this.#rests().sendsOn(rules.day, row),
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
    this.transaction(() => {
      this.#log().add(pick, [...people.values()]);
      this.#rests().begin(pick, union([...people.values()]));
    });
    return pick;
  }

  #existing(id: string): Pick {
    const pick = this.#log().get(id);
    if (!pick) throw new Problem(410, "This reservation is too old, and its people are no longer kept.");
    return pick;
  }
}

export const restIsOver = () =>
  new Problem(410, "This reservation's rest is over, so its people may be in another by now. Make a new reservation.");

function funnelOf(people: Roaring, filters: Roaring[]): Funnel {
  const audience = people.size;
  const [optedOut, suppressed, capped, resting] = countRemoved(people, filters);
  const eligible = audience - optedOut - suppressed - capped - resting;
  return { audience, optedOut, suppressed, capped, resting, eligible };
}
