// Every device, audience and campaign route in a small space, a usual one and one ten times that.
import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { packDeviceIds } from "../../src/spaces/tables/device-ids.ts";
import { Roaring } from "../../src/structures/roaring/roaring.ts";
import { writeRoaring } from "../../src/structures/roaring/writer.ts";
import { send } from "../../test/harness/load.ts";
import { seededRandom } from "../../test/harness/random.ts";
import { deviceId, deviceIds } from "../../test/models/ids/stream.ts";
import { subscriptionAt, tableOf } from "../../test/models/push/browsers.ts";
import { MESSAGES, SUBJECT } from "../../test/models/push/space.ts";
import { timeBackupFile } from "./backup-file.ts";
import { type BenchOptions, benchService, median, printTable } from "./bench.ts";

const DEVICES = { Small: 1000, Usual: 100_000, Large: 1_000_000 };
const ROUNDS = 3;
const DAYS = 30;
/** These are also timed once after a restart, where they have no note. */
const COLD_READS =
  /^(POST (ids\/(lookup|reverse)|count|members)|GET (activity|retention.*|.*recipients.*|kpis|\/metrics))$|r#\?dryRun/;
const APP = "/v1/spaces/app";

const dayAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
const MONTH = { active: { from: dayAgo(DAYS), to: dayAgo(0) } };
const LAPSED = { and: [MONTH, { not: { set: "half" } }] };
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

/** A path is under the space unless it starts with a slash, and `#` in it is the round. Only the request is timed. */
type Step = [request: string, unit: keyof Sizes, body?: unknown, note?: string];

const encode = (body) =>
  body === undefined || body instanceof Uint8Array
    ? body
    : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));

function caller(url: string) {
  const pathOf = (path = "") => (path.startsWith("/") ? path : `${APP}/${path}`.replace(/\/$/, ""));
  const call = (request: string, body?: unknown) =>
    send(request.split(" ")[0], url + pathOf(request.split(" ")[1]), encode(body));
  return { pathOf, call, json: async (request, body?) => JSON.parse(String(await call(request, body))) };
}

/** Fills the space, and lists what to time in it. Later steps use what earlier ones make. */
async function prepare({ call, json }: ReturnType<typeof caller>, sizes: Sizes, seed: number): Promise<Step[]> {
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
  return [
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
    ["GET ids/audit", "devices"],

    ["POST activity", "IDs", known],
    ["POST activity", "IDs", (round) => ({ offsets: tenth(offsets, round), event: `e${round}` }), "offsets, event"],
    [
      "POST activity/import",
      "members",
      `id,time,event,os\n${halfIds.map((id, at) => `${id},${dayAgo(at % DAYS)},open,os${at % 10}\n`).join("")}`,
    ],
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
    ["GET /metrics", "campaigns"],

    // No push service is allowed while sending, so those messages fail at once. The suite `push` times real sends.
    ["PUT push", "devices", { subject: SUBJECT, endpointOrigins: [NOWHERE] }],
    ["POST subscriptions/import", "IDs", (round) => tableOf(browsers(limit, `table${round}`))],
    ["POST subscriptions", "devices", (round) => ({ subscription: browsers(1, `one${round}`)[0] })],
    ["POST subscriptions/remove", "devices", (round) => ({ subscription: browsers(1, `one${round}`)[0] })],
    ["GET push", "devices"],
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
}

/** Fails if the service has a route under /v1/spaces that no step calls. */
function checkCovered({ paths }, called: string[]): void {
  for (const path of Object.keys(paths).filter((each) => each.startsWith("/v1/spaces"))) {
    for (const method of Object.keys(paths[path])) {
      const route = RegExp(`^${method} ${path.replace(/\{\w+\}/g, "[^/?]+")}(\\?|$)`, "i");
      assert(
        called.some((request) => route.test(request)),
        `No step times ${method} ${path}.`,
      );
    }
  }
}

export async function run(options: BenchOptions) {
  const rows = new Map<string, Record<string, string | number>>();
  for (const [column, devices] of Object.entries(DEVICES)) {
    const { service, seconds } = await benchService(options);
    const api = caller(service.url);
    const sizes = sizesFor(Math.max(100, Math.ceil(devices * options.scale)));

    async function time([template, , body]: Step, round: number) {
      const fills = {
        "#": round,
        "{id}": deviceId(2 * sizes.devices + round, options.seed),
        "{day}": dayAgo(1),
        "{limit}": sizes.IDs,
      };
      const request = template.replace(/#|\{\w+\}/g, (name) => fills[name]);
      const bytes = encode(typeof body === "function" ? await body(round) : body);
      return 1000 * (await seconds(() => api.call(request, bytes)));
    }
    function record([request, unit]: Step, note: string | undefined, ms: number) {
      const name = `${request.replace(/-?#/, "").replace(/^\w+$/, `$& ${APP}`)}${note ? ` (${note})` : ""}`;
      const row = rows.get(name) ?? { Route: name, Sizes: "", Of: unit };
      row.Sizes += `${row.Sizes && " / "}${sizes[unit].toLocaleString("en")}`;
      rows.set(name, { ...row, [`${column}, ms`]: ms });
    }

    try {
      const steps = await prepare(api, sizes, options.seed);
      const called = steps.map(([request]) => `${request.split(" ")[0]} ${api.pathOf(request.split(" ")[1])}`);
      checkCovered(await api.json("GET /openapi.json"), called);
      for (const step of steps) {
        const taken = [];
        for (let round = 0; round < ROUNDS; round++) taken.push(await time(step, round));
        record(step, step[3], median(taken));
      }
      for (const step of steps.filter(([request, , , note]) => !note && COLD_READS.test(request))) {
        await service.restart();
        // Starts the isolate, so that only the space's objects are cold.
        await api.call("GET /v1/spaces");
        record(step, "cold", await time(step, 0));
      }
      const growing = ["--space", "app", "--as", "grown", "--capacity", "1000000000"];
      for (const [command, ms] of await timeBackupFile(service.url, growing))
        record([command, "devices"], undefined, ms);
    } finally {
      await service.stop();
    }
  }
  printTable([...rows.values()]);
}
