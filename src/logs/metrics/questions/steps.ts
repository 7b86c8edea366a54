import { TZDate } from "@date-fns/tz";
import { DAYS_KEPT, HOURS_KEPT, MINUTES_KEPT } from "../../../platform/limits/metrics.ts";
import { DAYS, HOURS, MINUTES } from "../buckets/rings.ts";

/** The steps of a series, each with the ring whose buckets make up its points, and the most points that it gives. */
export const STEPS = {
  "1m": { seconds: 60, ring: MINUTES, points: MINUTES_KEPT },
  "5m": { seconds: 300, ring: MINUTES, points: DAYS_KEPT },
  "1h": { seconds: 3600, ring: HOURS, points: HOURS_KEPT },
  "1d": { seconds: 86_400, ring: DAYS, points: DAYS_KEPT },
};
export type Step = keyof typeof STEPS;

/** Every zone's days begin on a quarter of an hour. */
const QUARTER_SECONDS = 900;

/** The Unix seconds at which a day begins in a zone. The month counts from 1, and the numbers may overflow. */
export const dayStart = (timeZone: string, year: number, month: number, day: number) =>
  new TZDate(year, month - 1, day, timeZone).getTime() / 1000;

/** Gives the start of the point that a time falls in. Only days follow the zone. */
export function pointStarts(step: Step, timeZone: string): (second: number) => number {
  const { seconds } = STEPS[step];
  if (step !== "1d" || timeZone === "UTC") return (second) => second - (second % seconds);
  const known = new Map<number, number>();
  return (second) => {
    const quarter = Math.floor(second / QUARTER_SECONDS);
    let start = known.get(quarter);
    if (start === undefined) {
      const local = new TZDate(second * 1000, timeZone);
      start = Math.max(0, dayStart(timeZone, local.getFullYear(), local.getMonth() + 1, local.getDate()));
      known.set(quarter, start);
    }
    return start;
  };
}
