// Every device, audience and campaign route in a small space, a usual one and one ten times that.
import { gzipSync } from "node:zlib";
import { DAY_MS } from "../../src/platform/units.ts";
import { packDeviceIds } from "../../src/spaces/tables/device-ids.ts";
import { Roaring } from "../../src/structures/roaring/roaring.ts";
import { writeRoaring } from "../../src/structures/roaring/writer.ts";
import { eventually } from "../../test/harness/programs.ts";
import { seededRandom } from "../../test/harness/random.ts";
import { deviceId, deviceIds } from "../../test/models/ids/stream.ts";
import { subscriptionAt, tableOf } from "../../test/models/push/browsers.ts";
import { MESSAGES, SUBJECT } from "../../test/models/push/space.ts";
import { startStandIn } from "../../test/models/push/stand-in.ts";
import { backupFilePlan } from "./backup-file.ts";
import type { BenchOptions } from "./bench.ts";
import { type Api, isSpaceRoute, type Plan, ROUNDS, type Step, timeRoutes } from "./steps.ts";

const DEVICES = [1000, 100_000, 1_000_000];
const DAYS = 30;
const COLD_READS =
  /^(POST (ids\/(lookup|reverse)|count|members)|GET (activity|retention\?cohort=active.*|.*recipients.*|kpis|\/metrics))$|r#\?dryRun/;

const dayAgo = (days: number) => new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);
const MONTH = { active: { from: dayAgo(DAYS), to: dayAgo(0) } };
const LAPSED = { and: [MONTH, { not: { set: "half" } }] };
const OPENED = {
  and: [{ active: { ...MONTH.active, event: "open" } }, { property: { os: ["os1", "os2"] } }],
};
const CAMPAIGN = { audience: MONTH, dailyBudget: 1e12, pricing: { per: "send", amount: 1000 }, messages: ["a", "b"] };
const PUBLISHER = { audience: { set: "half" }, dailyCapacity: 1e6 };

const NOWHERE = "http://127.0.0.1:1";
const browsers = (count: number, name: string) =>
  Array.from({ length: count }, (_, n) => subscriptionAt(`${NOWHERE}/${name}/${n}`));

const sizesFor = (devices: number) => ({
  devices,
  members: Math.ceil(devices / 2),
  IDs: Math.min(Math.ceil(devices / 10), 100_000),
  campaigns: Math.min(Math.ceil(devices / 10_000), 100),
  publishers: Math.min(Math.ceil(devices / 2000), 500),
});
type Sizes = ReturnType<typeof sizesFor>;

/** Pushes one message to each of some new browsers, and gives the queries of the messages' links. */
async function clickQueries({ call, json }: Api, count: number): Promise<string[]> {
  const standIn = await startStandIn();
  try {
    await call("PUT push", { subject: SUBJECT, endpointOrigins: [standIn.origin] });
    const ids = [];
    for (let n = 0; n < count; n++) {
      ids.push((await json("POST subscriptions", { subscription: standIn.subscription(n) })).id);
    }
    await call("POST sets/clicking/add", { ids });
    await call("PUT campaigns/clicked", { ...CAMPAIGN, audience: { set: "clicking" }, messages: MESSAGES });
    await call("PUT reservations/clicked", { campaign: "clicked", limit: count });
    await call("POST reservations/clicked/send");
    await eventually("the pushes", async () => (await json("GET reservations/clicked")).push.state === "done");
    return standIn.taken.map(({ open }) => new URL(open().url).search.slice(1));
  } finally {
    await standIn.stop();
  }
}

async function prepare(api: Api, sizes: Sizes, seed: number): Promise<Plan> {
  const { call, json } = api;
  const { devices, IDs: limit } = sizes;
  const random = seededRandom(seed);
  const ids = deviceIds(0, devices, seed);
  const offsets: number[] = [];
  await call("PUT", {});
  for (let at = 0; at < devices; at += limit) {
    for (const offset of (await json("POST ids/resolve", { ids: ids.slice(at, at + limit) })).offsets)
      offsets.push(offset);
  }
  const bitmap = (chosen: number[], width: 32 | 64 = 32) => writeRoaring(Roaring.of(chosen), width);
  const everyOther = (_, at: number) => at % 2 === 0;
  const [halfIds, half] = [ids.filter(everyOther), offsets.filter(everyOther)];
  const list = halfIds.join("\n");
  for (let day = 0; day < DAYS; day++) {
    await call(`PUT activity/${dayAgo(day)}?format=roaring32`, bitmap(offsets.filter(() => random() < 0.3)));
  }
  await call("PUT sets/half?format=roaring32", bitmap(half));
  await call("PUT policy", { restSeconds: 3600 });
  for (let n = 0; n < sizes.campaigns; n++) await call(`PUT campaigns/c${n}`, CAMPAIGN);
  for (let n = 0; n < sizes.publishers; n++) await call(`PUT publishers/p${n}`, PUBLISHER);
  const table = await call("GET ids/export");

  const tenth = (all: unknown[], round: number) => all.filter((_, at) => at % 10 === round).slice(0, limit);
  const known = (round) => ({ ids: tenth(ids, round) });
  const recipients = async (round) => (await json(`GET reservations/r${round}/recipients?limit=${limit}`)).ids;
  const outcomes = (all) => ({ sent: all.slice(all.length / 10), failed: all.slice(0, all.length / 10) });
  const backupFile = backupFilePlan(api, "devices", "?space=app", { as: "grown", capacity: 1e9 });
  let clicks: string[];
  const values = {
    ...backupFile.values,
    id: (round) => deviceId(2 * devices + round, seed),
    day: () => dayAgo(1),
    limit: () => limit,
    audience: () => encodeURIComponent(JSON.stringify({ set: "half" })),
    async click() {
      clicks ??= await clickQueries(api, 2 * ROUNDS);
      return clicks.pop();
    },
  };
  const events = `id,time,event,os\n${halfIds.map((id, at) => `${id},${dayAgo(at % DAYS)},open,os${at % 10}\n`).join("")}`;
  const history = (round) =>
    `id,time,event\n${tenth(halfIds, round)
      .map((id, at) => `${id},${dayAgo(at % 365)},old\n`)
      .join("")}`;
  const steps: Step[] = [
    ["POST backups", "devices", undefined, "nothing changed"],
    ["GET backups", "devices"],
    ["POST /v1/spaces/restored-#/restore", "devices", { from: "app" }],
    ["DELETE /v1/spaces/restored-#", "devices"],
    ["PUT /v1/spaces/copy-#", "devices", {}],
    ["POST /v1/spaces/copy-#/ids/import?dryRun=true", "devices", table],
    ["POST /v1/spaces/copy-#/ids/import", "devices", table],
    ["POST /v1/spaces/copy-#/backups", "devices", undefined, "the first"],
    ["DELETE /v1/spaces/copy-#", "devices"],
    ["GET /v1/spaces", "devices"],
    ["GET", "devices"],
    ["PATCH", "devices", { assign: true }],
    ["POST ids/resolve", "IDs", (round) => ({ ids: deviceIds(devices + round * limit, limit, seed) }), "new"],
    ["POST ids/resolve", "IDs", known, "known"],
    ["POST ids/lookup", "IDs", known],
    ["POST ids/resolve/packed", "IDs", (round) => packDeviceIds(known(round).ids), "known"],
    ["POST ids/lookup/packed", "IDs", (round) => packDeviceIds(known(round).ids)],
    ["POST ids/reverse", "IDs", (round) => ({ offsets: tenth(offsets, round) })],
    ["PUT ids/{id}", "devices"],
    ["GET ids/{id}", "devices"],
    ["GET ids/{id}/profile", "devices"],
    ["DELETE ids/{id}", "devices"],
    ["POST ids/erase", "IDs", (round) => ({ ids: deviceIds(devices + round * limit, limit, seed) })],
    ["GET ids/export", "devices"],
    ["GET ids/export?full=true", "devices"],
    ["GET ids/audit", "devices"],

    ["POST activity", "IDs", known],
    ["POST activity", "IDs", (round) => ({ offsets: tenth(offsets, round), event: `e${round}` }), "offsets, event"],
    [
      "POST activity",
      "IDs",
      (round) => ({ ...known(round), event: "buy", properties: { tier: round } }),
      "event, property",
    ],
    ["POST activity/import?dryRun=true", "members", events],
    ["POST activity/import", "members", events],
    ["PUT activity/{day}", "members", list],
    ["GET activity/{day}", "members"],
    ["GET activity", "devices"],
    ["GET activity?rolling=30", "devices"],
    ["GET retention?cohort=active", "devices"],
    [
      "POST properties",
      "IDs",
      (round) => ({ ...known(round), properties: { plan: `p${round}`, [`spare${round}`]: 1 } }),
    ],
    ["GET properties", "devices"],
    ["DELETE properties/spare#", "devices"],
    ["GET activity?by=plan", "devices"],
    ["GET retention?cohort=active&by=plan", "devices"],
    ["POST funnel", "devices", { steps: ["e0", "e1", "e2"], from: "-30d", to: "today" }],
    ["POST funnel", "devices", { steps: ["open", "buy"], from: "-30d", to: "today", by: "os" }, "by a property"],
    ["GET activity?event=open", "devices"],
    ["GET activity?audience={audience}", "devices"],
    ["GET activity?event=open&audience={audience}&by=os&step=week", "devices"],
    ["GET retention", "devices"],
    ["GET retention?event=open&audience={audience}&cohort=active", "devices"],
    ["POST activity/import", "devices", history, "a twentieth of them, over a year"],
    ["GET activity?from=-365d", "devices"],
    ["GET retention?from=-99d&periods=100&cohort=active", "devices"],
    ["GET retention?from=-365d&step=week&periods=53&cohort=active", "devices"],
    ["GET events", "devices"],
    ["DELETE events/e#", "devices"],
    ["PUT sets/s#", "members", list, "lines"],
    ["PUT sets/s#", "members", gzipSync(list, { level: 1 }), "gzip"],
    ["PUT sets/s#", "members", `plan,id\n${halfIds.map((id) => `pro,${id}\n`).join("")}`, "CSV"],
    ["PUT sets/s#?format=roaring32", "members", bitmap(half)],
    ["PUT sets/s#?format=roaring64", "members", bitmap(half, 64)],
    ...["ids", "roaring32", "roaring64"].map((format): Step => [`GET sets/s#?format=${format}`, "members"]),
    ["POST sets/s#/add", "IDs", known],
    ["POST sets/s#/remove", "IDs", known],
    ["GET sets", "devices"],
    ["DELETE sets/s#", "members"],
    ["POST count", "devices", { audience: { all: true } }, "all"],
    ["POST count", "devices", { audience: LAPSED }],
    ["POST count", "devices", { audience: LAPSED, by: "os" }, "by a property"],
    ["POST count", "devices", { audience: OPENED }, "an event and a property"],
    ["POST members", "IDs", { audience: LAPSED, limit }],
    ["POST members/export", "members", { audience: LAPSED }],

    ["PUT policy", "campaigns", { restSeconds: 3600, caps: [{ sends: 3, windowSeconds: 86_400 }] }],
    ["PATCH policy", "campaigns", { restSeconds: 3600 }],
    ["GET policy", "campaigns"],
    ["DELETE restore-hold", "campaigns"],
    ["PUT campaigns/spare-#", "campaigns", CAMPAIGN],
    ["PATCH campaigns/spare-#", "campaigns", { paused: true }],
    ["GET campaigns/spare-#", "campaigns"],
    ["DELETE campaigns/spare-#", "campaigns"],
    ["GET campaigns", "campaigns"],
    ["PUT publishers/spare-#", "publishers", PUBLISHER],
    ["PATCH publishers/spare-#", "publishers", { dailyCapacity: 1 }],
    ["GET publishers/spare-#", "publishers"],
    ["DELETE publishers/spare-#", "publishers"],
    ["GET publishers", "publishers"],
    ["POST opt-outs/add", "IDs", known],
    ["GET opt-outs?limit={limit}", "IDs"],
    ["POST opt-outs/remove", "IDs", known],
    ["PUT reservations/r#?dryRun=true", "IDs", { campaign: "c0", limit }],
    ["PUT reservations/r#", "IDs", { campaign: "c0", publisher: "p0", limit }],
    ["GET reservations/r#", "IDs"],
    ["GET reservations/r#/recipients?limit={limit}", "IDs"],
    ["POST reservations/r#/claim", "IDs", { limit }],
    ["POST reservations/r#/settle", "IDs", async (round) => outcomes(await recipients(round))],
    ["POST suppressions/add", "IDs", known],
    ["GET suppressions?limit={limit}", "IDs"],
    ["POST suppressions/remove", "IDs", known],
    ["GET reservations", "campaigns"],
    [
      "DELETE reservations/spare#",
      "IDs",
      async (round) => void (await call(`PUT reservations/spare${round}`, { campaign: "c0", limit })),
    ],
    ["GET kpis", "campaigns"],
    ["GET kpis?from=-30d&step=day", "campaigns"],
    ["GET kpis?from=-7d&step=hour&by=message", "campaigns"],
    ["GET kpis?from=-30d&by=publisher&format=csv", "publishers"],
    ["GET /metrics", "campaigns"],

    // No push service is allowed while sending, so those messages fail at once. The suite `push` times real sends.
    ["PUT push", "devices", { subject: SUBJECT, endpointOrigins: [NOWHERE] }],
    ["POST subscriptions/import", "IDs", (round) => tableOf(browsers(limit, `table${round}`))],
    ["POST subscriptions", "devices", (round) => ({ subscription: browsers(1, `one${round}`)[0] })],
    ["POST subscriptions/remove", "devices", (round) => ({ subscription: browsers(1, `one${round}`)[0] })],
    ["GET push", "devices"],
    ["GET /push/app/sdk.js", "devices"],
    ["GET /push/app/sw.js", "devices"],
    ["GET /push/app/click?{click}", "devices"],
    ["POST /push/app/click?{click}", "devices"],
    ...backupFile.steps,
    [
      "POST reservations/pushed#/send",
      "IDs",
      async (round) => {
        await call("PUT push", { subject: SUBJECT, endpointOrigins: [] });
        await call("PUT campaigns/pushed", { ...CAMPAIGN, audience: { subscribed: true }, messages: MESSAGES });
        await call(`PUT reservations/pushed${round}`, { campaign: "pushed", limit });
      },
    ],
  ];
  return { steps, values };
}

export const run = (options: BenchOptions) =>
  timeRoutes(options, {
    sizes: DEVICES.map((devices) => sizesFor(Math.max(100, Math.ceil(devices * options.scale)))),
    base: "/v1/spaces/app",
    covers: isSpaceRoute,
    coldReads: COLD_READS,
    prepare: (api, sizes) => prepare(api, sizes, options.seed),
  });
