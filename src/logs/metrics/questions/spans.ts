import { z } from "@hono/zod-openapi";
import { Problem } from "../../../platform/http/problem.ts";
import { timeSchema, timeZoneSchema } from "../../../platform/http/schemas.ts";
import type { Span } from "../buckets/rings.ts";
import { dayStart } from "./steps.ts";

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** A `+` that was not encoded arrives as a space. */
const edge = z.preprocess(
  (value) => (typeof value === "string" ? value.replace(/ (?=\d\d:\d\d$)/, "+") : value),
  z.union([timeSchema, z.iso.date()], "use RFC 3339, such as 2027-01-02T10:00:00Z, or a day"),
);

export const lengthSchema = z.string().regex(/^[1-9]\d{0,5}[smhdw]$/, "use a length such as 5m, 1h, 24h or 7d");
export const secondsIn = (length: string) => Number.parseInt(length, 10) * UNIT_SECONDS[length.slice(-1)];

export const timeZoneQuery = {
  timeZone: timeZoneSchema.default("UTC").describe("The zone that days and months follow"),
};

export const spanQuery = {
  window: lengthSchema.optional().describe("The time up to now. With neither this nor from and to, all time"),
  from: edge.optional(),
  to: edge.optional().describe("Not part of the span, unless it is a day. Left out, now"),
  ...timeZoneQuery,
};

export interface SpanQuery {
  window?: string;
  from?: string;
  to?: string;
  timeZone: string;
}

export function spanOf({ window, from, to, timeZone }: SpanQuery): Span | undefined {
  const now = Math.floor(Date.now() / 1000);
  if (window && (from || to)) throw new Problem(400, "Give either window, or from and to, but not both.");
  if (window) return { from: Math.max(0, now - secondsIn(window)), to: now + 1 };
  if (!from && !to) return undefined;
  function secondOf(edge: string, daysLater: number): number {
    if (edge.includes("T")) return Date.parse(edge) / 1000;
    const [year, month, day] = edge.split("-").map(Number);
    return year < 1970 ? 0 : dayStart(timeZone, year, month, day + daysLater);
  }
  const start = from ? Math.max(0, secondOf(from, 0)) : 0;
  const end = to ? secondOf(to, 1) : Math.max(now, start) + 1;
  if (end <= start) throw new Problem(400, "The span is empty: to must be later than from.");
  return { from: start, to: end };
}
