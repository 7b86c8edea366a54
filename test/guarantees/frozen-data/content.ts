// What a frozen data directory holds. Half of it is written after the snapshots, and is left in journals and change logs.
import { DAY_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { logBatches } from "../../harness/log-generator.ts";
import { mmdb } from "../../harness/mmdb.ts";
import { splitAll } from "../../harness/partitions.ts";
import type { Service } from "../../harness/service.ts";
import { newSpace } from "../../models/campaigns/space.ts";
import { deviceId, deviceIds, numbersFrom } from "../../models/ids/stream.ts";
import { CAMPAIGN, SUBJECT } from "../../models/push/space.ts";
import { startStandIn } from "../../models/push/stand-in.ts";
import { fillClosedDay, fillManyBitmaps, leaveRemains, leaveUpload, moveSpace } from "./rare-formats.ts";

export const FROZEN_AT = "2027-01-04T12:00:00Z";
const DAYS = ["2027-01-02", "2027-01-03", "2027-01-04"];
const DOMAINS = ["site0.example.com", "site1.example.com"];
/** It has had enough requests for sketches, samples and periods of usage. */
const BUSY_DOMAIN = "busy.example";
const FAR_OFFSET = 2 ** 32 + 5;
/** A shard writes its table out as sorted runs after this many changes. */
const CHANGES_TO_FLUSH = 4100;

export type Request = [method: string, path: string, body?: unknown];

const range = (first: number, count: number, step = 1) => numbersFrom(0, count).map((at) => first + at * step);
const SPACES = {
  devices: { settings: { capacity: 250_000_000, timeZone: "Europe/Berlin" }, ids: deviceIds },
  texts: {
    settings: { idFormat: "text", capacity: 1e6, weekStart: "sunday" },
    ids: (first, count) => range(first, count).map((n) => `usér ${n}`),
  },
  numbers: {
    settings: { idFormat: "offset", capacity: 9e9 },
    ids: (first, count) => range(FAR_OFFSET + 7 * first, count, 7),
  },
};

function logs(seed: number, lines: number, spanMs: number, domains = DOMAINS.length): Request {
  const options = {
    seed,
    domains,
    keys: 50_000,
    startMs: Date.parse(FROZEN_AT) - spanMs,
    stepMs: spanMs / (lines + 1),
  };
  return ["POST", "/v1/logs", String(logBatches("json", 1, lines, options).next().value)];
}

function sourceLines(path: string): Request {
  const lines = [
    `192.0.2.1 ${FROZEN_AT} "GET ${path}?did=${deviceId(900)}&plan=pro HTTP/1.1" 200 512`,
    `192.0.2.2 ${FROZEN_AT} "GET ${path} HTTP/1.1" 404 0`,
    "not a log line",
  ];
  return ["POST", "/v1/logs?source=edge&domain=shop.example", lines.join("\n")];
}

function reservation(space: string, key: string): Request {
  return ["PUT", `/v1/spaces/${space}/reservations/${key}`, { campaign: "sale", publisher: "news", limit: 20 }];
}

async function fillSpace(service: Service, name: string, { settings, ids }) {
  const ok = (method: string, path: string, body?: unknown) => service.ok(method, `/v1/spaces/${name}${path}`, body);
  await ok("PUT", "", settings);
  const imported = ids(500, 20).map((id, at) => `${id},${name === "numbers" ? "" : 3 * at},2026-11-30`);
  await ok("POST", "/ids/import", ["id,offset,first_seen", ...imported].join("\n"));
  for (const [at, time] of DAYS.entries()) await ok("POST", "/activity", { ids: ids(40 * at, 100), time });
  await ok("POST", "/activity", { ids: ids(90, 15), event: "purchase" });
  await ok("POST", "/properties", { ids: ids(0, 60), properties: { platform: "ios" } });
  await ok("POST", "/properties", { ids: ids(50, 70), properties: { platform: "web", plan: "pro" } });
  await ok("PUT", `/activity/${DAYS[0]}`, ids(5, 90).join("\n"));
  await ok("PUT", "/sets/readers", ids(0, 150).join("\n"));
  await ok("DELETE", `/ids/${encodeURIComponent(ids(10, 1)[0])}`);
  await ok("POST", "/opt-outs/add", { ids: [...ids(20, 5), ...ids(700, 1)] });
  await ok("PUT", "/policy", {
    restSeconds: 7200,
    caps: [{ sends: 2, windowSeconds: 86_400 }],
    quietHours: { from: "22:00", to: "08:00" },
  });
  await ok("PUT", "/publishers/news", { audience: { all: true }, dailyCapacity: 50_000, revenueShare: 0.7 });
  const messages = ["short", { id: "long", weight: 2, content: { title: "Sale" } }];
  await ok("PUT", "/campaigns/sale", {
    audience: { set: "readers" },
    dailyBudget: 1e6,
    pricing: { per: "send", amount: 700 },
    messages,
    advertiser: "Acme, Inc.",
  });
  await service.ok(...reservation(name, "early"));
  const claimed = (await ok("POST", "/reservations/early/claim", { limit: 10 })).ids;
  const [sent, failed, invalid, clicked] = [0, 2, 4, 6].map((at) => claimed.slice(at, at + 2));
  await ok("POST", "/reservations/early/settle", { sent, failed, invalid, clicked });
}

/** Five hours of requests, of which the oldest have left the minutes that a domain keeps. Few values keep the archive small. */
function busyLogs(): Request {
  const lines = numbersFrom(0, 140_000).map((n) => ({
    host: BUSY_DOMAIN,
    time: new Date(Date.parse(FROZEN_AT) - 128 * (140_000 - n)).toISOString(),
    status: n % 5000 === 7 ? 500 : 200,
    path: `/page/${n % 4}`,
    ip: `192.0.2.${n % 8}`,
    bytes: 1000,
    duration: n % 4 ? 0.01 : 2,
  }));
  return ["POST", "/v1/logs", lines.map((line) => JSON.stringify(line)).join("\n")];
}

/** Subscriptions, and a push to them that has ended with a few messages unconfirmed. */
async function fillPushSpace(service: Service) {
  const ok = (method: string, path: string, body?: unknown) => service.ok(method, `/v1/spaces/web${path}`, body);
  const standIn = await startStandIn((name) => (name === "gone" ? 410 : name.endsWith("7") ? "drop" : 201));
  await ok("PUT", "", { idFormat: "text", capacity: 1e6 });
  await ok("PUT", "/push", { subject: SUBJECT, endpointOrigins: [standIn.origin], serviceUrl: "https://push.example" });
  await ok("PUT", "/publishers/news", {
    audience: { subscribed: "news" },
    origins: ["https://news.example"],
    dailyCapacity: 1e6,
  });
  for (const id of ["gone", ...range(0, 40).map((n) => `reader${n}`)]) {
    const subscription = standIn.subscription(id);
    await ok("POST", "/subscriptions", { id, subscription, publisher: "news", timeZone: "Asia/Tokyo" });
  }
  await ok("PUT", "/campaigns/sale", { ...CAMPAIGN, holdout: 0.1, totalBudget: 1e9, restSeconds: 3600 });
  await ok("PUT", "/reservations/launch", { campaign: "sale", publisher: "news", limit: 100 });
  await ok("POST", "/reservations/launch/send");
  while ((await ok("GET", "/reservations/launch")).push.state !== "done") await service.runAlarms();
  await standIn.stop();
}

const spaceReads = (space: string): Request[] => [
  ...[
    "ids/export?full=false",
    `activity?from=${DAYS[0]}`,
    `activity?from=${DAYS[0]}&event=purchase`,
    `retention?from=${DAYS[0]}`,
  ]
    .concat([`retention?from=${DAYS[0]}&by=platform`, "properties"])
    .concat(["sets/readers", `activity/${DAYS[0]}`, "events", "sets", "publishers/news"])
    .map((path): Request => ["GET", `/v1/spaces/${space}/${path}`]),
  ["POST", `/v1/spaces/${space}/ids/lookup`, { ids: SPACES[space].ids(0, 600) }],
  ...(space === "numbers" ? ["dense", "run"] : []).map(
    (set): Request => ["POST", `/v1/spaces/${space}/members`, { audience: { set }, limit: 10_000 }],
  ),
];

const domainReads = (domain: string): Request[] =>
  [
    "summary",
    "summary?window=5m",
    "series?step=1h&window=3d",
    "series?step=1d&window=3d",
    "top/path?by=bytes",
    "top/ip_path?window=1h",
    "summary?status=5xx&window=3d",
    "top/path?by=duration&window=3d",
    "top/network?window=1h",
    "records?limit=5&status=5xx&window=3d",
  ]
    .concat(
      ["path", "ip", "referer", "user_agent", "country", "asn", "content_type", "error_path"].map(
        (name) => `top/${name}?limit=20`,
      ),
    )
    .map((path) => ["GET", `/v1/domains/${domain}/${path}`]);

/** Reads whose replies a restore of the snapshots must give again. */
export const RESTORED_READS: Request[] = [
  ...[...DOMAINS, BUSY_DOMAIN].flatMap(domainReads),
  ...Object.keys(SPACES).flatMap(spaceReads),
  ["GET", `/v1/usage?domain=${BUSY_DOMAIN}`],
  ["POST", "/v1/spaces/web/count", { audience: { subscribed: "news" }, by: "timeZone" }],
  ["GET", "/v1/spaces/web/push"],
  ...["e0", "e24"].map((event): Request => ["GET", `/v1/spaces/events/activity?from=-51d&rolling=2&event=${event}`]),
  ["POST", "/v1/spaces/events/funnel", { steps: ["e3", "e12", "e20"], from: "-51d", to: "today" }],
  ["GET", `/v1/spaces/ads/kpis?day=${DAYS[1]}`],
  ["GET", `/v1/spaces/ads/kpis?from=${DAYS[1]}&step=day`],
  ["GET", "/v1/spaces/ads/sets/readers"],
];

/** Reads whose replies the whole directory must give again. */
export const READS: Request[] = [
  ...RESTORED_READS,
  ...[
    "access",
    "tokens",
    "settings",
    "domains",
    "spaces",
    "geo",
    "usage",
    "domains/shop.example/top/asn",
    "spaces/web/ids/reader1/profile",
    "spaces/web/reservations/launch",
    `spaces/web/kpis?from=${DAYS[0]}&step=hour`,
    "spaces/ads/campaigns",
    "spaces/events/kpis",
    "spaces/events/reservations/wide/recipients",
    "spaces/ads/reservations",
    "spaces/moved-texts/opt-outs",
    "spaces/moved-texts/ids/usér 100/profile",
    "sources/replayed/intake",
    "sources/replayed/unread",
    "domains/_other/summary",
    "domains/shop.example/top/plan",
    "spaces/app0/reservations/large/recipients?cursor=299980",
    `domains/${DOMAINS[0]}/snapshots`,
  ]
    .concat(["", "/intake", "/batches", "/batches/1", "/batches/2", "/unread"].map((path) => `sources/edge${path}`))
    .concat(
      Object.keys(SPACES).flatMap((space) =>
        [
          "ids/audit",
          "backups",
          "policy",
          "campaigns",
          "kpis",
          `kpis?from=${DAYS[0]}`,
          "reservations/early",
          "reservations/early/recipients",
          "reservations/late/recipients",
        ].map((path) => `spaces/${space}/${path}`),
      ),
    )
    .map((path): Request => ["GET", `/v1/${path}`]),
];

/** Writes that were made, and that must have no further effect when they are sent again. */
export const REPEATS: Request[] = [
  logs(3, 50, MINUTE_MS),
  ...[4, 5, 6].map((seed) => logs(seed, 50, MINUTE_MS, 6)),
  sourceLines("/item/2"),
  ...Object.keys(SPACES).map((space) => reservation(space, "late")),
  // A small pick over several rows stays pending.
  ["PUT", "/v1/spaces/events/reservations/wide", { audience: { all: true }, limit: 30, restSeconds: 3600 }],
];

export async function answers(service: Service, requests: Request[]) {
  const answered = [];
  for (const request of requests) answered.push({ request, reply: await service.ok(...request) });
  return answered;
}

/** Returns a customer's token, and the replies as they were at the snapshots. */
export async function fill(service: Service) {
  await fillClosedDay(service, Date.parse(FROZEN_AT));
  await fillManyBitmaps(service, Date.parse(FROZEN_AT));
  await service.ok("GET", "/v1/access");
  const { token } = await service.ok("POST", "/v1/tokens", {
    name: "shop",
    scopes: ["read"],
    domains: [DOMAINS[0]],
    spaces: ["texts"],
    expiresAt: "2099-01-01T00:00:00Z",
  });
  await service.ok("PUT", "/v1/settings", { domainCap: 50 });
  for (const [name, space] of Object.entries(SPACES)) await fillSpace(service, name, space);
  await fillPushSpace(service);
  await moveSpace(service, "texts", SPACES.texts.settings);
  await leaveUpload(service);
  await leaveRemains(service);
  await service.ok("PUT", "/v1/geo/asn", mmdb({ "192.0.2.0/24": { autonomous_system_number: 64_496 } }));
  await service.ok("POST", "/v1/spaces/numbers/sets/dense/add", { ids: range(0, 6000, 2) });
  // A pick of several sections, with an outcome in its last.
  const crowd = await newSpace(service);
  await crowd.putSet("all", range(0, 300_000));
  await crowd.ok("PUT", "/reservations/large", { audience: { set: "all" }, limit: 300_000, restSeconds: 3600 });
  await crowd.ok("POST", "/reservations/large/settle", { failed: [299_990] });
  await service.ok("POST", "/v1/spaces/numbers/sets/run/add", { ids: range(70_000, 5000) });
  for (let change = 0; change < CHANGES_TO_FLUSH; change++) {
    await service.ok("POST", `/v1/spaces/texts/opt-outs/${change % 2 ? "remove" : "add"}`, { ids: ["undecided"] });
  }
  await service.ok("PUT", "/v1/sources/edge", {
    logFormat: '$remote_addr $time_iso8601 "$request" $status $body_bytes_sent',
    rules: { deviceId: { query: "did" }, dimensions: { plan: { query: "plan" } }, groupIds: true, addresses: "hash" },
    space: "devices",
    retentionSeconds: 86_400,
    keepUnreadSeconds: 86_400,
    sinks: [
      { name: "archive", type: "r2" },
      { name: "later", type: "r2", paused: true },
    ],
  });
  // Enough keys in one minute that a sketch evicts, and a few spread over days.
  for (const request of [logs(1, 60, 2 * DAY_MS), logs(2, 7000, MINUTE_MS), sourceLines("/item/1"), busyLogs()])
    await service.ok(...request);
  await splitAll(service);
  await service.runAlarms();
  await service.ok("POST", "/v1/snapshots");
  for (const space of [...Object.keys(SPACES), "web", "events", "ads"])
    await service.ok("POST", `/v1/spaces/${space}/backups`);
  const restored = await answers(service, RESTORED_READS);

  for (const request of REPEATS) await service.ok(...request);
  for (const [space, { ids }] of Object.entries(SPACES)) {
    await service.ok("POST", `/v1/spaces/${space}/activity`, { ids: ids(170, 30) });
    await service.ok("POST", `/v1/spaces/${space}/sets/readers/remove`, { ids: ids(0, 3) });
  }
  const bucket = await service.runtime.miniflare.getR2Bucket("BUCKET");
  const { delimitedPrefixes } = await bucket.list({ prefix: "spaces/", delimiter: "/" });
  return {
    token,
    restored,
    domains: [...DOMAINS, BUSY_DOMAIN],
    spaceKeys: delimitedPrefixes.map((prefix) => prefix.split("/")[1]),
  };
}
