// The scripts that run on a publisher's site. Each is served after the shared part, inside a function of `config`.

/** The last saved subscription is kept in Cache Storage, which both the page and its service worker can reach. */
export const SHARED_SCRIPT = `
  const STATE_URL = "/edgetally-push/" + config.space;
  const recall = async () => (await (await (await caches.open("edgetally-push")).match(STATE_URL))?.json()) ?? {};
  const remember = async (state) => (await caches.open("edgetally-push")).put(STATE_URL, new Response(JSON.stringify(state)));

  async function post(path, body) {
    // A body of plain text needs no preflight request.
    const response = await fetch(config.url + "/v1/spaces/" + config.space + path, { method: "POST", body: JSON.stringify(body) });
    const reply = await response.json();
    if (!response.ok) throw new Error("edgetally: " + reply.detail);
    return reply;
  }

  const key = Uint8Array.from(atob(config.publicKey.replace(/-/g, "+").replace(/_/g, "/")), (each) => each.charCodeAt(0));

  /** Subscribes if need be, and tells the service if anything has changed or a week has passed. */
  async function save(registration, publisher, renewed) {
    const before = await recall();
    let current = await registration.pushManager.getSubscription();
    const replaces = before.subscription ?? (renewed ?? current)?.toJSON();
    const ownKey = current?.options?.applicationServerKey;
    if (ownKey && new Uint8Array(ownKey).join() !== key.join()) {
      await current.unsubscribe();
      current = null;
    }
    current ??= await registration.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const state = { subscription: current.toJSON(), publisher: publisher ?? before.publisher };
    if (/^[A-Z]/.test(timeZone ?? "") && timeZone !== "Etc/Unknown") state.timeZone = timeZone;
    const sent = JSON.stringify(state);
    if (sent === before.sent && Date.now() - before.timeMs < 7 * 86400000) return before.id;
    const { id } = await post("/subscriptions", { ...state, replaces });
    await remember({ ...state, id, sent, timeMs: Date.now() });
    return id;
  }
`;

export const PAGE_SCRIPT = `
  const { publisher, worker = "/sw.js", prompt = "click" } = document.currentScript?.dataset ?? {};
  const isSupported = "serviceWorker" in navigator && "PushManager" in self && "Notification" in self;

  async function activeRegistration() {
    const url = new URL(worker, location.href);
    const scope = new URL(".", url).href;
    const existing = await navigator.serviceWorker.getRegistration(scope);
    const other = existing?.scope === scope && existing.active && new URL(existing.active.scriptURL);
    if (other && other.pathname !== url.pathname) {
      throw new Error("edgetally: this site has the service worker " + other.pathname + ". Import sw.js there, and name it in data-worker.");
    }
    const registration = other ? existing : await navigator.serviceWorker.register(url.href);
    const starting = !registration.active && (registration.installing ?? registration.waiting);
    while (starting && !registration.active) {
      if (starting.state === "redundant") throw new Error("edgetally: the service worker " + worker + " failed to install.");
      await new Promise((resolve) => starting.addEventListener("statechange", resolve, { once: true }));
    }
    return registration;
  }

  // Calls take turns, even across tabs, so that each sees what the one before has saved.
  const inTurn = (work) => navigator.locks.request("edgetally-push", work);

  /** Asks for permission if need be. Gives the device's ID, or null if the browser or the person says no. */
  async function subscribe() {
    if (!isSupported || (await Notification.requestPermission()) !== "granted") return null;
    return inTurn(async () => save(await activeRegistration(), publisher));
  }

  async function unsubscribe() {
    if (!isSupported) return;
    await inTurn(async () => {
      const registration = await navigator.serviceWorker.getRegistration(new URL(".", new URL(worker, location.href)).href);
      const current = await registration?.pushManager.getSubscription();
      const subscription = (await recall()).subscription ?? current?.toJSON();
      await remember({ isUnsubscribed: true });
      // Even if the request fails, the push service now refuses messages, and that suppresses the device.
      await current?.unsubscribe();
      if (subscription) await post("/subscriptions/remove", { subscription });
    });
  }

  async function start() {
    if (!isSupported) return null;
    const { isUnsubscribed, subscription } = await recall();
    if (isUnsubscribed || (prompt === "manual" && !subscription)) return null;
    if (Notification.permission === "granted") {
      return inTurn(async () => ((await recall()).isUnsubscribed ? null : save(await activeRegistration(), publisher)));
    }
    if (Notification.permission === "default" && prompt === "click") {
      // Browsers show the question only after the person has done something on the page.
      addEventListener("click", () => subscribe().catch(console.error), { once: true });
    }
    return null;
  }

  self.edgetally = { isSupported, subscribe, unsubscribe, ready: start() };
`;

export const WORKER_SCRIPT = `
  /** Other messages and notifications are left to the rest of the site's worker. */
  const isOurs = (url) => typeof url === "string" && /^https?:\\/\\/[^/]+\\/push\\/[^/]+\\/click\\?/.test(url);

  addEventListener("push", (event) => {
    let message;
    try {
      message = event.data.json();
    } catch {}
    if (!isOurs(message?.url)) return;
    event.stopImmediatePropagation();
    const { title, body, icon, url } = message;
    event.waitUntil(registration.showNotification(title, { body, icon, data: { url } }));
  });

  addEventListener("notificationclick", (event) => {
    const url = event.notification.data?.url;
    if (!isOurs(url)) return;
    event.stopImmediatePropagation();
    event.notification.close();
    // The page opens at once, and does not depend on the service being up.
    const opened = clients.openWindow(new URL(url).searchParams.get("to"));
    const report = () => fetch(url, { method: "POST" }).then(({ status }) => (status < 500 && status !== 429) || Promise.reject(status));
    const later = () => new Promise((resolve) => setTimeout(resolve, 2000));
    event.waitUntil(Promise.allSettled([opened, report().catch(() => later().then(report))]));
  });

  addEventListener("pushsubscriptionchange", (event) => {
    const renew = async () => (await recall()).isUnsubscribed || save(registration, undefined, event.oldSubscription);
    event.waitUntil(navigator.locks.request("edgetally-push", renew));
  });
`;
