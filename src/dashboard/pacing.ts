import type { Tone } from "./components/blocks.tsx";

const DAY_MINUTES = 24 * 60;
/** How far from an even pace still counts as on it, as a share of the whole day's spend. */
const TOLERANCE = 0.05;

const minutesOf = (clock: string) => 60 * Number(clock.slice(0, 2)) + Number(clock.slice(3, 5));

/** The share of the day's sending hours that has passed at `clock`. */
export function shareOfDay(clock: string, quietHours?: { from: string; to: string } | null): number {
  const [from, to] = quietHours ? [minutesOf(quietHours.from), minutesOf(quietHours.to)] : [0, 0];
  const isQuiet = (minute: number) => (from <= to ? minute >= from && minute < to : minute >= from || minute < to);
  const open = Array.from({ length: DAY_MINUTES }, (_, minute) => minute).filter((minute) => !isQuiet(minute));
  return open.filter((minute) => minute < minutesOf(clock)).length / open.length;
}

/** How a figure stands against its target for the whole day, when `dayShare` of that day has passed. */
export function paceStatus(value: number | null, target: number, dayShare: number): { tone: Tone; label: string } {
  if (value === null) return { tone: "quiet", label: "Nothing to measure" };
  if (value >= target) return { tone: "good", label: "Target met" };
  if (dayShare >= 1) return { tone: "bad", label: "Target missed" };
  return value / target >= dayShare - TOLERANCE
    ? { tone: "good", label: "On pace" }
    : { tone: "warn", label: "Behind pace" };
}
