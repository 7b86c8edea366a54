import { formatBytes, formatCount, formatSeconds, formatShare, plural } from "../client/format.ts";
import type { Client, Reply } from "../client/index.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { bar, heading, report, say, table, UsageError } from "./output.ts";

const OVERVIEW = ["path", "ip", "error_path", "referer", "user_agent"];
const BAR_CELLS = 12;

interface TopQuery {
  window?: string;
  from?: string;
  to?: string;
  limit: number;
  by?: "requests" | "bytes";
  ip?: string;
}

type List = Reply<"GET /v1/domains/{domain}/top/{dimension}">;

const spanOf = ({ window, from, to }: Partial<TopQuery>) => ({ window, from, to });

function readList(client: Client, domain: string, dimension: string, { limit, by, ip, ...span }: TopQuery) {
  const query = { ...spanOf(span), limit, by, ip };
  return client.call("GET /v1/domains/{domain}/top/{dimension}", { params: { domain, dimension }, query });
}

function printList(title: string, { items, total }: List, by: TopQuery["by"]): void {
  const format = by === "bytes" ? formatBytes : formatCount;
  heading(title);
  if (items.length === 0) say("  Nothing in this span.");
  const rows = items.map(({ key, lower, upper }) => [
    [...new Set([lower, upper].map(format))].join(" to "),
    formatShare(lower / total),
    bar(lower / (items[0].lower || 1), BAR_CELLS),
    key,
  ]);
  table(rows, 2);
}

export async function readOverview(client: Client, domain: string, query: TopQuery) {
  const dimensions = query.by === "bytes" ? ["path", "ip"] : OVERVIEW;
  const [summary, ...lists] = await Promise.all([
    client.call("GET /v1/domains/{domain}/summary", { params: { domain }, query: spanOf(query) }),
    ...dimensions.map((dimension) => readList(client, domain, dimension, query)),
  ]);
  return { domain, summary, top: Object.fromEntries(dimensions.map((dimension, at) => [dimension, lists[at]])) };
}

export function printOverview(
  url: string,
  overview: Awaited<ReturnType<typeof readOverview>>,
  query: Partial<TopQuery>,
): void {
  const { requests, errors, bytes, uniqueClients, duration, from, to, estimated } = overview.summary;
  heading(`${overview.domain}${from ? `, ${from} to ${to}` : ""}`);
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
  const { limit, by, ip } = options;
  if (!domain) {
    if (ip || by) throw new UsageError("--ip and --by are for one domain. Name it: edgetally top example.com");
    const { domains, total } = await client.call("GET /v1/domains", { query: spanOf(options) });
    return report(options, { domains }, () => printDomains(domains, total, limit));
  }
  if (!dimension && !ip) {
    return report(options, await readOverview(client, domain, options), (all) =>
      printOverview(client.url, all, options),
    );
  }
  const list = await readList(client, domain, dimension ?? "path", options);
  const title = `${dimension ?? "path"}${ip ? ` for ${ip}` : ""}${list.from ? `, ${list.from} to ${list.to}` : ""}`;
  report(options, list, () => printList(title, list, by));
}
