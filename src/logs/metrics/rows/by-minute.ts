import type { Rows } from "./rows.ts";

export interface ByMinute {
  /** The rows in the order of their minutes. */
  order: Int32Array;
  /** Each minute that has rows, oldest first: its start in Unix seconds, and where its rows lie in `order`. */
  minutes: { start: number; at: number; end: number }[];
}

/** Sorts rows, or those `chosen`, by counting. */
export function byMinute({ count, second }: Rows, chosen?: Int32Array): ByMinute {
  const length = chosen?.length ?? count;
  // Minutes are numbered as they are met. Neighbouring rows are mostly of one, which is then not looked up again.
  const numbers = new Map<number, number>();
  const numberOf = new Int32Array(length);
  const counts: number[] = [];
  for (let at = 0, last = -1, number = 0; at < length; at++) {
    const minute = (second[chosen ? chosen[at] : at] / 60) | 0;
    if (minute !== last) {
      number = numbers.get(minute) ?? counts.length;
      if (number === counts.length) numbers.set(minute, counts.push(0) - 1);
      last = minute;
    }
    numberOf[at] = number;
    counts[number]++;
  }
  const next = new Int32Array(counts.length);
  const minutes: ByMinute["minutes"] = [];
  for (const minute of Int32Array.from(numbers.keys()).sort()) {
    const [number, at] = [numbers.get(minute) as number, minutes.at(-1)?.end ?? 0];
    next[number] = at;
    minutes.push({ start: 60 * minute, at, end: at + counts[number] });
  }
  const order = new Int32Array(length);
  for (let at = 0; at < length; at++) order[next[numberOf[at]]++] = chosen ? chosen[at] : at;
  return { order, minutes };
}

/** The rows of each longer period, oldest first. `startOf` gives the start of the period that a minute lies in. */
export function byPeriod({ order, minutes }: ByMinute, startOf: (second: number) => number): [number, Int32Array][] {
  const periods: ByMinute["minutes"] = [];
  for (const { start, at, end } of minutes) {
    const [last, periodStart] = [periods.at(-1), startOf(start)];
    if (last?.start === periodStart) last.end = end;
    else periods.push({ start: periodStart, at, end });
  }
  return periods.map(({ start, at, end }) => [start, order.subarray(at, end)]);
}
