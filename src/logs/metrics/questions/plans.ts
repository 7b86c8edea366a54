// What a question about some domains asks, and what answers it. The Worker and the partitions plan alike.

import { Problem } from "../../../platform/http/problem.ts";
import type { Estimate } from "../../../structures/sketches/estimate.ts";
import { wholeRing } from "../buckets/history.ts";
import { ALL_TIME, ceilTo, floorTo, HOURS, MINUTES, planSpan, type Run, type Span } from "../buckets/rings.ts";
import { isVisible } from "../visible-dimensions.ts";
import type { Filter } from "./filter.ts";
import { pointStarts, STEPS, type Step } from "./steps.ts";

export type Measure = "requests" | "bytes" | "duration";

/** Where a record stands in the order of records: by its time, and then by a hash of its values. */
export interface RecordPlace {
  second: number;
  hash: number;
}

export type Kind =
  | { kind: "summary" }
  | { kind: "series"; step: Step | undefined; timeZone: string }
  /** Top lists from the sketches, which take no filter. */
  | { kind: "sketches"; sketches: string[] }
  /** Top lists from rows and samples. */
  | { kind: "ranking"; dimensions: string[] | "all"; by: Measure }
  | { kind: "durations"; dimension: string; keys: string[] }
  | { kind: "records"; limit: number; from: RecordPlace | undefined; arrivedSince: number };

export type Question = Kind & {
  span: Span | undefined;
  filter: Filter;
  /** The dimensions that the token may see, unless it may see all. */
  visible: string[] | undefined;
};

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
  /** The buckets whose totals and sketches count. Without them, kept rows or samples stand in for all buckets. */
  runs?: Run[];
  step?: Step;
}

/** For when one plan after another is outdated before it has been carried out. */
export const bucketsDropped = () => new Problem(503, "The oldest buckets of this span are being dropped. Try again.");

/** The buckets that answer for a span, or for all time. */
export function planTotals(asked: Span | undefined, { span, completeFrom }: Pick<Extent, "span" | "completeFrom">) {
  if (!asked) return { covered: span, rows: undefined, runs: [wholeRing(ALL_TIME)] };
  const isWhole = span && asked.from <= span.from && asked.to >= span.to;
  const { runs, ...covered } = planSpan(asked, isWhole ? NO_EXTENT.completeFrom : completeFrom);
  return { covered, rows: covered, runs: isWhole ? [wholeRing(ALL_TIME)] : runs };
}

/** With no step, the finest one that still reaches back over the whole span and gives no more points than it keeps. */
function planSeries(question: Extract<Question, { kind: "series" }>, { span: whole, completeFrom }: Extent): Plan {
  const span = question.span ?? whole;
  const suits = ({ seconds, ring, points }: (typeof STEPS)[Step]) =>
    !span || (span.from >= completeFrom[ring] && span.to - span.from <= seconds * points);
  const step = question.step ?? (["1m", "1h"] as const).find((each) => suits(STEPS[each])) ?? "1d";
  if (!span) return { covered: undefined, rows: { from: 0, to: 0 }, runs: [], step };
  const startOf = pointStarts(step, question.timeZone);
  // Half a step more, since a local day may have 25 hours.
  const asked = { from: startOf(span.from), to: startOf(startOf(Math.ceil(span.to) - 1) + 1.5 * STEPS[step].seconds) };
  const fromRows = { covered: asked, rows: asked, step };
  if (question.filter.length > 0) return fromRows;
  const isLocalDay = step === "1d" && question.timeZone !== "UTC";
  const ring = isLocalDay ? HOURS : STEPS[step].ring;
  if (isLocalDay || step === "5m") {
    const fits =
      asked.from >= completeFrom[ring] && [asked.from, asked.to].every((edge) => edge === floorTo(ring, edge));
    return fits ? { ...fromRows, runs: [{ ring, ...asked }] } : fromRows;
  }
  const from = Math.max(asked.from, completeFrom[ring]);
  const kept = { from, to: Math.max(from, asked.to) };
  return { covered: kept, rows: kept, runs: [{ ring, ...kept }], step };
}

export function planFor(question: Question, extent: Extent): Plan {
  const { kind, span, filter } = question;
  if (question.kind === "series") return planSeries(question, extent);
  if (kind === "sketches" || (kind === "summary" && filter.length === 0)) return planTotals(span, extent);
  const rows = span && { from: floorTo(MINUTES, span.from), to: ceilTo(MINUTES, span.to) };
  return { covered: rows ?? extent.span, rows };
}

/** The dimensions that the domains' sources have added, as far as the token may see them. */
export const extrasOf = ({ visible }: Question, { dimensions }: Extent) =>
  dimensions.filter((name) => isVisible(name, visible)).sort();

/** A point of a series, or a summary. */
interface Point {
  /** Encoded Totals. */
  totals: Uint8Array;
  /** Of its requests, where they come from rows and samples. */
  estimate: Estimate;
}

/** The heaviest keys of one dimension. */
export interface Ranking {
  /** `missed` is the most that a key may have had while there was no room for it. */
  items: { key: string; estimate: Estimate; missed: number }[];
  /** Of all the keys. */
  total: Estimate;
  /** The most that a key which is not listed may have. */
  unlisted: number;
}

/** One partition's part of an answer, in forms that merge. */
export interface Answer {
  extent: Extent;
  plan: Plan;
  extras: string[];
  /** By their starts. A summary has one, at 0. */
  points?: Map<number, Point>;
  /** Whether a series had more points than its step gives. */
  isCut?: boolean;
  /** Encoded TopLists. */
  topLists?: Uint8Array;
  rankings?: Map<string, Ranking>;
  /** Of the requests that pass the filter, beside the rankings. */
  requests?: Estimate;
  /** A written Histogram for each key that was asked about. */
  durations?: Uint8Array;
  records?: (RecordPlace & { json: string })[];
  /** The largest weighted value that a sample may have missed. It is 0 if the answer rests on no sample. */
  unseen: number;
  /** Whether some counts are scaled up because a source sends only a sample. */
  isScaled?: boolean;
}
