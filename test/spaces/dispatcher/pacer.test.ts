import { Webhook } from "standardwebhooks";
import { afterEach, expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { SECRET, startSender } from "../../models/campaigns/sender.ts";
import { NOON, perSend, upTo, useService } from "../campaigns/fixture.ts";

const world = useService();
/** Twelve ticks, from noon. */
const ONE_HOUR_A_DAY = { restSeconds: 20 * 3600, quietHours: { from: "13:00", to: "12:00" } };
const running = [];

afterEach(async () => {
  await world.service.setFaults([]);
  for (const { space, sender } of running.splice(0)) {
    for (const { name } of (await space.ok("GET", "/campaigns")).campaigns)
      await space.ok("DELETE", `/campaigns/${name}`);
    await sender.stop();
    expect(sender.faults).toEqual([]);
  }
});

/** A space whose campaigns post to a sender, which sends everything until `answer` is replaced. */
async function paced(people: number, policy = ONE_HOUR_A_DAY) {
  const space = await world.space(upTo(people), { policy });
  const run = {
    space,
    secret: SECRET,
    batches: [],
    answer: ({ data }, _response): unknown => ({ sent: data.ids }),
    sender: await startSender(
      (event, response) => {
        if (event.type === "campaign.send") run.batches.push(event);
        return run.answer(event, response);
      },
      () => run.secret,
    ),
    put: (name: string, budget: number, { batchSize, ...more } = {}) =>
      space.ok(
        "PUT",
        `/campaigns/${name}`,
        perSend(budget, { webhook: { url: run.sender.url, secret: SECRET, batchSize }, ...more }),
      ),
    until: (minutes: number) => world.service.runAlarms(NOON + minutes * MINUTE_MS),
    posted: (name?: string) => run.batches.flatMap(({ data }) => (!name || data.campaign === name ? data.ids : [])),
    pacer: async () => (await space.ok("GET", "/campaigns/c")).pacer,
  };
  running.push(run);
  return run;
}

test("on the real clock a campaign starts by itself, signed with a secret that is shown once", async () => {
  const run = await paced(3000, { restSeconds: 3600 });
  // An alarm left from the frozen clock would look earlier than the real one, which would then never be set.
  await run.until(0);
  await world.service.setClock(Date.now());
  const campaign = perSend(10 ** 9, { webhook: run.sender.url, messages: [{ id: "hi", content: { title: "Hi" } }] });
  run.secret = (await run.space.ok("PUT", "/campaigns/c", { ...campaign, paused: true })).secret;
  const later = [
    await run.space.ok("PUT", "/campaigns/c", { ...campaign, paused: false }),
    await run.space.ok("GET", "/campaigns"),
  ];
  await expect.poll(async () => (await run.space.ledger("c")).outcomes.sent, { timeout: 30_000 }).toBeGreaterThan(0);
  const [{ raw }] = run.batches;
  expect(new Webhook(run.secret).verify(raw.body, raw.headers)).toMatchObject({
    type: "campaign.send",
    data: { space: run.space.name, campaign: "c", contents: { hi: { title: "Hi" } } },
  });
  expect(JSON.stringify([later, world.service.output])).not.toContain(run.secret.slice(6));
});

test("a budget is spread evenly over the hours that are not quiet, in batches, and the reply settles them", async () => {
  const run = await paced(1000);
  await run.put("c", 120_000, { batchSize: 4 });
  await run.until(5 * 60);
  const byTick = Object.values(
    run.batches.reduce((all, { timestamp, data }) => {
      all[timestamp] = [...(all[timestamp] ?? []), data.ids.length];
      return all;
    }, {}),
  );
  expect(byTick).toEqual(Array(12).fill([4, 4, 2]));
  expect(await run.space.ledger("c")).toMatchObject({ spent: 120_000, outcomes: { sent: 120 } });
});

test("campaigns that want the same few people share them, and one that needs little gets it all", async () => {
  const run = await paced(240);
  for (const name of ["rich", "richer"]) await run.put(name, 10 ** 12);
  await run.put("small", 24_000);
  await run.until(60);
  expect(new Set(run.posted()).size).toBe(240);
  expect(run.posted()).toHaveLength(240);
  expect(run.posted("small").length).toBeGreaterThanOrEqual(22);
  expect(Math.abs(run.posted("rich").length - run.posted("richer").length)).toBeLessThanOrEqual(20);
});

test("a broad campaign leaves a narrow one's people alone", async () => {
  const run = await paced(600);
  await run.space.putSet("niche", upTo(120, 200));
  await run.put("narrow", 10 ** 12, { audience: { set: "niche" } });
  await run.put("broad", 360_000);
  await run.until(60);
  expect([run.posted("narrow").length, run.posted("broad").length]).toEqual([120, 360]);
});

test("a campaign with a long rest of its own still gets people who were messaged earlier in the day", async () => {
  const run = await paced(120, { ...ONE_HOUR_A_DAY, restSeconds: 60 });
  await run.space.reserve("earlier");
  await run.put("c", 10 ** 12, { restSeconds: 86_400 });
  await run.until(60);
  expect(run.posted()).toHaveLength(120);
});

test("a rest runs from the end of the time that a batch has to be posted", async () => {
  const run = await paced(1, { ...ONE_HOUR_A_DAY, restSeconds: 1800 });
  await run.put("c", 1000);
  await run.until(33.9);
  expect([run.posted(), (await run.space.dryRun()).count]).toEqual([["0"], 0]);
  await run.until(34);
  expect((await run.space.dryRun()).count).toBe(1);
});

test("sends go to the publishers that are short of their target", async () => {
  const run = await paced(1000);
  for (const [n, dailyCapacity] of [10_000, 30_000, 20_000].entries()) {
    await run.space.putSet(`site${n}`, upTo(n === 0 ? 700 : 100, 700 * Math.sign(n) + 100 * Math.max(0, n - 1)));
    await run.space.ok("PUT", `/publishers/p${n}`, { audience: { set: `site${n}` }, dailyCapacity });
  }
  await run.put("c", 120_000);
  await run.until(60);
  const { publishers } = await run.space.ok("GET", "/kpis");
  expect(publishers.map(({ multiple }) => multiple)).toEqual([2, 2, 2]);
  const named = run.batches.flatMap(({ data }) => data.ids.filter((_, at) => data.publishers[at] === "p1"));
  expect(named.filter((id) => id >= 700 && id < 800)).toHaveLength(60);
});

const status = (code: number) => (_, response) => void response.writeHead(code, { location: "/moved" }).end();
const hangUp = (_, response) => void response.destroy();
const onlyBatches = (answer) => (event, response) => (event.data.ids.length > 0 ? answer(event, response) : {});

test.each([
  ["is not listening", undefined],
  ["answers 500", status(500)],
  ["redirects", status(307)],
  ["hangs up", hangUp],
  ["answers pings but refuses batches", onlyBatches(status(503))],
])("a sender that %s costs no budget and no rests, and catches up later", async (_, answer) => {
  const run = await paced(1000);
  const working = run.answer;
  if (answer) run.answer = answer;
  else await run.sender.stop();
  await run.put("c", 120_000, { batchSize: 4 });
  await run.until(14);
  expect(await run.space.ledger("c")).toMatchObject({ spent: 0, held: 0, funnel: { eligible: 1000 } });
  expect((await run.pacer()).state).toBe("failing");
  run.answer = working;
  if (!answer) await run.sender.resume();
  await run.until(59);
  expect([(await run.space.ledger("c")).spent, (await run.pacer()).state]).toEqual([120_000, "running"]);
});

test.each([
  ["dies", hangUp],
  ["throws", status(500)],
  ["replies with nonsense", () => ({ failed: "all" })],
])("if a sender %s during a batch, that batch stays resting and the unposted are given back", async (_, answer) => {
  const run = await paced(1000);
  run.answer = onlyBatches(answer);
  await run.put("c", 120_000, { batchSize: 4 });
  await run.until(1);
  expect(await run.space.ledger("c")).toMatchObject({ spent: 4000, funnel: { resting: 4 } });
  const { reservation, ids } = run.batches[0].data;
  expect((await run.pacer()).detail).toContain(reservation);
  await run.space.settle(reservation, { failed: ids.slice(1) });
  expect((await run.space.ledger("c")).spent).toBe(1000);
});

test("a sender that goes down while a slow tick picks people is pinged again, and costs nothing", async () => {
  const run = await paced(1000);
  run.answer = async () => {
    run.answer = hangUp;
    await world.at(NOON + 5000);
  };
  await run.put("c", 120_000);
  await run.until(1);
  expect(run.batches).toEqual([]);
  expect(await run.space.ledger("c")).toMatchObject({ spent: 0, funnel: { resting: 0 }, outcomes: { failed: 10 } });
});

test("when the Dispatcher dies during a post, that batch is never posted again and the rest is given back", async () => {
  const run = await paced(1000);
  run.answer = onlyBatches(async () => world.service.resetObject("DISPATCHER", await run.space.key()));
  await run.put("c", 120_000, { batchSize: 4 });
  await run.until(0).catch(() => {});
  await run.until(1);
  expect(run.posted()).toHaveLength(4);
  expect(await run.space.ledger("c")).toMatchObject({ spent: 4000, held: 0, funnel: { resting: 4 } });
});

test("an opt-out and a pause take effect between two batches", async () => {
  const run = await paced(120);
  run.answer = onlyBatches(async ({ data }) => {
    const everyone = (await run.space.recipients(data.reservation)).ids;
    if (run.batches.length === 1) await run.space.ok("POST", "/opt-outs/add", { ids: everyone.slice(3, 5) });
    else await run.space.ok("PATCH", "/campaigns/c", { paused: true });
    return { sent: data.ids };
  });
  await run.put("c", 120_000, { batchSize: 3 });
  await run.until(60);
  expect(await run.space.ledger("c")).toMatchObject({ spent: 6000, funnel: { optedOut: 2, resting: 6 } });
});

test.each([
  ["nothing", undefined, 0],
  ["an object with no lists", { ok: true }, 0],
  ["only its failures", (ids) => ({ failed: ids.slice(9) }), 1],
])("a batch that is answered with %s counts as sent, and can be settled later", async (_, reply, failed) => {
  const run = await paced(1000);
  run.answer = ({ data }) => (typeof reply === "function" ? reply(data.ids) : reply);
  await run.put("c", 120_000);
  await run.until(1);
  expect((await run.space.ledger("c")).outcomes).toMatchObject({ reserved: 10, sent: 10 - failed, failed });
  const { reservation, ids } = run.batches[0].data;
  const later = { sent: [ids[0]], clicked: [ids[1]], failed: [ids[2]], invalid: [ids[3]] };
  const outcomes = { reserved: 10, sent: 8 - failed, failed: 1 + failed, invalid: 1, clicked: 1 };
  for (const _ of upTo(2)) expect(await run.space.settle(reservation, later)).toEqual({ outcomes, ignored: 0 });
  expect(await run.space.ledger("c")).toMatchObject({ spent: 1000 * outcomes.sent, outcomes });
});

const remake = async (run) => {
  await run.space.ok("DELETE", "/campaigns/c");
  await run.put("c", 120_000);
};

test.each([
  ["paused", (run) => run.space.ok("PATCH", "/campaigns/c", { paused: true })],
  ["deleted and made again", remake],
  ["given other messages", (run) => run.space.ok("PATCH", "/campaigns/c", { messages: ["other"] })],
])("a batch that is being read when its campaign is %s is not posted, and is given back", async (_, change) => {
  const run = await paced(1000);
  await run.put("c", 120_000);
  await world.service.setFaults([{ call: "RANGE.pickPage", when: "delay", delayMs: 1000, times: 1 }]);
  const tick = run.until(0);
  await expect.poll(async () => (await run.space.ledger("c")).spent, { interval: 5 }).toBe(10_000);
  await change(run);
  await tick;
  expect(run.batches).toEqual([]);
  expect(await run.space.ledger("c")).toMatchObject({ spent: 0, funnel: { resting: 0 } });
});

test("a campaign that is made again during its ping does not inherit the old one's turn", async () => {
  const run = await paced(1000);
  run.answer = () => remake(run);
  await run.put("c", 120_000);
  await run.until(1);
  expect([run.batches, (await run.space.ledger("c")).outcomes.reserved]).toEqual([[], 0]);
});

test("a campaign that cannot run says why, and does not stop the others", async () => {
  const run = await paced(120, { ...ONE_HOUR_A_DAY, restSeconds: 0 });
  expect((await run.put("c", 1000)).pacer).toEqual({
    state: "waiting",
    detail: expect.stringContaining("restSeconds"),
  });
  await run.space.putSet("gone", [1]);
  await run.put("c", 1000, { audience: { set: "gone" }, restSeconds: 60 });
  await run.space.ok("PUT", "/publishers/p", { audience: { set: "gone" }, dailyCapacity: 1 });
  await run.put("other", 12_000, { restSeconds: HOUR_MS / 1000 });
  await run.space.ok("DELETE", "/sets/gone");
  await run.until(59);
  expect(await run.pacer()).toEqual({ state: "failing", detail: expect.stringContaining("gone") });
  expect([run.posted("other").length, (await run.space.ledger("c")).funnel]).toEqual([12, null]);
});

test("devices that always fail do not crowd out the others", async () => {
  const run = await paced(200, { ...ONE_HOUR_A_DAY, restSeconds: 60 });
  const works = (id: string) => Number(id) >= 40;
  run.answer = ({ data }) => ({ sent: data.ids.filter(works), failed: data.ids.filter((id) => !works(id)) });
  await run.put("c", 400_000);
  await run.until(60);
  expect(run.posted().filter(works)).toHaveLength(400);
  expect(run.posted().length - 400).toBeLessThanOrEqual(40);
  await run.space.ok("PATCH", "/policy", { quietHours: null });
  await run.space.ok("PATCH", "/campaigns/c", { totalBudget: 400_000 });
  expect(await run.pacer()).toEqual({ state: "waiting", detail: expect.stringContaining("totalBudget") });
});
