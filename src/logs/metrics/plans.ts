// What a question about some domains asks, and which buckets answer it. The Worker and the partitions plan alike.

import { wholeRing } from "./buckets/history.ts";
import { ALL_TIME, ceilTo, DAYS, floorTo, planSpan, RINGS, type Run, type Span } from "./buckets/rings.ts";

export type Question = { span: Span | undefined } & (
  | { kind: "summary" }
  | { kind: "top"; sketches: string[] }
  | { kind: "series"; step: string | undefined }
);

/** What some domains hold, as far as a plan depends on it. */
export interface Extent {
  domains: number;
  /** The minutes from their first record to their last. */
  span: Span | undefined;
  /** For each ring, the time from which none of them has dropped a bucket. */
  completeFrom: number[];
  /** Those beyond what every domain has. */
  dimensions: string[];
}

export const NO_EXTENT: Extent = { domains: 0, span: undefined, completeFrom: [0, 0, 0], dimensions: [] };

export function joinSpans(a: Span | undefined, b: Span | undefined): Span | undefined {
  return a && b ? { from: Math.min(a.from, b.from), to: Math.max(a.to, b.to) } : (a ?? b);
}

export function joinExtents(a: Extent, b: Extent): Extent {
  return {
    domains: a.domains + b.domains,
    span: joinSpans(a.span, b.span),
    completeFrom: a.completeFrom.map((from, ring) => Math.max(from, b.completeFrom[ring])),
    dimensions: b.dimensions.length > 0 ? [...new Set([...a.dimensions, ...b.dimensions])] : a.dimensions,
  };
}

export interface Plan {
  /** The span that the answer really covers. Undefined for all time when there is no data. */
  covered: Span | undefined;
  /** The span of the rows that count, unless all do. */
  rows: Span | undefined;
  /** The buckets that count. A series has one run, whose ring gives its step. */
  runs: Run[];
}

/** The buckets that answer for a span, or for all time. */
export function planTotals(
  asked: Span | undefined,
  { span, completeFrom }: Pick<Extent, "span" | "completeFrom">,
): Plan {
  if (!asked) return { covered: span, rows: undefined, runs: [wholeRing(ALL_TIME)] };
  const isWhole = span && asked.from <= span.from && asked.to >= span.to;
  const { runs, ...covered } = planSpan(asked, isWhole ? NO_EXTENT.completeFrom : completeFrom);
  return { covered, rows: covered, runs: isWhole ? [wholeRing(ALL_TIME)] : runs };
}

/** With no step, the finest one that still reaches back over the whole span and gives no more points than it keeps. */
function planSeries(asked: Span | undefined, step: string | undefined, { span: whole, completeFrom }: Extent): Plan {
  const span = asked ?? whole;
  const suits = ({ seconds, kept }: (typeof RINGS)[number], ring: number) =>
    ring === DAYS || !span || (span.from >= completeFrom[ring] && span.to - span.from <= seconds * kept);
  const ring = RINGS.findIndex((each, index) => (step ? each.step === step : suits(each, index)));
  const from = span ? Math.max(floorTo(ring, span.from), completeFrom[ring]) : 0;
  const rows = { from, to: span ? Math.max(from, ceilTo(ring, span.to)) : 0 };
  return { covered: span && rows, rows, runs: [{ ring, ...rows }] };
}

export function planFor(question: Question, extent: Extent): Plan {
  return question.kind === "series"
    ? planSeries(question.span, question.step, extent)
    : planTotals(question.span, extent);
}

/** One partition's part of an answer, in forms that merge. */
export interface Answer {
  extent: Extent;
  plan: Plan;
  /** Encoded Totals, by the start of their bucket. A summary has one. */
  totals: Map<number, Uint8Array>;
  /** Whether a series had more points than its ring keeps. */
  isCut: boolean;
  /** Encoded TopLists. */
  topLists?: Uint8Array;
  /** Whether a top list's counts include some that are scaled up from a sample. */
  hasSamples: boolean;
}
