import { z } from "@hono/zod-openapi";
import type { Span } from "./buckets/rings.ts";

export const spellTime = (timeMs: number) => new Date(timeMs).toISOString().replace(".000", "");
export const spellSecond = (second: number) => spellTime(second * 1000);

export const coverageOf = (span: Span | undefined) => ({
  from: span ? spellSecond(span.from) : null,
  to: span ? spellSecond(span.to) : null,
});

const covered = {
  from: z.string().nullable().describe("The start of the span really covered; null if there is no data at all"),
  to: z.string().nullable().describe("Its end, which is not part of it"),
};
const estimated = z
  .boolean()
  .describe("Whether some of the counts are scaled up from a sample: a bucket's, or that of a sampled source");

const seconds = z.number().nullable();
const durations = z
  .object({ count: z.int(), mean: seconds, p50: seconds, p95: seconds, p99: seconds })
  .describe("In seconds. Quantiles are within 5%");
const counts = z.record(z.string(), z.int());

const figuresSchema = z.object({
  requests: z.int(),
  lower: z.int().describe("With upper, a 99% interval for the requests where a bucket's sample gives them"),
  upper: z.int(),
  bytes: z.int(),
  requestBytes: z.int(),
  errors: z.int().describe("Requests with status 400 and up"),
  statuses: counts,
  methods: counts,
  caches: counts,
  uniqueClients: z.int(),
  uniqueClientsError: z.number().describe("The standard error of uniqueClients, as a share of it"),
  duration: durations,
  upstreamDuration: durations,
  estimated,
});
export type Figures = z.output<typeof figuresSchema>;

export const staleness = {
  stale: z.boolean().optional().describe("Set if the domain could not be reached, and this is from its last snapshot"),
  snapshotTime: z.string().optional(),
};

export const summarySchema = figuresSchema.extend({
  ...covered,
  allTime: z
    .object(covered)
    .describe("The minutes from the first record to the last, whatever the span and the filter"),
  dimensions: z.array(z.string()).describe("Those that have sketches"),
  derivedDimensions: z.array(z.string()).describe("The others, which are worked out from rows and samples"),
  ...staleness,
});
export type Summary = z.output<typeof summarySchema>;

export const topSchema = z.object({
  total: z.number(),
  items: z.array(
    z.object({
      key: z.string(),
      lower: z.number(),
      upper: z.number(),
      count: z.number().describe("The figure that the list is ranked by: the lower bound, or the estimate"),
      duration: durations.optional(),
    }),
  ),
  maxError: z.number().describe("No bounds are further apart than this, and no key that was not counted weighs more"),
  estimated,
  ...covered,
});
export type Top = z.output<typeof topSchema>;

export const seriesSchema = z.object({
  step: z.string(),
  points: z.array(figuresSchema.extend({ time: z.string() })).describe("Only the buckets that hold data"),
  total: figuresSchema.describe("The figures of all the points together"),
  estimated,
  ...covered,
});
export type Series = z.output<typeof seriesSchema>;

export const snapshotSchema = z.object({ id: z.string(), time: z.string(), bytes: z.int() });
