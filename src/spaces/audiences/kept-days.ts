import { Problem } from "../../platform/http/problem.ts";
import { ACTIVITY_DAYS_KEPT, MAX_DAYS_AHEAD } from "../../platform/limits/audiences.ts";
import { addDays, type Days, dayOf } from "../calendar.ts";

/** The days for which a space takes and keeps activity. */
export interface KeptDays extends Days {
  today: string;
}

export function keptDays(nowMs: number, timeZone: string): KeptDays {
  const today = dayOf(nowMs, timeZone);
  return { today, from: addDays(today, 1 - ACTIVITY_DAYS_KEPT), to: addDays(today, MAX_DAYS_AHEAD) };
}

export function checkKept(day: string, { from, to }: KeptDays): void {
  if (day > to) {
    throw new Problem(422, `${day} is more than ${MAX_DAYS_AHEAD} days ahead. Check the sender's clock and time unit.`);
  }
  if (day < from) {
    throw new Problem(
      422,
      `Activity is kept for ${ACTIVITY_DAYS_KEPT} days, and ${day} is older. Use ${from} or later, or import older dates as first_seen.`,
    );
  }
}
