import type { Histogram } from "../../structures/sketches/histogram.ts";
import type { Bounded } from "../../structures/sketches/space-saving.ts";
import { bytesSketch } from "./dimensions.ts";
import type { History } from "./history.ts";
import { FIRST_ERROR_STATUS, labelsOf, statusOf } from "./labels.ts";
import type { Figures, Series, Summary, Top } from "./replies.ts";
import { ceilTo, DAYS, floorTo, RINGS, type Span } from "./rings.ts";
import type { Totals } from "./totals.ts";

export const spellTime = (timeMs: number) => new Date(timeMs).toISOString().replace(".000", "");
const timeOf = (second: number) => spellTime(second * 1000);

const coverage = (span: Span | undefined) => ({
  from: span ? timeOf(span.from) : null,
  to: span ? timeOf(span.to) : null,
});

function durationsOf(histogram: Histogram): Figures["duration"] {
  const { count, sum } = histogram;
  const inSeconds = (micros: number | undefined) => (micros === undefined ? null : Math.round(micros) / 1e6);
  const [p50, p95, p99] = [0.5, 0.95, 0.99].map((share) => inSeconds(histogram.quantile(share)));
  return { count, mean: inSeconds(count > 0 ? sum / count : undefined), p50, p95, p99 };
}

function figuresOf(totals: Totals): Figures {
  const figures: Figures = {
    requests: totals.requests,
    bytes: totals.bytes,
    requestBytes: totals.requestBytes,
    errors: 0,
    statuses: {},
    methods: {},
    caches: {},
    uniqueClients: totals.clients.count(),
    uniqueClientsError: totals.clients.standardError,
    duration: durationsOf(totals.duration),
    upstreamDuration: durationsOf(totals.upstreamDuration),
    estimated: totals.sampled > 0,
  };
  const { statuses, methods, caches } = figures;
  for (const [labelSet, requests] of totals.byLabelSet) {
    const { status, method, cache } = labelsOf(labelSet);
    statuses[status] = (statuses[status] ?? 0) + requests;
    methods[method] = (methods[method] ?? 0) + requests;
    caches[cache] = (caches[cache] ?? 0) + requests;
    if (statusOf(labelSet) >= FIRST_ERROR_STATUS) figures.errors += requests;
  }
  return figures;
}

export function summarize(history: History, asked: Span | undefined): Summary {
  const { covered, runs } = history.plan(asked);
  return { ...figuresOf(history.totals(runs)), ...coverage(covered), dimensions: history.dimensions() };
}

export interface TopQuery {
  dimension: string;
  by: "requests" | "bytes";
  limit: number;
  /** Narrows the paths to those that one address fetched. */
  ip?: string;
}

export function rank(history: History, asked: Span | undefined, { dimension, by, limit, ip }: TopQuery): Top {
  const { covered, runs } = history.plan(asked);
  const name = ip !== undefined ? "ip_path" : by === "bytes" ? bytesSketch(dimension) : dimension;
  const { sketches } = history.topLists(runs, (each) => each === name || (ip !== undefined && each === "ip"));
  const sketch = sketches.get(name);
  const common = { maxError: sketch?.unlisted ?? 0, estimated: history.hasSamples(runs), ...coverage(covered) };
  if (ip === undefined) return { total: sketch?.total ?? 0, items: sketch?.top(limit) ?? [], ...common };

  const pairs: Bounded[] = (sketch?.top() ?? []).filter(({ key }) => key.startsWith(`${ip} `));
  // Both sketches give a lower bound on the address's requests.
  const listed = pairs.reduce((sum, { lower }) => sum + lower, 0);
  const total = Math.max(
    listed,
    sketches
      .get("ip")
      ?.top()
      .find(({ key }) => key === ip)?.lower ?? 0,
  );
  const items = pairs.slice(0, limit).map((pair) => ({ ...pair, key: pair.key.slice(ip.length + 1) }));
  return { total, items, ...common };
}

/** With no step, the finest one that still reaches back over the whole span and gives no more points than it keeps. */
export function chart(history: History, asked: Span | undefined, step: string | undefined): Series {
  const span = asked ?? history.span();
  const suits = ({ seconds, kept }: (typeof RINGS)[number], ring: number) =>
    ring === DAYS || !span || (span.from >= history.completeFrom(ring) && span.to - span.from <= seconds * kept);
  const ring = RINGS.findIndex((each, index) => (step ? each.step === step : suits(each, index)));
  if (!span) return { step: RINGS[ring].step, points: [], ...coverage(span) };
  const from = Math.max(floorTo(ring, span.from), history.completeFrom(ring));
  const run = { ring, from, to: Math.max(from, ceilTo(ring, span.to)) };
  const points = Array.from(history.points(run), ([start, totals]) => ({ time: timeOf(start), ...figuresOf(totals) }));
  return { step: RINGS[ring].step, points, ...coverage(run) };
}
