// Records are listed by their own time and not by their arrival, so no cursor leads to the new ones. Each poll reads the
// newest page, and prints what the page before did not have.
import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes, formatCount, formatSeconds } from "../../client/format.ts";
import type { Reply, Schemas } from "../../client/index.ts";
import { MAX_RECORDS_PAGE } from "../../platform/limits/metrics.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { report, say, warn } from "../output.ts";
import { filtersOf } from "./filters.ts";

type Page = Reply<"GET /v1/domains/{domain}/records">;
type LogRecord = Schemas["Record"];

/** The records that `page` has more often than `last` had, newest first, and whether others may lie between the two. */
export function newsIn(page: Page, last: Page): { records: LogRecord[]; hasGap: boolean } {
  const seen = new Map<string, number>();
  for (const key of last.records.map((record) => JSON.stringify(record))) seen.set(key, (seen.get(key) ?? 0) + 1);
  const records = page.records.filter((record) => {
    const key = JSON.stringify(record);
    const count = seen.get(key) ?? 0;
    seen.set(key, count - 1);
    return count <= 0;
  });
  // Within one second, a new record may sort behind those that were seen.
  const reachesBack = page.cursor === null || (page.records.at(-1)?.time ?? "") < (last.records[0]?.time ?? "");
  return { records, hasGap: records.length > 0 && !reachesBack };
}

function lineOf({ time, host, ip, status, method, path, bytes = 0, duration, userAgent }: LogRecord): string {
  const taken = duration === undefined ? undefined : formatSeconds(duration);
  const request = [method, path].filter(Boolean).join(" ");
  return [time, host, ip, status, request, formatBytes(bytes), taken, userAgent].map((each) => each || "-").join("  ");
}

export async function tail(
  domain: string | undefined,
  options: ConnectionOptions & { limit: number; follow: boolean },
): Promise<void> {
  const client = connect(options);
  const poll = () =>
    client.call("GET /v1/domains/{domain}/records", {
      params: { domain: domain ?? "*" },
      query: { limit: MAX_RECORDS_PAGE },
      filters: filtersOf(options),
    });
  const print = (records: LogRecord[]) => {
    for (const record of [...records].reverse()) report(options, record, () => say(lineOf(record)));
  };
  let last = await poll();
  print(last.records.slice(0, options.limit));
  while (options.follow) {
    await sleep(SECOND_MS);
    const page = await poll();
    const { records, hasGap } = newsIn(page, last);
    if (hasGap)
      warn(
        `Some records may be skipped here: only the newest ${formatCount(MAX_RECORDS_PAGE)} are read. Add a filter.`,
      );
    print(records);
    last = page;
  }
}
