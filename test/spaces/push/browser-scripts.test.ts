// test/interop/push.test.ts runs both scripts in Chromium.
import { runInNewContext } from "node:vm";
import { expect, test, vi } from "vitest";
import { WORKER_SCRIPT } from "../../../src/spaces/push/browser-scripts.ts";

const PAGE = "https://shop.example/sale";
const LINK = `https://push.example/push/web/click?${new URLSearchParams({ to: PAGE })}`;

test.each([
  [204, 1],
  [403, 1],
  [429, 2],
  [503, 2],
  ["no connection", 2],
])("a click whose report gets %s opens its page, and is reported %i times", async (status, reports) => {
  const listeners = {};
  const fetch = vi.fn(async () => (typeof status === "number" ? { status } : Promise.reject(new Error(status))));
  const openWindow = vi.fn();
  runInNewContext(WORKER_SCRIPT, {
    URL,
    fetch,
    clients: { openWindow },
    setTimeout: (run) => run(),
    addEventListener: (type, listener) => Object.assign(listeners, { [type]: listener }),
  });
  await new Promise((waitUntil) => {
    const notification = { data: { url: LINK }, close() {} };
    listeners.notificationclick({ notification, waitUntil, stopImmediatePropagation() {} });
  });
  expect(openWindow.mock.calls).toEqual([[PAGE]]);
  expect(fetch.mock.calls).toEqual(Array(reports).fill([LINK, { method: "POST" }]));
});
