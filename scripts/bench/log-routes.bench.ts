// Every route outside the spaces, in a small deployment, a usual one and one ten times that.
import { DAY_MS, HOUR_MS } from "../../src/platform/units.ts";
import { logBatches } from "../../test/harness/log-generator.ts";
import { asnFile } from "../../test/harness/mmdb.ts";
import { eventually } from "../../test/harness/programs.ts";
import { backupFilePlan } from "./backup-file.ts";
import type { BenchOptions } from "./bench.ts";
import { BATCH_LINES, backgroundSeconds, ingestion } from "./ingest.ts";
import { type Api, isSpaceRoute, once, type Plan, ROUNDS, type Step, timeRoutes } from "./steps.ts";

const RECORDS = [1000, 200_000, 2_000_000];
const BUSIEST = "domains/site0.example.com";
const COLD_READS = /^GET (\/metrics|domains|usage|.*\/(summary|records|top\/path\?status=5xx&window=30d))$/;

const sizesFor = (records: number) => ({
  records,
  domains: Math.max(2, Math.ceil(records / 1000)),
  lines: Math.ceil(records / 20),
  "trial lines": Math.ceil(records / 2000),
  batches: Math.ceil(records / 10_000),
  networks: Math.ceil(records / 10),
  sources: Math.ceil(records / 40_000),
  tokens: Math.ceil(records / 10_000),
});
type Sizes = ReturnType<typeof sizesFor>;

const SOURCE = {
  rules: { drop: [{ path: "/healthz" }], groupIds: true },
  sinks: [{ name: "all", type: "r2" }],
  retentionSeconds: 3600,
};
const TOKEN = { name: "bench", scopes: ["read"], domains: ["*"] };
/** No format reads this line until a source is given `LOG_FORMAT`. */
const unreadLine = (n: number) => `site0.example.com|200|/unread/${n}\n`;
const LOG_FORMAT = "$host|$status|$request_uri";

const QUESTIONS = [
  "summary",
  "summary?window=1h",
  "summary?status=5xx&window=30d",
  "series?window=30d",
  "series?status=5xx&window=30d",
  "top/path",
  "top/path?window=30d",
  "top/path?status=5xx&window=1h",
  "top/path?status=5xx&window=30d",
  "top/path?by=duration&window=30d",
  "top/ip?user_agent=*Android*&window=30d",
  "top/network?window=30d",
  "top/browser?window=30d",
  "changes",
  "changes?method=POST",
  "records",
  "records?status=5xx&limit=1000",
];

/** Half of the records are of the last hour, and half of the month before it. A few domains have most of them. */
async function fill({ service, call, json }: Api, sizes: Sizes, seed: number) {
  const { domains } = sizes;
  await call("PUT settings", { domainCap: 100_000 });
  const count = Math.ceil(sizes.records / 2 / BATCH_LINES);
  const lines = Math.ceil(sizes.records / 2 / count);
  for (const spanMs of [30 * DAY_MS, HOUR_MS]) {
    const shape = { domains, zipfHosts: true, startMs: Date.now() - spanMs, stepMs: spanMs / count / lines };
    const batches = [...logBatches("json", count, lines, { seed: seed + spanMs, ...shape })];
    await (await ingestion(service.url, batches, count * lines))();
  }
  for (let n = 0; n < sizes.tokens; n++) await call("POST tokens", TOKEN);
  for (let n = 0; n < sizes.sources; n++) await call(`PUT sources/s${n}`, {});
  await call("PUT sources/archived", SOURCE);
  for (const batch of logBatches("json", sizes.batches, 1000, { seed, domains })) {
    await call("POST logs?source=archived", batch);
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const source of [`unread${round}`, `discarded${round}`]) {
      await call(`PUT sources/${source}`, {});
      for (let batch = 0; batch < sizes.batches; batch++) {
        const unread = Array.from({ length: 100 }, (_, at) => unreadLine(100 * batch + at));
        await call(`POST logs?source=${source}`, `{"host": "site0.example.com", "status": 200}\n${unread.join("")}`);
      }
    }
    await call(`PUT sources/unread${round}`, { logFormat: LOG_FORMAT });
  }
  await eventually("the archive", async () => (await json("GET sources/archived")).status.backlog.batches === 0);
  await backgroundSeconds(service.pids);
}

async function prepare(api: Api, sizes: Sizes, seed: number): Promise<Plan> {
  const { service, call, json } = api;
  await fill(api, sizes, seed);
  let bodies = 0;
  const log = (lines = sizes.lines) =>
    logBatches("json", 1, lines, { seed: seed + ++bodies, domains: sizes.domains }).next().value;
  async function changeDomains() {
    await call("POST logs", log());
    await backgroundSeconds(service.pids);
  }
  const backupFile = backupFilePlan(api, "records", "", { overwrite: true });
  const values = {
    ...backupFile.values,
    token: async () => (await json("GET tokens")).tokens[0].id,
    unread: async (round) => (await json(`GET sources/unread${round}/unread`)).batches[0].cursor,
    batch: async () => (await json("GET sources/archived/batches")).batches[0].cursor,
    file: async () => encodeURIComponent((await json("GET archive")).files[0].key),
  };
  const steps: Step[] = [
    ...["/", "/healthz", "/openapi.json", "access", "settings"].map((path): Step => [`GET ${path}`, "domains"]),
    ["PUT settings", "domains", { domainCap: 100_000 }],
    ["POST tokens", "tokens", TOKEN],
    ["GET tokens", "tokens"],
    ["DELETE tokens/{token}", "tokens"],

    ["GET /metrics", "domains"],
    ["GET /metrics?shard=1/4", "domains"],
    ["GET domains", "domains"],
    ["GET domains?window=1h", "domains"],
    ["GET domains?q=site1&limit=50", "domains"],
    [`GET ${BUSIEST}/metrics`, "records"],
    ...[BUSIEST, "domains/*"].flatMap((domain) => QUESTIONS.map((path): Step => [`GET ${domain}/${path}`, "records"])),
    ["GET domains/*/top/host?status=5xx&window=30d", "records"],
    ["GET usage", "domains"],
    ["GET usage?format=csv&timeZone=Europe/Berlin", "domains"],
    ["GET usage?domain=site0.example.com", "records"],

    ["GET /.well-known/fastly/logging/challenge", "sources"],
    ["PUT sources/spare-#", "sources", SOURCE],
    ["DELETE sources/spare-#", "sources"],
    ["GET sources", "sources"],
    ["GET sources?details=true", "sources"],
    ["GET sources/archived", "batches"],
    ["GET sources/archived/intake", "batches"],
    [
      "POST sources/archived/dry-run",
      "trial lines",
      () => ({ settings: { rules: SOURCE.rules }, lines: String(log(sizes["trial lines"])) }),
    ],
    ["GET sources/archived/batches", "batches"],
    ["GET sources/archived/batches/{batch}", "batches"],
    ["GET archive", "batches"],
    ["GET archive?source=archived&window=1h", "batches"],
    ["GET archive/{file}", "batches"],
    ["GET sources/unread#/unread", "batches"],
    ["GET sources/unread#/unread/{unread}", "batches"],
    ["POST sources/unread#/unread/replay?limit=1000&dryRun=true", "batches"],
    ["POST sources/unread#/unread/replay?limit=1000", "batches"],
    ["DELETE sources/discarded#/unread", "batches"],

    ["POST logs?dryRun=true", "lines", () => log()],
    ["POST logs", "lines", () => log()],
    ["PUT logs", "lines", () => log()],
    ["PUT geo/asn", "networks", (round) => asnFile(sizes.networks + round)],
    ["GET geo", "networks"],
    ["GET geo/asn", "networks"],

    once(["POST snapshots", "records", changeDomains, "the first"]),
    ["POST snapshots", "lines", changeDomains, "after one more request"],
    ["POST snapshots", "records", undefined, "nothing changed"],
    ["GET snapshots", "domains"],
    [`GET ${BUSIEST}/snapshots`, "records"],
    once([`POST ${BUSIEST}/restore`, "records", {}]),
    once(["POST snapshots/restore", "records", { before: "9999-01-01T00:00:00Z", overwrite: true }]),
    // The sink goes on working after the reply, which would slow a second round.
    once(["POST sources/archived/sinks/all/retry", "batches", { after: "0" }]),
    once(["DELETE sources/archived", "batches"]),
    ...backupFile.steps,
    once(["DELETE domains/site1.example.com", "records"]),
    once(["DELETE geo/asn", "networks"]),
  ];
  return { steps, values };
}

export const run = (options: BenchOptions) =>
  timeRoutes(options, {
    sizes: RECORDS.map((records) => sizesFor(Math.max(100, Math.ceil(records * options.scale)))),
    base: "/v1",
    covers: (path) => !isSpaceRoute(path),
    coldReads: COLD_READS,
    prepare: (api, sizes) => prepare(api, sizes, options.seed),
  });
