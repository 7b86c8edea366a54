import { PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { timeOfDay } from "../calendar.ts";

export interface Cap {
  sends: number;
  windowSeconds: number;
}

/** Times of day as HH:MM. `from` is quiet and `to` is not. */
interface QuietHours {
  from: string;
  to: string;
}

export interface Policy {
  restSeconds: number;
  caps: Cap[];
  quietHours: QuietHours | null;
}

export const NO_POLICY: Policy = { restSeconds: 0, caps: [], quietHours: null };

export function isQuiet(quietHours: QuietHours | null, timeZone: string, timeMs: number): boolean {
  if (!quietHours) return false;
  const { from, to } = quietHours;
  const time = timeOfDay(timeMs, timeZone);
  return from < to ? time >= from && time < to : time >= from || time < to;
}

/** A stretch of time, such as a day in a space's time zone. */
export interface Span {
  fromMs: number;
  toMs: number;
}

/** The times of a day's ticks that fall outside quiet hours. */
export function openTicks(quietHours: QuietHours | null, timeZone: string, { fromMs, toMs }: Span): number[] {
  const ticks = Array.from({ length: (toMs - fromMs) / PACER_TICK_MS }, (_, tick) => fromMs + tick * PACER_TICK_MS);
  return ticks.filter((tickMs) => !isQuiet(quietHours, timeZone, tickMs));
}
