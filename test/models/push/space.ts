import { setTimeout as sleep } from "node:timers/promises";
import type { Service } from "../../harness/service.ts";
import { newSpace } from "../campaigns/space.ts";
import { tableOf } from "./browsers.ts";

const PATIENCE_MS = 600_000;
export const SUBJECT = "mailto:ops@push.example";
export const PRICE = 1000;
export const MESSAGES = ["a", "b"].map((id) => {
  return {
    id,
    content: { title: `Sale ${id} – 50% "off"`, body: "Today only", url: `https://shop.example/${id}?x=1&y=é` },
  };
});
export const CAMPAIGN = {
  audience: { all: true },
  dailyBudget: 1e12,
  pricing: { per: "send", amount: PRICE },
  messages: MESSAGES,
};

/** A space with text IDs that may push to these origins, and has the campaign `sale`. */
export async function newPushSpace(service: Service, endpointOrigins: string[], settings = {}) {
  const space = await newSpace(service, { idFormat: "text", capacity: 10_000_000, ...settings });
  const { publicKey } = await space.ok("PUT", "/push", { subject: SUBJECT, endpointOrigins });
  await space.ok("PUT", "/policy", { restSeconds: 3600 });
  await space.ok("PUT", "/campaigns/sale", CAMPAIGN);
  /** Waits for a reservation's push to end, and gives the reservation. */
  async function sent(key: string, stepMs = 20) {
    for (const endMs = Date.now() + PATIENCE_MS; Date.now() < endMs; await sleep(stepMs)) {
      const reservation = await space.ok("GET", `/reservations/${key}`);
      if (reservation.push.state === "done") return reservation;
    }
    throw new Error(`The push of ${key} did not end. ${service.output.at(-1)}`);
  }
  return {
    ...space,
    publicKey,
    sent,
    /** Each device's ID is its browser's name. */
    async subscribe(standIn, names: (string | number)[]) {
      for (let first = 0; first < names.length; first += 50_000) {
        const rows = names.slice(first, first + 50_000).map((id) => ({ id, ...standIn.subscription(id) }));
        const { errors } = await space.ok("POST", "/subscriptions/import", tableOf(rows));
        if (errors.length > 0) throw new Error(JSON.stringify(errors[0]));
      }
    },
    async send(key: string, request = {}) {
      await space.ok("PUT", `/reservations/${key}`, { campaign: "sale", limit: 10_000_000, ...request });
      await space.ok("POST", `/reservations/${key}/send`);
      return sent(key);
    },
  };
}

export const namesOf = (prefix: string, count: number) => Array.from({ length: count }, (_, n) => prefix + n);
