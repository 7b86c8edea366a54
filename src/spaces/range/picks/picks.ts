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
import {
  bitmapsOf,
  type Eligibility,
  eligibilityOf,
  type Filter,
  sumEligibility,
  sumSupply,
  type Target,
} from "./eligibility.ts";
import { noOutcomes } from "./outcomes.ts";
import { type PickCampaign, type PickLog, type PickRecord, sentMsOf } from "./pick-log.ts";
import { pickByPreference, pickEvenly } from "./picking.ts";
import type { Rests, RestsView, SendWindows } from "./rests.ts";
import { locate, type Run } from "./sections.ts";
import { type Settlement, settle, settled, splitBySection } from "./settling.ts";

/** A page of past sends ends with this many, or with the one that brings it to this size. */
const SENDS_PER_PAGE = 1000;
const SENDS_PAGE_BYTES = 2 * MB;
/** The rules that keep a device out however long the campaign waits. */
const LASTING_RULES = ["heldOut", "blocked", "maxedOut"] as const;

export interface Counting {
  windows: SendWindows;
  /** Adds how many sends each target has had on the day, and the reach of the whole Range. */
  withDay?: boolean;
  /** Audiences that have every device once between them. */
  groups?: Expression[] | undefined;
}

/** Which of the eligible the pacer wants first. */
export interface PickPriorities {
  /** The audiences of the other campaigns that are short of devices. Their members are picked last. */
  scarce: Expression[];
  publishers: { name: string; sends: number; audience: Expression }[];
}

interface PickTerms {
  id: string;
  restMs: number;
  /** Rests and caps run from then, if that is later than now. */
  handedOutByMs: number;
  campaign?: PickCampaign | undefined;
  priorities?: PickPriorities | undefined;
}

export interface PickRequest extends PickTerms {
  audience: ReadSnapshot & Target;
  windows: SendWindows;
  quota: number;
  publisher: string | null;
}

export interface PageOptions {
  includeSent: boolean;
  /** Rests and caps run from then, if that is later than now. */
  sentByMs: number;
  /** Devices that may not be messaged just now. */
  withheld?: PlannedAudience | undefined;
}

/** A device is `withheld` if it has no outcome, but has opted out, been suppressed or been erased since the pick, or the caller says so. */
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

  /** Each target's supply, in one part or in one for each of the `groups`. */
  countEligible(snapshot: ReadSnapshot, targets: Target[], { windows, withDay, groups }: Counting) {
    const byTarget = targets.map(() => Array.from({ length: groups?.length ?? 1 }, () => sumSupply([])));
    const reach = { devices: 0, reachable: 0, reached: 0 };
    const { rows, rests } = this.#open(snapshot, windows, targets);
    for (const row of rows) {
      const evaluate = this.store.evaluator(snapshot, row);
      const filtersOf = this.#filters(snapshot, rests, row);
      const counts = withDay ? rests.sendsOnDay(row) : undefined;
      const groupMembers = groups?.map(evaluate);
      for (const [at, target] of targets.entries()) {
        const audience = evaluate(target.expression);
        const filters = filtersOf(target);
        const barred = bitmapsOf(filters.filter(({ stage }) => LASTING_RULES.some((rule) => rule === stage)));
        for (const [group, total] of byTarget[at].entries()) {
          const devices = groupMembers ? groupMembers[group].clone().and(audience) : audience;
          const { eligibility } = eligibilityOf(devices, filters);
          const sends = counts?.total(barred.reduce((left, out) => left.andNot(out), devices)) ?? 0;
          byTarget[at][group] = sumSupply([total, { eligibility, sends }]);
        }
      }
      if (!counts) continue;
      const everyone = evaluate(ASSIGNED);
      const reached = counts.atLeast(1);
      // Whoever opted out after the day's message still counts as reachable, so that reach never passes 100%.
      const unreachable = evaluate({ or: [OPTED_OUT, SUPPRESSED] }).andNot(reached);
      reach.devices += everyone.size;
      reach.reachable += everyone.andNotSize(unreachable);
      reach.reached += everyone.andSize(reached);
    }
    return { byTarget, ...reach };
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
  page(id: string, runs: Run[], { includeSent, sentByMs, withheld }: PageOptions) {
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
        const barred = Roaring.union(Array.from(splitByRow(devices), ([row, own]) => this.#barred(row, own, withheld)));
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
        this.log.noteChange(pick);
        unsent.or(Roaring.union([result.fresh.failed, result.fresh.invalid]).compact());
        invalid.or(Roaring.union([result.fresh.invalid, result.fresh.lateInvalid]).compact());
      }
      this.rests.undo(pick, unsent);
      if (pick.paced) this.rests.noteFailures(unsent.andNot(invalid));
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

  /**
   * Counts another space's sends towards rests and caps here, each once. Returns how many were new. One that is known may
   * have been handed out again since, and then runs from its new time.
   */
  addPastSends(sends: PastSend[], dryRun: boolean): number {
    const known = ({ id }: PastSend) => this.log.get(id) ?? this.log.get(pickIdOf(id));
    const fresh = [...new Map(sends.map((send) => [send.id, send])).values()].filter((send) => !known(send));
    if (dryRun) return fresh.length;
    if (fresh.length > 0) this.checkRoom();
    this.store.transaction(() => {
      for (const send of sends) {
        const pick = known(send);
        if (pick && send.timeMs > sentMsOf(pick)) this.rests.restartPast(pick, send.timeMs);
      }
      const picks = fresh.map(({ people, ...timing }) => {
        const members = unpackRoaring(people);
        const shares = [{ ...noOutcomes(), publisher: null, reserved: members.size }];
        const pick = { ...timing, funnel: sumEligibility([]), shares, revision: 1 };
        this.log.add(pick, [members]);
        return pick;
      });
      if (picks.length > 0) this.rests.beginPast(picks, Date.now());
    });
    return fresh.length;
  }

  /** The targets' own rests are counted too, since a publisher's may have changed since they were planned. */
  #open(snapshot: ReadSnapshot, windows: SendWindows, targets: Target[]): { rows: number[]; rests: RestsView } {
    const rows = this.store.rowsFor(snapshot);
    const own = targets.flatMap(({ rests = [] }) => rests.map(({ seconds }) => seconds));
    const all = { ...windows, restsSeconds: [...windows.restsSeconds, ...own] };
    return { rows, rests: this.store.transaction(() => this.rests.advance(Date.now(), all)) };
  }

  /** Gives any target's filters in one row. Those that targets have in common are read once. */
  #filters(snapshot: ReadSnapshot, rests: RestsView, row: number): (target: Target) => Filter[] {
    const [optedOut, suppressed] = [OPTED_OUT, SUPPRESSED].map((name) => this.store.bitmaps.read(name, row));
    const [capped, resting] = [rests.capped(row), rests.resting(row)];
    const evaluate = (expression: Expression) => this.store.audienceRow({ ...snapshot, expression }, row);
    // Targets that share a rest or quiet hours refer to one object, also after an RPC, so that object is the cache's key.
    const shared = new Map<unknown, Roaring>();
    const once = (key: unknown, read: () => Roaring) =>
      shared.get(key) ?? (shared.set(key, read()).get(key) as Roaring);
    return ({ excluded = {}, rests: own = [] }) => {
      const { quiet } = excluded;
      const ownResting = own.map((rest) =>
        once(rest, () => evaluate(rest.subscribers).and(rests.sentWithin(rest.seconds, row))),
      );
      return [
        { stage: "optedOut", devices: optedOut },
        { stage: "suppressed", devices: suppressed },
        ...LASTING_RULES.flatMap((stage) => (excluded[stage] ? { stage, devices: evaluate(excluded[stage]) } : [])),
        { stage: "capped", devices: capped },
        ...[...resting, ...ownResting].map((devices) => ({ stage: "resting" as const, devices })),
        ...(quiet ? [{ stage: "quiet" as const, devices: once(quiet, () => evaluate(quiet)) }] : []),
      ];
    };
  }

  /** Those of the recipients who have opted out, been suppressed or been erased, or are withheld. */
  #barred(row: number, devices: Roaring, withheld: PlannedAudience | undefined): Roaring {
    const bitmaps = [OPTED_OUT, SUPPRESSED, ERASED].map((name) => this.store.bitmaps.read(name, row));
    if (withheld) bitmaps.push(this.store.audienceRow(withheld, row));
    return Roaring.union(bitmaps.map((bitmap) => bitmap.and(devices)));
  }

  #choose({ audience: snapshot, windows, quota, publisher, priorities }: PickRequest) {
    const audience = snapshot.expression;
    const members = (expression: Expression, row: number) => this.store.audienceRow({ ...snapshot, expression }, row);
    const { rows, rests } = this.#open(snapshot, windows, [snapshot]);
    const filters = (row: number) => this.#filters(snapshot, rests, row)(snapshot);
    // Each row is read again for its sample, so that only one is in memory at a time.
    const pools = rows.map((row) => {
      const { eligibility, sizes } = eligibilityOf(members(audience, row), filters(row));
      const take = (count: number) => sample(members(audience, row), count, bitmapsOf(filters(row)), sizes);
      return { row, eligibility, size: eligibility.eligible, sample: take };
    });
    const eligibility = sumEligibility(pools.map((pool) => pool.eligibility));
    if (eligibility.eligible === 0 || quota === 0) return { eligibility, shares: new Map() };
    if (!priorities) return { eligibility, shares: new Map([[publisher, pickEvenly(pools, quota)]]) };
    const eligible = (row: number) =>
      bitmapsOf(filters(row)).reduce((left, out) => left.andNot(out), members(audience, row));
    const candidates = pools.filter(({ size }) => size > 0).map(({ row }): [number, Roaring] => [row, eligible(row)]);
    const shares = pickByPreference(candidates, quota, {
      failing: rests.failing,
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
    { id, restMs, handedOutByMs, campaign, priorities }: PickTerms,
    eligibility: Eligibility,
    devices: Map<string | null, Roaring>,
  ): PickRecord {
    const timeMs = Math.max(Date.now(), handedOutByMs);
    const shares = Array.from(devices, ([publisher, { size }]) => ({ ...noOutcomes(), publisher, reserved: size }));
    const [restUntilMs, paced] = [timeMs + restMs, priorities && (true as const)];
    const pick = { id, timeMs, restUntilMs, campaign, paced, funnel: eligibility, shares, revision: 1 };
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
