import { Problem } from "../../../platform/http/problem.ts";
import { periodsFrom } from "../buckets/history.ts";
import type { Span } from "../buckets/rings.ts";
import { Totals } from "../buckets/totals.ts";
import { PERIOD_SECONDS, Usage } from "../buckets/usage.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { planTotals } from "../questions/plans.ts";
import type { Matcher } from "../selection.ts";
import { extentOf } from "./answering.ts";
import { type Entry, ownPrefix } from "./directory.ts";
import { overlaps, type Readable, type Scan, scanGroups } from "./scan.ts";

/** The periods that are held in memory at once, over some domains. */
const PERIODS_AT_ONCE = 200_000;

/** What one domain, or one part of `_other`, used in a span. */
export interface DomainUsage {
  name: string;
  requests: number;
  bytes: number;
  /** The bytes of the period at the 95th percentile. Undefined where some periods are not known. */
  p95Bytes: number | undefined;
  /** Set where those periods' buckets reach beyond the span, so the totals may too. */
  isApproximate?: true;
  /** For a part of `_other`, whose percentile is only known from all of them: the bytes by period. */
  periods?: Map<number, number>;
}

/** The nearest rank among all of a span's periods, the empty ones included. */
export function percentile95(busy: Iterable<number>, { from, to }: Span): number {
  const periods = (to - from) / PERIOD_SECONDS;
  const sorted = Float64Array.from(busy).sort();
  return sorted[Math.ceil(0.95 * periods) - 1 - (periods - sorted.length)] ?? 0;
}

async function usageOf(scan: Scan, entry: Entry, usage: Usage, span: Span): Promise<DomainUsage> {
  const extent = scan.history(entry)?.extent;
  // A History of 0.2.0 has buckets but no periods, and so has one whose oldest periods were dropped.
  const knowsPeriods = !extent || extent.oldestMinute >= span.to || span.from >= periodsFrom(extent);
  if (extent && knowsPeriods) usage.addStored(scan.group.blobs, ownPrefix(entry), span);
  const line: DomainUsage = { name: entry.name, requests: 0, bytes: 0, p95Bytes: undefined };
  const periods = new Map<number, number>();
  for (const [start, { requests, bytes }] of usage.periods) {
    line.requests += requests;
    line.bytes += bytes;
    periods.set(start, bytes);
  }
  if (knowsPeriods)
    return { ...line, p95Bytes: percentile95(periods.values(), span), ...(entry.name === OTHER_DOMAIN && { periods }) };
  const { covered = span, runs } = planTotals(span, extentOf(scan, entry));
  const totals = new Totals();
  await scan.buckets(entry, "totals", runs, (encoded) => totals.merge(encoded));
  const isApproximate = covered.from !== span.from || covered.to !== span.to || undefined;
  return { ...line, requests: line.requests + totals.requests, bytes: line.bytes + totals.bytes, isApproximate };
}

function* inBatches(entries: Entry[], span: Span): Generator<Entry[]> {
  const most = (span.to - span.from) / PERIOD_SECONDS;
  for (let next = 0; next < entries.length; ) {
    const first = next;
    for (let periods = 0; next < entries.length && periods < PERIODS_AT_ONCE; next++)
      periods += Math.min(entries[next].requests, most);
    yield entries.slice(first, next);
  }
}

/** The usage of the selected domains in some slots of one group, leaving out those that had no requests. */
export async function readUsage(
  source: Readable,
  matcher: Matcher,
  slots: number[],
  span: Span,
): Promise<DomainUsage[]> {
  const lines: DomainUsage[] = [];
  async function read(scan: Scan): Promise<void> {
    scan.group.count(scan.pending, false);
    const migrating = scan.entries.find(({ traits }) => traits.legacy === "import");
    if (migrating) throw new Problem(503, `${migrating.name} is being migrated. Try again.`);
    for (const entries of inBatches(
      scan.entries.filter((entry) => overlaps(entry, span)),
      span,
    )) {
      const usages = new Map(entries.map((entry) => [entry, new Usage()]));
      for await (const { rows, parts } of scan.rows(span, entries)) {
        for (const { owner, start, end } of parts) usages.get(owner)?.addRows(rows, start, end, span);
      }
      for (const [entry, usage] of usages) lines.push(await usageOf(scan, entry, usage, span));
    }
  }
  await scanGroups(source, matcher, read, slots);
  return lines.filter(({ requests }) => requests > 0);
}
