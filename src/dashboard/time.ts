import { TZDate } from "@date-fns/tz";
import { formatSeconds } from "../client/format.ts";
import { DAY_MS } from "../platform/units.ts";

export const OWN_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

function formatter(options: Intl.DateTimeFormatOptions) {
  const byZone = new Map<string, Intl.DateTimeFormat>();
  return (time: number | string, timeZone = "UTC") => {
    const format = byZone.get(timeZone) ?? new Intl.DateTimeFormat("en-GB", { timeZone, ...options });
    byZone.set(timeZone, format);
    return format.format(new Date(time));
  };
}

export const formatSecond = formatter({ timeStyle: "medium" });
export const formatClock = formatter({ hour: "2-digit", minute: "2-digit" });
export const formatShortDay = formatter({ day: "numeric", month: "short" });
export const formatDay = formatter({ day: "numeric", month: "short", year: "numeric" });
export const formatMonth = formatter({ month: "short", year: "numeric" });
export const formatMoment = (time: number | string, timeZone?: string) =>
  `${formatDay(time, timeZone)}, ${formatClock(time, timeZone)}`;

export function formatAgo(time: string): string {
  const seconds = Math.round((Date.now() - Date.parse(time)) / 1000);
  return seconds < 5 ? "just now" : `${formatSeconds(seconds)} ago`;
}

/** A time as a zone's clocks show it and a `datetime-local` input holds it, such as 2027-01-04T09:00. */
export const toLocal = (timeMs: number, zone: string) => new TZDate(timeMs, zone).toISOString().slice(0, 16);

/** The reverse of `toLocal`. A day alone gives its start, and a time that the clocks skip gives the one an hour later. */
export function fromLocal(text: string, zone: string): number {
  const [year, month, day, hour = 0, minute = 0] = text.split(/\D/).map(Number);
  return new TZDate(year, month - 1, day, hour, minute, zone).getTime();
}

export const todayIn = (zone: string) => toLocal(Date.now(), zone).slice(0, 10);

export const addDays = (day: string, days: number) =>
  new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
