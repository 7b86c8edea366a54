// Web Push from subscribing to billing. This process plays the push service and the browsers, on loopback.
import { createDecipheriv, createECDH, type ECDH, hkdfSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { formatCount } from "../../client/format.ts";
import type { Client } from "../../client/index.ts";
import { DEMO_SPACE } from "./devices.ts";

const NAME = "demo-web-push";
const SITE = "https://news.demo.example";
const SUBJECT = "mailto:ops@demo.example";
const IMPORTED = 200;
const FROM_PAGES = 5;
const GONE_EVERY = 40;
const PRICE = 2000;
const ZONES = ["Europe/Berlin", "America/New_York", "Asia/Singapore"];
const MESSAGES = [
  { id: "plain", clickRate: 0.08, title: "Our winter sale has begun" },
  { id: "urgent", clickRate: 0.24, title: "Half price until midnight" },
];
const WAIT = { times: 600, stepMs: 100 };
const params = { space: DEMO_SPACE };

/** The browser's side of RFC 8291. */
function decrypt(body: Buffer, pair: ECDH, auth: Buffer): { title: string; url: string } {
  const [salt, senderKey, record] = [body.subarray(0, 16), body.subarray(21, 86), body.subarray(86)];
  const derive = (key: Buffer, salt: Buffer, info: Buffer | string, length: number) =>
    Buffer.from(hkdfSync("sha256", key, salt, info, length));
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), pair.getPublicKey(), senderKey]);
  const material = derive(pair.computeSecret(senderKey), auth, info, 32);
  const key = derive(material, salt, "Content-Encoding: aes128gcm\0", 16);
  const cipher = createDecipheriv("aes-128-gcm", key, derive(material, salt, "Content-Encoding: nonce\0", 12));
  const padded = cipher.setAuthTag(record.subarray(-16)).update(record.subarray(0, -16));
  return JSON.parse(String(padded.subarray(0, -1)));
}

async function subscribeBrowsers(client: Client, subscribers: object[]): Promise<void> {
  const upload = JSON.stringify(subscribers.slice(FROM_PAGES));
  await client.call("POST /v1/spaces/{space}/subscriptions/import", { params, query: { publisher: NAME }, upload });
  for (const subscriber of subscribers.slice(0, FROM_PAGES)) {
    const init = { method: "POST", headers: { origin: SITE }, body: JSON.stringify(subscriber) };
    const reply = await fetch(`${client.url}/v1/spaces/${DEMO_SPACE}/subscriptions`, init);
    if (!reply.ok) throw new Error(`A page of the demo could not subscribe: ${await reply.text()}`);
  }
}

async function sendCampaign(client: Client) {
  const messages = MESSAGES.map(({ id, title }) => {
    return { id, content: { title, body: "This is a demo.", url: `https://shop.demo.example/sale?from=${id}` } };
  });
  const limit = IMPORTED + FROM_PAGES;
  // It has no `delivery`, because the pacer would go on sending after the stand-in has stopped.
  await client.call("PUT /v1/spaces/{space}/campaigns/{name}", {
    params: { ...params, name: NAME },
    body: {
      audience: { subscribed: true },
      dailyBudget: limit * PRICE,
      pricing: { per: "send", amount: PRICE },
      messages,
      advertiser: "Demo Shop",
      totalBudget: 7 * limit * PRICE,
      maxPerDevice: 1,
      holdout: 0.1,
    },
  });
  await client.space(DEMO_SPACE).reserve(NAME, { campaign: NAME, publisher: NAME, limit });
  // Sending again sends nothing more, and tells how far it has got.
  for (let times = 0; times < WAIT.times; times++) {
    if ((await client.space(DEMO_SPACE).send(NAME)).push?.state === "done") return;
    await sleep(WAIT.stepMs);
  }
  throw new Error("The demo's messages were not sent within a minute.");
}

export async function fillPush(client: Client) {
  const browsers = Array.from({ length: IMPORTED + FROM_PAGES }, () => {
    const pair = createECDH("prime256v1");
    return { pair, p256dh: pair.generateKeys("base64url"), auth: randomBytes(16) };
  });
  const received: { body: Buffer; browser: (typeof browsers)[number] }[] = [];
  const server = createServer(async (request, response) => {
    const number = Number(request.url?.slice(1));
    const body = await buffer(request).catch(() => undefined);
    const isGone = !body || !browsers[number] || number % GONE_EVERY === GONE_EVERY - 1;
    if (!isGone) received.push({ body, browser: browsers[number] });
    response.writeHead(isGone ? 410 : 201).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const allow = (endpointOrigins: string[]) =>
    client.call("PUT /v1/spaces/{space}/push", { params, body: { subject: SUBJECT, endpointOrigins } });
  try {
    await allow([origin]);
    await client.call("PUT /v1/spaces/{space}/publishers/{name}", {
      params: { ...params, name: NAME },
      body: {
        audience: { subscribed: NAME },
        origins: [SITE],
        dailyCapacity: 0.25 * IMPORTED * PRICE,
        revenueShare: 0.7,
      },
    });
    const subscribers = browsers.map(({ p256dh, auth }, number) => ({
      subscription: { endpoint: `${origin}/${number}`, keys: { p256dh, auth: auth.toString("base64url") } },
      timeZone: ZONES[number % ZONES.length],
    }));
    await subscribeBrowsers(client, subscribers);
    await sendCampaign(client);
    await allow([]);
  } finally {
    server.close();
    server.closeAllConnections();
  }
  for (const { body, browser } of received) {
    const { title, url } = decrypt(body, browser.pair, browser.auth);
    const { clickRate = 0 } = MESSAGES.find((message) => message.title === title) ?? {};
    if (Math.random() < clickRate) await fetch(url, { method: "POST" });
  }
  const { outcomes } = await client.space(DEMO_SPACE).send(NAME);
  return { subscribed: browsers.length, ...outcomes };
}

export const describePush = ({ subscribed, sent, invalid, clicked }: Awaited<ReturnType<typeof fillPush>>) => [
  `  ${formatCount(subscribed)} of them subscribed to Web Push, through a stand-in for a push service on this machine`,
  `  The campaign ${NAME} sent ${sent} encrypted messages, refunded ${invalid} that were gone, and got ${clicked} clicks`,
  `  For its A/B test, its advertiser's invoice and its publisher's share: edgetally results --space ${DEMO_SPACE}`,
];
