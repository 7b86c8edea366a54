import { Problem } from "../../../platform/http/problem.ts";
import { MB, SECOND_MS } from "../../../platform/units.ts";
import { packRoaring, unpackRoaring } from "../../../structures/roaring/packed.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { sample } from "../../../structures/roaring/sampling.ts";
import { splitByRow } from "../bitmap-store.ts";
import { type PastSend, pickIdOf } from "../calls.ts";
import type { Expression, PlannedAudience, ReadSnapshot } from "../expression.ts";
import { ASSIGNED, ERASED, OPTED_OUT, SUPPRESSED } from "../layout.ts";
import type { RangeStore } from "../range-store.ts";
import { DeviceCounts } from "./device-counts.ts";
import { type Eligibility, eligibilityOf, sumEligibility } from "./eligibility.ts";
import { noOutcomes } from "./outcomes.ts";
import { type PickLog, type PickRecord, sentMsOf } from "./pick-log.ts";
import { pickByPreference, pickEvenly } from "./picking.ts";
import type { Rests, RestsView, SendWindows } from "./rests.ts";
import { locate, type Run } from "./sections.ts";
import { type Settlement, settle, settled, splitBySection } from "./settling.ts";

/** A page of past sends ends with this many, or with the one that brings it to this size. */
const SENDS_PER_PAGE = 1000;
const SENDS_PAGE_BYTES = 2 * MB;

/** Which of the eligible the pacer wants first. */
export interface PickPriorities {
  /** The audiences of the other campaigns that are short of devices. Their members are picked last. */
  scarce: Expression[];
  publishers: { name: string; sends: number; audience: Expression }[];
}

interface Timing {
  id: string;
  restMs: number;
  /** Rests and caps run from then, if that is later than now. */
  handedOutByMs: number;
}

export interface PickRequest extends Timing {
  audience: PlannedAudience;
  windows: SendWindows;
  quota: number;
  publisher: string | null;
  priorities?: PickPriorities | undefined;
}

export interface PageOptions {
  includeSent: boolean;
  /** Rests and caps run from then, if that is later than now. */
  sentByMs: number;
}

/** A device is `withheld` if it has no outcome, but has opted out, been suppressed or been erased since the pick. */
export const STATE = { sendable: 0, settled: 1, withheld: 2 };

/** A Range's part in reservations: it counts the eligible, picks devices, lists them and records their outcomes. */
export class Picks {
  constructor(
    private readonly store: RangeStore,
    private readonly log: PickLog,
    private readonly rests: Rests,
    /** Throws if the Range is full. */
    private readonly checkRoom: () => void,
  ) {}

  /** Each audience's eligibility. `withDay` adds how many sends it has had on the day, and the reach of the whole Range. */
  countEligible(snapshot: ReadSnapshot, audiences: Expression[], windows: SendWindows, withDay: boolean) {
    const byAudience = audiences.map(() => ({ eligibility: sumEligibility([]), sends: 0 }));
    const reach = { devices: 0, reachable: 0, reached: 0 };
    const { rows, rests } = this.#open(snapshot, windows);
    for (const row of rows) {
      const filters = this.#filters(rests, row);
      const counts = withDay ? rests.sendsOnDay(row) : undefined;
      for (const [at, expression] of audiences.entries()) {
        const devices = this.store.audienceRow({ ...snapshot, expression }, row);
        const total = byAudience[at];
        total.eligibility = sumEligibility([total.eligibility, eligibilityOf(devices, filters).eligibility]);
        total.sends += counts?.total(devices) ?? 0;
      }
      if (!counts) continue;
      const everyone = this.store.audienceRow({ ...snapshot, expression: ASSIGNED }, row);
      const reached = counts.atLeast(1);
      // Whoever opted out after the day's message still counts as reachable, so that reach never passes 100%.
      const [optedOut, suppressed] = filters;
      const unreachable = Roaring.union([optedOut, suppressed]).andNot(reached);
      reach.devices += everyone.size;
      reach.reachable += everyone.andNotSize(unreachable);
      reach.reached += everyone.andSize(reached);
    }
    return { byAudience, ...reach };
  }

  /** Picks up to the quota and starts their rests, in one transaction. The same ID gives the first call's pick. */
  pick(request: PickRequest): PickRecord {
    const earlier = this.log.get(request.id);
    if (earlier) return earlier;
    this.checkRoom();
    const { eligibility, shares } = this.#choose(request);
    return this.#record(request, eligibility, shares);
  }

  /** The pick, if it was made. Otherwise it records an empty one, so that a call still on its way picks nobody. */
  close(id: string): PickRecord {
    return this.log.get(id) ?? this.#record({ id, restMs: 0, handedOutByMs: 0 }, sumEligibility([]), new Map());
  }

  /**
   * The offset and the `STATE` of each device in the runs. If any is sendable, the whole pick's rest and caps start again,
   * because that device is about to be messaged.
   */
  page(id: string, runs: Run[], { includeSent, sentByMs }: PageOptions) {
    const pick = this.#existing(id);
    const nowMs = Date.now();
    if (nowMs >= pick.restUntilMs || !this.log.stateOf(id).isResting) throw restIsOver();
    this.store.fold();
    const size = runs.reduce((sum, { start, end }) => sum + end - start, 0);
    const [offsets, states] = [new Float64Array(size), new Uint8Array(size)];
    const bySection = Map.groupBy(locate(this.log.sections(pick), runs), ({ section }) => section);
    for (const [section, shares] of bySection) {
      const [members, outcomes] = [this.log.members(id, section), this.log.outcomes(id, section)];
      const done = settled(includeSent ? { ...outcomes, sent: new Roaring() } : outcomes);
      for (const { share, slices } of shares) {
        // One slice that spans them all decodes each container once.
        const from = Math.min(...slices.map(({ rank }) => rank));
        const devices = members[share].sliceByRank(
          from,
          Math.max(...slices.map(({ rank, count }) => rank + count)) - from,
        );
        const barred = Roaring.union(Array.from(splitByRow(devices), ([row, own]) => this.#barred(row, own)));
        const hasGaps = barred.size > 0 || done.andSize(devices) > 0;
        const values = devices.values();
        for (const { rank, count, index } of slices) {
          offsets.set(values.subarray(rank - from, rank - from + count), index);
          for (let at = index; hasGaps && at < index + count; at++) {
            if (done.has(offsets[at])) states[at] = STATE.settled;
            else if (barred.has(offsets[at])) states[at] = STATE.withheld;
          }
        }
      }
    }
    const sentMs = Math.max(nowMs, sentByMs);
    if (sentMs > sentMsOf(pick) && states.includes(STATE.sendable)) {
      // Rounded up, so that a stream of pages writes once a second.
      this.store.transaction(() => this.rests.restart(pick, Math.ceil(sentMs / SECOND_MS) * SECOND_MS));
    }
    return { offsets, states };
  }

  settle(id: string, settlement: Settlement): { pick: PickRecord; matched: number } {
    const pick = this.#existing(id);
    // The journal may hold an earlier removal of a suppression. Folded later, it would undo the suppressions made here.
    this.store.fold();
    let matched = 0;
    const [unsent, invalid] = [new Roaring(), new Roaring()];
    this.store.transaction(() => {
      for (const [section, own] of splitBySection(settlement, this.log.sections(pick))) {
        const outcomes = this.log.outcomes(id, section);
        const result = settle(pick, this.log.members(id, section), outcomes, own);
        matched += result.matched;
        if (!result.fresh) continue;
        this.log.putOutcomes(pick, section, outcomes);
        unsent.or(Roaring.union([result.fresh.failed, result.fresh.invalid]).compact());
        invalid.or(Roaring.union([result.fresh.invalid, result.fresh.lateInvalid]).compact());
      }
      this.rests.undo(pick, unsent);
      this.store.bitmaps.edit(SUPPRESSED, [{ offsets: invalid.values() }]);
    });
    return { pick, matched };
  }

  /** A page of the picks after the ID `after`, for a restore or an export. `last` is the `after` of the next page. */
  pastSends(after: string): { sends: PastSend[]; last: string | undefined } {
    const sends: PastSend[] = [];
    let last: string | undefined;
    let bytes = 0;
    for (const id of this.log.unfinishedAfter(after, SENDS_PER_PAGE)) {
      if (bytes >= SENDS_PAGE_BYTES) break;
      last = id;
      const messaged = this.log.messaged(id);
      if (messaged.size === 0) continue;
      const pick = this.#existing(id);
      const packed = packRoaring(messaged);
      sends.push({ id, timeMs: sentMsOf(pick), restUntilMs: pick.restUntilMs, people: packed });
      bytes += packed.length;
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
        const shares = [{ ...noOutcomes(), publisher: null, reserved: members.size }];
        const pick = { ...timing, funnel: sumEligibility([]), shares, revision: 1 };
        this.log.add(pick, [members]);
        return pick;
      });
      this.rests.beginPast(picks, Date.now());
    });
    return fresh.length;
  }

  #open(snapshot: ReadSnapshot, windows: SendWindows): { rows: number[]; rests: RestsView } {
    const rows = this.store.rowsFor(snapshot);
    return { rows, rests: this.store.transaction(() => this.rests.advance(Date.now(), windows)) };
  }

  /** The devices that may not be picked, in the order that `eligibilityOf` takes them. */
  #filters(rests: RestsView, row: number): Roaring[] {
    const [optedOut, suppressed] = [OPTED_OUT, SUPPRESSED].map((name) => this.store.bitmaps.read(name, row));
    return [optedOut, suppressed, rests.capped(row), ...rests.resting(row)];
  }

  /** Those of the recipients who have opted out, been suppressed or been erased. */
  #barred(row: number, devices: Roaring): Roaring {
    return Roaring.union(
      [OPTED_OUT, SUPPRESSED, ERASED].map((name) => this.store.bitmaps.read(name, row).and(devices)),
    );
  }

  #choose({ audience: snapshot, windows, quota, publisher, priorities }: PickRequest) {
    const audience = snapshot.expression;
    const members = (expression: Expression, row: number) => this.store.audienceRow({ ...snapshot, expression }, row);
    const { rows, rests } = this.#open(snapshot, windows);
    // Each row is read again for its sample, so that only one is in memory at a time.
    const pools = rows.map((row) => {
      const { eligibility, sizes } = eligibilityOf(members(audience, row), this.#filters(rests, row));
      const take = (count: number) => sample(members(audience, row), count, this.#filters(rests, row), sizes);
      return { row, eligibility, size: eligibility.eligible, sample: take };
    });
    const eligibility = sumEligibility(pools.map((pool) => pool.eligibility));
    if (eligibility.eligible === 0 || quota === 0) return { eligibility, shares: new Map() };
    if (!priorities) return { eligibility, shares: new Map([[publisher, pickEvenly(pools, quota)]]) };
    const eligible = (row: number) =>
      this.#filters(rests, row).reduce((left, out) => left.andNot(out), members(audience, row));
    const candidates = pools.filter(({ size }) => size > 0).map(({ row }): [number, Roaring] => [row, eligible(row)]);
    const shares = pickByPreference(candidates, quota, {
      sendsToday: rests.sendsOnDay,
      demand: (row) => {
        const demand = new DeviceCounts();
        for (const wanted of priorities.scarce) demand.increment(members(wanted, row));
        return demand;
      },
      publishers: priorities.publishers.map((each) => ({ ...each, subscribers: (row) => members(each.audience, row) })),
    });
    return { eligibility, shares };
  }

  #record(
    { id, restMs, handedOutByMs }: Timing,
    eligibility: Eligibility,
    devices: Map<string | null, Roaring>,
  ): PickRecord {
    const timeMs = Math.max(Date.now(), handedOutByMs);
    const shares = Array.from(devices, ([publisher, { size }]) => ({ ...noOutcomes(), publisher, reserved: size }));
    const pick = { id, timeMs, restUntilMs: timeMs + restMs, funnel: eligibility, shares, revision: 1 };
    this.store.transaction(() => {
      this.log.add(pick, [...devices.values()]);
      this.rests.begin(pick, Roaring.union([...devices.values()]));
    });
    return pick;
  }

  #existing(id: string): PickRecord {
    const pick = this.log.get(id);
    if (!pick) throw new Problem(410, "This reservation is too old, and its people are no longer kept.");
    return pick;
  }
}

export const restIsOver = () =>
  new Problem(410, "This reservation's rest is over, so its people may be in another by now. Make a new reservation.");
