// npx tsx scripts/checks/push-capacity.ts [--per-day 30000000] [--campaigns 40] [--latency-ms 100]
// One tick of a day, in real time, to a stand-in that takes a while to answer. It reports whether the tick's messages left
// in time on six connections a Sender, and what a month of such ticks would cost. It exits with 1 if they did not.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { SENDER_CONNECTIONS, SENDERS_PER_SPACE } from "../../src/platform/limits/push.ts";
import { DELIVERY_MS } from "../../src/spaces/dispatcher/pacing.ts";
import { senderOfOffset } from "../../src/spaces/sender/subscription-store.ts";
import { seconds } from "../../test/harness/load.ts";
import { Service } from "../../test/harness/service.ts";
import { namesOf, newPushSpace } from "../../test/models/push/space.ts";
import { startStandIn } from "../../test/models/push/stand-in.ts";
import { printTable } from "../bench/bench.ts";
import { dollarsFor, type PRICES } from "./cost/prices.ts";

/** From 08:00 to 22:00. */
const TICKS_A_DAY = 14 * 12;
const DAYS = 30;
const OBJECT_GB = 0.128;
const CLICK_RATE = 0.02;
const CLICKS_TRIED = 100;

const number = (value: string) => ({ type: "string", default: value }) as const;
const { values } = parseArgs({
  options: { "per-day": number("30000000"), campaigns: number("40"), "latency-ms": number("100") },
});
const [perDay, campaigns, latencyMs] = [values["per-day"], values.campaigns, values["latency-ms"]].map(Number);
const limit = Math.ceil(perDay / TICKS_A_DAY / campaigns);
const sum = (counts: Record<string, number>) => Object.values(counts).reduce((all, count) => all + count, 0);

const senderOf = new Map<string, number>();
const open = Array(SENDERS_PER_SPACE).fill(0);
let mostOpen = 0;
const standIn = await startStandIn(async (name) => {
  mostOpen = Math.max(mostOpen, ++open[senderOf.get(name)]);
  await sleep(latencyMs);
  open[senderOf.get(name)]--;
  standIn.keeps = standIn.taken.length < CLICKS_TRIED;
  return 201;
});
const service = await Service.start();

/** How long some work takes, and the rows that it writes and the calls that it makes to objects. */
async function measure(work: () => Promise<unknown>) {
  const before = await service.counts();
  const taken = await seconds(work);
  const after = await service.counts();
  const calls = ({ calls }) => sum({ ...calls, "DISPATCHER.getReservation": 0 });
  return { taken, rows: sum(after.rowsWritten) - sum(before.rowsWritten), calls: calls(after) - calls(before) };
}

try {
  const space = await newPushSpace(service, [standIn.origin]);
  const names = namesOf("u", limit * campaigns);
  await space.subscribe(standIn, names);
  for (let first = 0; first < names.length; first += 100_000) {
    const { offsets } = await space.ok("POST", "/ids/lookup", { ids: names.slice(first, first + 100_000) });
    for (const [at, offset] of offsets.entries()) senderOf.set(names[first + at], senderOfOffset(offset));
  }
  const keys = namesOf("r", campaigns);
  let sent = 0;
  const tick = await measure(async () => {
    for (const key of keys) await space.ok("PUT", `/reservations/${key}`, { campaign: "sale", limit });
    for (const key of keys) await space.ok("POST", `/reservations/${key}/send`);
    for (const key of keys) sent += (await space.sent(key, 200)).outcomes.sent;
  });
  const clicks = await measure(async () => {
    for (const { open } of standIn.taken) await fetch(open().url, { method: "POST" });
  });
  printTable([
    {
      Messages: String(sent),
      Seconds: tick.taken,
      "Seconds allowed": DELIVERY_MS / 1000,
      "Messages/s": sent / tick.taken,
      "Most connections of a Sender": mostOpen,
    },
  ]);

  const [ticks, clicked] = [TICKS_A_DAY * DAYS, perDay * DAYS * CLICK_RATE];
  const monthly = (figure: "rows" | "calls") =>
    tick[figure] * ticks + (clicks[figure] / standIn.taken.length) * clicked;
  // Every Sender is taken to be busy for the whole of each tick's sending, and the Dispatcher and a Range all day.
  const objectSeconds = SENDERS_PER_SPACE * tick.taken * ticks + 2 * 86_400 * DAYS;
  const used: Partial<Record<keyof typeof PRICES, number>> = {
    "Worker requests": clicked,
    "Worker CPU, ms (assumed)": clicked,
    "Object requests": monthly("calls"),
    "Object duration, GB-s (assumed)": objectSeconds * OBJECT_GB,
    "Rows written": monthly("rows"),
  };
  const rows = Object.entries(used).map(([Item, use]) => ({ Item, "A month": use, Dollars: dollarsFor(Item, use) }));
  printTable([...rows, { Item: "Total", Dollars: rows.reduce((all, { Dollars }) => all + Dollars, 0) }]);
  const holds = sent === names.length && tick.taken * 1000 < DELIVERY_MS && mostOpen <= SENDER_CONNECTIONS;
  process.exitCode = holds ? 0 : 1;
} finally {
  await standIn.stop();
  await service.stop();
}
