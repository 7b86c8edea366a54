// Every rule of campaigns and publishers at once, and all the results, against a plain list of sends.
import { expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { RANGE_SPAN, ROW_SPAN } from "../../../src/spaces/range/layout.ts";
import { seededRandom } from "../../harness/random.ts";
import { NOON, perSend, upTo, useService } from "./fixture.ts";

const world = useService();

const DEVICES = [0, ROW_SPAN, RANGE_SPAN].flatMap((first) => upTo(14, first));
/** Each zone's hours ahead of UTC in January. The space's own is UTC. */
const ZONES = { "Asia/Tokyo": 9, "America/New_York": -5, "Asia/Kolkata": 5.5, Atlantis: 0, none: 0 };
const ADVERTISERS = ["Acme, Inc.", "Zed"];
const iso = (timeMs: number) => new Date(timeMs).toISOString();
const sum = (items, figure) => items.reduce((all, each) => all + Number(figure(each)), 0);

test.each([1, 2])("picks, audiences and results agree with a plain list of sends, from seed %i", async (seed) => {
  const random = seededRandom(seed);
  const below = (count: number) => Math.floor(random() * count);
  const oneOf = (...choices) => choices[below(choices.length)];
  const some = (share: number) => DEVICES.filter(() => random() < share);
  const space = await world.space(DEVICES, { policy: { quietHours: { from: "23:00", to: "05:00", local: true } } });
  const key = await space.key();
  const members = async (audience) => (await space.ok("POST", "/members", { audience })).offsets;
  const zoneOf = new Map(DEVICES.map((device) => [device, oneOf(...Object.keys(ZONES))]));
  for (const timeZone of Object.keys(ZONES).filter((zone) => zone !== "none")) {
    const ids = DEVICES.filter((device) => zoneOf.get(device) === timeZone);
    await space.ok("POST", "/activity", { ids, properties: { timeZone } });
  }
  const campaigns = upTo(3).map((n) => {
    const pricing = { per: n === 2 ? "click" : "send", amount: 1001 + n };
    return { name: `c${n}`, ...perSend(30_000, { pricing, messages: ["a", { id: "b", weight: 2 }] }) };
  });
  const publishers = upTo(3).map((n) => ({ name: `p${n}`, audience: { set: `p${n}` }, dailyCapacity: 1 }));
  const subscribers = new Map(publishers.map(({ name }) => [name, some(0.35)]));
  for (const [name, devices] of subscribers) await space.putSet(name, devices);
  for (const campaign of campaigns) await space.ok("PUT", `/campaigns/${campaign.name}`, campaign);
  for (const publisher of publishers) await space.ok("PUT", `/publishers/${publisher.name}`, publisher);

  /** Every recipient, with the `outcome` that it has had and what it is `charged`. */
  const all = [];
  const sends = () => all.filter(({ outcome }) => outcome !== "failed");
  const heldOut = new Map();
  const seen = {};
  const note = (what: string, count = 1) => (seen[what] = (seen[what] ?? 0) + count);
  let nowMs = NOON;
  const spentBy = (name: string, day = "") =>
    sum(all, (each) => each.campaign === name && iso(each.timeMs).startsWith(day) && each.charged);
  const budgetLeft = ({ name, dailyBudget, totalBudget }, timeMs: number) =>
    Math.max(
      0,
      Math.min(dailyBudget - spentBy(name, iso(timeMs).slice(0, 10)), (totalBudget ?? Infinity) - spentBy(name)),
    );
  const blocks = (publisher, { advertiser }) => publisher.blockedAdvertisers?.includes(advertiser?.toUpperCase());

  function stateOf(device: number, campaign, named) {
    const own = sends().filter((send) => send.device === device);
    const binding = named ? [named] : publishers.filter(({ name }) => subscribers.get(name).includes(device));
    const leastRestMs = 1000 * Math.max(0, ...binding.map(({ restSeconds }) => restSeconds ?? 0));
    const hour = new Date(nowMs + ZONES[zoneOf.get(device)] * HOUR_MS).getUTCHours();
    if (heldOut.get(campaign.name)?.includes(device)) return "heldOut";
    if (!named && binding.some((publisher) => blocks(publisher, campaign))) return "blocked";
    if (sum(own, (send) => send.campaign === campaign.name) >= (campaign.maxPerDevice ?? Infinity)) return "maxedOut";
    if (own.some(({ timeMs, restMs }) => nowMs < timeMs + Math.max(restMs, leastRestMs))) return "resting";
    return hour >= 23 || hour < 5 ? "quiet" : "eligible";
  }

  async function changeSettings() {
    const [campaign, publisher] = [oneOf(...campaigns), oneOf(...publishers)];
    const changes = {
      advertiser: oneOf(null, ...ADVERTISERS),
      holdout: oneOf(null, 0.2),
      maxPerDevice: oneOf(null, 2, 4),
      totalBudget: oneOf(null, spentBy(campaign.name) + below(20_000)),
      startsAt: oneOf(null, null, iso(nowMs + 2 * HOUR_MS)),
      endsAt: oneOf(null, iso(nowMs + 9 * HOUR_MS)),
    };
    const saved = await space.ok("PATCH", `/campaigns/${campaign.name}`, changes);
    expect(saved.totalSpent).toBe(changes.totalBudget === null ? undefined : spentBy(campaign.name));
    Object.assign(campaign, changes);
    heldOut.set(campaign.name, await members({ holdout: campaign.name }));
    const rules = {
      restSeconds: oneOf(null, 4 * 3600, 9 * 3600),
      blockedAdvertisers: oneOf(null, [oneOf(...ADVERTISERS).toUpperCase()]),
      revenueShare: oneOf(null, 0.7, 0.333333),
    };
    await space.ok("PATCH", `/publishers/${publisher.name}`, rules);
    Object.assign(publisher, rules);
  }

  async function reserveAndClaim(key: string) {
    const [campaign, publisher] = [oneOf(...campaigns), oneOf(undefined, undefined, ...publishers)];
    const limit = 1 + below(14);
    const { status, body } = await space.tryReserve(key, {
      campaign: campaign.name,
      publisher: publisher?.name,
      limit,
    });
    const reason =
      (campaign.startsAt > iso(nowMs) && "notStarted") ||
      (campaign.endsAt && campaign.endsAt <= iso(nowMs) && "ended") ||
      (publisher && blocks(publisher, campaign) && "blocked");
    if (reason) return note(`409 ${reason}`) && expect([status, body.reason]).toEqual([409, reason]);
    const audience = publisher ? subscribers.get(publisher.name) : DEVICES;
    const states = new Map(audience.map((device) => [device, stateOf(device, campaign, publisher)]));
    const count = (state: string) => sum([...states.values()], (each) => each === state);
    for (const state of ["heldOut", "blocked", "maxedOut", "resting", "quiet"]) {
      expect([state, body.skipped[state] ?? 0]).toEqual([state, count(state)]);
      note(state, count(state));
    }
    const { per, amount } = campaign.pricing;
    const affordable = Math.floor(budgetLeft(campaign, nowMs) / amount);
    if (per === "send" || affordable === 0) expect(body.count).toBe(Math.min(limit, count("eligible"), affordable));
    if (body.limitedBy === "budget" && campaign.totalBudget) note("total budget");

    const claimed = await space.ok("POST", `/reservations/${key}/claim`, { limit: oneOf(3, 100) });
    if (claimed.remaining > 0) note("cancelled") && (await space.ok("DELETE", `/reservations/${key}`));
    const common = {
      key,
      timeMs: nowMs,
      restMs: 1000 * (publisher?.restSeconds ?? 3600),
      campaign: campaign.name,
      advertiser: campaign.advertiser ?? null,
      publisher: publisher?.name,
      millionths: Math.round((publisher?.revenueShare ?? 1) * 1e6),
    };
    for (const [at, device] of claimed.offsets.entries()) {
      expect(states.get(device)).toBe("eligible");
      all.push({ ...common, device, message: claimed.messages[at], charged: per === "send" ? amount : 0 });
    }
    for (const _ of upTo(claimed.remaining)) all.push({ ...common, outcome: "failed", charged: 0 });
  }

  async function settle(key: string) {
    const outcomes = { failed: some(0.15), clicked: some(0.4) };
    if (!all.some((each) => each.key === key)) return;
    await space.settle(key, outcomes);
    for (const send of all.filter((each) => each.key === key && !each.outcome)) {
      const campaign = campaigns.find(({ name }) => name === send.campaign);
      const { per, amount } = campaign.pricing;
      if (outcomes.clicked.includes(send.device)) {
        send.outcome = "clicked";
        if (per === "click" && budgetLeft(campaign, send.timeMs) >= amount) send.charged = amount;
      } else if (outcomes.failed.includes(send.device)) Object.assign(send, { outcome: "failed", charged: 0 });
    }
  }

  async function checkResults() {
    for (const { name } of campaigns) {
      const own = sends().filter(({ campaign }) => campaign === name);
      const devicesOf = (list) => DEVICES.filter((device) => list.some((send) => send.device === device));
      expect(await members({ received: name })).toEqual(devicesOf(own));
      expect(await members({ clicked: name })).toEqual(devicesOf(own.filter(({ outcome }) => outcome === "clicked")));
    }
    const [from, to] = [iso(NOON).slice(0, 10), iso(nowMs).slice(0, 10)];
    const periodOf = {
      "": () => `${from}/${to}`,
      "&step=day": ({ timeMs }) => iso(timeMs).slice(0, 10),
      "&step=hour": ({ timeMs }) => `${iso(timeMs).slice(0, 13)}:00:00+00:00`,
    };
    const counts = (own) => ({
      sends: sum(own, ({ outcome }) => outcome !== "failed"),
      clicks: sum(own, ({ outcome }) => outcome === "clicked"),
    });
    const spent = (own) => sum(own, ({ charged }) => charged);
    const spending = (own) => ({
      ...counts(own),
      failed: own.length - counts(own).sends,
      invalid: 0,
      spent: spent(own),
      unconfirmed: 0,
    });
    for (const [step, period] of Object.entries(periodOf)) {
      const results = await space.ok("GET", `/kpis?from=${from}&to=${to}${step}`);
      const check = (rows, list, names: string[], figures) => {
        const keyOf = (each, period: string) => JSON.stringify([period, ...names.map((name) => each[name])]);
        const wanted = {};
        for (const key of new Set(list.map((each) => keyOf(each, period(each))))) {
          wanted[key] = figures(list.filter((each) => keyOf(each, period(each)) === key));
        }
        const given = rows.filter((row) => row.sends > 0 || row.failed > 0);
        expect(Object.fromEntries(given.map((row) => [keyOf(row, row.period), row]))).toMatchObject(wanted);
        expect(given.length).toBe(Object.keys(wanted).length);
      };
      expect(results.total).toEqual(spending(all));
      check(results.periods, all, [], spending);
      check(results.campaigns, all, ["campaign", "advertiser"], spending);
      check(results.advertisers, all, ["advertiser"], spending);
      check(results.messages, sends(), ["campaign", "message"], counts);
      const earning = sends().filter(({ publisher }) => publisher);
      check(results.publishers, earning, ["publisher"], (own) => ({ ...counts(own), gross: spent(own) }));
      // A publisher's share is rounded down once a day.
      for (const { name } of publishers) {
        const own = earning.filter(({ publisher }) => publisher === name);
        const onDay = (day) => sum(own, (each) => iso(each.timeMs).startsWith(day) && each.charged * each.millionths);
        const days = [...new Set(own.map(periodOf["&step=day"]))];
        const revenue = sum(results.publishers, (row) => row.publisher === name && row.revenue);
        expect(revenue).toBe(sum(days, (day) => Math.floor(onDay(day) / 1e6)));
      }
    }
  }

  for (const step of upTo(100)) {
    nowMs += below(6) * 20 * MINUTE_MS;
    await (random() < 0.7 ? world.at(nowMs) : world.service.runAlarms(nowMs));
    if (step % 5 === 4) await changeSettings();
    if (step % 30 === 15) await world.service.resetObject(...oneOf(["RANGE", `${key}/0`], ["DISPATCHER", key]));
    await reserveAndClaim(`r${step}`);
    await settle(`r${Math.max(0, step - below(3) * below(15))}`);
    if (step % 25 === 24) await checkResults();
  }
  const rules = [
    "heldOut",
    "blocked",
    "maxedOut",
    "resting",
    "quiet",
    "total budget",
    "cancelled",
    "409 ended",
    "409 notStarted",
  ];
  expect(rules.filter((rule) => !seen[rule])).toEqual([]);
});
