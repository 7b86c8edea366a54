// Message encryption for Web Push (RFC 8291): one record of the aes128gcm content coding (RFC 8188), with no padding.
import { Buffer } from "node:buffer";
import { createCipheriv, createECDH, hkdfSync } from "node:crypto";

export const CURVE = "prime256v1";
/** An uncompressed point of P-256. */
export const PUBLIC_KEY_BYTES = 65;
export const AUTH_BYTES = 16;
const SALT_BYTES = 16;
/** The header's record size of 4,096, and the length of the key that follows it. */
const HEADER_SIZES = Buffer.from([0, 0, 0x10, 0, PUBLIC_KEY_BYTES]);
const LAST_RECORD = Buffer.from([2]);

const KEY_INFO = Buffer.from("WebPush: info\0");
const CONTENT_KEY_INFO = Buffer.from("Content-Encoding: aes128gcm\0");
const NONCE_INFO = Buffer.from("Content-Encoding: nonce\0");

const derive = (key: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number) =>
  new Uint8Array(hkdfSync("sha256", key, salt, info, length));

function newKeyPair() {
  const pair = createECDH(CURVE);
  return { pair, publicKey: pair.generateKeys() };
}

/** The body of a push message. Each message has its own key pair and salt, which only a test passes in. */
export function encrypt(
  plaintext: Uint8Array,
  { p256dh, auth }: { p256dh: Uint8Array; auth: Uint8Array },
  { pair, publicKey } = newKeyPair(),
  salt: Uint8Array = crypto.getRandomValues(new Uint8Array(SALT_BYTES)),
): Uint8Array {
  const material = derive(pair.computeSecret(p256dh), auth, Buffer.concat([KEY_INFO, p256dh, publicKey]), 32);
  const key = derive(material, salt, CONTENT_KEY_INFO, 16);
  const cipher = createCipheriv("aes-128-gcm", key, derive(material, salt, NONCE_INFO, 12));
  const record = cipher.update(Buffer.concat([plaintext, LAST_RECORD]));
  return Buffer.concat([salt, HEADER_SIZES, publicKey, record, cipher.final(), cipher.getAuthTag()]);
}
