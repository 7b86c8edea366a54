import { FAILURES_KEPT_MS, SETTLE_WINDOW_MS } from "../../../platform/limits/campaigns.ts";
import type { BlobStore } from "../../../platform/storage/blob-store.ts";
import { HOUR_MS, SECOND_MS } from "../../../platform/units.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { type BitmapStore, splitByRow } from "../bitmap-store.ts";
import { DeviceCounts } from "./device-counts.ts";
import { sendsOf } from "./outcomes.ts";
import { inBatches, KEPT_AFTER_REST_MS, type PickLog, type PickRecord, sentMsOf, type TimeSpan } from "./pick-log.ts";

const COUNTERS_KEY = "picks/v1/counters";
/** Picks from another space may share devices with this one's. This holds the time by which all such rests are over. */
const OVERLAP_KEY = "picks/v1/overlap-until";
const RESTING = "resting";
/** Those whom the pacer has picked and not sent to, and the time at which that list is emptied. */
const FAILING = "failing";
const FAILING_UNTIL_KEY = "picks/v1/failing-until";
const PURGED_AT_ONCE = 5000;
/** The extra hour allows for the Dispatcher's clock, so that it never asks about a pick that is gone. */
const KEPT_MS = SETTLE_WINDOW_MS + HOUR_MS;
/** Every query reads the pending picks, so they are applied once they are this many, or hold this many devices. */
const MAX_PENDING_PICKS = 16;
const MAX_PENDING_DEVICES = 1_000_000;
/** They are also applied after this many queries, which have by then cost about as much as applying them does. */
const MAX_PENDING_QUERIES = 32;
/** A pick of this many devices is worth rewriting the bitmaps for. */
const LARGE_PICK_DEVICES = MAX_PENDING_DEVICES / 4;

export interface Cap {
  sends: number;
  windowSeconds: number;
}

/** The spans over which each device's sends must be counted: the window of each cap and publisher's rest, and one day. */
export interface SendWindows {
  caps: Cap[];
  restsSeconds: number[];
  /** The day's counts are kept until `keptUntilMs`, so that its reach can be counted again when its picks are gone. */
  day: TimeSpan & { keptUntilMs: number };
}

/** Counts each device's sends in the picks of a span. It is stored as `digits` bitmaps: see `DeviceCounts`. */
interface Counter extends TimeSpan {
  name: string;
  digits: number;
  /** Set if the span rolls with the clock. */
  windowMs?: number;
  /** Set if the span is a day. */
  keptUntilMs?: number;
}

/** Rests and counts as one query sees them, with the pending picks included. */
export interface RestsView {
  /** Bitmaps that share no member. */
  resting(row: number): Roaring[];
  capped(row: number): Roaring;
  /** `seconds` is one of `restsSeconds`. */
  sentWithin(seconds: number, row: number): Roaring;
  sendsOnDay(row: number): DeviceCounts;
  failing(row: number): Roaring;
}

const windowName = (seconds: number) => `window-${seconds}`;
const dayName = ({ fromMs }: TimeSpan) => `day-${fromMs}`;
const digitBitmap = ({ name }: Counter, bit: number) => `sends/${name}/${bit}`;
const isKeptDay = ({ keptUntilMs = 0 }: Counter, nowMs: number) => keptUntilMs > nowMs;

function covers({ fromMs, toMs, windowMs }: Counter, pick: PickRecord): boolean {
  const timeMs = windowMs === undefined ? pick.timeMs : sentMsOf(pick);
  return timeMs >= fromMs && timeMs < toMs;
}

type Change = "increment" | "decrement";

interface RowOfPick {
  pick: PickRecord;
  devices: Roaring;
}

/** The devices whose sends the counter covers. Pending picks are all still resting, so no device is in two of them. */
function devicesCovered(counter: Counter, parts: readonly RowOfPick[]): Roaring {
  return Roaring.union(parts.filter(({ pick }) => covers(counter, pick)).map(({ devices }) => devices));
}

/**
 * Who is resting and how often each device was messaged. Both follow from the pick log, and are kept as bitmaps so that
 * no query rebuilds them. Nobody rests in two of a space's own picks at once, so a rest ends by subtracting its pick.
 * Call every method inside a transaction.
 *
 * A random sample touches every row, and rewriting them all costs far more than taking the sample. So a small pick over
 * several rows stays pending: queries read it from the log, and the bitmaps take in many such picks at once.
 */
export class Rests {
  #counters: Counter[];
  #stored: string;
  #pendingQueries = 0;

  constructor(
    private readonly blobs: BlobStore,
    private readonly bitmaps: BitmapStore,
    private readonly log: PickLog,
  ) {
    this.#counters = blobs.getJson(COUNTERS_KEY) ?? [];
    this.#stored = JSON.stringify(this.#counters);
  }

  /** Brings everything up to `nowMs`. A window that is new is counted from the log, so a new cap sees earlier sends. */
  advance(nowMs: number, windows: SendWindows): RestsView {
    const { caps, restsSeconds, day } = windows;
    const wanted = new Map<string, Counter>([[dayName(day), { name: dayName(day), ...day, digits: 0 }]]);
    for (const seconds of [...caps.map(({ windowSeconds }) => windowSeconds), ...restsSeconds]) {
      const windowMs = seconds * SECOND_MS;
      const span = { fromMs: nowMs - windowMs + 1, toMs: Number.MAX_SAFE_INTEGER };
      wanted.set(windowName(seconds), { name: windowName(seconds), ...span, digits: 0, windowMs });
    }
    const dayCounter = this.#counters.find(({ name }) => name === dayName(day));
    if (dayCounter) dayCounter.keptUntilMs = day.keptUntilMs;
    // This drops the counters that are no longer wanted, and leaves in `wanted` those that do not exist yet.
    this.#keepCounters((counter) => wanted.delete(counter.name) || isKeptDay(counter, nowMs));
    for (const counter of wanted.values()) {
      this.#applyPending();
      this.#countPicks(counter, counter.windowMs ? this.log.sentDuring(counter) : this.log.madeDuring(counter));
      this.#counters.push(counter);
    }
    this.#expire(nowMs);
    if (this.log.pending().length > 0 && ++this.#pendingQueries > MAX_PENDING_QUERIES) this.#applyPending();
    return this.#view(windows);
  }

  /** Starts the rests of a pick that has just been added to the log, and counts its sends. */
  begin(pick: PickRecord, devices: Roaring): void {
    const rows = splitByRow(devices);
    if (rows.size <= 1 || devices.size >= LARGE_PICK_DEVICES) {
      for (const [row, own] of rows) this.#apply(row, [{ pick, devices: own }]);
      this.#save();
      return;
    }
    this.log.addPending(pick.id);
    const pending = this.log.pending().map((id) => this.log.get(id) as PickRecord);
    const size = pending.flatMap(({ shares }) => shares).reduce((sum, share) => sum + sendsOf(share), 0);
    if (pending.length >= MAX_PENDING_PICKS || size >= MAX_PENDING_DEVICES) this.#applyPending();
  }

  /** Makes the rest and the caps of a pick that is still resting run from a later time. */
  restart(pick: PickRecord, handedOutMs: number): void {
    const { isCounted } = this.log.stateOf(pick.id);
    const restarted = { ...pick, handedOutMs, restUntilMs: handedOutMs + pick.restUntilMs - sentMsOf(pick) };
    // A window that has let the pick go takes it in again. No pending pick has left a window.
    for (const counter of this.#counters) {
      if (!counter.windowMs || (isCounted && covers(counter, pick))) continue;
      if (covers(counter, restarted)) this.#countPicks(counter, [pick.id]);
    }
    this.log.putTimes(restarted);
    this.#save();
  }

  /** As `restart`, for a pick that another space has handed out again. Its rest may be over here. */
  restartPast(pick: PickRecord, handedOutMs: number): void {
    this.#applyPending();
    this.restart(pick, handedOutMs);
    this.#addPastResting([this.log.get(pick.id) as PickRecord]);
  }

  /** As `begin`, for picks of another space that have just been added to the log. Their devices may be resting already. */
  beginPast(picks: PickRecord[], nowMs: number): void {
    this.#applyPending();
    const idsOf = (test: (pick: PickRecord) => boolean) => picks.filter(test).map(({ id }) => id);
    for (const id of idsOf(({ restUntilMs }) => restUntilMs <= nowMs)) this.log.endRest(id);
    this.#addPastResting(picks.filter(({ restUntilMs }) => restUntilMs > nowMs));
    for (const counter of this.#counters) {
      const covered = idsOf((pick) => covers(counter, pick));
      this.#countPicks(counter, covered);
    }
    this.#save();
  }

  /** Writes the pending picks into the bitmaps. */
  #applyPending(): void {
    const rows = this.#pendingByRow();
    for (const [row, parts] of rows) this.#apply(row, parts);
    this.log.clearPending();
    this.#pendingQueries = 0;
    this.#save();
  }

  /** Undoes `begin` for some of a pick's devices. If its rest is over, they may be resting for another pick, and stay so. */
  undo(pick: PickRecord, devices: Roaring): void {
    // A pending pick is read from the log, which leaves these devices out already.
    if (this.log.pending().includes(pick.id)) return;
    const { isResting, isCounted } = this.log.stateOf(pick.id);
    const counters = this.#counters.filter((counter) => covers(counter, pick) && (isCounted || !counter.windowMs));
    for (const [row, own] of splitByRow(devices)) {
      if (isResting) this.bitmaps.write(RESTING, row, this.#resting(row).andNot(own));
      for (const counter of counters) {
        // A day that was first counted a week late has missed its picks.
        const counted = counter.windowMs ? own : this.#counts(counter, row).atLeast(1).and(own);
        this.#count(counter, row, [counted], "decrement");
      }
    }
    if (isResting && devices.size > 0) this.#keepOverlappingRests();
  }

  noteFailures(devices: Roaring): void {
    if (devices.size === 0) return;
    if (!this.#hasFailures()) {
      this.bitmaps.drop(FAILING);
      this.blobs.putJson(FAILING_UNTIL_KEY, Date.now() + FAILURES_KEPT_MS);
    }
    for (const [row, own] of splitByRow(devices))
      this.bitmaps.write(FAILING, row, this.bitmaps.read(FAILING, row).or(own));
  }

  #hasFailures(): boolean {
    return Date.now() < (this.blobs.getJson<number>(FAILING_UNTIL_KEY) ?? 0);
  }

  /** Empties the rests and counts after a restore, which brings no picks. The windows stay: they say how long to keep picks. */
  reset(): void {
    this.bitmaps.drop(RESTING);
    this.log.clearPending();
    this.blobs.delete(OVERLAP_KEY);
    const emptied = this.#counters.map((counter) => ({ ...counter, digits: 0 }));
    this.#keepCounters(() => false);
    this.#counters = emptied;
    this.#save();
  }

  /** Deletes some of the picks that nothing needs any more. Returns when to do so again, if ever. */
  purge(nowMs: number): number | undefined {
    const keptMs = Math.max(KEPT_MS, ...this.#counters.map(({ windowMs = 0 }) => windowMs));
    this.#keepCounters((counter) => counter.windowMs !== undefined || isKeptDay(counter, nowMs));
    this.#expire(nowMs);
    const old = this.log.sentDuring({ fromMs: 0, toMs: nowMs - keptMs }, PURGED_AT_ONCE);
    this.#applyIfPending(old);
    for (const id of old) this.log.stopCounting(id);
    const isAnyLeft = this.log.deleteFinished(nowMs);
    if (old.length === PURGED_AT_ONCE) return nowMs + SECOND_MS;
    if (isAnyLeft) return nowMs + KEPT_AFTER_REST_MS;
    const { sentMs, restEndMs } = this.log.earliest();
    const lastDay = this.#counters.findLast(({ keptUntilMs, digits }) => keptUntilMs && digits > 0);
    const dueMs = sentMs === null ? (restEndMs ?? lastDay?.keptUntilMs) : sentMs + keptMs;
    return dueMs && dueMs + HOUR_MS;
  }

  #view({ caps, day }: SendWindows): RestsView {
    const pending = this.#pendingByRow();
    const counts = (name: string, row: number) => {
      const counter = this.#counters.find((each) => each.name === name) as Counter;
      const counted = this.#counts(counter, row);
      counted.increment(devicesCovered(counter, pending.get(row) ?? []));
      return counted;
    };
    return {
      resting: (row) => [this.#resting(row), ...(pending.get(row) ?? []).map(({ devices }) => devices)],
      capped: (row) => Roaring.union(caps.map((cap) => counts(windowName(cap.windowSeconds), row).atLeast(cap.sends))),
      sentWithin: (seconds, row) => counts(windowName(seconds), row).atLeast(1),
      sendsOnDay: (row) => counts(dayName(day), row),
      failing: (row) => (this.#hasFailures() ? this.bitmaps.read(FAILING, row) : new Roaring()),
    };
  }

  #pendingByRow(): Map<number, RowOfPick[]> {
    const parts = this.log.pending().flatMap((id) => {
      const pick = this.log.get(id) as PickRecord;
      return Array.from(splitByRow(this.log.messaged(id)), ([row, devices]) => ({ row, pick, devices }));
    });
    return Map.groupBy(parts, ({ row }) => row);
  }

  /** A pick has to be in the bitmaps before it can be taken out of them. */
  #applyIfPending(ids: readonly string[]): void {
    if (ids.length > 0 && this.log.pending().some((id) => ids.includes(id))) this.#applyPending();
  }

  #apply(row: number, parts: readonly RowOfPick[]): void {
    const resting = this.#resting(row);
    for (const { devices } of parts) resting.or(devices);
    this.bitmaps.write(RESTING, row, resting);
    for (const counter of this.#counters) {
      const devices = devicesCovered(counter, parts);
      if (devices.size > 0) this.#count(counter, row, [devices], "increment");
    }
  }

  #resting(row: number): Roaring {
    return this.bitmaps.read(RESTING, row);
  }

  /** Adds the picks' devices to the resting, and returns whether any were among them already. */
  #addResting(ids: readonly string[]): boolean {
    let overlaps = false;
    this.#eachRow(ids, (row, picks) => {
      const resting = this.#resting(row);
      const sizeIfApart = picks.reduce((sum, { size }) => sum + size, resting.size);
      for (const devices of picks) resting.or(devices);
      overlaps ||= resting.size < sizeIfApart;
      this.bitmaps.write(RESTING, row, resting);
    });
    return overlaps;
  }

  /** Adds the picks' devices to the resting, and notes for how long they may be resting in other picks too. */
  #addPastResting(picks: PickRecord[]): void {
    if (!this.#addResting(picks.map(({ id }) => id))) return;
    const untilMs = this.blobs.getJson<number>(OVERLAP_KEY) ?? 0;
    this.blobs.putJson(
      OVERLAP_KEY,
      picks.reduce((last, { restUntilMs }) => Math.max(last, restUntilMs), untilMs),
    );
  }

  /** After a subtraction, puts back those who also rest in another pick. Returns until when that is needed. */
  #keepOverlappingRests(): number {
    const untilMs = this.blobs.getJson<number>(OVERLAP_KEY);
    if (untilMs === undefined) return Number.POSITIVE_INFINITY;
    this.#applyPending();
    this.#addResting(this.log.restsEndedBy(Number.MAX_SAFE_INTEGER - 1));
    return untilMs;
  }

  #expire(nowMs: number): void {
    const over = this.log.restsEndedBy(nowMs);
    this.#applyIfPending(over);
    this.#eachRow(over, (row, picks) => {
      const resting = this.#resting(row);
      for (const devices of picks) resting.andNot(devices);
      this.bitmaps.write(RESTING, row, resting);
    });
    for (const id of over) this.log.endRest(id);
    if (over.length > 0 && this.#keepOverlappingRests() <= nowMs) this.blobs.delete(OVERLAP_KEY);
    for (const counter of this.#counters) {
      if (counter.windowMs === undefined) continue;
      const fromMs = nowMs - counter.windowMs + 1;
      const passed = this.log.sentDuring({ fromMs: counter.fromMs, toMs: fromMs });
      if (passed.length === 0) continue;
      this.#applyIfPending(passed);
      this.#countPicks(counter, passed, "decrement");
      counter.fromMs = fromMs;
    }
    this.#save();
  }

  /** Passes the devices of many picks to `apply` by row, so that a row is rewritten once for each batch that fits in memory. */
  #eachRow(ids: readonly string[], apply: (row: number, picks: Roaring[]) => void): void {
    const picks = ids.values().map((id) => this.log.messaged(id));
    for (const whole of inBatches(picks, (devices) => [devices])) {
      const batch = whole.flatMap((devices) => [...splitByRow(devices)]);
      for (const [row, parts] of Map.groupBy(batch, ([row]) => row)) {
        apply(
          row,
          parts.map(([, devices]) => devices),
        );
      }
    }
  }

  #counts(counter: Counter, row: number): DeviceCounts {
    const read = (_: unknown, bit: number) => this.bitmaps.read(digitBitmap(counter, bit), row);
    return new DeviceCounts(Array.from({ length: counter.digits }, read));
  }

  #countPicks(counter: Counter, ids: readonly string[], change: Change = "increment"): void {
    this.#eachRow(ids, (row, picks) => this.#count(counter, row, picks, change));
  }

  #count(counter: Counter, row: number, picks: Roaring[], change: Change): void {
    const counts = this.#counts(counter, row);
    for (const devices of picks) counts[change](devices);
    for (const [bit, digit] of counts.digits.entries()) this.bitmaps.write(digitBitmap(counter, bit), row, digit);
    counter.digits = counts.digits.length;
  }

  #keepCounters(isKept: (counter: Counter) => boolean): void {
    this.#counters = this.#counters.filter((counter) => {
      if (isKept(counter)) return true;
      for (let bit = 0; bit < counter.digits; bit++) this.bitmaps.drop(digitBitmap(counter, bit));
      return false;
    });
  }

  #save(): void {
    const json = JSON.stringify(this.#counters);
    if (json !== this.#stored) this.blobs.putJson(COUNTERS_KEY, this.#counters);
    this.#stored = json;
  }
}
