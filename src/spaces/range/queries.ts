// What a Range answers about its bitmaps. A query goes a row at a time, so its memory does not grow with the audience.
import { Problem } from "../../platform/http/problem.ts";
import { packRoaring } from "../../structures/roaring/packed.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import { type Outline, outlinesOf } from "../../structures/roaring/writer.ts";
import { splitByRow } from "./bitmap-store.ts";
import { type Expression, evaluate, type PlannedAudience, type ReadSnapshot } from "./expression.ts";
import { ASSIGNED, type DayGenerations, ERASED, RANGE_SPAN, ROW_SPAN, rowOf } from "./layout.ts";
import type { RangeStore } from "./range-store.ts";
import { type CohortTable, countCohorts, countWindows, type Window } from "./reports.ts";

const tooSlow = () => new Problem(503, "This query took so long that the sets it read may be gone. Send it again.");

/** For each offset, 1 if it is assigned and not erased. */
export function areAssigned(store: RangeStore, offsets: Float64Array): Uint8Array {
  let assigned = store.bitmaps.has(ASSIGNED, offsets);
  if (assigned.includes(0)) {
    store.fold();
    assigned = store.bitmaps.has(ASSIGNED, offsets);
  }
  const erased = store.bitmaps.has(ERASED, offsets);
  return assigned.map((found, at) => found & ~erased[at]);
}

/** For each offset, 1 if the bitmap has it, erased or not. */
export function areMarked(store: RangeStore, bitmap: string, offsets: Float64Array): Uint8Array {
  store.fold();
  return store.bitmaps.has(bitmap, offsets);
}

export function count(store: RangeStore, audience: PlannedAudience): number {
  return rowsFor(store, audience).reduce((sum, row) => sum + audienceRow(store, audience, row).size, 0);
}

/** How many offsets are assigned and how many erased, and one more than the highest of them all. */
export function countOffsets(store: RangeStore): { assigned: number; erased: number; highWater: number } {
  store.fold();
  const totals = { assigned: 0, erased: 0, highWater: 0 };
  for (const row of store.bitmaps.rows()) {
    const erased = store.bitmaps.read(ERASED, row);
    const seen = store.bitmaps.read(ASSIGNED, row).or(erased);
    totals.assigned += seen.size - erased.size;
    totals.erased += erased.size;
    if (seen.size > 0) totals.highWater = Math.max(totals.highWater, (seen.select(seen.size - 1) as number) + 1);
  }
  return totals;
}

/** The first `limit` members that are at least `from`, in order. */
export function members(store: RangeStore, audience: PlannedAudience, from: number, limit: number): Float64Array {
  return page(store, rowsFor(store, audience), (row) => audienceRow(store, audience, row), from, limit);
}

/** As `members`, for bitmaps that have no generations, and with the erased left in. */
export function marked(store: RangeStore, expression: Expression, from: number, limit: number): Float64Array {
  store.fold();
  const { bitmaps } = store;
  const read = (row: number) => evaluate(expression, { read: (name) => bitmaps.read(name, row), newOnDays: () => [] });
  return page(store, bitmaps.rows(), read, from, limit);
}

/** A whole bitmap, encoded. It takes at most 8 MB. */
export function readBitmap(store: RangeStore, bitmap: string): Uint8Array {
  store.fold();
  const rows = store.bitmaps.rows();
  return packRoaring(rows.reduce((all, row) => all.or(store.bitmaps.read(bitmap, row)), new Roaring()));
}

/** For each list of terms, the size of the union of each window of it. */
export function windowSizes(
  store: RangeStore,
  snapshot: ReadSnapshot,
  lists: Expression[][],
  windows: Window[],
): Float64Array[] {
  const counts = lists.map(() => new Float64Array(windows.length));
  for (const row of rowsFor(store, snapshot)) {
    for (const [at, terms] of lists.entries())
      countWindows(terms, windows, evaluator(store, snapshot, row), counts[at]);
  }
  return counts;
}

export function cohortSizes(store: RangeStore, snapshot: ReadSnapshot, table: CohortTable): Float64Array {
  const counts = new Float64Array(table.cohorts.length * (table.columns + 1));
  for (const row of rowsFor(store, snapshot)) countCohorts(table, evaluator(store, snapshot, row), counts);
  return counts;
}

/** Each day on which some of the offsets were first seen, and for each offset its day's index, or -1. */
export function firstSeenDays(
  store: RangeStore,
  generations: DayGenerations,
  offsets: Float64Array,
): { days: string[]; indexes: Int32Array } {
  store.fold();
  const days: string[] = [];
  const indexOf = new Map<number, number>();
  for (const [row, wanted] of splitByRow(Roaring.of(offsets))) {
    wanted.andNot(store.bitmaps.read(ERASED, row)).expand();
    store.transaction(() => store.firstSeen.refresh(row, generations));
    for (const [day, fresh] of store.firstSeen.days(row, "0001", "9999")) {
      if (wanted.andSize(fresh) === 0) continue;
      for (const offset of fresh.and(wanted).values()) indexOf.set(offset, days.length);
      days.push(day);
    }
  }
  return { days, indexes: Int32Array.from(offsets, (offset) => indexOf.get(offset) ?? -1) };
}

/** Stores the audience as the bitmap `copy`, which no write can change while it is downloaded, and outlines it. */
export function copyAudience(store: RangeStore, audience: PlannedAudience, copy: string): Outline[] {
  return rowsFor(store, audience).flatMap((row) => {
    store.bitmaps.write(copy, row, audienceRow(store, audience, row));
    return outlinesOf(store.bitmaps.read(copy, row));
  });
}

/** The row in which `offset` lies, of a bitmap that `copyAudience` made, encoded. */
export function copiedRow(store: RangeStore, copy: string, offset: number): Uint8Array {
  const bitmap = store.bitmaps.read(copy, rowOf(offset));
  if (bitmap.isEmpty) throw tooSlow();
  return packRoaring(bitmap);
}

/** Starts a query: checks that its generations are still here, folds, and lists the rows that hold anything. */
export function rowsFor(store: RangeStore, { expiresMs }: ReadSnapshot): number[] {
  if (Date.now() >= expiresMs) throw tooSlow();
  store.fold();
  return store.bitmaps.rows();
}

/** The audience's members in one of `rowsFor`, without the erased. The result is the caller's to change. */
export function audienceRow(store: RangeStore, audience: PlannedAudience, row: number): Roaring {
  return evaluator(store, audience, row)(audience.expression);
}

function page(
  store: RangeStore,
  rows: number[],
  read: (row: number) => Roaring,
  from: number,
  limit: number,
): Float64Array {
  const found = new Roaring();
  let size = 0;
  for (const row of rows) {
    if (size >= limit) break;
    if (store.index * RANGE_SPAN + (row + 1) * ROW_SPAN <= from) continue;
    const own = read(row);
    size += own.size - own.rank(from);
    found.or(own);
  }
  return found.values(from, limit);
}

function evaluator(
  store: RangeStore,
  { dayGenerations }: ReadSnapshot,
  row: number,
): (expression: Expression) => Roaring {
  const source = {
    read: (name: string) => store.bitmaps.read(name, row),
    newOnDays: (from: string, to: string) => {
      store.transaction(() => store.firstSeen.refresh(row, dayGenerations));
      return store.firstSeen.days(row, from, to);
    },
  };
  const erased = source.read(ERASED);
  return (expression) => evaluate(expression, source).andNot(erased);
}
