// Who did each step of a funnel on or after the day of the step before, within one row.
import { BLOCK_WORDS } from "../../structures/roaring/container.ts";
import { fromBlocks, listMembers } from "../../structures/roaring/listing.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import { ArrayPool } from "../../structures/roaring/slices.ts";
import type { Evaluate, Expression } from "./expression.ts";
import type { Tally } from "./tally.ts";

/** Arrays of start days that are held at once, at 128 KB each. Beyond them the days are read again for other devices. */
const ARRAYS_AT_ONCE = 128;

export interface Funnel {
  /** For each day in order, who did each step on it. */
  days: Expression[][];
  steps: number;
  /** The most days by which a step may follow the first. */
  withinDays?: number;
}

function countWithoutLimit({ days, steps }: Funnel, evaluate: Evaluate, tally: Tally): void {
  const reached = Array.from({ length: steps }, () => new Roaring());
  for (const terms of days) {
    reached[0].or(evaluate(terms[0]));
    for (let step = 1; step < steps && !reached[step - 1].isEmpty; step++) {
      reached[step].or(evaluate(terms[step]).and(reached[step - 1]));
    }
  }
  for (const [step, devices] of reached.entries()) tally.add(step, devices);
}

/** How far the devices of one container have come. Days count from 1. */
interface Progress {
  /** For each step but the last, the latest day on which a device began a run that has come that far. */
  starts: Uint16Array[];
  /** For each step but the first, a bit for each device that has reached it. */
  reached: Int32Array[];
}

function begin(starts: Uint16Array, day: number, lows: Uint16Array, count: number): void {
  for (let at = 0; at < count; at++) starts[lows[at]] = day;
}

function advance({ starts, reached }: Progress, step: number, earliest: number, lows: Uint16Array, count: number) {
  const before = starts[step - 1];
  // The last step has no starts of its own, and copying onto the same array changes nothing.
  const own = starts[step] ?? before;
  const block = reached[step - 1];
  for (let at = 0; at < count; at++) {
    const low = lows[at];
    const start = before[low];
    if (start < earliest) continue;
    own[low] = start;
    block[low >>> 5] |= 1 << low;
  }
}

/** A later start leaves more time for the other steps, so only each device's latest is kept. */
function countWithin(funnel: Funnel, withinDays: number, evaluate: Evaluate, tally: Tally, arrays: ArrayPool): void {
  const { days, steps } = funnel;
  const entered = new Roaring();
  const done = new Set<number>();
  const forEachLaterStep = <Item>(make: () => Item) => Array.from({ length: steps - 1 }, make);
  for (let hasMore = true; hasMore; ) {
    hasMore = false;
    arrays.reset();
    const byKey = new Map<number, Progress>();
    const progressOf = (key: number) => byKey.get(key) as Progress;
    const admit = (key: number) => {
      if (byKey.has(key) || done.has(key)) return byKey.has(key);
      const isFull = (byKey.size + 1) * (steps - 1) > ARRAYS_AT_ONCE;
      hasMore ||= isFull;
      if (isFull) return false;
      const starts = forEachLaterStep(() => arrays.take());
      byKey.set(key, { starts, reached: forEachLaterStep(() => new Int32Array(BLOCK_WORDS)) });
      return true;
    };
    for (const [index, terms] of days.entries()) {
      const day = index + 1;
      const beginners = evaluate(terms[0]);
      listMembers(beginners, (key, lows, count) => begin(progressOf(key).starts[0], day, lows, count), admit);
      if (done.size === 0) entered.or(beginners);
      const earliest = Math.max(1, day - withinDays);
      for (let step = 1; step < steps && byKey.size > 0; step++) {
        listMembers(
          evaluate(terms[step]),
          (key, lows, count) => advance(progressOf(key), step, earliest, lows, count),
          (key) => byKey.has(key),
        );
      }
    }
    for (let step = 1; step < steps; step++) {
      tally.add(step, fromBlocks(Array.from(byKey, ([key, { reached }]) => [key, reached[step - 1]])));
    }
    for (const key of byKey.keys()) done.add(key);
  }
  tally.add(0, entered);
}

/** Returns what counts, for one row after another, the devices that reached each step. */
export function funnelCounter(funnel: Funnel, tally: Tally): (evaluate: Evaluate) => void {
  const { days, steps, withinDays = days.length } = funnel;
  if (steps === 1 || withinDays >= days.length - 1) return (evaluate) => countWithoutLimit(funnel, evaluate, tally);
  const arrays = new ArrayPool();
  return (evaluate) => countWithin(funnel, withinDays, evaluate, tally, arrays);
}
