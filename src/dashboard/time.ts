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

/** The day and the time of day that it is in a time zone. */
export function localNow(timeZone: string): { day: string; clock: string } {
  const [day, clock] = new Date().toLocaleString("sv-SE", { timeZone }).split(" ");
  return { day, clock };
}

export const addDays = (day: string, days: number) =>
  new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
