import { SETTLE_WINDOW_MS } from "../../../platform/limits/campaigns.ts";
import type { BlobStore } from "../../../platform/storage/blob-store.ts";
import { HOUR_MS, MB, SECOND_MS } from "../../../platform/units.ts";
import { Roaring } from "../../../structures/roaring/roaring.ts";
import { sendsOf } from "../../dispatcher/ledger.ts";
import { type BitmapStore, splitByRow } from "../bitmap-store.ts";
import { DeviceCounts } from "./device-counts.ts";
import { KEPT_AFTER_REST_MS, type Pick, type PickLog, type Span } from "./pick-log.ts";

const COUNTERS_KEY = "picks/v1/counters";
/** Set while someone may rest in two picks at once, to the time by which that is over. */
const OVERLAP_KEY = "picks/v1/overlap-until";
const RESTING = "resting";
const BATCH_BYTES = 8 * MB;
const PURGED_AT_ONCE = 5000;
/** The Dispatcher's clock is not this one, and it must never ask about a pick that is gone. */
const KEPT_MS = SETTLE_WINDOW_MS + HOUR_MS;
/** Every query reads the pending picks, so they are applied once they are this many, or hold this many people. */
const MAX_PENDING_PICKS = 16;
const MAX_PENDING_PEOPLE = 1_000_000;
/** They are also applied after this many queries, which have by then cost about as much as applying them does. */
const MAX_PENDING_QUERIES = 32;
/** A pick of this many people is worth rewriting the bitmaps for. */
const LARGE_PICK_PEOPLE = MAX_PENDING_PEOPLE / 4;

export interface Cap {
  sends: number;
  windowSeconds: number;
}

/** What a caller needs counted: the policy's windows, and one day. */
export interface Rules {
  caps: Cap[];
  day: Span;
}

/** Every device's sends in the listed picks that were made during the span. */
interface Counter extends Span {
  name: string;
  digits: number;
  /** Set if the span rolls with the clock. */
  windowMs?: number;
}

/** Rests and counts as one query sees them, with the pending picks included. */
export interface RestsView {
  /** Bitmaps that share no member. */
  resting(row: number): Roaring[];
  capped(row: number): Roaring;
  sendsOnDay(row: number): DeviceCounts;
}

const windowName = ({ windowSeconds }: Cap) => `window-${windowSeconds}`;
const dayName = ({ fromMs }: Span) => `day-${fromMs}`;
const digitBitmap = ({ name }: Counter, bit: number) => `sends/${name}/${bit}`;
const covers = ({ fromMs, toMs }: Counter, { timeMs }: Pick) => timeMs >= fromMs && timeMs < toMs;

interface RowOfPick {
  pick: Pick;
  people: Roaring;
}

/** Pending picks are all still resting, so nobody is in two of them, and their union counts each send. */
function peopleCovered(counter: Counter, parts: readonly RowOfPick[]): Roaring {
  return Roaring.union(parts.filter(({ pick }) => covers(counter, pick)).map(({ people }) => people));
}

/**
 * Who is resting and how often each device was messaged. Both follow from the pick log, and are kept as bitmaps so that
 * no query rebuilds them. Nobody rests in two of a space's own picks at once, so a rest ends by subtracting its pick. Use it inside a
 * transaction.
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
  advance(nowMs: number, { caps, day }: Rules): RestsView {
    const wanted = new Map<string, Counter>([[dayName(day), { name: dayName(day), ...day, digits: 0 }]]);
    for (const cap of caps) {
      const windowMs = cap.windowSeconds * SECOND_MS;
      const span = { fromMs: nowMs - windowMs + 1, toMs: Number.MAX_SAFE_INTEGER };
      wanted.set(windowName(cap), { name: windowName(cap), ...span, digits: 0, windowMs });
    }
    // What is left in `wanted` afterwards is new.
    this.#keepCounters(({ name }) => wanted.delete(name));
    for (const counter of wanted.values()) {
      this.applyPending();
      this.#eachRow(this.log.madeDuring(counter), (row, picks) => this.#count(counter, row, picks, "increment"));
      this.#counters.push(counter);
    }
    this.#expire(nowMs);
    if (this.log.pending().length > 0 && ++this.#pendingQueries > MAX_PENDING_QUERIES) this.applyPending();
    return this.#view({ caps, day });
  }

  /** Starts the rests of a pick that has just been added to the log, and counts its sends. */
  begin(pick: Pick, people: Roaring): void {
    const rows = splitByRow(people);
    if (rows.size <= 1 || people.size >= LARGE_PICK_PEOPLE) {
      for (const [row, own] of rows) this.#apply(row, [{ pick, people: own }]);
      this.#save();
      return;
    }
    this.log.addPending(pick.id);
    const pending = this.log.pending().map((id) => this.log.get(id) as Pick);
    const size = pending.flatMap(({ shares }) => shares).reduce((sum, share) => sum + sendsOf(share), 0);
    if (pending.length >= MAX_PENDING_PICKS || size >= MAX_PENDING_PEOPLE) this.applyPending();
  }

  /** As `begin`, for picks of another space that have just been added to the log. Their people may be resting already. */
  adopt(picks: Pick[], nowMs: number): void {
    this.applyPending();
    const idsOf = (test: (pick: Pick) => boolean) => picks.filter(test).map(({ id }) => id);
    for (const id of idsOf(({ restUntilMs }) => restUntilMs <= nowMs)) this.log.endRest(id);
    if (this.#addResting(idsOf(({ restUntilMs }) => restUntilMs > nowMs))) {
      const untilMs = this.blobs.getJson<number>(OVERLAP_KEY) ?? 0;
      this.blobs.putJson(
        OVERLAP_KEY,
        picks.reduce((last, { restUntilMs }) => Math.max(last, restUntilMs), untilMs),
      );
    }
    for (const counter of this.#counters) {
      const covered = idsOf((pick) => covers(counter, pick));
      this.#eachRow(covered, (row, people) => this.#count(counter, row, people, "increment"));
    }
    this.#save();
  }

  /** Writes the pending picks into the bitmaps. */
  applyPending(): void {
    const rows = this.#pendingByRow();
    for (const [row, parts] of rows) this.#apply(row, parts);
    this.log.clearPending();
    this.#pendingQueries = 0;
    this.#save();
  }

  /** Undoes `begin` for some of a pick's people. Once its rest is over they may rest for another pick, which stands. */
  undo(pick: Pick, people: Roaring): void {
    // A pending pick is read from the log, which leaves these people out already.
    if (this.log.pending().includes(pick.id)) return;
    const { isResting, isListed } = this.log.standing(pick.id);
    const counters = isListed ? this.#counters.filter((counter) => covers(counter, pick)) : [];
    for (const [row, own] of splitByRow(people)) {
      if (isResting) this.bitmaps.write(RESTING, row, this.#resting(row).andNot(own));
      for (const counter of counters) this.#count(counter, row, [own], "decrement");
    }
    if (isResting && people.size > 0) this.#keepOverlappingRests();
  }

  /** Drops everything that follows from a log which is gone. The windows stay, since they say how long to keep picks. */
  forget(): void {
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
    this.#keepCounters(({ windowMs, fromMs }) => windowMs !== undefined || fromMs >= nowMs - keptMs);
    this.#expire(nowMs);
    const old = this.log.madeDuring({ fromMs: 0, toMs: nowMs - keptMs }, PURGED_AT_ONCE);
    this.#applyIfPending(old);
    for (const id of old) this.log.unlist(id);
    const isAnyLeft = this.log.deleteFinished(nowMs);
    if (old.length === PURGED_AT_ONCE) return nowMs + SECOND_MS;
    if (isAnyLeft) return nowMs + KEPT_AFTER_REST_MS;
    const { madeMs, restEndMs } = this.log.earliest();
    const dueMs = madeMs === null ? restEndMs : madeMs + keptMs;
    return dueMs === null ? undefined : dueMs + HOUR_MS;
  }

  #view({ caps, day }: Rules): RestsView {
    const pending = this.#pendingByRow();
    const counts = (name: string, row: number) => {
      const counter = this.#counters.find((each) => each.name === name) as Counter;
      const counted = this.#counts(counter, row);
      counted.increment(peopleCovered(counter, pending.get(row) ?? []));
      return counted;
    };
    return {
      resting: (row) => [this.#resting(row), ...(pending.get(row) ?? []).map(({ people }) => people)],
      capped: (row) => Roaring.union(caps.map((cap) => counts(windowName(cap), row).atLeast(cap.sends))),
      sendsOnDay: (row) => counts(dayName(day), row),
    };
  }

  #pendingByRow(): Map<number, RowOfPick[]> {
    const parts = this.log.pending().flatMap((id) => {
      const pick = this.log.get(id) as Pick;
      return Array.from(splitByRow(this.log.messaged(id)), ([row, people]) => ({ row, pick, people }));
    });
    return Map.groupBy(parts, ({ row }) => row);
  }

  /** A pick has to be in the bitmaps before it can be taken out of them. */
  #applyIfPending(ids: readonly string[]): void {
    if (ids.length > 0 && this.log.pending().some((id) => ids.includes(id))) this.applyPending();
  }

  #apply(row: number, parts: readonly RowOfPick[]): void {
    const resting = this.#resting(row);
    for (const { people } of parts) resting.or(people);
    this.bitmaps.write(RESTING, row, resting);
    for (const counter of this.#counters) {
      const people = peopleCovered(counter, parts);
      if (people.size > 0) this.#count(counter, row, [people], "increment");
    }
  }

  #resting(row: number): Roaring {
    return this.bitmaps.read(RESTING, row);
  }

  /** Adds the picks' people to the resting, and says whether any were among them already. */
  #addResting(ids: readonly string[]): boolean {
    let overlaps = false;
    this.#eachRow(ids, (row, picks) => {
      const resting = this.#resting(row);
      const sizeIfApart = picks.reduce((sum, { size }) => sum + size, resting.size);
      for (const people of picks) resting.or(people);
      overlaps ||= resting.size < sizeIfApart;
      this.bitmaps.write(RESTING, row, resting);
    });
    return overlaps;
  }

  /** After a subtraction, puts back those who also rest in another pick. Returns until when that is needed. */
  #keepOverlappingRests(): number {
    const untilMs = this.blobs.getJson<number>(OVERLAP_KEY);
    if (untilMs === undefined) return Number.POSITIVE_INFINITY;
    this.applyPending();
    this.#addResting(this.log.restsOver(Number.MAX_SAFE_INTEGER - 1));
    return untilMs;
  }

  #expire(nowMs: number): void {
    const over = this.log.restsOver(nowMs);
    this.#applyIfPending(over);
    this.#eachRow(over, (row, picks) => {
      const resting = this.#resting(row);
      for (const people of picks) resting.andNot(people);
      this.bitmaps.write(RESTING, row, resting);
    });
    for (const id of over) this.log.endRest(id);
    if (over.length > 0 && this.#keepOverlappingRests() <= nowMs) this.blobs.delete(OVERLAP_KEY);
    for (const counter of this.#counters) {
      if (counter.windowMs === undefined) continue;
      const fromMs = nowMs - counter.windowMs + 1;
      const passed = this.log.madeDuring({ fromMs: counter.fromMs, toMs: fromMs });
      if (passed.length === 0) continue;
      this.#applyIfPending(passed);
      this.#eachRow(passed, (row, picks) => this.#count(counter, row, picks, "decrement"));
      counter.fromMs = fromMs;
    }
    this.#save();
  }

  /** Hands over the people of many picks by row, so that a row is rewritten once for each batch that fits in memory. */
  #eachRow(ids: readonly string[], apply: (row: number, picks: Roaring[]) => void): void {
    for (let next = 0; next < ids.length; ) {
      const batch: [row: number, people: Roaring][] = [];
      for (let bytes = 0; next < ids.length && bytes < BATCH_BYTES; next++) {
        const people = this.log.messaged(ids[next]);
        // A container weighs far more than its members when it has only a few.
        bytes += people.byteLength + 1000 * people.containerCount;
        batch.push(...splitByRow(people));
      }
      for (const [row, parts] of Map.groupBy(batch, ([row]) => row)) {
        apply(
          row,
          parts.map(([, people]) => people),
        );
      }
    }
  }

  #counts(counter: Counter, row: number): DeviceCounts {
    const read = (_: unknown, bit: number) => this.bitmaps.read(digitBitmap(counter, bit), row);
    return new DeviceCounts(Array.from({ length: counter.digits }, read));
  }

  #count(counter: Counter, row: number, picks: Roaring[], change: "increment" | "decrement"): void {
    const counts = this.#counts(counter, row);
    for (const people of picks) counts[change](people);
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
