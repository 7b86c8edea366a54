import { importJWK, jwtVerify } from "jose";
import { afterAll, expect, test, vi } from "vitest";
import { REGISTRY_CACHE_MS } from "../../../src/platform/limits/platform.ts";
import { SENDER_CONNECTIONS } from "../../../src/platform/limits/push.ts";
import { CLOSED } from "../../../src/platform/objects/open-objects.ts";
import { serviceForFile } from "../../harness/hooks.ts";
import { newSpace } from "../../models/campaigns/space.ts";
import { runKills } from "../../models/push/kill-run.ts";
import { CAMPAIGN, MESSAGES, namesOf, newPushSpace, PRICE, SUBJECT } from "../../models/push/space.ts";
import { startStandIn } from "../../models/push/stand-in.ts";

// With no limit on open objects, only its background work keeps an object from being closed on request.
const service = serviceForFile({ variables: { EDGETALLY_OPEN_OBJECTS: "0" } });

const standIns = [];
afterAll(() => Promise.all(standIns.map((standIn) => standIn.stop())));

async function standInFor(answer?) {
  const standIn = await startStandIn(answer);
  standIns.push(standIn);
  return standIn;
}

async function setUp(names: string[], answer?) {
  const standIn = await standInFor(answer);
  const space = await newPushSpace(service, [standIn.origin]);
  await space.subscribe(standIn, names);
  return { standIn, space, spent: async () => (await space.ok("GET", "/kpis")).campaigns[0].spent };
}

/** A promise, and the function that resolves it. */
function gate() {
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  return [released, release] as const;
}

const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 20 });

test("other libraries decrypt each message and verify its token, and a repeat sends nothing", async () => {
  const names = namesOf("u", 100);
  const { standIn, space, spent } = await setUp(names);
  expect(await space.send("r")).toMatchObject({ outcomes: { sent: 100 }, push: { unconfirmed: 0, detail: null } });
  await space.ok("POST", "/reservations/r/send");
  expect(standIn.names()).toEqual(names.toSorted());
  expect(await spent()).toBe(100 * PRICE);

  const point = Buffer.from(space.publicKey, "base64url");
  const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) => half.toString("base64url"));
  const key = await importJWK({ kty: "EC", crv: "P-256", x, y }, "ES256");
  const titles = new Set();
  for (const { headers, open } of standIn.taken) {
    const [, token, publicKey] = /^vapid t=(\S+), k=(\S+)$/.exec(headers.authorization);
    const { payload } = await jwtVerify(token, key, { audience: standIn.origin, subject: SUBJECT });
    expect(payload.exp - Date.now() / 1000).toBeLessThan(86_400);
    expect([publicKey, headers.ttl, headers["content-encoding"]]).toEqual([space.publicKey, "14400", "aes128gcm"]);
    const { url, ...shown } = open();
    expect(MESSAGES.map(({ content }) => content)).toContainEqual({
      ...shown,
      url: new URL(url).searchParams.get("to"),
    });
    titles.add(shown.title);
  }
  expect(titles.size).toBe(2);
  expect((await space.request("POST", "/reservations/r/claim", {})).status).toBe(409);
  expect((await space.request("GET", "/reservations/r/recipients")).status).toBe(409);
});

test("each answer has its outcome, only 404 and 410 suppress, and a redirect is not followed", async () => {
  const elsewhere = await standInFor();
  const answers = { drop: "drop", 307: { status: 307, headers: { location: `${elsewhere.origin}/x` } } };
  const names = ["201", "404", "410", "400", "401", "403", "413", "307", "502", "530", "drop"];
  const { standIn, space, spent } = await setUp(names, (name) => answers[name] ?? Number(name));
  await space.ok("POST", "/ids/resolve", { ids: ["never subscribed"] });
  await space.ok("PATCH", "/campaigns/sale", { advertiser: "Acme" });
  const { outcomes, push } = await space.send("r");
  expect(outcomes).toMatchObject({ reserved: 12, sent: 3, invalid: 2, failed: 7 });
  expect(push).toMatchObject({ unconfirmed: 2, detail: expect.stringContaining(standIn.origin) });
  expect((await space.ok("GET", "/suppressions")).ids).toEqual(["404", "410"]);
  expect([standIn.requests, elsewhere.requests, await spent()]).toEqual([11, 0, 3 * PRICE]);
  for (const step of ["day", "hour"]) {
    const { total, advertisers } = await space.ok("GET", `/kpis?from=-1d&step=${step}`);
    expect([total, ...advertisers]).toMatchObject(
      [{}, { advertiser: "Acme" }].map((row) => ({ ...row, sends: 3, unconfirmed: 2 })),
    );
  }
});

test.concurrent("a service that throttles waits as long as it asks, and holds up no other", async () => {
  let refusedMs = 0;
  const times = [];
  const slow = await standInFor(() => {
    refusedMs ||= Date.now();
    if (Date.now() - refusedMs < 1000) return { status: 429, headers: { "retry-after": "2" } };
    times.push(Date.now() - refusedMs);
    return 201;
  });
  const quick = await standInFor();
  const space = await newPushSpace(service, [slow.origin, quick.origin]);
  for (const n of namesOf("", 10)) {
    await space.subscribe(slow, namesOf(`slow${n}-`, 4));
    await space.subscribe(quick, namesOf(`quick${n}-`, 4));
  }
  const sending = space.send("r");
  await eventually(() => expect(quick.taken).toHaveLength(40));
  expect(slow.taken).toHaveLength(0);
  expect((await sending).outcomes.sent).toBe(80);
  expect(new Set(slow.names()).size).toBe(40);
  expect(Math.min(...times)).toBeGreaterThanOrEqual(1990);
  expect(slow.requests).toBeLessThanOrEqual(40 + 3 * 6);
  // The Senders have shared one token by then.
  expect(new Set(slow.taken.map(({ headers }) => headers.authorization)).size).toBe(1);
});

test.concurrent("those who wait are checked again, and are given back when the reservation ends", async () => {
  const throttle = { status: 429, headers: { "retry-after": "1" } };
  const { standIn, space, spent } = await setUp(
    ["stays", "opts out", "leaves"].map(encodeURIComponent),
    () => throttle,
  );
  const sending = space.send("r");
  await eventually(() => expect(standIn.requests).toBeGreaterThan(0));
  await space.ok("POST", "/opt-outs/add", { ids: ["opts%20out"] });
  await space.ok("POST", "/subscriptions/remove", { id: "leaves" });
  standIn.answer = () => 201;
  expect((await sending).outcomes).toMatchObject({ sent: 1, failed: 2 });
  expect([standIn.names(), await spent()]).toEqual([["stays"], PRICE]);

  standIn.answer = () => throttle;
  await space.subscribe(standIn, ["late"]);
  await space.ok("PUT", "/policy", { restSeconds: 1 });
  const { outcomes, push } = await space.send("short", { audience: { subscribed: true } });
  expect([outcomes.failed, push.detail, await spent()]).toEqual([1, expect.stringMatching(/429.*time ran out/), PRICE]);
});

test.concurrent("a message that is never answered is given up, and the others go on", async () => {
  const { standIn, space } = await setUp(namesOf("u", 20), (name) => (name === "u3" ? new Promise(() => {}) : 201));
  const { outcomes, push } = await space.send("r");
  expect([outcomes.sent, push.unconfirmed, standIn.requests]).toEqual([20, 1, 20]);
  expect(push.detail).toMatch(/did not answer in time/);
});

test.concurrent("cancelling gives back those who wait", async () => {
  const throttle = { status: 429, headers: { "retry-after": "600" } };
  const { standIn, space, spent } = await setUp(namesOf("u", 20), (name) => (name === "u0" ? 201 : throttle));
  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 20 });
  await space.ok("POST", "/reservations/r/send");
  const { outcomes, push } = await space.ok("DELETE", "/reservations/r");
  const sent = standIn.taken.length;
  expect([outcomes.sent, outcomes.failed, push.state, await spent()]).toEqual([sent, 20 - sent, "done", sent * PRICE]);
});

test.concurrent("an object that is in the middle of a push is not closed to make room", async () => {
  const [released, release] = gate();
  const { standIn, space } = await setUp(namesOf("u", 20), () => released.then(() => 201));
  const { key } = await space.ok("GET", "");
  const sending = space.send("r");
  await eventually(() => expect(standIn.requests).toBe(SENDER_CONNECTIONS));
  const close = (binding: string, name: string) => service.callObject(binding, name, "closeIfUnused");
  await close("DISPATCHER", key);
  await close("SENDER", `${key}/0`);
  release();
  expect(await sending).toMatchObject({ outcomes: { sent: 20 }, push: { unconfirmed: 0 } });
  await expect(close("SENDER", `${key}/0`)).rejects.toThrow(CLOSED);
});

test.concurrent("cancelling during a batch lets it end, and gives back and frees all the others", async () => {
  const [released, release] = gate();
  const { standIn, space, spent } = await setUp(namesOf("u", 20), async () => {
    const isFirst = standIn.requests === 1;
    await released;
    return isFirst ? 201 : { status: 429, headers: { "retry-after": "1" } };
  });
  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 20 });
  await space.ok("POST", "/reservations/r/send");
  await eventually(() => expect(standIn.requests).toBe(SENDER_CONNECTIONS));
  const cancelling = space.ok("DELETE", "/reservations/r");
  await eventually(async () => expect((await space.ok("GET", "/reservations/r")).cancelled).toBe(true));
  release();
  expect(await cancelling).toMatchObject({
    outcomes: { sent: 1, failed: 19 },
    push: { state: "done", unconfirmed: 0 },
  });
  expect(await spent()).toBe(PRICE);
  standIn.answer = () => 201;
  expect((await space.send("next")).outcomes).toMatchObject({ reserved: 19, sent: 19 });
  expect(standIn.names()).toEqual(namesOf("u", 20).sort());
});

test.concurrent("a service that is down costs a few messages, and not the reservation", async () => {
  const { standIn, space } = await setUp(namesOf("u", 32), () => "drop");
  await space.ok("PUT", "/policy", { restSeconds: 2 });
  const { outcomes, push } = await space.send("r");
  expect(standIn.requests).toBeLessThan(12);
  expect([outcomes.sent, push.unconfirmed, outcomes.failed]).toEqual([
    standIn.requests,
    standIn.requests,
    32 - standIn.requests,
  ]);
});

test("it takes only those who were not handed out, and refuses what it cannot send", async () => {
  const { standIn, space } = await setUp(namesOf("u", 30));
  const refusal = async (key: string) => (await space.request("POST", `/reservations/${key}/send`)).body.detail;
  await space.ok("PUT", "/campaigns/plain", { ...CAMPAIGN, messages: ["a"] });
  await space.ok("PUT", "/reservations/plain", { campaign: "plain", limit: 1 });
  await space.ok("PUT", "/reservations/bare", { audience: { all: true }, limit: 1 });
  expect(await refusal("plain")).toMatch(/message "a", which Web Push needs.*title: it is required/);
  expect(await refusal("bare")).toMatch(/no campaign/);
  const long = [{ id: "a", content: { ...MESSAGES[0].content, body: "é".repeat(1500) } }];
  expect((await space.request("PATCH", "/campaigns/plain", { delivery: "webpush", messages: long })).status).toBe(400);

  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 100 });
  const { ids } = await space.ok("POST", "/reservations/r/claim", { limit: 8 });
  await space.ok("PATCH", "/campaigns/sale", { paused: true });
  expect(await refusal("r")).toMatch(/paused/);
  await space.ok("PATCH", "/campaigns/sale", { paused: false });
  await space.ok("POST", "/reservations/r/send");
  expect((await space.sent("r")).outcomes).toMatchObject({ reserved: 28, sent: 20, failed: 0 });
  expect(standIn.names().filter((name) => ids.includes(name))).toEqual([]);
});

test("an origin that is no longer allowed is not called", async () => {
  const { standIn, space } = await setUp(["u"]);
  await space.ok("PUT", "/push", { subject: SUBJECT, endpointOrigins: [] });
  expect([(await space.send("r")).outcomes.failed, standIn.requests]).toEqual([1, 0]);
});

test("lost calls between the objects send nobody twice, and leave nobody out", async () => {
  const names = namesOf("u", 300);
  const { standIn, space } = await setUp(names);
  await service.setFaults([
    { call: "SENDER.start", when: "before", times: 2, retryable: false },
    { call: "SENDER.(start|collect)", when: "after", chance: 0.3, times: 8 },
    { call: "RANGE.settlePick", when: "after", times: 1, retryable: false },
  ]);
  expect(await space.send("r")).toMatchObject({ outcomes: { sent: 300 }, push: { unconfirmed: 0 } });
  expect(standIn.names()).toEqual(names.toSorted());
});

test("a click is counted once, and a link that was changed leads nowhere", async () => {
  const { standIn, space, spent } = await setUp(["ana", "ben"]);
  await space.ok("PATCH", "/campaigns/sale", { pricing: { per: "click", amount: 50 } });
  await space.send("r");
  const [first, second] = standIn.taken.map(({ open }) => new URL(open().url));
  const follow = (url: URL, method = "GET") => fetch(url, { method, redirect: "manual" });
  const changes = {
    to: "https://other.example/",
    device: second.searchParams.get("device"),
    key: "x",
    signature: "A".repeat(22),
  };
  for (const [name, value] of Object.entries(changes)) {
    const changed = new URL(first);
    changed.searchParams.set(name, value);
    const { status, headers } = await follow(changed);
    expect([status, headers.get("location")]).toEqual([403, null]);
  }
  expect(await spent()).toBe(0);
  for (let times = 0; times < 7; times++) {
    expect((await follow(first)).headers.get("location")).toBe(new URL(first.searchParams.get("to")).href);
  }
  expect([(await follow(first, "POST")).status, await spent()]).toEqual([204, 50]);
  await service.setFaults([{ call: "DISPATCHER.settle", when: "before" }]);
  expect([(await follow(second)).status, (await follow(second, "POST")).status]).toEqual([302, 503]);
  await service.setFaults([]);
  await follow(second, "POST");
  expect([(await space.ok("GET", "/reservations/r")).outcomes.clicked, await spent()]).toEqual([2, 100]);
});

test("kills lose a few messages and repeat none", async () => {
  expect(await runKills(service, { kills: 2, perKill: 300, seed: 1 })).toMatchObject({ twice: 0 });
});

test("the pacer sends to those who have a subscription, and says when the keys are refused", async () => {
  await service.setClock("2030-01-01T23:50:00Z", { frozen: true });
  const unready = await newSpace(service);
  await unready.ok("PUT", "/campaigns/sale", { ...CAMPAIGN, restSeconds: 60, delivery: "webpush" });
  const { standIn, space } = await setUp(namesOf("u", 20), () => 403);
  await space.ok("POST", "/ids/resolve", { ids: namesOf("other", 500) });
  await space.ok("PATCH", "/campaigns/sale", { delivery: "webpush" });
  await service.runAlarms("2030-01-01T23:51:00Z");
  expect((await unready.ok("GET", "/campaigns/sale")).pacer.detail).toMatch(/PUT \/push/);
  const pacer = async () => (await space.ok("GET", "/campaigns/sale")).pacer;
  expect(await pacer()).toEqual({ state: "failing", detail: expect.stringMatching(/403.*check the keys/) });
  standIn.answer = () => 201;
  await service.runAlarms("2030-01-01T23:59:00Z");
  expect([standIn.names(), (await pacer()).state]).toEqual([namesOf("u", 20).sort(), "running"]);
  expect((await space.ok("GET", "/kpis")).campaigns[0].funnel.audience).toBe(20);
});

test("those who wait when a rest of over a week ends are given back", async () => {
  await service.setClock("2030-02-01T00:00:00Z", { frozen: true });
  const { standIn, space } = await setUp(["u"], () => ({ status: 429, headers: { "retry-after": "600" } }));
  await space.ok("PUT", "/reservations/r", { campaign: "sale", limit: 1, restSeconds: 8 * 86_400 });
  await space.ok("POST", "/reservations/r/send");
  await eventually(() => expect(standIn.requests).toBe(1));
  await service.setClock("2030-02-09T00:00:01Z", { frozen: true });
  await eventually(async () => {
    await service.callObject("DISPATCHER", (await space.ok("GET", "")).key, "testAlarm");
    expect((await space.ok("GET", "/kpis?day=2030-02-01")).spend.spent).toBe(0);
  });
});

test("visitors who load the scripts share one call to the Space, even if it has no Web Push", async () => {
  const startMs = Date.parse("2030-03-01T00:00:00Z");
  await service.setClock(startMs, { frozen: true });
  const [{ space }, unready] = [await setUp([]), await newSpace(service)];
  const callsSoFar = async () => (await service.counts()).calls["SPACE.pushSettings"];
  async function callsFor({ name }, status: number) {
    const before = await callsSoFar();
    for (const file of ["sdk.js", "sw.js", "sdk.js"]) {
      expect((await service.request("GET", `/push/${name}/${file}`, undefined, { token: null })).status).toBe(status);
    }
    return (await callsSoFar()) - before;
  }
  expect([await callsFor(space, 200), await callsFor(space, 200), await callsFor(unready, 404)]).toEqual([1, 0, 1]);
  await unready.ok("PUT", "/push", { subject: SUBJECT });
  expect(await callsFor(unready, 200)).toBe(1);
  await service.setClock(startMs + REGISTRY_CACHE_MS, { frozen: true });
  expect(await callsFor(space, 200)).toBe(1);
});
