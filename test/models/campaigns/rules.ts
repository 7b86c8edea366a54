// Gives a made-up market every rule of campaigns and publishers, and checks a day's log against them and the results.
import { HOUR_MS } from "../../../src/platform/units.ts";
import type { LoggedBatch } from "./audit.ts";
import { POLICY, traitsOf } from "./market.ts";

/** By region, with their hours ahead of UTC in January. Those of the first have no property, and so the space's zone. */
const ZONES = [
  [null, 8],
  ["Asia/Tokyo", 9],
  ["Asia/Kolkata", 5.5],
  ["Europe/London", 0],
] as const;

const zoneOf = (market, device: number) => ZONES[traitsOf(market.segmentOf[device]).region % ZONES.length];

/** Adds `rules` to each campaign and publisher. */
export function addRules(market, midnightMs: number): void {
  const at = (hour: number) => new Date(midnightMs + hour * HOUR_MS).toISOString();
  market.hasRules = true;
  for (const [n, campaign] of market.campaigns.entries()) {
    const own = [
      { holdout: 0.1 },
      { maxPerDevice: 1 },
      { totalBudget: Math.floor(campaign.dailyBudget / 2) },
      { startsAt: at(15), endsAt: at(21.5) },
    ];
    campaign.rules = { advertiser: `Brand ${n % 3}`, endsAt: at(24), ...own[n % 5] };
  }
  for (const [n, publisher] of market.publishers.entries()) {
    publisher.rules = [{}, { revenueShare: 0.7 }, { restSeconds: 6 * 3600 }, { blockedAdvertisers: ["Brand 0"] }][
      n % 4
    ];
  }
}

export async function loadZones(space, market, idOf: (device: number) => string): Promise<void> {
  for (const zone of ZONES.slice(1)) {
    const ids = [...market.segmentOf.keys()].filter((device) => zoneOf(market, device) === zone).map(idOf);
    while (ids.length > 0)
      await space.ok("POST", "/activity", { ids: ids.splice(0, 100_000), properties: { timeZone: zone[0] } });
  }
  await space.ok("PATCH", "/policy", { quietHours: { ...POLICY.quietHours, local: true } });
}

/** The faults in the log, each with how often it occurs. `heldOut` has the devices that each campaign holds out. */
export function auditRules(market, log: LoggedBatch[], heldOut: Map<string, Set<number>>, results) {
  const faults = new Map<string, number>();
  const check = (holds: boolean, fault: string) => holds || faults.set(fault, (faults.get(fault) ?? 0) + 1);
  const publishers = market.publishers.map(({ devices, rules }) => ({ ...rules, devices: new Set(devices) }));
  const binding = publishers.filter(({ restSeconds, blockedAdvertisers }) => restSeconds || blockedAdvertisers);
  const lastSentMs = new Map<number, number>();
  const counted = new Map<string, number>();
  const count = (key: string) => counted.set(key, (counted.get(key) ?? 0) + 1).get(key);

  for (const { campaign, timeMs, handedOut, messages, publishers, failed, invalid } of log) {
    const { advertiser, startsAt, endsAt, maxPerDevice } =
      market.campaigns.find(({ name }) => name === campaign).rules ?? {};
    check(!(timeMs < Date.parse(startsAt) || timeMs >= Date.parse(endsAt)), "sent before its start or after its end");
    for (const [at, device] of handedOut.entries()) {
      const clock = new Date(timeMs + zoneOf(market, device)[1] * HOUR_MS).toISOString().slice(11, 16);
      check(
        !market.hasRules || (clock >= POLICY.quietHours.to && clock < POLICY.quietHours.from),
        "sent in local quiet hours",
      );
      check(!heldOut.get(campaign)?.has(device), "sent to the holdout");
      for (const { restSeconds = 0, blockedAdvertisers } of binding.filter(({ devices }) => devices.has(device))) {
        check(timeMs - (lastSentMs.get(device) ?? 0) >= restSeconds * 1000, "broken publisher's rest");
        check(!blockedAdvertisers?.includes(advertiser), "blocked advertiser");
      }
      if (failed.has(device) || invalid.has(device)) continue;
      lastSentMs.set(device, timeMs);
      if (maxPerDevice) check(count(`${campaign} ${device}`) <= maxPerDevice, "broken maxPerDevice");
      const hour = Math.floor(timeMs / HOUR_MS);
      const names = {
        periods: "",
        campaigns: campaign,
        messages: `${campaign} ${messages[at]}`,
        advertisers: advertiser ?? null,
        publishers: publishers[at],
      };
      for (const table in names) count(`${table} ${hour} ${names[table]}`);
    }
  }

  const nameOf = {
    periods: () => "",
    campaigns: (row) => row.campaign,
    messages: (row) => `${row.campaign} ${row.message}`,
    advertisers: (row) => row.advertiser,
    publishers: (row) => row.publisher,
  };
  const logged = (figure) => log.reduce((sum, batch) => sum + figure(batch), 0);
  const sends = logged(({ handedOut, failed, invalid }) => handedOut.length - failed.size - invalid.size);
  for (const table in nameOf) {
    const sum = (figure: string) => results[table].reduce((all, row) => all + row[figure], 0);
    for (const row of results[table]) {
      const key = `${table} ${Date.parse(row.period) / HOUR_MS} ${nameOf[table](row)}`;
      check(row.sends === (counted.get(key) ?? 0), `an hour of the ${table} differs from the log`);
    }
    check(
      sum("sends") === sends && sum("clicks") === logged(({ clicks }) => clicks),
      `the ${table} do not add up to the log`,
    );
    if (table !== "messages")
      check(
        sum(table === "publishers" ? "gross" : "spent") === results.spent,
        `the ${table} do not add up to the ledgers`,
      );
  }
  for (const { name, rules: { revenueShare = 1 } = {} } of market.publishers) {
    const sum = (figure: string) =>
      results.publishers.reduce((all, row) => all + (row.publisher === name ? row[figure] : 0), 0);
    check(sum("revenue") === Math.floor((sum("gross") * Math.round(100 * revenueShare)) / 100), "wrong revenue share");
  }
  return Object.fromEntries(faults);
}
