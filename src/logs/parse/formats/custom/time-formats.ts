// Times that a format spells itself, in the manner of strftime.

import { MINUTE_MS } from "../../../../platform/units.ts";
import { ChunkText } from "../../chunks/chunk-text.ts";
import { chunkOf } from "../../chunks/chunker.ts";
import { readTime } from "../../values/time.ts";
import { LogFormatError, type Template, variable } from "./template.ts";

/** A time format is tested by writing this moment in it and reading it back. Its parts all differ, to expose a mix-up. */
const EXAMPLE_MS = Date.UTC(2027, 10, 23, 14, 35, 46);

const NAMED_TIMES = new Map([
  ["sec", `${EXAMPLE_MS / 1000}`],
  ["msec", `${EXAMPLE_MS}`],
  ["usec", `${EXAMPLE_MS}000`],
  ["msec_frac", "000"],
  ["usec_frac", "000000"],
]);

const STRFTIME: Record<string, string> = {
  Y: "2027",
  y: "27",
  m: "11",
  b: "Nov",
  h: "Nov",
  B: "November",
  d: "23",
  e: "23",
  a: "Tue",
  A: "Tuesday",
  H: "14",
  I: "02",
  p: "PM",
  M: "35",
  S: "46",
  F: "2027-11-23",
  D: "11/23/27",
  T: "14:35:46",
  X: "14:35:46",
  R: "14:35",
  c: "Tue Nov 23 14:35:46 2027",
  s: `${EXAMPLE_MS / 1000}`,
  z: "+0000",
  Z: "UTC",
};

/** What a time's format would write, between zero bytes, for `nameTimes` to find. */
export function markedTime(format: string): string {
  // Envoy adds fractions of a second, as `%3f` and `%E3S`, and a zone with a colon.
  const example = (_: string, extended: string, digits: string, letter: string) => {
    const fraction = "0".repeat(Number(digits) || 9);
    if (letter === "f") return fraction;
    if (extended) return { S: `${STRFTIME.S}.${fraction}`, z: "+00:00" }[letter] ?? "x";
    return digits ? "x" : (STRFTIME[letter] ?? "x");
  };
  return `\0${NAMED_TIMES.get(format) ?? format.replace(/%(E?)([\d*]?)(.)/g, example)}\0`;
}

/** Whether times that are written like `example` are read right. */
function isReadableTime(example: string): boolean {
  const { bytes, length } = chunkOf(new TextEncoder().encode(example));
  const text = new ChunkText(bytes, length);
  text.end = length;
  return Math.abs(readTime(text) - EXAMPLE_MS) < MINUTE_MS;
}

/** A time may be built of several directives, as in `%{%F %T}t.%{msec_frac}t`. */
const TIME_RUN = /\0[^\0]*\0(?:[^\0$"]?\0[^\0]*\0)*/g;

/** Turns the marked times into variables. If there are some and no time can be read, it throws with `advice`. */
export function nameTimes(marked: string, advice: string): Pick<Template, "pattern" | "timeExamples"> {
  const timeExamples: Record<string, string> = {};
  let unreadable: string | undefined;
  const pattern = marked.replace(TIME_RUN, (run, offset) => {
    const written = run.replaceAll("\0", "");
    const [start, end] = /^\[.*\]$/.test(written) ? [1, written.length - 1] : [0, written.length];
    const example = written.slice(start, end);
    const name = isReadableTime(example) && !timeExamples.time ? "time" : `time_at_${offset}`;
    if (name !== "time") unreadable ??= example;
    timeExamples[name] = example;
    return written.slice(0, start) + variable(name) + written.slice(end);
  });
  if (unreadable !== undefined && !timeExamples.time && !/\$\{time_(local|iso8601)\}/.test(pattern)) {
    throw new LogFormatError(`a time written like "${unreadable}" cannot be read: ${advice}`);
  }
  return { pattern, timeExamples };
}
