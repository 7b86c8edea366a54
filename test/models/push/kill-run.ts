// Sends by Web Push through `kill -9`s, to push services that are slow, throttle and drop connections.
import { strict as assert } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { PUSHES_PER_COMMIT, SENDER_CONNECTIONS, SENDERS_PER_SPACE } from "../../../src/platform/limits/push.ts";
import { seededRandom } from "../../harness/random.ts";
import type { Service } from "../../harness/service.ts";
import { namesOf, newPushSpace, PRICE } from "./space.ts";
import { startStandIn } from "./stand-in.ts";

export async function runKills(service: Service, { kills, perKill, seed }) {
  const random = seededRandom(seed);
  const counts = { throttled: 0, dropped: 0, gone: 0 };
  const gone = new Set<string>();
  const answer = async (name: string) => {
    await sleep(random() < 0.01 ? 500 : 40 * random());
    const draw = random();
    if (name.endsWith("77")) gone.add(name);
    if (gone.has(name)) return 410;
    if (draw < 0.01) counts.throttled++;
    else if (draw < 0.02) counts.dropped++;
    return draw < 0.01 ? { status: 429, headers: { "retry-after": "1" } } : draw < 0.02 ? "drop" : 201;
  };
  const standIns = [await startStandIn(answer), await startStandIn(answer)];
  const requests = () => standIns[0].requests + standIns[1].requests;
  try {
    const space = await newPushSpace(
      service,
      standIns.map(({ origin }) => origin),
    );
    for (const [at, standIn] of standIns.entries())
      await space.subscribe(standIn, namesOf(`s${at}-`, (kills * perKill) / 2));
    const keys = namesOf("r", kills);
    for (const key of keys) {
      await space.ok("PUT", `/reservations/${key}`, { campaign: "sale", limit: perKill });
      // The kill comes while messages are going out, at any point of this reservation or of an earlier one.
      const killAt = requests() + 1 + random() * perKill * 0.8;
      await space.ok("POST", `/reservations/${key}/send`);
      while (requests() < killAt) await sleep(2);
      await service.restart();
      if (random() < 0.5) await space.ok("POST", `/reservations/${key}/send`);
    }
    const total = { reserved: 0, sent: 0, failed: 0, invalid: 0, unconfirmed: 0 };
    for (const key of keys) {
      const { outcomes, push } = await space.sent(key, 200);
      for (const name in total) total[name] += outcomes[name] ?? push[name];
    }
    const names = standIns.flatMap((standIn) => standIn.names());
    const [delivered, twice] = [new Set(names).size, names.length - new Set(names).size];
    const lost = total.sent - delivered;
    assert.equal(twice, 0, "Someone got two messages.");
    assert.equal(total.reserved, kills * perKill);
    assert.equal(total.sent + total.invalid, total.reserved, "Someone has no outcome, or has failed.");
    assert.ok(total.invalid <= gone.size && lost >= 0 && lost <= total.unconfirmed, "A confirmed outcome is untrue.");
    assert.ok(lost <= 3 * kills * SENDERS_PER_SPACE * (PUSHES_PER_COMMIT + SENDER_CONNECTIONS), "Too many were lost.");
    assert.equal((await space.ok("GET", "/kpis")).campaigns[0].spent, total.sent * PRICE);
    return { kills, ...total, ...counts, gone: gone.size, delivered, lost, twice };
  } finally {
    for (const standIn of standIns) await standIn.stop();
  }
}
