import { TZDate } from "@date-fns/tz";
import { z } from "@hono/zod-openapi";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_SCRAPED_DOMAINS } from "../../../platform/limits/metrics.ts";
import { fanOut } from "../../../platform/objects/call.ts";
import type { Span } from "../buckets/rings.ts";
import { PERIOD_SECONDS } from "../buckets/usage.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { callPartitions } from "../partition/calls.ts";
import { type DomainUsage, percentile95 } from "../partition/usage.ts";
import { spellSecond } from "../replies.ts";
import { sumOf } from "../rows/blocks.ts";
import { Matcher, type Selection } from "../selection.ts";
import { groupOf } from "../slots.ts";
import { dayStart } from "./steps.ts";

const GROUPS_AT_ONCE = 2;

export const usageSchema = z.object({
  from: z.string(),
  to: z.string(),
  timeZone: z.string(),
  domains: z.array(
    z.object({
      name: z.string(),
      requests: z.int(),
      bytes: z.int(),
      p95BitsPerSecond: z
        .number()
        .nullable()
        .describe("Null for a month that was partly counted by 0.2.0, or is over 13 months old"),
      approximate: z.boolean().optional().describe("Set where such a month's totals are of whole UTC days or hours"),
    }),
  ),
});
type UsageReply = z.output<typeof usageSchema>;

/** A month such as 2026-12 in a zone. Left out, the current one. */
export function monthSpan(month: string | undefined, timeZone: string): Span {
  const now = new TZDate(Date.now(), timeZone);
  const [year, number] = month?.split("-").map(Number) ?? [now.getFullYear(), now.getMonth() + 1];
  return { from: dayStart(timeZone, year, number, 1), to: dayStart(timeZone, year, number + 1, 1) };
}

function joinOther(parts: DomainUsage[], span: Span): DomainUsage {
  const periods = new Map<number, number>();
  for (const part of parts)
    for (const [start, bytes] of part.periods ?? []) periods.set(start, (periods.get(start) ?? 0) + bytes);
  return {
    name: OTHER_DOMAIN,
    requests: sumOf(parts.map(({ requests }) => requests)),
    bytes: sumOf(parts.map(({ bytes }) => bytes)),
    p95Bytes: parts.every((part) => part.periods) ? percentile95(periods.values(), span) : undefined,
    isApproximate: parts.some(({ isApproximate }) => isApproximate) || undefined,
  };
}

/** Each domain that had requests in a span, by name. A bill must be whole, so it fails if any partition does. */
export async function readUsage(env: Env, selection: Selection, span: Span, timeZone: string): Promise<UsageReply> {
  let count = 0;
  const groups = await fanOut(
    Map.groupBy(new Matcher(selection).slots, groupOf).values(),
    GROUPS_AT_ONCE,
    async (slots) => {
      const lines = (
        await callPartitions(env, (stub, range, held) => stub.usage(range, selection, held, span), slots)
      ).flat();
      count += lines.length;
      if (count <= MAX_SCRAPED_DOMAINS) return lines;
      throw new Problem(
        400,
        `One reply holds at most ${MAX_SCRAPED_DOMAINS} domains. Divide it with shard=1/10, shard=2/10 and so on.`,
      );
    },
  );
  const { lines = [], other } = Object.groupBy(groups.flat(), ({ name }) =>
    name === OTHER_DOMAIN ? "other" : "lines",
  );
  const domains = [...lines, ...(other ? [joinOther(other, span)] : [])].map(
    ({ name, requests, bytes, p95Bytes, isApproximate }) => {
      const p95BitsPerSecond = p95Bytes === undefined ? null : (8 * p95Bytes) / PERIOD_SECONDS;
      return { name, requests, bytes, p95BitsPerSecond, approximate: isApproximate };
    },
  );
  return {
    from: spellSecond(span.from),
    to: spellSecond(span.to),
    timeZone,
    domains: domains.sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

/** A domain's name has nothing that needs quoting, and cannot begin a formula. */
export function usageCsv({ domains }: UsageReply): string {
  const rows = domains.map(({ name, requests, bytes, p95BitsPerSecond, approximate = false }) =>
    [name, requests, bytes, p95BitsPerSecond ?? "", approximate].join(),
  );
  return `${["name,requests,bytes,p95BitsPerSecond,approximate", ...rows].join("\n")}\n`;
}
