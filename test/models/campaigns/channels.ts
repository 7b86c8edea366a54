// The two ways in which a simulated day's messages reach its devices. `world.receive` logs some of a campaign's
// recipients, and gives each one's outcome. Its last argument makes what `click` later gets for a recipient who clicks.
import { inParallel } from "../../harness/load.ts";
import { SUBJECT } from "../push/space.ts";
import { startStandIn } from "../push/stand-in.ts";
import { SECRET, startSender } from "./sender.ts";

const MESSAGE_IDS = ["a", "b"];

export async function viaWebhook(space, world) {
  const sender = await startSender(({ data: { reservation, ...batch } }, response) => {
    if (world.isDown()) return void response.destroy();
    const reply = { sent: [], failed: [], invalid: [] };
    const outcomes = batch.ids.length > 0 ? world.receive(batch, (id) => ({ reservation, id })) : [];
    for (const [at, outcome] of outcomes.entries()) reply[outcome].push(batch.ids[at]);
    return reply;
  });
  return {
    faults: sender.faults,
    stop: sender.stop,
    async subscribe() {},
    fieldsOf: () => ({ messages: MESSAGE_IDS, webhook: { url: sender.url, secret: SECRET, batchSize: 10_000 } }),
    async click(clicks) {
      const due = new Map<string, string[]>();
      for (const { reservation, id } of clicks) due.set(reservation, [...(due.get(reservation) ?? []), id]);
      for (const [key, clicked] of due) await space.ok("POST", `/reservations/${key}/settle`, { clicked });
    },
  };
}

/** Each message is decrypted, and a click follows its link. A message does not say which publisher it earns for. */
export async function viaWebPush(space, world) {
  const STATUS = { sent: 201, failed: 400, invalid: 410 };
  const standIn = await startStandIn((id, { open }) => {
    if (world.isDown()) return { status: 503, headers: { "retry-after": "300" } };
    const { title: campaign, body: message, url } = open();
    return STATUS[world.receive({ campaign, ids: [id], messages: [message] }, () => url)[0]];
  });
  standIn.keeps = false;
  await space.ok("PUT", "/push", { subject: SUBJECT, endpointOrigins: [standIn.origin] });
  const faults = [];
  return {
    faults,
    stop: standIn.stop,
    async subscribe(ids: string[]) {
      const lines = ids.map((id) => JSON.stringify({ id, ...standIn.subscription(id) }));
      faults.push(...(await space.ok("POST", "/subscriptions/import", lines.join("\n"))).errors);
    },
    fieldsOf: (title: string) => ({
      delivery: "webpush",
      messages: MESSAGE_IDS.map((id) => ({ id, content: { title, body: id, url: "https://shop.example/" } })),
    }),
    click: (urls: string[]) =>
      inParallel(
        urls,
        4,
        async (url) => (await fetch(url, { method: "POST" })).ok || faults.push("A click was refused."),
      ),
  };
}
