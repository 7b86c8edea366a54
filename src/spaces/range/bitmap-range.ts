import { Problem } from "../../platform/http/problem.ts";
import { packRoaring, unpackRoaring } from "../../structures/roaring/packed.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import { type Outline, outlinesOf } from "../../structures/roaring/writer.ts";
import { splitByRow } from "./bitmap-store.ts";
import { type Expression, evaluate, type Pin, type PinnedAudience } from "./expression.ts";
import { ASSIGNED, type DayGenerations, ERASED, RANGE_SPAN, ROW_SPAN, rowOf } from "./layout.ts";
import { RangeStorage } from "./range-storage.ts";
import { type CohortTable, countCohorts, countWindows, type Window } from "./reports.ts";
import { isGarbage, type Sweep } from "./sweep.ts";

/** Every bitmap for 2^26 offsets of a space. Queries go a row at a time, so their memory does not grow with the audience. */
export class BitmapRange extends RangeStorage {
  /** For each offset, 1 if it is assigned and not erased. */
  areAssigned(offsets: Float64Array): Uint8Array {
    let assigned = this.bitmaps().has(ASSIGNED, offsets);
    if (assigned.includes(0)) {
      this.fold();
      assigned = this.bitmaps().has(ASSIGNED, offsets);
    }
    const erased = this.bitmaps().has(ERASED, offsets);
    return assigned.map((found, at) => found & ~erased[at]);
  }

  /** For each offset, 1 if the bitmap has it, erased or not. */
  areMarked(bitmap: string, offsets: Float64Array): Uint8Array {
    this.fold();
    return this.bitmaps().has(bitmap, offsets);
  }

  /**
   * Adds encoded members to a bitmap, bypassing the journal. Those not assigned are either assigned now or refused:
   * then it returns the first of them and adds nothing.
   */
  async load(bitmap: string, encoded: Uint8Array, unassigned: "assign" | "refuse"): Promise<number | undefined> {
    await this.enlist();
    this.checkRoomFor(bitmap);
    this.fold();
    const bitmaps = this.bitmaps();
    const rows = splitByRow(unpackRoaring(encoded));
    for (const [row, members] of unassigned === "refuse" ? rows : []) {
      const stranger = members.clone().andNot(bitmaps.read(ASSIGNED, row)).andNot(bitmaps.read(ERASED, row)).select(0);
      if (stranger !== undefined) return stranger;
    }
    this.transaction(() => {
      for (const [row, members] of rows) {
        for (const name of unassigned === "assign" ? [bitmap, ASSIGNED] : [bitmap]) {
          if (bitmaps.write(name, row, bitmaps.read(name, row).or(members))) this.firstSeen().noteChange(name, [row]);
        }
      }
    });
    return undefined;
  }

  count(audience: PinnedAudience): number {
    return this.rowsFor(audience).reduce((sum, row) => sum + this.evaluate(audience, row).size, 0);
  }

  /** How many offsets are assigned and how many erased, and one more than the highest of them all. */
  census(): { assigned: number; erased: number; highWater: number } {
    this.fold();
    const census = { assigned: 0, erased: 0, highWater: 0 };
    for (const row of this.bitmaps().rows()) {
      const erased = this.bitmaps().read(ERASED, row);
      const seen = this.bitmaps().read(ASSIGNED, row).or(erased);
      census.assigned += seen.size - erased.size;
      census.erased += erased.size;
      if (seen.size > 0) census.highWater = Math.max(census.highWater, (seen.select(seen.size - 1) as number) + 1);
    }
    return census;
  }

  /** The first `limit` members that are at least `from`, in order. */
  members(audience: PinnedAudience, from: number, limit: number): Float64Array {
    return this.#page(this.rowsFor(audience), (row) => this.evaluate(audience, row), from, limit);
  }

  /** As `members`, for bitmaps that have no generations, and with the erased left in. */
  marked(expression: Expression, from: number, limit: number): Float64Array {
    this.fold();
    const bitmaps = this.bitmaps();
    const read = (row: number) =>
      evaluate(expression, { read: (name) => bitmaps.read(name, row), newOnDays: () => [] });
    return this.#page(bitmaps.rows(), read, from, limit);
  }

  /** A whole bitmap, encoded. It takes at most 8 MB. */
  readBitmap(bitmap: string): Uint8Array {
    this.fold();
    const rows = this.bitmaps().rows();
    return packRoaring(rows.reduce((all, row) => all.or(this.bitmaps().read(bitmap, row)), new Roaring()));
  }

  /** Replaces a bitmap with what `readBitmap` gave in another space. */
  async replaceBitmap(bitmap: string, encoded: Uint8Array): Promise<void> {
    await this.enlist();
    this.fold();
    this.transaction(() => {
      this.bitmaps().drop(bitmap);
      for (const [row, members] of splitByRow(unpackRoaring(encoded))) this.bitmaps().write(bitmap, row, members);
    });
  }

  /** For each list of terms, the size of the union of each window of it. */
  countWindows(pin: Pin, lists: Expression[][], windows: Window[]): Float64Array[] {
    const counts = lists.map(() => new Float64Array(windows.length));
    for (const row of this.rowsFor(pin)) {
      for (const [at, terms] of lists.entries()) countWindows(terms, windows, this.#evaluator(pin, row), counts[at]);
    }
    return counts;
  }

  countCohorts(pin: Pin, table: CohortTable): Float64Array {
    const counts = new Float64Array(table.cohorts.length * (table.columns + 1));
    for (const row of this.rowsFor(pin)) countCohorts(table, this.#evaluator(pin, row), counts);
    return counts;
  }

  /** Each day on which some of the offsets were first seen, and for each offset its day's index, or -1. */
  firstSeenDays(generations: DayGenerations, offsets: Float64Array): { days: string[]; indexes: Int32Array } {
    this.fold();
    const days: string[] = [];
    const indexOf = new Map<number, number>();
    for (const [row, wanted] of splitByRow(Roaring.of(offsets))) {
      wanted.andNot(this.bitmaps().read(ERASED, row)).expand();
      this.transaction(() => this.firstSeen().refresh(row, generations));
      for (const [day, fresh] of this.firstSeen().days(row, "0001", "9999")) {
        if (wanted.andSize(fresh) === 0) continue;
        for (const offset of fresh.and(wanted).values()) indexOf.set(offset, days.length);
        days.push(day);
      }
    }
    return { days, indexes: Int32Array.from(offsets, (offset) => indexOf.get(offset) ?? -1) };
  }

  /** Stores the audience as the bitmap `copy`, which no write can change while it is downloaded, and outlines it. */
  freeze(audience: PinnedAudience, copy: string): Outline[] {
    return this.rowsFor(audience).flatMap((row) => {
      this.bitmaps().write(copy, row, this.evaluate(audience, row));
      return outlinesOf(this.bitmaps().read(copy, row));
    });
  }

  /** The row of a frozen bitmap that an offset lies in, encoded. */
  frozenRow(copy: string, offset: number): Uint8Array {
    const bitmap = this.bitmaps().read(copy, rowOf(offset));
    if (bitmap.isEmpty) throw tooSlow();
    return packRoaring(bitmap);
  }

  dropStaged(bitmap: string): void {
    this.fold();
    this.bitmaps().drop(bitmap);
  }

  /** Takes the members of the bitmap `removed` out of `bitmap`, and drops `removed`. */
  subtract(bitmap: string, removed: string): void {
    this.fold();
    const bitmaps = this.bitmaps();
    this.transaction(() => {
      for (const row of bitmaps.rows()) {
        const leaving = bitmaps.read(removed, row);
        if (leaving.size === 0) continue;
        bitmaps.write(bitmap, row, bitmaps.read(bitmap, row).andNot(leaving));
        bitmaps.dropRow(removed, row);
      }
    });
  }

  /** Drops the generations that no query can reach any more, and the days that have expired. */
  sweep(sweep: Sweep): void {
    this.fold();
    this.transaction(() => {
      this.firstSeen().outlive(sweep.oldestDay, sweep.dayGenerations);
      const bitmaps = this.bitmaps();
      const garbage = isGarbage(sweep);
      for (const row of bitmaps.rows()) {
        for (const name of bitmaps.names("", row).filter(garbage)) bitmaps.dropRow(name, row);
      }
    });
  }

  /** Starts a query: checks that its generations are still here, folds, and lists the rows that hold anything. */
  protected rowsFor({ expiresMs }: Pin): number[] {
    if (Date.now() >= expiresMs) throw tooSlow();
    this.fold();
    return this.bitmaps().rows();
  }

  /** The audience's members in one of `rowsFor`, without the erased. The result is the caller's to change. */
  protected evaluate(audience: PinnedAudience, row: number): Roaring {
    return this.#evaluator(audience, row)(audience.expression);
  }

  #page(rows: number[], read: (row: number) => Roaring, from: number, limit: number): Float64Array {
    const found = new Roaring();
    let count = 0;
    for (const row of rows) {
      if (count >= limit) break;
      if (this.rangeIndex * RANGE_SPAN + (row + 1) * ROW_SPAN <= from) continue;
      const members = read(row);
      count += members.size - members.rank(from);
      found.or(members);
    }
    return found.values(from, limit);
  }

  #evaluator({ dayGenerations }: Pin, row: number): (expression: Expression) => Roaring {
    const source = {
      read: (name: string) => this.bitmaps().read(name, row),
      newOnDays: (from: string, to: string) => {
        this.transaction(() => this.firstSeen().refresh(row, dayGenerations));
        return this.firstSeen().days(row, from, to);
      },
    };
    const erased = source.read(ERASED);
    return (expression) => evaluate(expression, source).andNot(erased);
  }
}

const tooSlow = () => new Problem(503, "This query took so long that the sets it read may be gone. Send it again.");
