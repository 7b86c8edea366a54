// Dates and times, as databases and spreadsheets spell them.
import { SECOND_MS } from "../../platform/units.ts";
import { isNumber } from "./cells.ts";

export type DateOrder = "dmy" | "mdy";
export type BadDate = { reason: string };

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const TIME = String.raw`(?:[T ,]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?)?`;
const TIME_AT_END = /(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?$/i;
const UNIX_SECONDS = /^\d{9,10}(\.\d+)?$/;
/** Milliseconds, microseconds or nanoseconds. */
const UNIX_FRACTIONS = /^\d{12,13}(\d{3}){0,2}$/;
const INSTANT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)$/i;
const YEAR_FIRST = RegExp(String.raw`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)${TIME}$`, "i");
const YEAR_LAST = RegExp(String.raw`^(\d\d?)([-/.])(\d\d?)\2(\d{4})${TIME}$`, "i");
const NAMED_MONTH = RegExp(
  String.raw`^(?:(\d\d?)[-. ]+([a-z]{3,9})|([a-z]{3,9})\.? (\d\d?))[-., ]+(\d{4})${TIME}$`,
  "i",
);

function dayFrom(year: string, month: string | number, day: string): string | undefined {
  const text = `${year}-${String(month).padStart(2, "0")}-${day.padStart(2, "0")}`;
  const timeMs = Date.parse(text);
  return !Number.isNaN(timeMs) && new Date(timeMs).toISOString().startsWith(text) ? text : undefined;
}

function spelledDate(cell: string, order: DateOrder | undefined): string | number | BadDate | undefined {
  if (UNIX_SECONDS.test(cell)) return Math.floor(Number(cell) * SECOND_MS);
  if (UNIX_FRACTIONS.test(cell)) return Number(cell.slice(0, 13 - ((19 - cell.length) % 3)));
  const instant = INSTANT.exec(cell);
  if (instant) {
    const [, day, time, hours = "+00", minutes = "00"] = instant;
    const timeMs = Date.parse(`${day}T${time}${hours}:${minutes}`);
    const exists = !Number.isNaN(timeMs) && dayFrom(day.slice(0, 4), day.slice(5, 7), day.slice(8));
    return exists ? timeMs : undefined;
  }
  const yearFirst = YEAR_FIRST.exec(cell) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(cell);
  if (yearFirst) return dayFrom(yearFirst[1], yearFirst[2], yearFirst[3]);
  const named = NAMED_MONTH.exec(cell);
  if (named) {
    const month = MONTHS.indexOf((named[2] ?? named[3]).slice(0, 3).toLowerCase()) + 1;
    return dayFrom(named[5], month, named[1] ?? named[4]);
  }
  const yearLast = YEAR_LAST.exec(cell);
  if (!yearLast) return undefined;
  const [, first, separator, second, year] = yearLast;
  const readings = { dmy: dayFrom(year, second, first), mdy: dayFrom(year, first, second) };
  if (order) return readings[order];
  if (separator === ".") return readings.dmy;
  if (!readings.dmy || !readings.mdy || readings.dmy === readings.mdy) return readings.dmy ?? readings.mdy;
  return { reason: `could be ${readings.dmy} or ${readings.mdy}: add dateOrder=dmy or dateOrder=mdy` };
}

/** An instant in milliseconds if the cell names one, and otherwise its day as `YYYY-MM-DD`. */
export function readDate(cell: string, order?: DateOrder): string | number | BadDate {
  const date = cell.length <= 64 ? spelledDate(cell, order) : undefined;
  return date ?? { reason: "is not a date: use YYYY-MM-DD, RFC 3339 or Unix time" };
}

/** The time since midnight in a cell for which `readDate` gave a day, if the cell has one. */
export function timeOfDayMs(cell: string): number | undefined {
  const [, hours, minutes, seconds = "0", half] = TIME_AT_END.exec(cell) ?? [];
  if (hours === undefined) return undefined;
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  return ((hour * 60 + Number(minutes)) * 60 + Number(seconds.replace(",", "."))) * SECOND_MS;
}

/** Whether a cell is a date in either order, and could not be a plain number. */
export function isDate(cell: string): boolean {
  return !isNumber(cell) && (["dmy", "mdy"] as const).some((order) => typeof readDate(cell.trim(), order) !== "object");
}
