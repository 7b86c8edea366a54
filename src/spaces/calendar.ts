// Days are `YYYY-MM-DD`, so they compare and sort as text.
import { tzOffset } from "@date-fns/tz";
import { z } from "@hono/zod-openapi";
import { DAY_MS, MINUTE_MS } from "../platform/units.ts";
import { type SpaceInfo, WEEKDAYS } from "./directory.ts";

export const STEPS = ["day", "week", "month"] as const;
export type Step = (typeof STEPS)[number];

const RELATIVE_DAY = /^(?:today|-(\d{1,4})d)$/;
const DAY_ADVICE = "use a day that exists, as YYYY-MM-DD, or today, or a number of days ago such as -7d";

/** A day as a user gives it. It may be relative, so pass it through `resolveDay` each time that it is used. */
export const daySchema = z
  .string(DAY_ADVICE)
  .refine((day) => RELATIVE_DAY.test(day) || z.regexes.date.test(day), { error: DAY_ADVICE, abort: true })
  .refine((day) => RELATIVE_DAY.test(day) || (day >= "1970" && day < "9000"), "use a year from 1970 to 8999")
  .describe("YYYY-MM-DD, today, or a number of days ago such as -7d");

export const isRelativeDay = (day: string) => RELATIVE_DAY.test(day);

/** Turns `today` and `-7d` into dates. A date stays as it is. */
export function resolveDay(day: string, today: string): string {
  const relative = RELATIVE_DAY.exec(day);
  return relative ? addDays(today, -Number(relative[1] ?? 0)) : day;
}

export const resolveDays = ({ from, to }: Days, today: string): Days => ({
  from: resolveDay(from, today),
  to: resolveDay(to, today),
});

/** Both ends are included. */
export interface Days {
  from: string;
  to: string;
}

interface Period extends Days {
  period: string;
}

const utcDay = (timeMs: number) => new Date(timeMs).toISOString().slice(0, 10);

export const addDays = (day: string, days: number) => utcDay(Date.parse(day) + days * DAY_MS);
/** The days since 1970. */
export const dayNumber = (day: string) => Date.parse(day) / DAY_MS;
export const dayWithNumber = (number: number) => utcDay(number * DAY_MS);
export const daysBetween = (from: string, to: string) => (Date.parse(to) - Date.parse(from)) / DAY_MS;

export function eachDay({ from, to }: Days): string[] {
  return Array.from({ length: Math.max(0, daysBetween(from, to) + 1) }, (_, index) => addDays(from, index));
}

const zoneOffsetMs = (timeMs: number, timeZone: string) => tzOffset(timeZone, new Date(timeMs)) * MINUTE_MS;

export const isTimeZone = (name: string) => !Number.isNaN(zoneOffsetMs(0, name));

const wallClock = (timeMs: number, timeZone: string) => new Date(timeMs + zoneOffsetMs(timeMs, timeZone)).toISOString();

/** The day on which an instant falls in a time zone, as `YYYY-MM-DD`. */
export const dayOf = (timeMs: number, timeZone: string) => wallClock(timeMs, timeZone).slice(0, 10);

/** What the clocks of a time zone show at an instant, as `HH:MM`. */
export const timeOfDay = (timeMs: number, timeZone: string) => wallClock(timeMs, timeZone).slice(11, 16);

/** An instant as the clocks of a time zone show it, with their offset: `2027-01-04T13:00:00+01:00`. */
export function localTime(timeMs: number, timeZone: string): string {
  const offsetMs = zoneOffsetMs(timeMs, timeZone);
  return wallClock(timeMs, timeZone).slice(0, 19) + (offsetMs < 0 ? "-" : "+") + timeOfDay(Math.abs(offsetMs), "UTC");
}

/** A day's first instant. Where the clocks change at midnight, that may be 01:00, or the first of two midnights. */
export function startOfDayMs(day: string, timeZone: string): number {
  const midnightMs = Date.parse(day);
  const candidates = [-DAY_MS, 0, DAY_MS].map((shiftMs) => midnightMs - zoneOffsetMs(midnightMs + shiftMs, timeZone));
  return Math.min(...candidates.filter((timeMs) => dayOf(timeMs, timeZone) >= day));
}

/** The ISO week of the fourth day, which for weeks that start on Monday is the week's own ISO name. */
function weekName(firstDay: string): string {
  const fourth = addDays(firstDay, 3);
  const thursday = addDays(fourth, 3 - ((new Date(fourth).getUTCDay() + 6) % 7));
  const year = thursday.slice(0, 4);
  return `${year}-W${String(Math.floor(daysBetween(`${year}-01-01`, thursday) / 7) + 1).padStart(2, "0")}`;
}

/** A space's days, weeks or months, numbered so that each follows the one before. */
export class Periods {
  readonly #step: Step;
  /** The first day of period 0. */
  readonly #origin: string;

  constructor(step: Step, weekStart: SpaceInfo["weekStart"]) {
    this.#step = step;
    this.#origin = addDays("1970-01-05", WEEKDAYS.indexOf(weekStart));
  }

  numberOf(day: string): number {
    if (this.#step === "month") return Number(day.slice(0, 4)) * 12 + Number(day.slice(5, 7)) - 1;
    return Math.floor(daysBetween(this.#origin, day) / (this.#step === "week" ? 7 : 1));
  }

  at(number: number): Period {
    const from = this.#firstDay(number);
    const period = this.#step === "week" ? weekName(from) : from.slice(0, this.#step === "month" ? 7 : 10);
    return { period, from, to: addDays(this.#firstDay(number + 1), -1) };
  }

  /** The periods numbered `first` to `last`. */
  list(first: number, last: number): Period[] {
    return Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => this.at(first + index));
  }

  #firstDay(number: number): string {
    if (this.#step === "month") return utcDay(Date.UTC(Math.floor(number / 12), number % 12));
    return addDays(this.#origin, number * (this.#step === "week" ? 7 : 1));
  }
}
