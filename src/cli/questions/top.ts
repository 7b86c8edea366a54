import { formatBytes, formatCount, formatSeconds, formatShare, plural } from "../../client/format.ts";
import type { Client, Filters, Reply } from "../../client/index.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { bar, heading, report, say, table } from "../output.ts";
import { filtersOf, type SpanOptions, spanOf, titleOf } from "./filters.ts";

const formatTotalSeconds = (seconds: number) =>
  seconds < 120 ? formatSeconds(seconds) : `${formatCount(Math.round(seconds))} s`;

/** For each weight, the lists of a domain's overview and how its figures are written. */
const WEIGHTS = {
  requests: { overview: ["path", "ip", "error_path", "referer", "user_agent"], format: formatCount },
  bytes: { overview: ["path", "ip"], format: formatBytes },
  duration: { overview: ["path"], format: formatTotalSeconds },
};
const BAR_CELLS = 12;

interface TopQuery extends SpanOptions {
  limit: number;
  by?: keyof typeof WEIGHTS;
  filters?: Filters;
}

type List = Reply<"GET /v1/domains/{domain}/top/{dimension}">;

function readList(client: Client, domain: string, dimension: string, { limit, by, filters, ...span }: TopQuery) {
  const query = { ...spanOf(span), limit, by };
  return client.call("GET /v1/domains/{domain}/top/{dimension}", { params: { domain, dimension }, query, filters });
}

/** Bounds that hold for certain read `10 to 12`, and an estimate reads `~11 (9 to 14)`. */
function figureOf({ lower, upper, count }: List["items"][number], estimated: boolean, format: typeof formatCount) {
  const bounds = [...new Set([lower, upper].map(format))].join(" to ");
  if (!estimated) return bounds;
  return lower === upper ? `~${bounds}` : `~${format(count)} (${bounds})`;
}

function printList(title: string, { items, total, estimated }: List, by: TopQuery["by"] = "requests"): void {
  heading(title);
  const rows = items.map((item) => {
    const { key, count, duration } = item;
    const figures = [figureOf(item, estimated, WEIGHTS[by].format), formatShare(count / (total || 1))];
    if (!duration) return [...figures, bar(count / (items[0].count || 1), BAR_CELLS), key];
    const quantiles = [duration.p50, duration.p95, duration.p99].map((each) =>
      each === null ? "-" : formatSeconds(each),
    );
    return [...figures, formatCount(duration.count), ...quantiles, key];
  });
  if (items.length === 0)
    say(by === "duration" ? "  Nothing with a duration in this span." : "  Nothing in this span.");
  else if (by === "duration") table([["TOTAL", "SHARE", "REQUESTS", "P50", "P95", "P99", "KEY"], ...rows], 6);
  else table(rows, 2);
  if (estimated) say("  Estimated from a sample. A range in brackets is a 99% interval.");
}

export async function readOverview(client: Client, domain: string, query: TopQuery) {
  const dimensions = WEIGHTS[query.by ?? "requests"].overview;
  const [summary, ...lists] = await Promise.all([
    client.call("GET /v1/domains/{domain}/summary", {
      params: { domain },
      query: spanOf(query),
      filters: query.filters,
    }),
    ...dimensions.map((dimension) => readList(client, domain, dimension, query)),
  ]);
  return { domain, summary, top: Object.fromEntries(dimensions.map((dimension, at) => [dimension, lists[at]])) };
}

export function printOverview(
  url: string,
  overview: Awaited<ReturnType<typeof readOverview>>,
  query: Partial<TopQuery>,
): void {
  const { requests, errors, bytes, uniqueClients, duration, estimated } = overview.summary;
  heading(titleOf(overview.domain, query.filters ?? {}, overview.summary));
  const figures = [
    `${plural(requests, "request")}${estimated ? " (scaled up from a sample)" : ""}`,
    requests > 0 && `${formatShare(errors / requests)} errors`,
    formatBytes(bytes),
    uniqueClients > 0 && `about ${plural(uniqueClients, "client")}`,
    duration.p95 !== null && `p95 ${formatSeconds(duration.p95)}`,
  ];
  say(`  ${figures.filter(Boolean).join(", ")}`);
  for (const [dimension, list] of Object.entries(overview.top))
    if (list.items.length > 0) printList(dimension, list, query.by);
  const view = new URLSearchParams({ domain: overview.domain, ...(!query.window && !query.from && { window: "all" }) });
  say("", `Dashboard: ${url}/#/domains?${view}`);
}

type Domains = Reply<"GET /v1/domains">["domains"];

function domainRow({ name, requests, errors = 0, bytes = 0, up, snapshotTime }: Domains[number]): string[] {
  const label = up ? name : `${name} (not answering${snapshotTime ? `; as of ${snapshotTime}` : ""})`;
  if (requests === undefined) return ["-", "-", "-", label];
  return [formatCount(requests), formatShare(errors / (requests || 1)), formatBytes(bytes), label];
}

function printDomains(domains: Domains, total: number, limit: number): void {
  if (domains.length === 0) {
    say("There are no domains yet. `edgetally send access.log` counts a log, and `edgetally demo` makes one up.");
    return;
  }
  table([["REQUESTS", "ERRORS", "BYTES", "DOMAIN"], ...domains.slice(0, limit).map(domainRow)], 3);
  if (total > limit) say(`  and ${formatCount(total - limit)} more: raise --limit`);
}

export async function top(
  domain: string | undefined,
  dimension: string | undefined,
  options: ConnectionOptions & TopQuery,
): Promise<void> {
  const client = connect(options);
  const filters = filtersOf(options);
  const query = { ...options, filters };
  const filtered = Object.keys(filters).join();
  if (!domain && !filtered && !options.by) {
    const { domains, total } = await client.call("GET /v1/domains", { query: spanOf(options) });
    return report(options, { domains }, () => printDomains(domains, total, options.limit));
  }
  // An address alone asks what that client fetched.
  if (domain && !dimension && filtered !== "ip")
    return report(options, await readOverview(client, domain, query), (all) => printOverview(client.url, all, query));
  const ranked = dimension ?? (domain ? "path" : "host");
  const list = await readList(client, domain ?? "*", ranked, query);
  report(options, list, () => printList(titleOf(ranked, filters, list), list, options.by));
}
