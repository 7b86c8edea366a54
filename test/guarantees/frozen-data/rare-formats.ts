// The stored formats that appear only in a large space, on a later day, or after something has failed or been deleted.
import assert from "node:assert/strict";
import { DAY_MS } from "../../../src/platform/units.ts";
import { ROW_SPAN, ROWS_PER_RANGE } from "../../../src/spaces/range/layout.ts";
import type { Service } from "../../harness/service.ts";
import { SECRET, startSender } from "../../models/campaigns/sender.ts";
import { numbersFrom } from "../../models/ids/stream.ts";

/** Each has a blob for each row and day. That is over the 20,000 from which a Range's snapshot has bundles. */
const [EVENTS, EVENT_DAYS] = [25, 52];
const CAMPAIGN = {
  audience: { set: "readers" },
  dailyBudget: 1e6,
  pricing: { per: "send", amount: 700 },
  messages: ["short"],
  restSeconds: 3600,
};

const routesOf = (service: Service, space: string) => (method: string, path: string, body?: unknown) =>
  service.ok(method, `/v1/spaces/${space}${path}`, body);

/** The space `events`, whose snapshots have bundles. */
export async function fillManyBitmaps(service: Service, nowMs: number) {
  const ok = routesOf(service, "events");
  await ok("PUT", "", { idFormat: "offset", capacity: 1e8 });
  const rows = ["id,time,event"];
  for (const day of numbersFrom(0, EVENT_DAYS)) {
    const time = new Date(nowMs - day * DAY_MS).toISOString();
    for (const event of numbersFrom(0, EVENTS)) {
      for (const row of numbersFrom(0, ROWS_PER_RANGE))
        rows.push(`${row * ROW_SPAN + ((day + event) % 3)},${time},e${event}`);
    }
  }
  assert.equal((await ok("POST", "/activity/import", rows.join("\n"))).imported, rows.length - 1);
}

/** The space `ads`, with a closed day on which campaigns stopped in each way, and turns of the pacer that failed. */
export async function fillClosedDay(service: Service, nowMs: number) {
  const ok = routesOf(service, "ads");
  await service.setClock(nowMs - DAY_MS, { frozen: true });
  await ok("PUT", "", { idFormat: "offset", capacity: 1e6 });
  for (const set of ["readers", "lost"]) await ok("POST", `/sets/${set}/add`, { ids: numbersFrom(0, 200) });
  await ok("PUT", "/publishers/deleted", { audience: { all: true }, dailyCapacity: 50_000, revenueShare: 0.5 });
  for (const campaign of ["running", "paused", "ended", "deleted"]) {
    await ok("PUT", `/campaigns/${campaign}`, CAMPAIGN);
    await ok("PUT", `/reservations/${campaign}`, { campaign, publisher: "deleted", limit: 10 });
    const { ids } = await ok("POST", `/reservations/${campaign}/claim`, { limit: 10 });
    await ok("POST", `/reservations/${campaign}/settle`, { sent: ids.slice(1), clicked: ids.slice(0, 1) });
  }
  await ok("PUT", "/campaigns/broken", { ...CAMPAIGN, audience: { set: "lost" } });
  await ok("PUT", "/publishers/broken", { audience: { set: "lost" }, dailyCapacity: 1000 });
  await ok("PATCH", "/campaigns/paused", { paused: true });
  await ok("PATCH", "/campaigns/ended", { endsAt: new Date(nowMs - DAY_MS + 1000).toISOString() });
  for (const path of ["/campaigns/deleted", "/publishers/deleted", "/sets/lost"]) await ok("DELETE", path);
  await service.runAlarms(nowMs);

  const sender = await startSender(({ data: { campaign, ids } }, response) =>
    campaign === "refused" ? response.writeHead(503).end() : { sent: ids.slice(1), failed: ids.slice(0, 1) },
  );
  const webhook = { url: sender.url, secret: SECRET, allowPrivate: true };
  for (const campaign of ["paced", "refused"]) await ok("PUT", `/campaigns/${campaign}`, { ...CAMPAIGN, webhook });
  // The archive is opened under a frozen clock, so the pacer's next turn never comes.
  await service.runAlarms();
  await sender.stop();
}

/** An upload that died before its commit, and a removal from its set since. */
export async function leaveUpload(service: Service) {
  await service.setFaults([{ call: "^SPACE.commitUpload", when: "before", retryable: false }]);
  assert.equal((await service.request("PUT", "/v1/spaces/ads/sets/readers", "1\n2\n3")).status, 503);
  await service.setFaults([]);
  await service.ok("POST", "/v1/spaces/ads/sets/readers/remove", { ids: [2] });
}

/** A space that has imported another's full export, with rests that overlap its own. */
export async function moveSpace(service: Service, from: string, settings: object) {
  const ok = routesOf(service, `moved-${from}`);
  await ok("PUT", "", settings);
  await ok("POST", "/ids/import", await routesOf(service, from)("GET", "/ids/export?full=false"));
  await ok("PUT", "/reservations/own", { audience: { all: true }, limit: 1000, restSeconds: 600 });
  await ok("POST", "/ids/import", await routesOf(service, from)("GET", "/ids/export?full=true"));
}

/** A source with a replayed batch and an unread one, and what a deleted source and a deleted space leave behind. */
export async function leaveRemains(service: Service) {
  for (const source of ["replayed", "deleted"]) {
    await service.ok("PUT", `/v1/sources/${source}`, {});
    for (const line of ["shop.example|200|/late", "never a log line"]) {
      await service.ok("POST", `/v1/logs?source=${source}`, `{"status": 200}\n${line}`);
    }
  }
  await service.ok("PUT", "/v1/sources/replayed", { logFormat: "$host|$status|$request_uri" });
  assert.equal((await service.ok("POST", "/v1/sources/replayed/unread/replay")).accepted, 1);
  await service.ok("DELETE", "/v1/sources/deleted");
  await service.ok("PUT", "/v1/spaces/deleted", { idFormat: "text", capacity: 1000 });
  await service.ok("POST", "/v1/spaces/deleted/activity", { ids: ["ann"] });
  await service.ok("DELETE", "/v1/spaces/deleted");
}
