// What the cells of an ID table mean, as databases and spreadsheets spell them.

import { DAY_MS, SECOND_MS } from "../../platform/units.ts";
import { dayOf } from "../../spaces/local-time.ts";

export type DateOrder = "dmy" | "mdy";
export type Refusal = { reason: string };

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const TIME = String.raw`(?:[T ,]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?)?`;
const INSTANT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)$/i;
const YEAR_FIRST = RegExp(String.raw`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)${TIME}$`, "i");
const YEAR_LAST = RegExp(String.raw`^(\d\d?)([-/.])(\d\d?)\2(\d{4})${TIME}$`, "i");
const NAMED_MONTH = RegExp(
  String.raw`^(?:(\d\d?)[-. ]+([a-z]{3,9})|([a-z]{3,9})\.? (\d\d?))[-., ]+(\d{4})${TIME}$`,
  "i",
);

export const isMissing = (cell: string) => /^(|null|\\N)$/i.test(cell);

function dayFrom(year: string, month: string | number, day: string): string | undefined {
  const text = `${year}-${String(month).padStart(2, "0")}-${day.padStart(2, "0")}`;
  const timeMs = Date.parse(text);
  return !Number.isNaN(timeMs) && new Date(timeMs).toISOString().startsWith(text) ? text : undefined;
}

function spelledDay(cell: string, timeZone: string, order: DateOrder | undefined): string | Refusal | undefined {
  if (/^(\d{9,10}|\d{12,13})$/.test(cell)) return dayOf(Number(cell) * (cell.length > 10 ? 1 : SECOND_MS), timeZone);
  const instant = INSTANT.exec(cell);
  if (instant) {
    const [, day, time, hours = "+00", minutes = "00"] = instant;
    const timeMs = Date.parse(`${day}T${time}${hours}:${minutes}`);
    const exists = !Number.isNaN(timeMs) && dayFrom(day.slice(0, 4), day.slice(5, 7), day.slice(8));
    return exists ? dayOf(timeMs, timeZone) : undefined;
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

/** The day, in the space's time zone, that a `first_seen` cell names. A time without a zone is taken as local. */
export function readDay(cell: string, timeZone: string, nowMs: number, order?: DateOrder): string | Refusal {
  const day = cell.length <= 64 ? spelledDay(cell, timeZone, order) : undefined;
  if (day === undefined) return { reason: "is not a date: use YYYY-MM-DD, RFC 3339 or Unix time" };
  if (typeof day !== "string") return day;
  if (day < "1970") return { reason: "is before 1970" };
  return Date.parse(day) > nowMs + DAY_MS ? { reason: "is in the future" } : day;
}

/** The digits of a whole number that may have thousands separators or a zero fraction. Anything else comes back as it is. */
export function plainDigits(cell: string, delimiter: string): string {
  if (/^\d+$/.test(cell)) return cell;
  // An exponent is read only where every digit is there: a spreadsheet writes 12345678 as 1.2E+07.
  const [, digit, decimals = "", exponent] = /^(\d)(?:[.,](\d+))?e\+?(\d\d?)$/i.exec(cell) ?? [];
  if (digit && decimals.length >= Number(exponent) && /^0*$/.test(decimals.slice(Number(exponent)))) {
    return digit + decimals.slice(0, Number(exponent));
  }
  const fraction = /^\+?(\d+(?:([., '\u00a0\u202f])\d{3}(?:\2\d{3})*)?)(?:[.,]00?)?$/.exec(cell);
  if (!fraction) return cell;
  // In 1.000 the dot may be a decimal mark, and so may the comma where semicolons part the cells.
  const mayBeDecimal = /^\d+[.,]\d{3}$/.test(cell) && fraction[2] === (delimiter === ";" ? "," : ".");
  return mayBeDecimal ? cell : fraction[1].replace(/\D/g, "");
}

// A spreadsheet runs a cell that starts like this. A signed number is harmless, and phone numbers are common IDs.
const FORMULA = /^'*(?![+-]\d+$)[=+\-@\t\r]/;

/** A text ID as a CSV cell. One that a spreadsheet would run gets a leading apostrophe, which `unguard` takes off. */
export function toCell(id: string): string {
  const guarded = FORMULA.test(id) ? `'${id}` : id;
  return /[",;|\t\r\n]|^\s|\s$/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

export function unguard(cell: string): string {
  return cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell;
}
