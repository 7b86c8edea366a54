import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/platform/units.ts";
import { seededRandom } from "../../harness/random.ts";
import type { Service } from "../../harness/service.ts";
import { audit, type LoggedBatch } from "./audit.ts";
import { viaWebhook, viaWebPush } from "./channels.ts";
import { makeMarket, mostSpendable, POLICY, TRAITS, traitsOf } from "./market.ts";
import { addRules, auditRules, loadZones } from "./rules.ts";
import { newSpace } from "./space.ts";

const DAY = "2027-01-04";
const MIDNIGHT_MS = Date.parse(`${DAY}T00:00:00+08:00`);
const STEP_MS = 5 * MINUTE_MS;
const OUTAGE = { fromMs: MIDNIGHT_MS + 13 * HOUR_MS, toMs: MIDNIGHT_MS + 13.5 * HOUR_MS };
const SHARES = { optedOut: 0.01, invalid: 0.003, failing: 0.01 };
const MEAN_CLICK_DELAY_MS = 15 * MINUTE_MS;

const idOf = (device: number) => `d${device.toString(16).padStart(31, "0")}`;
const deviceOf = (id: string) => Number.parseInt(id.slice(1), 16);

async function loadMarket(space, market, optedOut: Set<number>, sender): Promise<void> {
  const devices = [...market.segmentOf.keys()];
  const offsets: number[] = [];
  for (let first = 0; first < devices.length; first += 100_000) {
    const ids = devices.slice(first, first + 100_000).map(idOf);
    for (const offset of (await space.ok("POST", "/ids/resolve", { ids })).offsets) offsets.push(offset);
    await sender.subscribe(ids);
    await space.ok("POST", "/opt-outs/add", { ids: ids.filter((id) => optedOut.has(deviceOf(id))) });
  }
  const putSet = (name: string, members: number[]) =>
    space.putSet(
      name,
      members.map((device) => offsets[device]),
    );
  for (const [trait, values] of Object.entries(TRAITS)) {
    const members = Array.from({ length: values }, (): number[] => []);
    for (const device of devices) members[traitsOf(market.segmentOf[device])[trait]].push(device);
    for (const [value, own] of members.entries()) await putSet(trait + value, own);
  }
  await space.ok("PUT", "/policy", POLICY);
  if (market.hasRules) await loadZones(space, market, idOf);
  for (const { name, devices, dailyCapacity, rules } of market.publishers) {
    await putSet(name, devices);
    await space.ok("PUT", `/publishers/${name}`, { audience: { set: name }, dailyCapacity, ...rules });
  }
  for (const { name, audience, dailyBudget, pricing, rules } of market.campaigns) {
    await space.ok("PUT", `/campaigns/${name}`, {
      audience,
      dailyBudget,
      pricing,
      ...rules,
      ...sender.fieldsOf(name),
    });
  }
}

/** Drives the service through one day on a frozen clock, with a sender that fails a little and is down for half an hour. */
export async function simulateDay(service: Service, { seed, rules = false, webPush = false, fromHour = 0, ...sizes }) {
  const random = seededRandom(seed);
  const market = makeMarket(sizes, random);
  if (rules) addRules(market, MIDNIGHT_MS);
  const someDevices = (share: number) => new Set([...market.segmentOf.keys()].filter(() => random() < share));
  const [optedOut, invalid] = [someDevices(SHARES.optedOut), someDevices(SHARES.invalid)];
  const log: LoggedBatch[] = [];
  let waitingClicks: { dueMs: number; click: unknown; batch: LoggedBatch }[] = [];
  let nowMs = MIDNIGHT_MS + fromHour * HOUR_MS;

  function receive({ campaign, ids, messages, publishers }, clickOf: (id: string) => unknown): string[] {
    const localTime = new Date(nowMs - MIDNIGHT_MS).toISOString().slice(11, 16);
    const handedOut = ids.map(deviceOf);
    const batch = {
      timeMs: nowMs,
      localTime,
      campaign,
      handedOut,
      messages,
      publishers,
      failed: new Set(),
      invalid: new Set(),
      clicks: 0,
    };
    const { clickRate } = market.campaigns.find(({ name }) => name === campaign);
    log.push(batch);
    return ids.map((id, at) => {
      const outcome = invalid.has(handedOut[at]) ? "invalid" : random() < SHARES.failing ? "failed" : "sent";
      if (outcome !== "sent") batch[outcome].add(handedOut[at]);
      else if (random() < clickRate) {
        waitingClicks.push({ dueMs: nowMs - MEAN_CLICK_DELAY_MS * Math.log(1 - random()), click: clickOf(id), batch });
      }
      return outcome;
    });
  }

  await service.setClock(nowMs, { frozen: true });
  const space = await newSpace(service, { idFormat: "device", timeZone: "Asia/Singapore", capacity: 50_000_000 });
  const isDown = () => nowMs >= OUTAGE.fromMs && nowMs < OUTAGE.toMs;
  const sender = await (webPush ? viaWebPush : viaWebhook)(space, { receive, isDown });
  try {
    await loadMarket(space, market, optedOut, sender);
    for (; nowMs <= MIDNIGHT_MS + DAY_MS + HOUR_MS; nowMs += STEP_MS) {
      await service.runAlarms(nowMs);
      // The sender reports clicks every quarter of an hour.
      if (nowMs % (15 * MINUTE_MS) > 0) continue;
      const due = waitingClicks.filter(({ dueMs }) => dueMs <= nowMs);
      waitingClicks = waitingClicks.filter(({ dueMs }) => dueMs > nowMs);
      for (const { batch } of due) batch.clicks++;
      await sender.click(due.map(({ click }) => click));
    }
    if (sender.faults.length > 0) throw sender.faults[0];
    const kpis = await space.ok("GET", `/kpis?day=${DAY}`);
    const spendable = mostSpendable(market, (device) => !optedOut.has(device) && !invalid.has(device));
    const heldOut = new Map();
    for (const { name } of market.campaigns.filter(({ rules }) => rules?.holdout)) {
      const devices = heldOut.set(name, new Set()).get(name);
      for (let cursor: string | null | undefined; cursor !== null; ) {
        const page = await space.ok("POST", "/members", { audience: { holdout: name }, cursor });
        for (const id of page.ids) devices.add(deviceOf(id));
        cursor = page.cursor;
      }
    }
    const results = { ...(await space.ok("GET", `/kpis?day=${DAY}&step=hour`)), spent: kpis.spend.spent };
    const audited = audit(market, optedOut, log, kpis);
    // That audit needs each send's publisher.
    if (!webPush) Object.assign(audited.faults, auditRules(market, log, heldOut, results));
    return { market, kpis, log, spendable, ...audited };
  } finally {
    await sender.stop();
  }
}
