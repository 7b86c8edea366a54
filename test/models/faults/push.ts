// Web Push among the faults, in a space of its own. The stand-in's log says who really got what.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Service } from "../../harness/service.ts";
import { tableOf } from "../push/browsers.ts";
import { CAMPAIGN, namesOf, PRICE, SUBJECT } from "../push/space.ts";
import { startStandIn } from "../push/stand-in.ts";
import type { Turn } from "./actions.ts";

const SPACE = "/v1/spaces/web";
/** More than a Sender records at a time, and more than one block holds. */
const DEVICES = 40;
const POLLS = 1000;

export class PushModel {
  /** For each reservation, the endpoints that may get its message. */
  readonly #reservations = new Map<string, { endpoints: Set<string>; isCancelled: boolean }>();
  #standIn;
  #spaceKey = "";

  async open(service: Service): Promise<void> {
    this.#standIn = await startStandIn((name) => (name.endsWith("-7") ? 410 : name.endsWith("-8") ? "drop" : 201));
    this.#spaceKey = (await service.ok("PUT", SPACE, { idFormat: "text", capacity: 1_000_000 })).key;
    await service.ok("PUT", `${SPACE}/push`, { subject: SUBJECT, endpointOrigins: [this.#standIn.origin] });
    await service.ok("PUT", `${SPACE}/campaigns/sale`, { ...CAMPAIGN, restSeconds: 86_400 });
  }

  stop = () => this.#standIn?.stop();

  /** Of some new subscribers one renews and one leaves. Their push may be cancelled, and is not waited for. */
  async act({ send, random, serial }: Turn): Promise<void> {
    const [key, { subscription }] = [`p${serial}`, this.#standIn];
    const ids = namesOf(`${key}-`, DEVICES);
    const table = tableOf(ids.map((id) => ({ id, ...subscription(id) })));
    assert.deepEqual((await send("POST", `${SPACE}/subscriptions/import`, table)).errors, []);
    const renewal = { subscription: subscription(`${key}-new`), replaces: subscription(ids[0]) };
    assert.equal((await send("POST", `${SPACE}/subscriptions`, renewal)).id, ids[0]);
    await send("POST", `${SPACE}/subscriptions/remove`, { id: ids[1] });
    await send("POST", `${SPACE}/sets/${key}/add`, { ids });

    const path = `${SPACE}/reservations/${key}`;
    const audience = { and: [{ set: key }, { subscribed: true }] };
    assert.equal((await send("PUT", path, { campaign: "sale", audience, limit: DEVICES })).count, DEVICES - 1);
    const isCancelled = random() < 0.3;
    this.#reservations.set(key, { endpoints: new Set([`${key}-new`, ...ids.slice(2)]), isCancelled });
    await send("POST", `${path}/send`);
    if (isCancelled) await send("DELETE", path);
  }

  /** Waits for every push to end. Returns how many messages arrived, and how many were lost. */
  async check(service: Service) {
    const total = { sends: 0, unconfirmed: 0 };
    for (const [key, { endpoints, isCancelled }] of this.#reservations) {
      const { outcomes, push } = await this.#ended(service, key);
      const arrived = this.#standIn.names().filter((name) => name.startsWith(`${key}-`));
      for (const name of arrived) assert.ok(endpoints.has(name), `${name} was no longer subscribed`);
      assert.equal(new Set(arrived).size, arrived.length, `Someone in ${key} got two messages`);
      const lost = outcomes.sent - arrived.length;
      assert.ok(lost >= 0 && lost <= push.unconfirmed, `${key} has a confirmed outcome that is untrue`);
      assert.equal(outcomes.sent + outcomes.invalid + (isCancelled ? outcomes.failed : 0), endpoints.size);
      total.sends += outcomes.sent;
      total.unconfirmed += push.unconfirmed;
    }
    for (const step of ["day", "hour"]) {
      const { sends, unconfirmed, spent } = (await service.ok("GET", `${SPACE}/kpis?from=-1d&step=${step}`)).total;
      assert.deepEqual({ sends, unconfirmed, spent }, { ...total, spent: total.sends * PRICE });
    }
    return { arrived: this.#standIn.taken.length, lost: total.sends - this.#standIn.taken.length };
  }

  async #ended(service: Service, key: string) {
    for (let polls = 0; polls < POLLS; polls++) {
      const reservation = await service.ok("GET", `${SPACE}/reservations/${key}`);
      if (reservation.push.state === "done") return reservation;
      // The alarm would take an interrupted push up only seconds later.
      await service.callObject("DISPATCHER", this.#spaceKey, "testAlarm");
      await sleep(20);
    }
    assert.fail(`The push of ${key} did not end`);
  }
}
