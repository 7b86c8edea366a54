import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { ACTIVITY_DAYS_KEPT, MAX_DAYS_AHEAD } from "../../platform/limits/audiences.ts";
import { DAY_MS } from "../../platform/units.ts";
import { addDays, type Days, dayNumber, dayOf, startOfDayMs } from "../calendar.ts";
import { type IdError, REFUSALS } from "../devices/id-format.ts";
import type { SpaceInfo } from "../directory.ts";
import { callSpace } from "../space/calls.ts";

/** The days for which a space takes and keeps activity. */
export interface KeptDays extends Days {
  today: string;
}

export function keptDays(nowMs: number, timeZone: string): KeptDays {
  const today = dayOf(nowMs, timeZone);
  return { today, from: addDays(today, 1 - ACTIVITY_DAYS_KEPT), to: addDays(today, MAX_DAYS_AHEAD) };
}

/** Finds the days of many instants. A time zone takes microseconds to ask, so it is asked only when each day starts. */
export class DayFinder {
  readonly #first: number;
  readonly #startsMs: Float64Array;

  constructor(
    private readonly kept: Days,
    private readonly timeZone: string,
  ) {
    this.#first = dayNumber(kept.from) - 1;
    this.#startsMs = new Float64Array(dayNumber(kept.to) - this.#first + 3).fill(Number.NaN);
  }

  /** The day as `dayNumber` gives it. For a day that is not kept, it gives some day that is not kept. */
  dayAt(timeMs: number): number {
    const utcDay = Math.floor(timeMs / DAY_MS);
    const at = utcDay - this.#first;
    if (!(at >= 0 && at < this.#startsMs.length - 1)) return utcDay;
    if (timeMs < this.#startMs(at)) return utcDay - 1;
    return timeMs < this.#startMs(at + 1) ? utcDay : utcDay + 1;
  }

  #startMs(at: number): number {
    if (Number.isNaN(this.#startsMs[at]))
      this.#startsMs[at] = startOfDayMs(addDays(this.kept.from, at - 1), this.timeZone);
    return this.#startsMs[at];
  }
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

// A day is short when the space had no room for a device that was active on it. Counts that read such a day say so.

export const shortSchema = z
  .literal(true)
  .optional()
  .describe("Present if the space was full or paused and turned away devices that belong in this figure");

/**
 * The indexes of the valid IDs that were refused. A malformed ID is no device, so it leaves no count short. Nor does an
 * offset above the capacity, unless the space's IDs are offsets.
 */
export function turnedAway({ capacity, idFormat }: SpaceInfo, errors: IdError[]): number[] {
  const reasons = [REFUSALS.paused, idFormat === "offset" ? REFUSALS.pastCapacity(capacity) : REFUSALS.full(capacity)];
  return errors.filter(({ reason }) => reasons.includes(reason)).map(({ index }) => index);
}

export async function noteShortDays(env: Env, space: SpaceInfo, days: string[]): Promise<void> {
  if (days.length > 0) await callSpace(env, space, (stub) => stub.noteShortDays(days));
}

/** The `short` field of a figure that was counted over `spans`. */
export function shortField(shortDays: string[], spans: Days[]): { short?: true } {
  return shortDays.some((day) => spans.some(({ from, to }) => from <= day && day <= to)) ? { short: true } : {};
}
