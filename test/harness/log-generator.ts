// Synthetic access logs with Zipf-distributed keys. As a program: log-generator.ts FORMAT LINES > file
import { once } from "node:events";
import { seededRandom, zipf } from "./random.ts";

const STATUSES = [...Array(42).fill(200), 206, 301, 304, 304, 304, 404, 404, 500];
const METHODS = [...Array(17).fill("GET"), "POST", "POST", "HEAD"];
const CACHES = ["hit", "hit", "hit", "miss", "dynamic", "expired"];
const COUNTRIES = "us de gb fr jp br in ca au nl es it se pl mx kr sg za ch ar".split(" ");
const KINDS = [
  ["images", "jpg", "image/jpeg"],
  ["assets/js", "js", "application/javascript"],
  ["articles", "html", "text/html; charset=utf-8"],
  ["api/v2/items", "json", "application/json"],
];
const SYSTEMS = [
  "Windows NT 10.0; Win64; x64",
  "Macintosh; Intel Mac OS X 10_15_7",
  "Linux; Android 14; K",
  "X11; Linux x86_64",
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

const scramble = (rank: number) => Math.imul(rank + 1, 0x9e3779b1) >>> 0;

function address(rank: number): string {
  const bits = scramble(rank);
  if (rank % 10 === 9) return `2001:db8:${(bits >>> 16 || 1).toString(16)}::${(bits & 0xffff || 1).toString(16)}`;
  return `${bits >>> 24}.${(bits >>> 16) & 255}.${(bits >>> 8) & 255}.${bits & 255}`;
}

interface Options {
  seed: number;
  domains?: number;
  /** Whether a few domains have most of the requests, as a CDN's do. Otherwise all have as many. */
  zipfHosts?: boolean;
  hostPrefix?: string;
  /** How many different paths and addresses there are to draw from. */
  keys?: number;
  /** Every path, address and agent differs, as in a flood meant to exhaust memory. */
  allDifferent?: boolean;
  startMs?: number;
  /** The time from one record to the next. */
  stepMs?: number;
}

/** Makes the product's own records, one a call. */
export function recordGenerator({
  seed,
  domains = 10,
  zipfHosts,
  hostPrefix = "site",
  keys = 1_000_000,
  allDifferent,
  startMs = Date.now() - 120_000,
  stepMs = 0.1,
}: Options) {
  const random = seededRandom(seed);
  const pick = <T>(list: T[]) => list[Math.floor(random() * list.length)];
  let count = 0;
  const ranks = (size: number) => (allDifferent ? () => count : zipf(size, 1.1, random));
  const [keyRank, refererRank, agentRank] = [keys, 100_000, 10_000].map(ranks);
  const hostRank = zipfHosts ? zipf(domains, 1.1, random) : () => Math.floor(random() * domains);
  return () => {
    count++;
    const [path, client, referer, agent] = [keyRank(), keyRank(), refererRank(), agentRank()];
    const [folder, extension, contentType] = KINDS[path % KINDS.length];
    return {
      time: new Date(startMs + count * stepMs).toISOString(),
      host: `${hostPrefix}${hostRank()}.example.com`,
      method: pick(METHODS),
      path: `/${folder}/${path % 997}/${scramble(path).toString(36)}.${extension}`,
      status: pick(STATUSES),
      bytes: 200 + (scramble(path) % 60_000),
      duration: Math.ceil(-40 * Math.log(1 - random()) + 0.5) / 1000,
      ip: address(client),
      referer: `https://www.ref${referer % 500}.example.net/page/${referer}`,
      userAgent: `Mozilla/5.0 (${SYSTEMS[agent % 4]}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${100 + (agent % 40)}.0.${agent}.0 Safari/537.36`,
      country: COUNTRIES[client % COUNTRIES.length],
      asn: 64_512 + (client % 1000),
      cache: pick(CACHES),
      contentType,
      requestId: scramble(seed).toString(16).padStart(8, "0") + count.toString(16).padStart(8, "0"),
    };
  };
}

export type GeneratedRecord = ReturnType<ReturnType<typeof recordGenerator>>;

/** `02/Jan/2027:10:00:00 +0000` */
export const localTime = (time: string) =>
  `${time.slice(8, 10)}/${MONTHS[Number(time.slice(5, 7)) - 1]}/${time.slice(0, 4)}:${time.slice(11, 19)} +0000`;

const combined = (r: GeneratedRecord) =>
  `${r.ip} - - [${localTime(r.time)}] "${r.method} ${r.path} HTTP/1.1" ${r.status} ${r.bytes} "${r.referer}" "${r.userAgent}"`;

/** How each format writes a record. */
export const LINE_WRITERS: Record<string, (record: GeneratedRecord) => string> = {
  json: (record) => JSON.stringify(record),
  logpush: (r) =>
    `{"CacheCacheStatus":"${r.cache}","ClientASN":${r.asn},"ClientCountry":"${r.country}","ClientIP":"${r.ip}",` +
    `"ClientRequestHost":"${r.host}","ClientRequestMethod":"${r.method}","ClientRequestReferer":"${r.referer}",` +
    `"ClientRequestURI":"${r.path}","ClientRequestUserAgent":"${r.userAgent}","EdgeResponseBytes":${r.bytes},` +
    `"EdgeResponseStatus":${r.status},"EdgeStartTimestamp":${Date.parse(r.time)}000000,` +
    `"EdgeTimeToFirstByteMs":${Math.round(r.duration * 1000)},"RayID":"${r.requestId}"}`,
  combined,
  "vhost-combined": (record) => `${record.host}:443 ${combined(record)}`,
};

/** `count` bodies of `lines` lines each. */
export function* logBatches(format: string, count: number, lines: number, options: Options): Generator<Buffer> {
  const next = recordGenerator(options);
  const write = LINE_WRITERS[format];
  for (let batch = 0; batch < count; batch++)
    yield Buffer.from(Array.from({ length: lines }, () => `${write(next())}\n`).join(""));
}

if (process.argv[1] === import.meta.filename) {
  const [format = "combined", lines = "10000"] = process.argv.slice(2);
  for (const batch of logBatches(format, Math.ceil(Number(lines) / 1000), 1000, { seed: Date.now() })) {
    if (!process.stdout.write(batch)) await once(process.stdout, "drain");
  }
}
