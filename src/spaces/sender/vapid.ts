// The key pair and the tokens by which push services know who is sending (RFC 8292).
import { Buffer } from "node:buffer";
import { createECDH, sign } from "node:crypto";
import { HOUR_MS, SECOND_MS } from "../../platform/units.ts";
import { CURVE } from "./encryption.ts";

const SCALAR_BYTES = 32;
/** A token is used until the end of the period in which it was signed, and is valid for one period more. */
const TOKEN_PERIOD_MS = 6 * HOUR_MS;

/** Both are in base64url, as the `web-push` libraries write them. */
export interface VapidKeys {
  publicKey: string;
  privateKey: string;
}

const base64url = (bytes: Uint8Array | string) => Buffer.from(bytes as Uint8Array).toString("base64url");

/** The pair that has this private key, or a new pair. It throws if the bytes are no key of P-256. */
export function vapidKeys(privateKey?: Uint8Array): VapidKeys {
  const pair = createECDH(CURVE);
  if (privateKey) pair.setPrivateKey(privateKey);
  else pair.generateKeys();
  // The library drops leading zeros, and a JSON Web Key needs them.
  const scalar = Buffer.concat([Buffer.alloc(SCALAR_BYTES), pair.getPrivateKey()]).subarray(-SCALAR_BYTES);
  return { publicKey: base64url(pair.getPublicKey()), privateKey: base64url(scalar) };
}

export const tokenExpiry = (nowMs: number) => ((Math.floor(nowMs / TOKEN_PERIOD_MS) + 2) * TOKEN_PERIOD_MS) / SECOND_MS;

/** The `Authorization` header for every message to one origin. */
export function vapidHeader({ publicKey, privateKey }: VapidKeys, claims: { aud: string; exp: number; sub: string }) {
  const point = Buffer.from(publicKey, "base64url");
  const [x, y] = [point.subarray(1, 1 + SCALAR_BYTES), point.subarray(1 + SCALAR_BYTES)].map(base64url);
  const key = { kty: "EC", crv: "P-256", x, y, d: privateKey };
  const signed = [{ typ: "JWT", alg: "ES256" }, claims].map((part) => base64url(JSON.stringify(part))).join(".");
  const signature = sign("sha256", Buffer.from(signed), { key, format: "jwk", dsaEncoding: "ieee-p1363" });
  return `vapid t=${signed}.${base64url(signature)}, k=${publicKey}`;
}
