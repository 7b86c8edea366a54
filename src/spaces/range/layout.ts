// Where an offset lives, and what each bitmap is called.

export const RANGE_SPAN = 2 ** 26;
/** A row is the unit that is read, written and held in memory: at most 512 KB. */
export const ROW_SPAN = 2 ** 22;
export const ROWS_PER_RANGE = RANGE_SPAN / ROW_SPAN;
export const ALL_ROWS = Array.from({ length: ROWS_PER_RANGE }, (_, row) => row);

export const rangeOf = (offset: number) => Math.floor(offset / RANGE_SPAN);
/** The row within the offset's Range. */
export const rowOf = (offset: number) => Math.floor(offset / ROW_SPAN) % ROWS_PER_RANGE;

export const ASSIGNED = "assigned";
export const ERASED = "erased";
export const OPTED_OUT = "optedOut";
export const SUPPRESSED = "suppressed";
export const SUBSCRIBED = "subscribed";
/** Sorts before every day, so a device that was first seen then is never new. */
export const UNDATED = "0000-00-00";

/**
 * A generation numbers one version of a set, event, property or day. This has the generation of each day that was replaced;
 * others have 0.
 */
export type DayGenerations = Record<string, number>;

export const dayBitmap = (day: string, generations: DayGenerations) => `day/${day}/${generations[day] ?? 0}`;
export const setBitmap = (generation: number) => `set/${generation}`;
export const subscribedBitmap = (publisher: string) => `subscribed/${publisher}`;
export const eventBitmap = (generation: number, day: string) => `event/${generation}/${day}`;
export const propertyBitmap = (generation: number, digit: number) => `property/${generation}/${digit}`;
/** Devices known to have been seen on a day whose activity is not held: it was imported, or has expired. */
export const datedBitmap = (day: string) => `dated/${day}`;

/**
 * Bitmaps with this prefix are not stored under their names: picks/history.ts works them out when they are read. So none
 * may be a direct term of a union, which may be cached from stored bitmaps.
 */
export const OF_CAMPAIGN = "campaign/";
/** The devices that a campaign has been sent to at least this often. */
export const receivedBitmap = (campaign: string, times = 1) => `${OF_CAMPAIGN}${campaign}/received/${times}`;
export const clickedBitmap = (campaign: string) => `${OF_CAMPAIGN}${campaign}/clicked`;
/** It also has offsets that are not assigned. */
export const holdoutBitmap = (campaign: string, share: number) => `${OF_CAMPAIGN}${campaign}/holdout/${share}`;

export interface RangePart {
  range: number;
  /** Where this Range's offsets stand in the list that was split. */
  positions: number[];
  offsets: Float64Array;
}

/** Splits offsets by Range, keeping their order. Negative ones stand for "none" and are left out. */
export function splitByRange(offsets: Float64Array): RangePart[] {
  const byRange: number[][] = [];
  for (let at = 0; at < offsets.length; at++) {
    if (offsets[at] < 0) continue;
    const range = rangeOf(offsets[at]);
    byRange[range] ??= [];
    byRange[range].push(at);
  }
  return byRange.flatMap((positions, range) => {
    const own = new Float64Array(positions.length);
    for (let at = 0; at < own.length; at++) own[at] = offsets[positions[at]];
    return { range, positions, offsets: own };
  });
}
