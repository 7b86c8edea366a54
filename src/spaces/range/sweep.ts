import type { DayGenerations } from "./layout.ts";

/** What a Space still needs. Ranges drop the rest, so nothing that a crash left behind stays for long. */
export interface Sweep {
  oldestDay: string;
  dayGenerations: DayGenerations;
  /** The generations of sets, events and properties, and those of uploads, downloads and old versions that are held. */
  generations: number[];
  /** Replaced days whose generation 0 a running query may still read. */
  heldFirstVersions: string[];
  /** Later generations were made after this list, and are not judged by it. */
  lastGeneration: number;
}

/** Tells from its name whether a bitmap can be dropped. */
export function isGarbage(sweep: Sweep): (bitmap: string) => boolean {
  const { oldestDay, dayGenerations, heldFirstVersions, lastGeneration } = sweep;
  const live = new Set([...sweep.generations, ...Object.values(dayGenerations)]);
  const isDead = (generation: string) => Number(generation) <= lastGeneration && !live.has(Number(generation));
  return (bitmap) => {
    const [kind, first, second] = bitmap.split("/");
    if (kind === "set" || kind === "property") return isDead(first);
    if (kind === "event") return isDead(first) || second < oldestDay;
    if (kind !== "day") return false;
    if (first < oldestDay) return true;
    return second === "0" ? first in dayGenerations && !heldFirstVersions.includes(first) : isDead(second);
  };
}
