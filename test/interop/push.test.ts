// Chromium runs the page's script and the service worker. It cannot be pointed at another push service, so the page's
// PushManager is replaced by one that gives the stand-in's endpoints, and DevTools hands the worker each decrypted message.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { launchBrowser, openPage } from "../harness/browser.ts";
import { serviceForFile } from "../harness/hooks.ts";
import { MESSAGES, newPushSpace } from "../models/push/space.ts";
import { startStandIn } from "../models/push/stand-in.ts";

const service = serviceForFile({ harness: false });

const fakePushManager = (subscriptions: object[]) => `{
  const subscriptions = ${JSON.stringify(subscriptions)};
  const state = self.localStorage ?? { made: 2 };
  const current = async () => state.held ? { toJSON: () => JSON.parse(state.held), unsubscribe: async () => delete state.held } : null;
  PushManager.prototype.getSubscription = current;
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    state.serverKey = [...applicationServerKey].join();
    state.made = Number(state.made ?? 0) + 1;
    state.held = JSON.stringify(subscriptions[state.made - 1]);
    return current();
  };
}`;

test("with two lines, a site subscribes, shows a message, reports its click, renews and unsubscribes", async () => {
  const standIn = await startStandIn();
  const space = await newPushSpace(service, [standIn.origin]);
  const scripts = `${service.url}/push/${space.name}`;
  const site = createServer(({ url }, response) => {
    const isWorker = url === "/sw.js";
    response.setHeader("content-type", isWorker ? "text/javascript" : "text/html");
    response.end(isWorker ? `importScripts("${scripts}/sw.js");` : `<script src="${scripts}/sdk.js"></script>`);
  }).listen(0, "127.0.0.1");
  await once(site, "listening");
  const origin = `http://127.0.0.1:${site.address().port}`;
  const browser = await launchBrowser();
  onTestFinished(async () => {
    await browser.close();
    await standIn.stop();
    site.close();
  });
  const { page } = await openPage(browser, "about:blank", { permissions: ["notifications"], timezoneId: "Asia/Tokyo" });
  const fake = fakePushManager(["first", "second", "third"].map(standIn.subscription));
  await page.addInitScript(fake);
  const visit = () => page.goto(origin).then(() => page.evaluate("edgetally.ready"));
  const members = async (audience) => (await space.ok("POST", "/members", { audience })).ids;

  await expect(visit()).rejects.toThrow("is not among the origins");
  await space.ok("PUT", "/publishers/news", { audience: { subscribed: "news" }, dailyCapacity: 1, origins: [origin] });
  const id = await visit();
  expect(await members({ and: [{ subscribed: "news" }, { property: { timeZone: "Asia/Tokyo" } }] })).toEqual([id]);
  expect(await page.evaluate("localStorage.serverKey")).toBe([...Buffer.from(space.publicKey, "base64url")].join());

  // The browser renews its subscription between two visits, and then again while no page is open.
  await page.evaluate("delete localStorage.held");
  expect(await visit()).toBe(id);
  const [worker] = page.context().serviceWorkers();
  await worker.evaluate(fake);
  // Only the browser's own events may be extended.
  await worker.evaluate("ExtendableEvent.prototype.waitUntil = (work) => void (self.work = work); 0");
  await worker.evaluate(`dispatchEvent(new ExtendableEvent("pushsubscriptionchange")); work`);
  expect(await members({ all: true })).toEqual([id]);

  await space.send("r");
  expect(standIn.names()).toEqual(["third"]);
  const devTools = await page.context().newCDPSession(page);
  const registered = once(devTools, "ServiceWorker.workerRegistrationUpdated");
  await devTools.send("ServiceWorker.enable");
  const [{ registrations }] = await registered;
  const data = JSON.stringify(standIn.taken[0].open());
  await devTools.send("ServiceWorker.deliverPushMessage", {
    origin,
    registrationId: registrations[0].registrationId,
    data,
  });
  const shown = () =>
    worker.evaluate(
      "self.work?.then(() => registration.getNotifications()).then((all) => all.map(({ title }) => title))",
    );
  await expect.poll(shown, { timeout: 10_000 }).toHaveLength(1);
  const [title] = await shown();

  const opened = await worker.evaluate(`(async () => {
    let opened;
    clients.openWindow = async (url) => void (opened = url);
    const [notification] = await registration.getNotifications();
    dispatchEvent(new NotificationEvent("notificationclick", { notification }));
    return work.then(() => opened);
  })()`);
  expect(MESSAGES.map(({ content }) => [content.title, content.url])).toContainEqual([title, opened]);
  expect((await space.ok("GET", "/reservations/r")).outcomes.clicked).toBe(1);

  await page.evaluate("edgetally.unsubscribe()");
  expect([await visit(), await members({ subscribed: true })]).toEqual([null, []]);
});
