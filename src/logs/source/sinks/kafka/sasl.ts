import { Buffer } from "node:buffer";
import { createHash, createHmac, pbkdf2Sync } from "node:crypto";
import type { SinkOf } from "../../forwarding/settings.ts";

export type Sasl = NonNullable<SinkOf<"kafka">["sasl"]>;
type Exchange = (message: string) => Promise<string>;

const MIN_ITERATIONS = 4096;
/** The most that Workers will compute. Kafka's own maximum is 16,384. */
const MAX_ITERATIONS = 100_000;

/** RFC 5802, without channel binding. As in Kafka's own client, the password is not normalised. */
async function scram({ mechanism, username, password }: Sasl, exchange: Exchange, nonce: string): Promise<void> {
  const [hash, hashBytes] = mechanism === "scram-sha-256" ? ["sha256", 32] : ["sha512", 64];
  const hmac = (key: Uint8Array, text: string) => createHmac(hash, key).update(text).digest();
  const greeting = `n=${username.replaceAll("=", "=3D").replaceAll(",", "=2C")},r=${nonce}`;
  const challenge = await exchange(`n,,${greeting}`);
  const [, joinedNonce, salt, count] = /^r=([^,]+),s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
  const iterations = Number(count);
  if (!joinedNonce?.startsWith(nonce) || iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
    throw new Error("The broker's SCRAM challenge is not valid");
  }
  const salted = pbkdf2Sync(password, Buffer.from(salt, "base64"), iterations, hashBytes, hash);
  const answer = `c=biws,r=${joinedNonce}`;
  const transcript = `${greeting},${challenge},${answer}`;
  const clientKey = hmac(salted, "Client Key");
  const signature = hmac(createHash(hash).update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, index) => byte ^ signature[index]));
  const [verdict] = (await exchange(`${answer},p=${proof.toString("base64")}`)).split(",");
  if (verdict !== `v=${hmac(hmac(salted, "Server Key"), transcript).toString("base64")}`) {
    throw new Error("The broker did not prove that it knows the password");
  }
}

/** Logs in, by sending messages through `exchange`. */
export async function logIn(sasl: Sasl, exchange: Exchange, nonce: string): Promise<void> {
  if (sasl.mechanism === "plain") await exchange(`\0${sasl.username}\0${sasl.password}`);
  else await scram(sasl, exchange, nonce);
}
