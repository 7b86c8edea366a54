// Posts to a user's sender, signed as Standard Webhooks (standardwebhooks.com) specifies.
import { Buffer } from "node:buffer";
import { createHmac, randomBytes } from "node:crypto";
import { collect, inflate, readPieces } from "../../platform/http/body.ts";
import { checkFetchable, isPlainlyPrivate, publicFetch } from "../../platform/http/network.ts";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_WEBHOOK_REPLY_BYTES, PING_TIMEOUT_MS, WEBHOOK_TIMEOUT_MS } from "../../platform/limits/campaigns.ts";
import { SECOND_MS } from "../../platform/units.ts";

const SECRET_PREFIX = "whsec_";
const TIMEOUTS_MS = { "campaign.ping": PING_TIMEOUT_MS, "campaign.send": WEBHOOK_TIMEOUT_MS };

export const newSecret = () => SECRET_PREFIX + randomBytes(32).toString("base64");

function signedHeaders(secret: string, id: string, timeMs: number, body: string): Record<string, string> {
  const timestamp = String(Math.floor(timeMs / SECOND_MS));
  const key = Buffer.from(secret.slice(SECRET_PREFIX.length), "base64");
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64");
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
}

/** A campaign's webhook. One that was stored by 0.2.0 has no `allowPrivate`, and reaches only public addresses. */
interface Destination {
  url: string;
  allowPrivate?: boolean;
}

type Answer =
  /** `reply` is undefined if it could not be read to its end. */
  | { result: "taken"; reply: string | undefined }
  /** The sender said that it sent nothing, or nobody can know what it sent. */
  | { result: "refused" | "unknown"; cause: string };

/** Never throws. A cause holds neither the URL nor the sender's words, since either may hold a secret. */
export async function post(
  env: Env,
  to: Destination & { secret: string },
  type: keyof typeof TIMEOUTS_MS,
  data: object,
): Promise<Answer> {
  const send = to.allowPrivate ? fetch : publicFetch(env);
  if (!send) return { result: "refused", cause: "has not been allowed by the admin token" };
  const nowMs = Date.now();
  const body = JSON.stringify({ type, timestamp: new Date(nowMs).toISOString(), data });
  const id = `msg_${randomBytes(16).toString("hex")}`;
  const headers = {
    "content-type": "application/json",
    ...signedHeaders(to.secret, id, nowMs, body),
  };
  // A timer that is left running would keep the object awake, and billed.
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), TIMEOUTS_MS[type]);
  try {
    const response = await send(to.url, {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: deadline.signal,
    });
    const reply = await collect(inflate(readPieces(response.body), MAX_WEBHOOK_REPLY_BYTES)).then(
      (bytes) => new TextDecoder().decode(bytes),
      () => undefined,
    );
    if (response.ok) return { result: "taken", reply };
    // Other server errors are what a sender gives, or its proxy, when it breaks down halfway through a batch.
    const refused = response.status < 500 || response.status === 503;
    return { result: refused ? "refused" : "unknown", cause: `answered ${response.status}` };
  } catch {
    const late = `did not answer within ${TIMEOUTS_MS[type] / SECOND_MS} seconds`;
    // The runtime reports an address that it forbids just as it does one that is down.
    const forbidden = to.allowPrivate ? "" : " (an address that is not public needs the admin token's allowPrivate)";
    return { result: "unknown", cause: deadline.signal.aborted ? late : `could not be reached or hung up${forbidden}` };
  } finally {
    clearTimeout(timer);
    deadline.abort();
  }
}

/**
 * Refuses a webhook that its saver may not set or that can never work, and returns its `allowPrivate`. The admin allows
 * an address by choosing it, but not by saving again one that another token chose.
 */
export function approveWebhook(env: Env, given: Destination, saved: Destination | null | undefined, isAdmin: boolean) {
  checkFetchable(env, given.url, "The webhook");
  const before = saved?.url === given.url ? saved.allowPrivate : undefined;
  if (isAdmin ? (given.allowPrivate ?? before ?? true) : before && given.allowPrivate !== false) return true;
  if (!isPlainlyPrivate(given.url) && publicFetch(env)) return false;
  const cause = publicFetch(env)
    ? "The webhook's address is not public"
    : "`wrangler dev` cannot tell which addresses are public";
  throw new Problem(
    403,
    `${cause}. Only the admin token can allow it, by saving the webhook with "allowPrivate": true.`,
  );
}
