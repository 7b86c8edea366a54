// Made-up browsers. They decrypt with http_ece, which shares no code with the service.
import { createECDH, createHash } from "node:crypto";
import ece from "http_ece";

/** A key pair costs more than the rest of a browser, so they share a few. Each has its own `auth`. */
const PAIRS = Array.from({ length: 16 }, () => {
  const pair = createECDH("prime256v1");
  return { pair, p256dh: pair.generateKeys("base64url") };
});

function keysAt(endpoint: string) {
  const hash = createHash("sha256").update(endpoint).digest();
  return { ...PAIRS[hash[31] % PAIRS.length], auth: hash.subarray(0, 16).toString("base64url") };
}

export function subscriptionAt(endpoint: string) {
  const { p256dh, auth } = keysAt(endpoint);
  return { endpoint, expirationTime: null, keys: { p256dh, auth } };
}

export function decryptAt(endpoint: string, body: Buffer) {
  const { pair, auth } = keysAt(endpoint);
  return JSON.parse(ece.decrypt(body, { version: "aes128gcm", privateKey: pair, authSecret: auth }));
}

/** A CSV table for an import. A subscription may also have an `id`. */
export const tableOf = (subscriptions) =>
  `id,endpoint,p256dh,auth\n${subscriptions.map(({ id = "", endpoint, keys }) => `${id},${endpoint},${keys.p256dh},${keys.auth}\n`).join("")}`;
