import { InvalidArgumentError } from "commander";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../platform/units.ts";

const UNIT_MS: Record<string, number> = { s: SECOND_MS, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS, w: 7 * DAY_MS };
const TIME = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** Reads an option's time as RFC 3339. A day is its start in UTC, and a length of time is counted from now. `-7d` is `7d` ago. */
export const timeOption = (direction: "ago" | "from now") => (text: string) => {
  const [, count, unit] = /^(\d{1,5})([smhdw])$/.exec(direction === "ago" ? text.replace(/^-/, "") : text) ?? [];
  if (count) return new Date(Date.now() + (direction === "ago" ? -1 : 1) * Number(count) * UNIT_MS[unit]).toISOString();
  const day = TIME.exec(text)?.[1];
  // `Date` reads 30 February as a day in March.
  if (day && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day)) {
    return new Date(text).toISOString();
  }
  throw new InvalidArgumentError(
    `Use a time such as 2027-01-02T10:00:00Z, a day such as 2027-01-02, or how long ${direction}, such as 12h or 90d.`,
  );
};
