import type { ChunkText } from "../chunks/chunk-text.ts";
import { SPAN } from "../readers/binding.ts";
import { JsonReader } from "../readers/json.ts";
import { readTime } from "../values/time.ts";

/** Where Vector, OTLP, CloudWatch, Logstash, Docker and Fluent Bit note when they saw a line. */
const NAMES = ["timestamp", "@timestamp", "time", "date"];

/** Its spans follow the order of the names. */
const reader = new JsonReader([{ name: "wrapper", fields: { time: NAMES } }], []);

/** The time written there, or NaN: a wrapper's time is a help, and no reason to refuse a line. */
export function timeBetween(text: ChunkText, start: number, end: number): number {
  text.start = start;
  text.end = end;
  const timeMs = end > start ? readTime(text) : Number.NaN;
  return timeMs > 0 ? timeMs : Number.NaN;
}

/** The time that a shipper added to the JSON object at `start`. It is read again, so only records without one pay. */
export function wrapperTime(text: ChunkText, start: number): number {
  const { spans } = reader;
  spans.fill(0);
  reader.read(text, start);
  let timeMs = Number.NaN;
  for (let span = 0; span < SPAN * NAMES.length && Number.isNaN(timeMs); span += SPAN) {
    timeMs = timeBetween(text, spans[span], spans[span + 1]);
  }
  return timeMs;
}
