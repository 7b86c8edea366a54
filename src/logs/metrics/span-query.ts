import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { timeSchema } from "../../platform/http/schemas.ts";
import type { Span } from "./buckets/rings.ts";

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** A `+` that was not encoded arrives as a space. */
const edge = z.preprocess(
  (value) => (typeof value === "string" ? value.replace(/ (?=\d\d:\d\d$)/, "+") : value),
  z.union([timeSchema, z.iso.date()], "use RFC 3339, such as 2027-01-02T10:00:00Z, or a day"),
);

export const spanQuery = {
  window: z
    .string()
    .regex(/^[1-9]\d{0,5}[smhdw]$/, "use a length such as 5m, 1h, 24h or 7d")
    .optional()
    .describe("The time up to now. With neither this nor from and to, all time"),
  from: edge.optional(),
  to: edge.optional().describe("Not part of the span, unless it is a day. Left out, now"),
};

export function spanOf(
  { window, from, to }: { window?: string; from?: string; to?: string },
  nowMs: number,
): Span | undefined {
  const now = Math.floor(nowMs / 1000);
  if (window && (from || to)) throw new Problem(400, "Give either window, or from and to, but not both.");
  if (window)
    return { from: Math.max(0, now - Number.parseInt(window, 10) * UNIT_SECONDS[window.slice(-1)]), to: now + 1 };
  if (!from && !to) return undefined;
  const start = from ? Math.max(0, Date.parse(from) / 1000) : 0;
  const end = to ? Date.parse(to) / 1000 + (to.includes("T") ? 0 : UNIT_SECONDS.d) : Math.max(now, start) + 1;
  if (end <= start) throw new Problem(400, "The span is empty: to must be later than from.");
  return { from: start, to: end };
}
