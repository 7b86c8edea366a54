// Message encryption for Web Push (RFC 8291): one record of the aes128gcm content coding (RFC 8188), with no padding.
import { Buffer } from "node:buffer";
import { createCipheriv, createECDH, createHmac, type ECDH } from "node:crypto";

export const CURVE = "prime256v1";
/** An uncompressed point of P-256. */
export const PUBLIC_KEY_BYTES = 65;
export const AUTH_BYTES = 16;
const SALT_BYTES = 16;
/** The header's record size of 4,096, and the length of the key that follows it. */
const HEADER_SIZES = Buffer.from([0, 0, 0x10, 0, PUBLIC_KEY_BYTES]);
const LAST_RECORD = Buffer.from([2]);

// No key is longer than one hash, so each HKDF expansion is one HMAC over its info and the byte 1.
const FIRST_BLOCK = Buffer.from([1]);
const KEY_INFO = Buffer.from("WebPush: info\0");
const CONTENT_KEY_INFO = Buffer.from("Content-Encoding: aes128gcm\0\x01");
const NONCE_INFO = Buffer.from("Content-Encoding: nonce\0\x01");

const hmac = (key: Uint8Array, data: Uint8Array) => createHmac("sha256", key).update(data).digest();

function newKeyPair(): ECDH {
  const pair = createECDH(CURVE);
  pair.generateKeys();
  return pair;
}

/** The body of a push message. Each message has its own key pair and salt, which only a test passes in. */
export function encrypt(
  plaintext: Uint8Array,
  { p256dh, auth }: { p256dh: Uint8Array; auth: Uint8Array },
  own = newKeyPair(),
  salt: Uint8Array = crypto.getRandomValues(new Uint8Array(SALT_BYTES)),
): Uint8Array {
  const ownKey = own.getPublicKey();
  const keyInfo = Buffer.concat([KEY_INFO, p256dh, ownKey, FIRST_BLOCK]);
  const material = hmac(salt, hmac(hmac(auth, own.computeSecret(p256dh)), keyInfo));
  const key = hmac(material, CONTENT_KEY_INFO).subarray(0, 16);
  const cipher = createCipheriv("aes-128-gcm", key, hmac(material, NONCE_INFO).subarray(0, 12));
  const record = cipher.update(Buffer.concat([plaintext, LAST_RECORD]));
  return Buffer.concat([salt, HEADER_SIZES, ownKey, record, cipher.final(), cipher.getAuthTag()]);
}
