import { heaviest } from "../../../structures/sketches/heaviest.ts";
import type { Span } from "../buckets/rings.ts";
import { Totals } from "../buckets/totals.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { planTotals } from "../questions/plans.ts";
import { sumOf } from "../rows/blocks.ts";
import { FIRST_ERROR_STATUS, statusOf } from "../rows/labels.ts";
import type { Matcher } from "../selection.ts";
import { extentOf } from "./answering.ts";
import { type Entry, spanOfEntry } from "./directory.ts";
import { type Readable, type Scan, scanGroups } from "./scan.ts";

/** A domain's line in the list. */
export interface Listed {
  name: string;
  requests: number;
  bytes: number;
  errors: number;
  covered: Span | undefined;
  /** Set where the figures may lack requests, because the domain is being migrated or cannot be reached. */
  isDown?: boolean;
  snapshotTime?: string;
}

export type Position = Pick<Listed, "name" | "requests">;

/** Busiest first, and then by name. */
const byTraffic = (a: Position, b: Position) => b.requests - a.requests || (a.name < b.name ? -1 : +(a.name > b.name));

export interface Page {
  limit: number;
  after?: Position;
}

/** The first of some domains that come after the page's start. */
export function pageOf(domains: Listed[], { limit, after }: Page): Listed[] {
  const later = after ? domains.filter((domain) => byTraffic(domain, after) > 0) : domains;
  // Sorting them all would take most of a list's time, so those that surely miss the page are left out first.
  const { cutoff } = heaviest(
    Float64Array.from(later, ({ requests }) => requests),
    later.length,
    limit,
  );
  return later
    .filter(({ requests }) => requests >= cutoff)
    .sort(byTraffic)
    .slice(0, limit);
}

export function listedOf(entry: Entry): Listed {
  const { name, requests, bytes, errors, traits } = entry;
  return { name, requests, bytes, errors, covered: spanOfEntry(entry), isDown: traits.legacy === "import" };
}

/** Only a domain that has records both inside and outside the span needs its rows or buckets read. */
async function listInSpan(scan: Scan, asked: Span): Promise<Listed[]> {
  const withoutHistory = planTotals(asked, { span: undefined, completeFrom: [0, 0, 0] });
  const toCount = new Map<Entry, Listed & { covered: Span }>();
  const listed: Listed[] = [];
  for (const entry of scan.entries) {
    const plan = entry.traits.hasHistory ? planTotals(asked, extentOf(scan, entry)) : withoutHistory;
    const line = { ...listedOf(entry), covered: plan.covered as Span };
    listed.push(line);
    if (entry.oldest >= line.covered.from && entry.newest < line.covered.to) continue;
    const totals = entry.traits.hasHistory && new Totals();
    if (totals) await scan.buckets(entry, "totals", plan.runs, (encoded) => totals.merge(encoded));
    toCount.set(
      entry,
      Object.assign(line, { requests: totals?.requests ?? 0, bytes: totals?.bytes ?? 0, errors: totals?.errors ?? 0 }),
    );
  }
  const widest = { ...asked };
  for (const { covered } of toCount.values()) {
    Object.assign(widest, { from: Math.min(widest.from, covered.from), to: Math.max(widest.to, covered.to) });
  }
  for await (const { rows, parts } of scan.rows(widest, [...toCount.keys()])) {
    const { second, weight, bytes, labelSet } = rows;
    for (const { owner, start, end } of parts) {
      const line = toCount.get(owner) as Listed & { covered: Span };
      for (let row = start; row < end; row++) {
        if (second[row] < line.covered.from || second[row] >= line.covered.to) continue;
        line.requests += weight[row];
        line.bytes += weight[row] * bytes[row];
        if (statusOf(labelSet[row]) >= FIRST_ERROR_STATUS) line.errors += weight[row];
      }
    }
  }
  return listed;
}

/** One partition's part of a page. The parts of `_other` are apart, since only their sum has a place in the order. */
export interface ListPart {
  domains: Listed[];
  total: number;
  /** Of all its domains and `_other`, on any page. */
  requests: number;
  other: Listed[];
}

export function listPart(all: Listed[], page: Page): ListPart {
  const { domains = [], other = [] } = Object.groupBy(all, ({ name }) => (name === OTHER_DOMAIN ? "other" : "domains"));
  return {
    domains: pageOf(domains, page),
    total: domains.length,
    requests: sumOf(all.map(({ requests }) => requests)),
    other,
  };
}

export async function listDomains(
  source: Readable,
  matcher: Matcher,
  span: Span | undefined,
  page: Page,
): Promise<ListPart> {
  const groups: Listed[][] = [];
  await scanGroups(source, matcher, async (scan) => {
    scan.group.count(scan.pending, false);
    groups.push(span ? await listInSpan(scan, span) : scan.entries.map(listedOf));
  });
  return listPart(groups.flat(), page);
}
