import { deflateSync, gzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import * as audiences from "../../src/platform/limits/audiences.ts";
import * as campaigns from "../../src/platform/limits/campaigns.ts";
import * as devices from "../../src/platform/limits/devices.ts";
import * as forwarding from "../../src/platform/limits/forwarding.ts";
import * as logs from "../../src/platform/limits/logs.ts";
import * as metrics from "../../src/platform/limits/metrics.ts";
import * as platform from "../../src/platform/limits/platform.ts";
import * as rules from "../../src/platform/limits/rules.ts";
import * as shippers from "../../src/platform/limits/shippers.ts";
import { DAY_MS, MB } from "../../src/platform/units.ts";
import { serviceForFile } from "../harness/hooks.ts";

const LIMITS = {
  ...audiences,
  ...campaigns,
  ...devices,
  ...forwarding,
  ...logs,
  ...metrics,
  ...platform,
  ...rules,
  ...shippers,
};
const APP = "/v1/spaces/app";
const all = { all: true };

const list = <Item>(length: number, item: (index: number) => Item) => Array.from({ length }, (_, index) => item(index));
const day = (ahead: number) => new Date(Date.now() + ahead * DAY_MS).toISOString().slice(0, 10);
const nested = (depth: number) => (depth > 1 ? { not: nested(depth - 1) } : all);
/** Members of gzip, each a thousandth of what it inflates to. */
const bomb = (bytes: number, fill: string) =>
  Buffer.concat(Array(Math.ceil(bytes / MB)).fill(gzipSync(Buffer.alloc(MB, fill))));

const source = (settings: object) => ["PUT", "/v1/sources/edge", settings];
const condition = (path: unknown) => source({ rules: { drop: [{ path }] } });
const count = (audience: object) => ["POST", `${APP}/count`, { audience }];
const sale = { audience: all, dailyBudget: 1, pricing: { per: "send", amount: 1 }, messages: ["m"] };
const campaign = (settings: object) => ["PUT", `${APP}/campaigns/sale`, { ...sale, ...settings }];
const lastDays = (days: number) => ({ active: { from: day(1 - days), to: day(0) } });

/** For each limit, a request that holds `n` of what it counts. The limit itself must pass, and one more must not. */
const EXACT: Record<string, (n: number) => unknown[]> = {
  MAX_JSON_BODY_BYTES: (n) => ["POST", `${APP}/ids/lookup`, '{"ids":[]}'.padEnd(n)],
  MAX_BATCH_IDS: (n) => ["POST", `${APP}/ids/lookup`, { ids: list(n, () => "a") }],
  MAX_TEXT_ID_BYTES: (n) => ["PUT", `${APP}/ids/${"a".repeat(n)}`],
  MAX_CAPACITY: (n) => ["PUT", `/v1/spaces/of${n}`, { capacity: n }],
  MAX_IMPORT_ERRORS: (n) => ["POST", `${APP}/ids/import?maxErrors=${n}`, "id\na"],
  ACTIVITY_DAYS_KEPT: (n) => ["POST", `${APP}/activity`, { ids: ["a"], time: day(1 - n) }],
  MAX_DAYS_AHEAD: (n) => ["POST", `${APP}/activity`, { ids: ["a"], time: day(n) }],
  MAX_AUDIENCE_TERMS: (n) => count({ or: list(n - 1, () => all) }),
  MAX_AUDIENCE_DEPTH: (n) => count(nested(n)),
  MAX_AUDIENCE_BITMAPS: (n) => count({ or: [...list(4, () => lastDays(1000)), lastDays(n - 4000)] }),
  MAX_ROLLING_PERIODS: (n) => ["GET", `${APP}/activity?rolling=${n}`],
  MAX_MEMBERS_PAGE: (n) => ["POST", `${APP}/members`, { audience: all, limit: n }],
  MAX_MESSAGES: (n) => campaign({ messages: list(n, String) }),
  MAX_MESSAGE_CONTENT_BYTES: (n) => campaign({ messages: [{ id: "m", content: "a".repeat(n - 2) }] }),
  MAX_MONEY: (n) => campaign({ dailyBudget: n }),
  MAX_WEBHOOK_BATCH: (n) => campaign({ paused: true, webhook: { url: `${service.url}/healthz`, batchSize: n } }),
  MAX_CAPS: (n) => ["PUT", `${APP}/policy`, { caps: list(n, (at) => ({ sends: 9, windowSeconds: at + 1 })) }],
  MAX_REST_MS: (n) => ["PUT", `${APP}/policy`, { restSeconds: Math.ceil(n / 1000) }],
  MAX_RESERVED: (n) => ["PUT", `${APP}/reservations/of${n}`, { audience: all, limit: n, restSeconds: 1 }],
  MAX_RECIPIENTS_PER_CALL: (n) => ["GET", `${APP}/reservations/made/recipients?limit=${n}`],
  MAX_DOMAINS: (n) => ["PUT", "/v1/settings", { domainCap: n }],
  MAX_SINKS: (n) => source({ sinks: list(n, (at) => ({ name: `s${at}`, type: "r2" })) }),
  MAX_RETENTION_MS: (n) => source({ retentionSeconds: Math.ceil(n / 1000) }),
  MAX_UNREAD_KEPT_MS: (n) => source({ keepUnreadSeconds: Math.ceil(n / 1000) }),
  MAX_LISTED_BATCHES: (n) => ["GET", `/v1/sources/default/batches?limit=${n}`],
  MAX_UNREAD_PAGE: (n) => ["GET", `/v1/sources/default/unread?limit=${n}`],
  MAX_FILTER_CONDITIONS: (n) => source({ rules: { drop: list(n, (at) => ({ path: `/${at}` })) } }),
  MAX_CONDITION_VALUES: (n) => condition(list(n, (at) => `/${at}`)),
  MAX_CONDITION_PATTERNS: (n) => condition(list(n, (at) => `/${at}/*`)),
  MAX_CONDITION_TEXT_LENGTH: (n) => condition("/".repeat(n)),
  MAX_LOG_FORMAT_LENGTH: (n) => source({ logFormat: "$status ".padEnd(n, "a") }),
  MAX_LOG_FORMAT_VARIABLES: (n) => source({ logFormat: ["$status", ...list(n - 1, (at) => `$v${at}`)].join(" ") }),
  MAX_RULE_TEXT_LENGTH: (n) => source({ rules: { paths: ["/".padEnd(n, "a")] } }),
  MAX_ALTERNATIVES: (n) => source({ rules: { deviceId: list(n, (at) => ({ query: `q${at}` })) } }),
  MAX_PATH_PATTERNS: (n) => source({ rules: { paths: list(n, (at) => `/${at}/:id`) } }),
  MAX_SOURCE_DIMENSIONS: (n) =>
    source({ rules: { dimensions: Object.fromEntries(list(n, (at) => [`d${at}`, "method"])) } }),
  MAX_TRUSTED_PROXIES: (n) => source({ rules: { trustedProxies: list(n, (at) => `10.0.${at >> 8}.${at & 255}`) } }),
  MAX_SAMPLE_WEIGHT: (n) => source({ rules: { sampleRate: 1 / n } }),
};

/** Requests that are well past a limit, with what the refusal must say. */
const BEYOND: [string, RegExp, (limit: number) => unknown[]][] = [
  ["MAX_JSON_BODY_BYTES", /more than 16 MB/, () => ["POST", `${APP}/ids/resolve`, bomb(10_000 * MB, " ")]],
  ["MAX_JSON_VALUES_WITH_IDS", /500000 values/, () => ["POST", `${APP}/ids/resolve`, bomb(15 * MB, "[")]],
  ["MAX_JSON_VALUES_WITH_IDS", /500000 values/, (n) => ["POST", `${APP}/ids/resolve`, { ids: list(n, () => ({})) }]],
  ["MAX_JSON_VALUES", /50000 values/, (n) => campaign({ messages: list(n, () => "") })],
  ["BOMB_RATIO", /100 times over/, () => ["POST", "/v1/logs", bomb(8000 * MB, "a")]],
  ["BOMB_BYTES_WITHOUT_RECORD", /32 MB of it hold no record/, () => ["POST", "/v1/logs", bomb(8000 * MB, "       \n")]],
  [
    "MAX_COMPRESSED_FRAMES",
    /20000 frames/,
    (n) => ["POST", "/v1/logs", Buffer.concat(Array(n + 1).fill(deflateSync("\n")))],
  ],
  ["CHUNK_BYTES", /longer than 6 MB/, (n) => ["POST", "/v1/logs", bomb(n + MB, "a")]],
  ["MAX_IMPORT_ROW_BYTES", /longer than 64 KB/, () => ["POST", `${APP}/ids/import`, bomb(10_000 * MB, "a")]],
  ["MAX_IMPORT_ROW_BYTES", /longer than 64 KB/, () => ["PUT", `${APP}/sets/bomb`, bomb(10_000 * MB, "a")]],
  ["MAX_INFLATED_BYTES", /bitmap/i, (n) => ["PUT", `${APP}/sets/bomb?format=roaring64`, bomb(2 * n, "a")]],
  ["MAX_ACTIVITY_POINTS", /at most 1200/, (n) => ["GET", `${APP}/activity?from=${day(0)}&to=${day(n)}`]],
  ["MAX_RETENTION_CELLS", /10000 cells/, (n) => ["GET", `${APP}/retention?from=${day(-100)}&periods=${n / 100}`]],
  [
    "MAX_AUDIENCE_DEPTH",
    /nest 16 deep/,
    () => ["POST", `${APP}/count`, `{"audience":${'{"not":'.repeat(4e4)}1${"}".repeat(4e4)}}`],
  ],
  [
    "MAX_SOURCE_SETTINGS_BYTES",
    /longer than 64 KB/,
    (n) => condition(list(n / 200, (at) => `/${at}`.padEnd(250, "a"))),
  ],
];

/** Limits on how many of something there may be, with the request that makes the nth. */
const CAPS: Record<string, (n: number) => unknown[]> = {
  MAX_EVENTS: (n) => ["POST", "/v1/spaces/capped/activity", { ids: [1], event: `e${n}` }],
  MAX_CAMPAIGNS: (n) => ["PUT", `/v1/spaces/capped/campaigns/c${n}`, sale],
};

const service = serviceForFile();
beforeAll(async () => {
  await service.ok("PUT", APP, { idFormat: "text" });
  await service.ok("PUT", "/v1/spaces/capped", { idFormat: "offset" });
  await service.ok("PUT", `${APP}/reservations/made`, { audience: all, limit: 1, restSeconds: 3600 });
});

async function refusalOf(request: unknown[]): Promise<string> {
  const { status, body } = await service.request(...request);
  expect([400, 409, 413, 422], JSON.stringify(body).slice(0, 300)).toContain(status);
  expect(await service.ok("POST", "/v1/logs", { host: "next.example", status: 200 })).toMatchObject({ accepted: 1 });
  expect(await service.ok("POST", `${APP}/ids/resolve`, { ids: ["next"] })).toMatchObject({ rejected: 0 });
  return body.detail;
}

test.each(Object.entries(EXACT))(
  "%s is taken, one more is refused, and the next request works",
  async (name, holding) => {
    await refusalOf(holding(LIMITS[name] + 1));
    await service.ok(...holding(LIMITS[name]));
  },
);

test.each(BEYOND)("input far past %s is refused with %s, and the next request works", async (name, words, past) => {
  expect(await refusalOf(past(LIMITS[name]))).toMatch(words);
});

test.each(Object.entries(CAPS))("one more than %s is refused, and those there still work", async (name, nth) => {
  for (let n = 0; n < LIMITS[name]; n++) await service.ok(...nth(n));
  expect(await refusalOf(nth(LIMITS[name]))).toContain(String(LIMITS[name]));
  await service.ok(...nth(0));
});

test("every route that lists IDs or offsets refuses too long a list by its own limit", async () => {
  const { paths } = await service.ok("GET", "/openapi.json");
  const lists = Object.entries(paths).flatMap(([path, { post }]) =>
    Object.entries(post?.requestBody?.content["application/json"]?.schema.properties ?? {})
      .filter(([, { maxItems }]) => maxItems === LIMITS.MAX_BATCH_IDS)
      .map(([member]) => [path.replace("{space}", "app").replace(/\{\w+\}/, "made"), member]),
  );
  expect(lists.length).toBeGreaterThan(12);
  for (const [path, member] of lists) {
    const tooLong = { [member]: list(LIMITS.MAX_BATCH_IDS + 1, () => 0) };
    expect(await refusalOf(["POST", path, tooLong]), path).toContain(`at most ${LIMITS.MAX_BATCH_IDS} at once`);
  }
});
