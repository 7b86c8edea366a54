import { MINUTE_MS } from "../../../../platform/units.ts";
import { ChunkText } from "../../chunks/chunk-text.ts";
import { chunkOf } from "../../chunks/chunker.ts";
import { readTime } from "../../values/time.ts";

/** A time format is tested by writing this moment in it and reading it back. Its parts all differ, to expose a mix-up. */
const EXAMPLE_MS = Date.UTC(2027, 10, 23, 14, 35, 46);

const NAMED = new Map([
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

/** What `%{format}t` would write. */
export function timeExample(format: string): string {
  return NAMED.get(format) ?? format.replace(/%(.)/g, (_, letter) => STRFTIME[letter] ?? "x");
}

/** Whether times that are written like `example` are read right. */
export function isReadableTime(example: string): boolean {
  const { bytes, length } = chunkOf(new TextEncoder().encode(example));
  const text = new ChunkText(bytes, length);
  text.end = length;
  return Math.abs(readTime(text) - EXAMPLE_MS) < MINUTE_MS;
}
