// Many counts over one row, sharing the work between them.
import { MB } from "../../platform/units.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import type { Expression } from "./expression.ts";

/** Cohorts held at once. Beyond it the periods are read again for the next cohorts. */
const COHORT_BATCH_BYTES = 8 * MB;

type Evaluate = (expression: Expression) => Roaring;
/** Terms from `start` up to, but not including, `end`. */
export type Window = [start: number, end: number];

/**
 * Adds to `counts` the size of the union of each window of terms. Starts and ends must not fall from one window to the
 * next. Neighbouring windows share the union of what they have in common, so n windows of w terms take about n log w
 * unions and not n times w.
 */
export function countWindows(terms: Expression[], windows: Window[], evaluate: Evaluate, counts: Float64Array): void {
  const visit = (first: number, last: number, shared: Roaring, [heldStart, heldEnd]: Window) => {
    const common: Window = [windows[last][0], windows[first][1]];
    const union = shared.clone();
    for (let at = common[0]; at < common[1]; at++) if (at < heldStart || at >= heldEnd) union.or(evaluate(terms[at]));
    if (first === last) {
      counts[first] += union.size;
      return;
    }
    const middle = (first + last) >>> 1;
    visit(first, middle, union, common);
    visit(middle + 1, last, union, common);
  };
  if (windows.length > 0) visit(0, windows.length - 1, new Roaring(), [0, 0]);
}

export interface CohortTable {
  cohorts: Expression[];
  /** Who was active in each period, starting with the first cohort's own. Periods past the end of the list count as 0. */
  periods: Expression[];
  /** The periods followed for each cohort. */
  columns: number;
}

/** Adds to `counts`, for each cohort, its size and then how many of it were active in each of its columns. */
export function countCohorts(
  { cohorts, periods, columns }: CohortTable,
  evaluate: Evaluate,
  counts: Float64Array,
): void {
  for (let first = 0; first < cohorts.length; ) {
    const batch: Roaring[] = [];
    for (let bytes = 0; bytes < COHORT_BATCH_BYTES && first + batch.length < cohorts.length; ) {
      const cohort = evaluate(cohorts[first + batch.length]).compact();
      counts[(first + batch.length) * (columns + 1)] += cohort.size;
      bytes += cohort.byteLength;
      batch.push(cohort);
    }
    for (let period = first; period < Math.min(periods.length, first + batch.length + columns - 1); period++) {
      let active: Roaring | undefined;
      for (const [index, cohort] of batch.entries()) {
        const column = period - first - index;
        if (column < 0 || column >= columns || cohort.isEmpty) continue;
        active ??= evaluate(periods[period]).expand();
        counts[(first + index) * (columns + 1) + 1 + column] += active.andSize(cohort);
      }
    }
    first += batch.length;
  }
}
