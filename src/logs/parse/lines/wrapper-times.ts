// The times that prefixes and JSON wrappers add to a log line.

import type { ChunkText } from "../chunks/chunk-text.ts";
import { JsonReader, WRAPPER_TIME_NAMES } from "../readers/json.ts";
import { SPAN } from "../readers/reader.ts";
import { finalZoneMs, readTime } from "../values/time.ts";

/** Its spans follow the order of the names. */
const timeReader = new JsonReader([{ name: "wrapper", fields: { time: WRAPPER_TIME_NAMES } }], []);

/** The time from `start` to `end`. An unreadable one is NaN, because a wrapper's time is no reason to reject a line. */
export function timeBetween(text: ChunkText, start: number, end: number): number {
  text.start = start;
  text.end = end;
  const timeMs = end > start ? readTime(text) : Number.NaN;
  return timeMs > 0 ? timeMs : Number.NaN;
}

/** The time that a shipper added to the JSON object at `start`. It reads the object again, so call it only when needed. */
export function wrapperTime(text: ChunkText, start: number): number {
  const { spans } = timeReader;
  spans.fill(0);
  timeReader.read(text, start);
  let timeMs = Number.NaN;
  for (let span = 0; span < SPAN * WRAPPER_TIME_NAMES.length && Number.isNaN(timeMs); span += SPAN) {
    timeMs = timeBetween(text, spans[span], spans[span + 1]);
  }
  return timeMs;
}

/**
 * How far a line's local time is ahead of UTC. The prefix's zone is taken if that brings `endMs`, when the request ended by
 * the line's own account, nearer to the prefix's time. The server may be in UTC although its syslog is not.
 */
export function localOffsetMs(text: ChunkText, start: number, end: number, endMs: number): number {
  const zoneMs = end > start ? finalZoneMs(text.bytes, end) : 0;
  if (zoneMs === 0) return 0;
  const aheadMs = endMs - timeBetween(text, start, end);
  return Math.abs(aheadMs - zoneMs) < Math.abs(aheadMs) ? zoneMs : 0;
}
