import { tzOffset } from "@date-fns/tz";
import { MINUTE_MS } from "../platform/units.ts";

export const zoneOffsetMs = (timeMs: number, timeZone: string) => tzOffset(timeZone, new Date(timeMs)) * MINUTE_MS;

const wallClock = (timeMs: number, timeZone: string) => new Date(timeMs + zoneOffsetMs(timeMs, timeZone)).toISOString();

/** The day on which an instant falls in a time zone, as `YYYY-MM-DD`. */
export const dayOf = (timeMs: number, timeZone: string) => wallClock(timeMs, timeZone).slice(0, 10);

/** What the clocks of a time zone show at an instant, as `HH:MM`. */
export const timeOfDay = (timeMs: number, timeZone: string) => wallClock(timeMs, timeZone).slice(11, 16);
