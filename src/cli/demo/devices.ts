// Ten weeks of a made-up app's devices, and today's campaigns to them.
import { randomUUID } from "node:crypto";
import type { Client } from "../../client/index.ts";
import { DAY_MS } from "../../platform/units.ts";

export const DEMO_SPACE = "synthetic-demo";

const DAYS = 70;
const MILLIONTHS = 1_000_000;
const params = { space: DEMO_SPACE };

/** `pace` is how the day is going, against spending the budget evenly. */
const CAMPAIGNS = [
  { name: "demo-flash-sale", set: "shoppers", sends: 3500, price: 0.04, pace: 1 },
  { name: "demo-morning-brief", set: "news-readers", sends: 5000, price: 0.02, pace: 0.98 },
  { name: "demo-new-levels", set: "gamers", sends: 2500, price: 0.03, pace: 0.6 },
];

/** Each is done by this share of those who did the one before on that day. */
const EVENTS = { view_item: 0.5, add_to_cart: 0.25, purchase: 0.3 };
const EVENT_DAYS = 14;

const some = (ids: string[], share: number) => ids.filter(() => Math.random() < share);

export async function fillDevices(client: Client, nowMs: number): Promise<string[]> {
  await client.call("PUT /v1/spaces/{space}", { params, body: { capacity: 1_000_000 } });
  const space = client.space(DEMO_SPACE);
  const rows = ["id,time,event"];
  const devices: { id: string; firstDay: number; loyalty: number }[] = [];
  for (let day = 0; day < DAYS; day++) {
    const date = new Date(nowMs - (DAYS - 1 - day) * DAY_MS);
    const weekend = date.getUTCDay() % 6 === 0 ? 1.2 : 1;
    const launch = day >= 44 ? 420 * Math.exp((44 - day) / 3) : 0;
    const installs = (90 + 1.5 * day + launch) * weekend * (0.9 + Math.random() / 5);
    for (let count = 0; count < installs; count++)
      devices.push({ id: randomUUID(), firstDay: day, loyalty: Math.random() ** 1.5 });
    const active = devices.filter(({ firstDay, loyalty }) => {
      return firstDay === day || Math.random() < weekend * 1.6 * loyalty * (1 + day - firstDay) ** -(0.9 - loyalty / 2);
    });
    const time = date.toISOString().slice(0, 10);
    let ids = active.map(({ id }) => id);
    await space.markActive(ids, { time });
    for (const [event, share] of day >= DAYS - EVENT_DAYS ? Object.entries(EVENTS) : []) {
      ids = some(ids, share);
      rows.push(...ids.map((id) => `${id},${time},${event}`));
    }
  }
  await space.importEvents(rows.join("\n"));
  const platformOf = (loyalty: number) => (Math.random() < 0.15 ? "web" : Math.random() < loyalty ? "ios" : "android");
  const byPlatform: Record<string, string[]> = { android: [], ios: [], web: [] };
  for (const device of devices) byPlatform[platformOf(device.loyalty)].push(device.id);
  for (const [platform, ids] of Object.entries(byPlatform)) await space.setProperties(ids, { platform });
  return devices.map(({ id }) => id);
}

export async function fillCampaigns(client: Client, ids: string[], nowMs: number): Promise<void> {
  const space = client.space(DEMO_SPACE);
  const dayShare = Math.max(0.05, (nowMs % DAY_MS) / DAY_MS);
  await client.call("PUT /v1/spaces/{space}/policy", { params, body: { restSeconds: 4 * 3600 } });
  await space.changeOptOuts("add", some(ids, 0.05));
  for (const { name, set, sends, price, pace } of CAMPAIGNS) {
    const [audience, amount, publisher] = [{ set }, price * MILLIONTHS, `demo-${set}`];
    await space.changeSet(set, "add", some(ids, 0.6));
    await client.call("PUT /v1/spaces/{space}/campaigns/{name}", {
      params: { ...params, name },
      body: {
        audience,
        dailyBudget: sends * amount,
        pricing: { per: "send", amount },
        messages: [{ id: "a" }, { id: "b" }],
      },
    });
    await client.call("PUT /v1/spaces/{space}/publishers/{name}", {
      params: { ...params, name: publisher },
      body: { audience, dailyCapacity: Math.round(0.4 * sends * amount) },
    });
    await space.reserve(name, { campaign: name, publisher, limit: Math.ceil(sends * pace * dayShare) });
    for await (const { ids: recipients } of space.claim(name)) {
      const lost = Math.floor(recipients.length / 100);
      const [failed, invalid, sent] = [
        recipients.slice(0, lost),
        recipients.slice(lost, 2 * lost),
        recipients.slice(2 * lost),
      ];
      await space.settle(name, { sent, failed, invalid, clicked: some(sent, 0.06) });
    }
  }
}
