import { GB, HOUR_MS, MINUTE_MS } from "../units.ts";

/** Days of activity that a space keeps, today included. Older days are refused, and expire; first-seen days stay. */
export const ACTIVITY_DAYS_KEPT = 1100;
/** How many days after today activity may be dated, which allows for devices whose clocks are wrong. */
export const MAX_DAYS_AHEAD = 7;
/** Named events in one space. */
export const MAX_EVENTS = 200;
/** Device properties in one space. */
export const MAX_PROPERTIES = 32;
/** Different values that one property may ever be given. */
export const MAX_PROPERTY_VALUES = 4000;
/** Characters in a property's value. */
export const MAX_PROPERTY_VALUE_LENGTH = 128;
/** Named sets in one space. */
export const MAX_SETS = 10_000;
/** Terms in one audience, counting every `and`, `or` and `not`. */
export const MAX_AUDIENCE_TERMS = 256;
/** How deep the terms of an audience may nest. */
export const MAX_AUDIENCE_DEPTH = 16;
/** Bitmaps that one audience or funnel may read: one for each set, day of a term or step, and value of a property. */
export const MAX_AUDIENCE_BITMAPS = 5000;
/** Points in one activity series. */
export const MAX_ACTIVITY_POINTS = 1200;
/** Periods that one rolling count may span. */
export const MAX_ROLLING_PERIODS = 366;
/** Cohorts times periods in one retention table. */
export const MAX_RETENTION_CELLS = 10_000;
/** Counts in a reply with `by`: its groups, times the counts of each. */
export const MAX_GROUPED_COUNTS = 250_000;
/** Steps in one funnel. */
export const MAX_FUNNEL_STEPS = 12;
/** Members in one page. */
export const MAX_MEMBERS_PAGE = 100_000;
/** How long an upload, export or query of a set or day may take. What it replaces or reads is kept that long. */
export const GENERATION_HELD_MS = 2 * HOUR_MS;
/** Uploads of one set or day that may be under way. One more makes the oldest fail. */
export const MAX_UPLOADS_AT_ONCE = 8;
/** After this long without progress, an upload of a set gives way to a `remove` that it would otherwise hold up. */
export const UPLOAD_SILENCE_MS = 2 * MINUTE_MS;
/** Versions of sets and days in one space that are being uploaded or were replaced and are still kept. */
export const MAX_HELD_GENERATIONS = 20_000;
/** Storage for the bitmaps of 2^26 offsets, past which activity and sets are refused. */
export const MAX_RANGE_BYTES = 8 * GB;
