import { formatBitRate, formatBytes, formatCount } from "../../client/format.ts";
import type { Reply } from "../../client/index.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { heading, printCsv, report, say, table } from "../output.ts";

type Usage = Exclude<Reply<"GET /v1/usage">, Response>;

function printUsage({ from, to, timeZone, domains }: Usage): void {
  const month = new Date(from).toLocaleDateString("en", { timeZone, month: "long", year: "numeric" });
  heading(`${month} in ${timeZone}, ${from} to ${to}`);
  const rows = [...domains]
    .sort((a, b) => b.bytes - a.bytes)
    .map(({ name, requests, bytes, p95BitsPerSecond, approximate }) => [
      formatCount(requests),
      formatBytes(bytes),
      p95BitsPerSecond === null ? "-" : formatBitRate(p95BitsPerSecond),
      approximate ? `${name} (approximate)` : name,
    ]);
  if (rows.length === 0) say("  No requests in this month.");
  else table([["REQUESTS", "BYTES", "P95", "DOMAIN"], ...rows], 3);
}

export async function usage(
  domain: string | undefined,
  options: ConnectionOptions & { month?: string; timeZone?: string; shard?: string; csv?: boolean },
): Promise<void> {
  const { month, timeZone, shard, csv } = options;
  const query = { domain, month, timeZone, shard, format: csv ? "csv" : "json" } as const;
  const reply = await connect(options).call("GET /v1/usage", { query });
  if (!(reply instanceof Response)) return report(options, reply, printUsage);
  printCsv(await reply.text());
}
