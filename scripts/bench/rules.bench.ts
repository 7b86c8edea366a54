// What a source's rules and its own log format cost: the same bodies, through the whole service, with and without.

import { inParallel, send } from "../../test/harness/load.ts";
import { type GeneratedRecord, LINE_WRITERS, recordGenerator } from "../../test/harness/log-generator.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";

const BATCH_LINES = 10_000;
const ROUNDS = 7;
const TARGET = 0.8;
const PROXY = "10.0.0.5";

const NGINX =
  "log_format main '$remote_addr - $remote_user [$time_local] \"$request\" '\n" +
  '                \'$status $body_bytes_sent "$http_referer" "$http_user_agent"\';';
const APACHE = 'LogFormat "%h %l %u %t \\"%r\\" %>s %b \\"%{Referer}i\\" \\"%{User-Agent}i\\"" combined';

/** Ten rules that leave nearly every record and key in place, so that no saved counting hides their cost. */
const TEN_RULES = {
  trustedProxies: ["private"],
  dimensions: { campaign: { query: "utm_campaign" } },
  keep: { method: ["GET", "POST", "HEAD"] },
  drop: [{ path: "/healthz*" }, { userAgent: "*UptimeBot*" }, { ip: { cidr: "198.51.100.0/24" } }],
  paths: ["/images/7/*", "/api/v2/items/8/:id"],
  groupIds: true,
  addresses: "hash",
};

const LOGPUSH_FIELDS = {
  time: "EdgeStartTimestamp",
  host: "ClientRequestHost",
  method: "ClientRequestMethod",
  path: "ClientRequestURI",
  status: "EdgeResponseStatus",
  bytes: "EdgeResponseBytes",
  duration: { from: "EdgeTimeToFirstByteMs", as: "milliseconds" },
  ip: "ClientIP",
  referer: "ClientRequestReferer",
  userAgent: "ClientRequestUserAgent",
  country: "ClientCountry",
  asn: "ClientASN",
  cache: "CacheCacheStatus",
  requestId: "RayID",
};

/** Every other request comes through a proxy, one in five has a campaign, and one in 200 is a health check. */
function withWorkForRules(record: GeneratedRecord, index: number) {
  if (index % 200 === 199) return { ...record, path: "/healthz" };
  const path = index % 5 === 0 ? `${record.path}?page=2&utm_campaign=sale${index % 70}` : record.path;
  return index % 2 === 0 ? { ...record, path, ip: PROXY, forwardedFor: record.ip } : { ...record, path };
}

const INPUTS = {
  combined: {
    write: (record) => `${LINE_WRITERS.combined(record)} "${record.forwardedFor ?? "-"}"`,
    cases: {
      "ten rules": { rules: TEN_RULES },
      "nginx log_format": { logFormat: NGINX },
      "Apache LogFormat": { logFormat: APACHE },
    },
  },
  logpush: {
    write: (record) =>
      `${LINE_WRITERS.logpush(record).slice(0, -1)},"RequestHeaders":{"x-forwarded-for":"${record.forwardedFor ?? ""}"}}`,
    cases: { "ten rules": { rules: TEN_RULES }, "field mapping": { fields: LOGPUSH_FIELDS } },
  },
};

export async function run({ scale, profile, seed }: BenchOptions): Promise<void> {
  const { service, seconds } = await benchService({ profile });
  const rounds = profile ? 1 : ROUNDS;
  const batches = Math.max(1, Math.round(20 * scale));
  const rows = [];
  try {
    for (const [format, { write, cases }] of Object.entries(INPUTS)) {
      const next = recordGenerator({ seed });
      const line = (_, index) => `${write(withWorkForRules(next(), index))}\n`;
      const bodies = Array.from({ length: batches }, () =>
        Buffer.from(Array.from({ length: BATCH_LINES }, line).join("")),
      );
      const sources = Object.entries({ "built-in, no rules": { format }, ...cases }).map(
        ([label, settings], index) => ({ label, settings, name: `${format}-${index}`, speeds: [] }),
      );
      for (const { name, settings } of sources) await service.ok("PUT", `/v1/sources/${name}`, settings);

      async function post(name: string, round: number): Promise<void> {
        await inParallel(bodies.entries(), 2, async ([index, body]) => {
          const url = `${service.url}/v1/logs?source=${name}&domain=site0.example.com`;
          const reply = JSON.parse(`${await send("POST", url, body, { "idempotency-key": `${round} ${index}` })}`);
          if (reply.accepted < 0.99 * BATCH_LINES || reply.rejected + reply.duplicates > 0) {
            throw new Error(`${name} did not count its batch: ${JSON.stringify(reply)}`);
          }
        });
        // A read folds the journals, which each case must pay for itself.
        await send("GET", `${service.url}/metrics`);
      }

      for (const { name } of sources) await post(name, -1);
      // The cases take turns, so that a drift in the machine's speed touches all alike.
      for (let round = 0; round < rounds; round++) {
        for (const { label, name, speeds } of sources) {
          if (profile) console.log(`${format}, ${label}`);
          speeds.push((batches * BATCH_LINES) / (await seconds(() => post(name, round))));
        }
      }
      for (const [index, { label, speeds }] of sources.entries()) {
        const ratio = median(speeds.map((speed, round) => speed / sources[0].speeds[round]));
        rows.push({
          Input: format,
          Source: label,
          "Thousand lines/s": median(speeds) / 1000,
          ...(index > 0 && { Ratio: ratio, Target: `${TARGET} or more` }),
        });
      }
    }
  } finally {
    await service.stop();
  }
  printTable(rows);
}
