import { formatCount, formatShare, plural } from "../../client/format.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { heading, report, say, table } from "../output.ts";
import { filtersOf, type SpanOptions, spanOf, titleOf } from "./filters.ts";

export async function changes(
  domain: string | undefined,
  options: ConnectionOptions & SpanOptions & { limit: number; baseline?: string },
): Promise<void> {
  const filters = filtersOf(options);
  const reply = await connect(options).call("GET /v1/domains/{domain}/changes", {
    params: { domain: domain ?? "*" },
    query: { ...spanOf(options), limit: options.limit, baseline: options.baseline },
    filters,
  });
  report(options, reply, ({ items, requests, baseline, estimated }) => {
    heading(titleOf(domain ?? "All domains", filters, reply));
    say(`  ${plural(requests, "request")}, against ${formatCount(baseline.requests)} since ${baseline.from}`);
    if (baseline.requests === 0) return say("  There is nothing to compare with. --baseline 1d looks further back.");
    if (items.length === 0) return say("  Nothing has a clearly larger share than before.");
    const rows = items.map(({ dimension, key, requests, share, baselineShare }) => [
      formatCount(requests),
      formatShare(share),
      formatShare(baselineShare),
      dimension,
      key,
    ]);
    table([["REQUESTS", "NOW", "BEFORE", "DIMENSION", "KEY"], ...rows], 3);
    if (estimated) say("  These figures are estimated from a sample.");
  });
}
