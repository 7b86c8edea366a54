// Many counts over one row, sharing the work between them.
import { MB } from "../../platform/units.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import type { Evaluate, Expression } from "./expression.ts";
import { type Funnel, funnelCounter } from "./funnel.ts";
import type { Tally } from "./tally.ts";

/** Cohorts held at once. Beyond it the periods are read again for the next cohorts. */
const COHORT_BATCH_BYTES = 8 * MB;

/** Terms from `start` up to, but not including, `end`. */
export type Window = [start: number, end: number];

/**
 * Counts the union of each window of terms, in the cells from `firstCell` on. Starts and ends must not fall from one
 * window to the next. Neighbouring windows share the union of what they have in common, so n windows of w terms take
 * about n log w unions and not n times w.
 */
function countWindows(terms: Expression[], windows: Window[], evaluate: Evaluate, tally: Tally, firstCell: number) {
  const visit = (first: number, last: number, shared: Roaring, [heldStart, heldEnd]: Window) => {
    const common: Window = [windows[last][0], windows[first][1]];
    const union = shared.clone();
    for (let at = common[0]; at < common[1]; at++) if (at < heldStart || at >= heldEnd) union.or(evaluate(terms[at]));
    if (first === last) {
      tally.add(firstCell + first, union);
      return;
    }
    const middle = (first + last) >>> 1;
    visit(first, middle, union, common);
    visit(middle + 1, last, union, common);
  };
  if (windows.length > 0) visit(0, windows.length - 1, new Roaring(), [0, 0]);
}

interface CohortTable {
  cohorts: Expression[];
  /** Who was active in each period, starting with the first cohort's own. Periods past the end of the list count as 0. */
  periods: Expression[];
  /** The periods followed for each cohort. */
  columns: number;
}

/** Counts, for each cohort, its size and then how many of it were active in each of its columns. */
function countCohorts({ cohorts, periods, columns }: CohortTable, evaluate: Evaluate, tally: Tally): void {
  for (let first = 0; first < cohorts.length; ) {
    const batch: Roaring[] = [];
    for (let bytes = 0; bytes < COHORT_BATCH_BYTES && first + batch.length < cohorts.length; ) {
      const cohort = evaluate(cohorts[first + batch.length]).compact();
      tally.add((first + batch.length) * (columns + 1), cohort);
      bytes += cohort.byteLength;
      batch.push(cohort);
    }
    for (let period = first; period < Math.min(periods.length, first + batch.length + columns - 1); period++) {
      let active: Roaring | undefined;
      for (const [index, cohort] of batch.entries()) {
        const column = period - first - index;
        if (column < 0 || column >= columns || cohort.isEmpty) continue;
        active ??= evaluate(periods[period]).expand();
        tally.add((first + index) * (columns + 1) + 1 + column, cohort, active);
      }
    }
    first += batch.length;
  }
}

/** Each list of terms is counted over the same windows, one list after another. */
interface Series {
  lists: Expression[][];
  windows: Window[];
}

export type Report = Series | CohortTable | Funnel;

/** Which devices a report counts, and the generation of the property by which it groups them. */
export interface Breakdown {
  within?: Expression;
  by?: number;
}

/** How many counts a report has. */
export function cellsIn(report: Report): number {
  if ("windows" in report) return report.lists.length * report.windows.length;
  return "cohorts" in report ? report.cohorts.length * (report.columns + 1) : report.steps;
}

/** Returns what adds one row after another to the tally. */
export function rowCounter(report: Report, tally: Tally): (evaluate: Evaluate) => void {
  if ("steps" in report) return funnelCounter(report, tally);
  if ("cohorts" in report) return (evaluate) => countCohorts(report, evaluate, tally);
  const { lists, windows } = report;
  return (evaluate) => {
    for (const [at, terms] of lists.entries()) countWindows(terms, windows, evaluate, tally, at * windows.length);
  };
}
