import { readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { generateVAPIDKeys } from "web-push";
import { BROWSER_REQUESTS_PER_ADDRESS } from "../../../src/platform/limits/push.ts";
import { isPushService } from "../../../src/spaces/sender/settings.ts";
import { senderOfOffset } from "../../../src/spaces/sender/subscription-store.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { seededRandom } from "../../harness/random.ts";
import { subscriptionAt, tableOf } from "../../models/push/browsers.ts";
import { namesOf, newPushSpace, SUBJECT } from "../../models/push/space.ts";
import { startStandIn } from "../../models/push/stand-in.ts";

const service = serviceForFile();
const [NEWS, BLOG] = ["https://news.example", "https://blog.example"];

async function setUp(settings = {}) {
  const standIn = await startStandIn();
  onTestFinished(standIn.stop);
  const space = await newPushSpace(service, [standIn.origin], settings);
  for (const [name, origin] of Object.entries({ news: NEWS, blog: BLOG })) {
    await space.ok("PUT", `/publishers/${name}`, {
      audience: { subscribed: name },
      dailyCapacity: 1,
      origins: [origin],
    });
  }
  return {
    standIn,
    space,
    at: standIn.subscription,
    fromPage: (body: object, { path = "", ...headers } = {}) =>
      space.request("POST", `/subscriptions${path}`, body, { token: null, headers: { origin: NEWS, ...headers } }),
    members: async (audience: object) => (await space.ok("POST", "/members", { audience })).ids.sort(),
  };
}

test("only the known push services pass by default", () => {
  const passes = (origin: string) => isPushService({}, origin);
  const known = [
    "fcm.googleapis.com",
    "updates.push.services.mozilla.com",
    "web.push.apple.com",
    "a.notify.windows.com",
  ];
  expect(known.filter((host) => !passes(`https://${host}`))).toEqual([]);
  const others = ["fcm.googleapis.com.example", "xpush.apple.com", "web.push.apple.com:8443", "127.0.0.1"];
  expect([...others.map((host) => `https://${host}`), "http://web.push.apple.com"].filter(passes)).toEqual([]);
});

test("the keys stay, can be brought along, and are not replaced by accident", async () => {
  const { space, standIn } = await setUp();
  const put = (more: object) =>
    space.request("PUT", "/push", { subject: SUBJECT, endpointOrigins: [standIn.origin], ...more });
  const [keys, other] = [generateVAPIDKeys(), generateVAPIDKeys()];
  expect((await put({})).body.publicKey).toBe(space.publicKey);
  expect((await put({ keys: { ...keys, publicKey: other.publicKey } })).body.detail).toMatch(/does not belong/);
  for (const wrong of [
    { subject: "ops@push.example" },
    { endpointOrigins: ["https://a.example/path"] },
    { endpointOrigins: ["https://*"] },
  ]) {
    expect((await put(wrong)).status).toBe(400);
  }
  expect((await put({ keys })).body.publicKey).toBe(keys.publicKey);
  const script = () => service.ok("GET", `/push/${space.name}/sdk.js?ver=6.4`);
  expect(await script()).toContain(keys.publicKey);
  await space.subscribe(standIn, ["u"]);
  expect([(await put({ keys })).status, (await put({ keys: other })).status]).toEqual([200, 409]);
  expect((await put({ keys: other, replaceKeys: true })).body.publicKey).toBe(other.publicKey);
  const shown = [await space.ok("GET", "/push"), await script()];
  for (const each of shown) expect(JSON.stringify(each)).toContain(other.publicKey);
  expect(JSON.stringify(shown)).not.toContain(other.privateKey);
});

test("an audience that names an unknown publisher is refused wherever it is used", async () => {
  const { space, at, fromPage, members } = await setUp();
  const { id } = (await fromPage({ subscription: at("ana") })).body;
  const audience = { not: { subscribed: "nws" } };
  const uses = [
    ["POST", "/count", { audience }],
    ["PUT", "/reservations/r", { audience, limit: 1, restSeconds: 60 }],
    ["PUT", "/publishers/other", { audience, dailyCapacity: 1 }],
    ["PUT", "/campaigns/sale", { audience, dailyBudget: 1, pricing: { per: "send", amount: 1 }, messages: ["a"] }],
  ] as const;
  for (const [method, path, request] of uses) {
    const { status, body } = await space.request(method, path, request);
    expect([status, body.detail]).toEqual([404, expect.stringContaining('no publisher "nws"')]);
  }
  expect([await members({ not: { subscribed: "blog" } }), await members({ not: { subscribed: "news" } })]).toEqual([
    [id],
    [],
  ]);
});

test("a page subscribes only from its publisher's origins, and can neither name nor take a device", async () => {
  const { space, standIn, at, fromPage, members } = await setUp({ idFormat: "device" });
  const reply = await fromPage({ subscription: at("ana"), timeZone: "europe/berlin" });
  const { id } = reply.body;
  expect([reply.status, reply.headers.get("access-control-allow-origin")]).toEqual([200, NEWS]);
  expect((await fromPage({ subscription: at("ana") })).body).toEqual({ id });
  expect(await space.ok("POST", "/subscriptions", { subscription: at("ana") })).toEqual({ id });
  expect(await members({ and: [{ subscribed: "news" }, { property: { timeZone: "Europe/Berlin" } }] })).toEqual([id]);

  const { subscription } = await space.ok("GET", `/ids/${id}/profile`);
  expect(subscription).toEqual({ endpoint: at("ana").endpoint, publisher: "news" });

  const withOtherKeys = { ...at("ana"), keys: at("eve").keys };
  const refused = [
    await fromPage({ subscription: at("eve") }, { origin: "https://news.example.org" }),
    await fromPage({ subscription: at("eve"), publisher: "blog" }),
    await fromPage({ subscription: at("eve"), id }),
    await fromPage({ subscription: withOtherKeys }),
    await fromPage({ subscription: withOtherKeys }, { path: "/remove" }),
    await fromPage({ id }, { path: "/remove" }),
    await fromPage({ subscription: subscriptionAt("https://unknown.example/x") }),
    await fromPage({ subscription: { ...at("eve"), keys: { ...at("eve").keys, p256dh: `BA${"A".repeat(85)}` } } }),
    await fromPage({ subscription: at("eve"), timeZone: "Berlin" }),
    await fromPage({ subscription: at("eve"), timeZone: "+01:23" }),
    await fromPage({}, { path: "/import" }),
    await space.request("POST", "/subscriptions", { subscription: at("eve") }, { token: null }),
  ];
  expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403, 403, 400, 400, 400, 400, 401, 401]);
  expect(await members({ all: true })).toEqual([id]);
  expect((await fromPage({ subscription: at("eve"), replaces: withOtherKeys })).body.id).not.toBe(id);
  await space.send("r");
  expect(standIn.names()).toEqual(["ana", "eve"]);
});

test("one address is limited, and others are not", async () => {
  const { at, fromPage } = await setUp();
  const from = (address: string) =>
    fromPage({ subscription: at("u") }, { path: "/remove", "x-forwarded-for": address });
  await service.setClock(Date.now() + 60_000, { frozen: true });
  onTestFinished(() => service.setClock(Date.now()));
  for (let n = 0; n < BROWSER_REQUESTS_PER_ADDRESS; n++) expect((await from(`2001:db8::${n}`)).status).toBe(200);
  const { status, headers } = await from("192.0.2.1, 2001:db8::ffff");
  expect([status, headers.get("retry-after"), (await from("192.0.2.1")).status]).toEqual([429, "60", 200]);
});

test("a renewal keeps the device and lifts its suppression, even if it is cut short and sent again", async () => {
  const { space, standIn, at, fromPage, members } = await setUp();
  const { id } = (await fromPage({ subscription: at("old") })).body;
  standIn.answer = (name) => (name === "old" ? 410 : 201);
  expect((await space.send("first")).outcomes.invalid).toBe(1);
  await fromPage({ subscription: at("old") });
  expect((await space.ok("GET", "/suppressions")).ids).toEqual([id]);
  await service.setFaults([{ call: "SENDER.index", when: "before", times: 1, retryable: false }]);
  const renewal = { subscription: at("new"), replaces: at("old") };
  expect((await fromPage(renewal)).status).toBe(503);
  for (const body of [renewal, renewal, { subscription: at("new") }])
    expect((await fromPage(body)).body).toEqual({ id });
  expect((await fromPage({ subscription: at("old") })).status).toBe(409);
  await space.send("second");
  expect(standIn.names()).toEqual(["new"]);
  expect((await fromPage({ subscription: at("new") }, { path: "/remove" })).body).toEqual({ removed: true });
  expect([await members({ subscribed: true }), await members({ all: true })]).toEqual([[], [id]]);
});

test("an endpoint that several requests give to different devices at once ends with one", async () => {
  const { space, standIn, at } = await setUp();
  await service.setFaults([{ call: "SENDER.write", when: "delay", delayMs: 50 }]);
  const replies = await Promise.all(
    namesOf("u", 5).map((id) => space.request("POST", "/subscriptions", { id, subscription: at("one") })),
  );
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409, 409]);
  await space.send("r");
  expect(standIn.names()).toEqual(["one"]);
});

test("subscribing, moving, removing and erasing agree with a Map, and leave no trace of an endpoint", async () => {
  const { space, standIn, at, members } = await setUp();
  const random = seededRandom(5);
  const oneOf = (items) => items[Math.floor(random() * items.length)];
  const model = new Map(namesOf("u", 70).map((id) => [id, { name: `at-${id}-`, publisher: undefined }]));
  await space.ok("POST", "/subscriptions/import", tableOf([...model].map(([id, { name }]) => ({ id, ...at(name) }))));
  for (let step = 0; step < 100; step++) {
    const [id, draw] = [oneOf(namesOf("u", 70)), random()];
    if (draw < 0.3) {
      await (draw < 0.15 ? space.ok("DELETE", `/ids/${id}`) : space.ok("POST", "/subscriptions/remove", { id }));
      model.delete(id);
      continue;
    }
    const [name, publisher] = [`at-${oneOf(namesOf("u", 90))}-`, oneOf(["news", "blog"])];
    const isTaken = [...model].some(([other, held]) => other !== id && held.name === name);
    const { status } = await space.request("POST", "/subscriptions", { id, publisher, subscription: at(name) });
    expect(status).toBe(isTaken ? 409 : 200);
    if (!isTaken) model.set(id, { name, publisher });
  }
  expect(await members({ subscribed: true })).toEqual([...model.keys()].sort());
  expect(await members({ subscribed: "news" })).toEqual(
    [...model.keys()].filter((id) => model.get(id).publisher === "news").sort(),
  );
  await space.send("r");
  expect(standIn.names()).toEqual([...model.values()].map(({ name }) => name).sort());

  const [[erased, { name }], [, kept]] = model;
  const [offset] = (await space.ok("POST", "/ids/resolve", { ids: [erased] })).offsets;
  // A running backup keeps a copy of each block that is written meanwhile.
  const sender = `${(await space.ok("GET", "")).key}/${senderOfOffset(offset)}`;
  const puts = async () => (await service.counts()).calls["BUCKET.put"] ?? 0;
  const before = await puts();
  await service.setFaults([{ call: "^BUCKET.put", when: "delay", delayMs: 500, times: 1 }]);
  const backup = service.callObject("SENDER", sender, "backup", "slow-backup");
  await expect.poll(puts).toBeGreaterThan(before);
  await space.ok("DELETE", `/ids/${erased}`);
  await service.runAlarms(Date.now() + 5000);
  await backup;
  for (const object of (await service.counts()).objects.filter((each) => each.startsWith(`SENDER ${space.name}~`))) {
    await service.resetObject(...object.split(" "));
  }
  await space.ok("GET", "/push");
  const folder = join(service.dataDirectory, "do/edgetally-Sender");
  // An earlier test's Sender may close at any moment, which deletes its journal.
  const read = (file: string) =>
    readFile(join(folder, file), "latin1").catch((error) => (error.code === "ENOENT" ? "" : Promise.reject(error)));
  const disk = (await Promise.all(readdirSync(folder).map(read))).join();
  expect([name, kept.name].map((each) => disk.includes(at(each).endpoint))).toEqual([false, true]);
});

test("a table gives the same subscriptions however it was saved, and its bad rows are named", async () => {
  const { space, at, members } = await setUp();
  const quoted = (value) => `"${JSON.stringify(value).replaceAll('"', '""')}"`;
  const plain = (key: string) => Buffer.from(key, "base64url").toString("base64");
  const tables = [
    (id, { endpoint, keys }) =>
      `\ufeffID;Endpoint;keys.p256dh;keys.auth;Time Zone\r\n${id};${endpoint};${plain(keys.p256dh)};${plain(keys.auth)};NULL\r\n;;;;\r\n`,
    (id, subscription) => `Exported today\n\ncreated,subscription,id\n1,${quoted(subscription)},${id}`,
    (id, subscription) =>
      gzipSync(`${JSON.stringify({ id, ...subscription })}\n\n${JSON.stringify({ id, subscription })}`),
    (id, subscription) => JSON.stringify([{ id, subscription }], null, 2),
    (id, subscription) => JSON.stringify({ subscriptions: [{ id, ...subscription }] }),
    (id, subscription) => tableOf([{ id, ...subscription }]).replaceAll(",", "\t"),
  ];
  for (const [n, table] of tables.entries()) {
    const send = () => space.ok("POST", "/subscriptions/import?publisher=blog", table(`t${n}`, at(`t${n}`)));
    expect([(await send()).errors, (await send()).errors]).toEqual([[], []]);
    expect(await space.ok("POST", "/subscriptions", { subscription: at(`t${n}`) })).toEqual({ id: `t${n}` });
  }
  expect(await members({ subscribed: "blog" })).toEqual(namesOf("t", tables.length));

  const rows = [
    { id: "good", ...at("good") },
    { id: "good", ...at("second browser") },
    { id: "twin", ...at("good") },
    { id: "t0", ...at("another") },
    { id: "short", ...at("short"), keys: { ...at("short").keys, auth: "abc" } },
    { id: "far", ...subscriptionAt("https://unknown.example/x") },
  ];
  const { accepted, errors } = await space.ok("POST", "/subscriptions/import", tableOf(rows));
  const reasons = [
    /another subscription/,
    /Line 2 has the same/,
    /another subscription/,
    /auth: give 16/,
    /not a known/,
  ];
  expect([accepted, errors]).toEqual([
    1,
    reasons.map((reason, n) => ({ line: n + 3, reason: expect.stringMatching(reason) })),
  ]);
  expect((await space.request("POST", "/subscriptions/import", "id,url\n1,2")).body.detail).toMatch(/needs a header/);
});

test("a restore has the keys and the subscriptions, less those removed since", async () => {
  const { space, standIn, at } = await setUp();
  await space.subscribe(standIn, ["stays", "leaves", "erased"]);
  await space.ok("POST", "/backups");
  await space.ok("POST", "/subscriptions/remove", { id: "leaves" });
  await space.ok("DELETE", "/ids/erased");
  const copy = (method: string, path: string, body?) => service.ok(method, `/v1/spaces/copy${path}`, body);
  await copy("POST", "/restore", { from: space.name });
  await space.ok("DELETE", "");
  expect(await copy("GET", "/push")).toMatchObject({ publicKey: space.publicKey, subscriptions: 1 });
  expect(await copy("POST", "/subscriptions", { subscription: at("stays") })).toEqual({ id: "stays" });
  await copy("PATCH", "/campaigns/sale", { paused: false });
  await copy("PUT", "/reservations/r", { campaign: "sale", limit: 9 });
  await copy("POST", "/reservations/r/send");
  await expect.poll(async () => (await copy("GET", "/reservations/r")).push.state, { timeout: 10_000 }).toBe("done");
  expect(standIn.names()).toEqual(["stays"]);
});
