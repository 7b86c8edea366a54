// What the tests of backup files put into a deployment, and the replies by which they compare two.
import { DAY_MS } from "../../../src/platform/units.ts";
import type { Service } from "../../harness/service.ts";

export const NOON = Date.parse("2027-01-04T12:00:00Z");
export const ALL = { all: true };
export const WEBHOOK_SECRET = `whsec_${Buffer.from("a secret of the old deployment").toString("base64")}`;
export const SINK = { name: "out", type: "http", url: "http://127.0.0.1:1/logs", headers: { authorization: "a key" } };

const ID_WRITERS = {
  text: (n: number) => `${["usér ", "\ufeff", '"a",\n'][n % 3]}${n}`,
  device: (n: number) => `i${(n + 1).toString(16).padStart(32, "0")}`,
  offset: (n: number) => n,
};

export function spaceOn(service: Service, name: string, idFormat: keyof typeof ID_WRITERS = "text") {
  const ok = (method: string, route: string, body?) => service.ok(method, `/v1/spaces/${name}${route}`, body);
  const ids = (from: number, to = from + 1) =>
    Array.from({ length: to - from }, (_, n) => ID_WRITERS[idFormat](from + n));
  const post = (route: string, from: number, to?: number, more = {}) =>
    ok("POST", route, { ids: ids(from, to), ...more });
  const erase = (n: number) => ok("DELETE", `/ids/${encodeURIComponent(ids(n)[0])}`);
  /** Reserves and claims whoever is eligible. */
  async function send(key: string, request = {}) {
    await ok("PUT", `/reservations/${key}`, {
      ...("campaign" in request || { audience: ALL }),
      limit: 100_000,
      ...request,
    });
    return (await ok("POST", `/reservations/${key}/claim`, { limit: 100_000 })).ids.sort();
  }
  return { name, idFormat, ok, ids, post, erase, send };
}
type Space = ReturnType<typeof spaceOn>;

/** Devices 0 to 9 are opted out, 10 to 19 suppressed, 9 and 20 erased, and 30 to 49 resting. 900 opted out unseen. */
export async function fillSpace(space: Space, capacity: number, devices = 200) {
  const { ok, post, erase, idFormat } = space;
  await ok("PUT", "", { idFormat, capacity, timeZone: "Asia/Tokyo" });
  await ok("PUT", "/policy", { restSeconds: 3600, caps: [{ sends: 1, windowSeconds: 86_400 }] });
  await post("/activity", 0, devices / 2, { time: new Date(NOON - 2 * DAY_MS).toISOString(), event: "signup" });
  await post("/activity", 50, devices, { event: "purchase", properties: { platform: "ios" } });
  await post("/activity", 70, 90, { properties: { platform: "web" } });
  await post("/sets/vip/add", 30, 50);
  await post("/opt-outs/add", 0, 10);
  await post("/opt-outs/add", 900);
  await post("/suppressions/add", 10, 20);
  for (const n of [9, 20]) await erase(n);
  await ok("PUT", "/publishers/news", { audience: ALL, dailyCapacity: 1000 });
  const campaign = {
    audience: { set: "vip" },
    dailyBudget: 1e6,
    pricing: { per: "send", amount: 10 },
    messages: ["m"],
  };
  await ok("PUT", "/campaigns/sale", campaign);
  await space.send("sale", { campaign: "sale", publisher: "news" });
  await ok("POST", "/reservations/sale/settle", { sent: space.ids(30, 50) });
  await ok("PATCH", "/campaigns/sale", { paused: true });
  await ok("PUT", "/campaigns/hooked", {
    ...campaign,
    paused: true,
    webhook: { url: "http://127.0.0.1:1/send", allowPrivate: true, secret: WEBHOOK_SECRET },
  });
}

export async function spaceReplies({ ok, ids }: Space) {
  const days = "from=2027-01-01&to=2027-01-04";
  const reads = [
    ...["/ids/export?full=false", `/activity?${days}`, `/activity?${days}&event=signup`, `/retention?${days}`],
    ...[
      `/activity?${days}&by=platform`,
      "/events",
      "/sets",
      "/sets/vip",
      "/suppressions",
      "/policy",
      "/campaigns",
      "/publishers",
      "/kpis",
    ],
  ];
  const { assigned, erased, highWater } = await ok("GET", "/ids/audit");
  const { eligible, skipped } = await ok("PUT", "/reservations/dry?dryRun=true", { audience: ALL, limit: 1 });
  const replies = { assigned, erased, highWater, eligible, skipped };
  for (const route of [...reads, "/opt-outs"]) replies[route] = await ok("GET", route);
  return { ...replies, lookup: await ok("POST", "/ids/lookup", { ids: ids(0, 1000) }) };
}

export const logOf = (hosts: number, path: string) =>
  Array.from({ length: 3 * hosts }, (_, n) => {
    const time = new Date(NOON - (n % 5) * 60_000).toISOString();
    return JSON.stringify({ host: `site${n % hosts}.example`, path: `${path}/${n % 7}`, status: 200, bytes: n, time });
  }).join("\n");

export async function domainReplies(service: Service) {
  const replies = { list: await service.ok("GET", "/v1/domains?limit=10000") };
  for (const domain of ["*", "site1.example", "site2.example", "_other"]) {
    for (const route of ["summary", "top/path", "series?window=1h"]) {
      replies[`${domain} ${route}`] = (await service.request("GET", `/v1/domains/${domain}/${route}`)).body;
    }
  }
  return JSON.parse(
    JSON.stringify(replies, (name, value) => (/^(requestId|storedBytes)$/.test(name) ? undefined : value)),
  );
}
