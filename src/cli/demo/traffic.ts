// A month of made-up requests, with a flood and an outage in the last day. Addresses and networks are reserved ones.
import type { Schemas } from "../../client/index.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../platform/units.ts";

const DAYS = 30;

type Page = [path: string, contentType: string, bytes: number, seconds: number, hitChance: number];
const [HTML, JSON_TYPE, IMAGE] = ["text/html", "application/json", "image/webp"];

const SITES: Record<string, { perHour: number; pages: Page[] }> = {
  "shop.demo.example": {
    perHour: 220,
    pages: [
      ["/", HTML, 48_000, 0.08, 0.8],
      ["/assets/app.js", "text/javascript", 210_000, 0.05, 0.98],
      ["/products/#", HTML, 62_000, 0.14, 0.6],
      ["/images/#.webp", IMAGE, 140_000, 0.06, 0.93],
      ["/search", HTML, 35_000, 0.32, 0.1],
      ["/cart", HTML, 21_000, 0.18, 0],
      ["/assets/site.css", "text/css", 39_000, 0.04, 0.98],
      ["/checkout", HTML, 26_000, 0.45, 0],
    ],
  },
  "api.demo.example": {
    perHour: 70,
    pages: [
      ["/v2/feed", JSON_TYPE, 14_000, 0.11, 0.3],
      ["/v2/session", JSON_TYPE, 600, 0.03, 0],
      ["/v2/orders/#", JSON_TYPE, 3000, 0.09, 0],
    ],
  },
  "media.demo.example": {
    perHour: 30,
    pages: [
      ["/thumbs/#.webp", IMAGE, 18_000, 0.03, 0.96],
      ["/video/#.mp4", "video/mp4", 9_000_000, 1.2, 0.85],
    ],
  },
};
export const DEMO_DOMAINS = Object.keys(SITES);

const AGENTS = [
  "Chrome/131 (Android)",
  "Safari/18 (iPhone)",
  "Chrome/131 (Windows)",
  "Firefox/133 (Linux)",
  "Crawler/2.1",
];
const REFERERS = ["search.example", "social.example", "news.example", "mail.example", "forum.example"];
const COUNTRIES = ["US", "DE", "IN", "BR", "GB", "JP", "FR", "CA", "NG", "AU"];
const MISSING = ["/wp-login.php", "/.env", "/old-sale", "/apple-touch-icon.png"];

/** From 0 to `size - 1`, the low ones far more often. */
const rank = (size: number) => Math.floor((size + 1) ** Math.random()) - 1;
const pick = <Item>(items: Item[]) => items[rank(items.length)];
const around = (middle: number) => middle * Math.exp(Math.random() + Math.random() + Math.random() - 1.5);

function visit(host: string, timeMs: number, failureChance: number): Schemas["Record"] {
  const [path, contentType, bytes, seconds, hitChance] = pick(SITES[host].pages);
  const client = rank(6000) + Math.floor(Math.random() * 12);
  const isHit = Math.random() < hitChance;
  const record = {
    ...{ host, time: new Date(timeMs).toISOString(), method: "GET", status: 200, contentType },
    path: path.replace("#", String(100 + rank(4000))),
    bytes: Math.round(around(bytes)),
    duration: Number(around(isHit ? seconds / 6 : seconds * (1 + 8 * failureChance)).toFixed(4)),
    cache: isHit ? "hit" : "miss",
    ip: client < 250 ? `198.51.100.${client + 1}` : `2001:db8::${client.toString(16)}`,
    userAgent: `Demo ${pick(AGENTS)}`,
    referer: Math.random() < 0.4 ? `https://${pick(REFERERS)}/` : undefined,
    country: pick(COUNTRIES),
    asn: 64_496 + rank(12),
  };
  const luck = Math.random();
  if (!isHit && luck < failureChance) return { ...record, status: pick([502, 504, 500]), bytes: 900 };
  if (luck > 0.975) return { ...record, status: 404, path: pick(MISSING), bytes: 1400 };
  return luck > 0.89 ? { ...record, status: pick([304, 301]), bytes: 0 } : record;
}

export function* demoTraffic(nowMs: number): Generator<Schemas["Record"]> {
  for (let minuteMs = nowMs - DAYS * DAY_MS; minuteMs < nowMs; minuteMs += MINUTE_MS) {
    const hoursAgo = (nowMs - minuteMs) / HOUR_MS;
    const timeOfDay = 1 + 0.55 * Math.sin((2 * Math.PI * (minuteMs - 9 * HOUR_MS)) / DAY_MS);
    const growth = 2 * Math.exp(-hoursAgo / 170) + 0.15;
    const timeMs = () => minuteMs + Math.random() * MINUTE_MS;
    for (const [host, { perHour }] of Object.entries(SITES)) {
      const requests = Math.floor((perHour / 60) * timeOfDay * growth + Math.random());
      for (let count = 0; count < requests; count++)
        yield visit(host, timeMs(), Math.abs(hoursAgo - 14) < 0.8 ? 0.5 : 0.006);
    }
    for (let count = 0; Math.abs(hoursAgo - 2) < 0.7 && count < 9; count++) {
      yield {
        ...visit(DEMO_DOMAINS[0], timeMs(), 0),
        ...{ method: "POST", path: pick(["/login", "/login", "/password-reset"]), status: pick([429, 401]) },
        ...{ ip: "203.0.113.66", userAgent: "Demo flood/1.0", cache: "miss", bytes: 300, contentType: HTML },
      };
    }
  }
}
