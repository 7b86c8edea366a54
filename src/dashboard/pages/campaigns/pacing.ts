// How figures stand against their targets.
import type { Schemas } from "../../../client/index.ts";
import type { Tone } from "../../components/blocks.tsx";

export type Kpis = Schemas["Kpis"];

export interface Status {
  tone: Tone;
  label: string;
}

/** How far from an even pace still counts as on it, as a share of the whole day's target. */
const TOLERANCE = 0.05;
/** A bar for a multiple ends a little beyond its target. */
export const MULTIPLE_ROOM = 1.25;

/** `elapsed` is the share of the day's sending time that has passed, or null if no campaign has any. */
export function paceStatus(value: number | null, target: number, elapsed: number | null): Status {
  if (value === null) return { tone: "quiet", label: "Nothing to measure" };
  if (value >= target) return { tone: "good", label: "Target met" };
  if (elapsed === null) return { tone: "quiet", label: "Not running" };
  if (elapsed >= 1) return { tone: "bad", label: "Target missed" };
  return value / target >= elapsed - TOLERANCE
    ? { tone: "good", label: "On pace" }
    : { tone: "warn", label: "Behind pace" };
}

// These round down, so that a figure which misses its target never reads as the target.
const roundDown = (value: number, scale: number) => Math.floor(Number((value * scale).toPrecision(14))) / scale;
export const formatMultiple = (multiple: number) => `${roundDown(multiple, 100)}×`;
export const formatAttained = (share: number) =>
  share > 0 && share < 0.001 ? "<0.1%" : `${(100 * roundDown(share, 1000)).toFixed(1)}%`;

/** All revenue over all capacity. A publisher with no capacity has no multiple, and would only inflate this one. */
export function overallMultiple(publishers: Kpis["publishers"]): number | null {
  const measured = publishers.filter(({ dailyCapacity }) => dailyCapacity > 0);
  const sum = (field: "revenue" | "dailyCapacity") => measured.reduce((total, each) => total + each[field], 0);
  return measured.length > 0 ? sum("revenue") / sum("dailyCapacity") : null;
}
