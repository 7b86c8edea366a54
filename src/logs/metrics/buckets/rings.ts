import { DAYS_KEPT, HOURS_KEPT, MINUTES_KEPT } from "../../../platform/limits/metrics.ts";

/** The rings of buckets, finest first. All time is one endless bucket. Times here are Unix seconds. */
export const RINGS = [
  { step: "1m", seconds: 60, kept: MINUTES_KEPT },
  { step: "1h", seconds: 3600, kept: HOURS_KEPT },
  { step: "1d", seconds: 86_400, kept: DAYS_KEPT },
  { step: "all", seconds: 86_400 * 10 ** 7, kept: 1 },
] as const;

export const MINUTES = 0;
export const HOURS = 1;
export const DAYS = 2;
export const ALL_TIME = 3;

/** From `from` up to, but not including, `to`. */
export interface Span {
  from: number;
  to: number;
}

/** The buckets of one ring that lie in a span. */
export interface Run extends Span {
  ring: number;
}

export const floorTo = (ring: number, second: number) => Math.floor(second / RINGS[ring].seconds) * RINGS[ring].seconds;
export const ceilTo = (ring: number, second: number) => Math.ceil(second / RINGS[ring].seconds) * RINGS[ring].seconds;

/** The fewest buckets that make up a span exactly, from `ring` and finer ones, if those still reach back that far. */
function cover(ring: number, from: number, to: number, completeFrom: readonly number[]): Run[] | undefined {
  if (from >= to) return [];
  if (ring < MINUTES) return undefined;
  const inner = { ring, from: Math.max(ceilTo(ring, from), completeFrom[ring]), to: floorTo(ring, to) };
  if (inner.from >= inner.to) return cover(ring - 1, from, to, completeFrom);
  const before = cover(ring - 1, from, inner.from, completeFrom);
  const after = cover(ring - 1, inner.to, to, completeFrom);
  return before && after && [...before, inner, ...after];
}

/**
 * The buckets that answer for `asked`, and the span that they really cover. Its ends move outwards to the finest
 * buckets that are still kept there, and it starts no earlier than the oldest day that is.
 * `completeFrom` gives, for each ring, the time from which it has dropped nothing.
 */
export function planSpan(asked: Span, completeFrom: readonly number[]): Span & { runs: Run[] } {
  const rings = [0, 1, 2];
  const widenings = rings
    .flatMap((first) => rings.map((last) => ({ from: floorTo(first, asked.from), to: ceilTo(last, asked.to) })))
    .sort((a, b) => a.to - a.from - (b.to - b.from));
  for (const { from, to } of widenings) {
    const runs = cover(DAYS, from, to, completeFrom);
    if (runs) return { from, to, runs };
  }
  const from = completeFrom[DAYS];
  return asked.to > from ? planSpan({ from, to: asked.to }, completeFrom) : { from, to: from, runs: [] };
}
