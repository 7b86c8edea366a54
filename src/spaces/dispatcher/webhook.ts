// Posts to a user's sender, signed as Standard Webhooks (standardwebhooks.com) specifies.

import { Buffer } from "node:buffer";
import { createHmac, randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { inflate, readPieces } from "../../platform/http/body.ts";
import { checkFetchable, isPlainlyPrivate, publicFetch } from "../../platform/http/network.ts";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_WEBHOOK_REPLY_BYTES, PING_TIMEOUT_MS, WEBHOOK_TIMEOUT_MS } from "../../platform/limits/campaigns.ts";
import { SECOND_MS } from "../../platform/units.ts";
import type { Context } from "./context.ts";
import type { Recipients } from "./recipients.ts";
import { type Campaign, type OutcomeIds, outcomesSchema } from "./schemas.ts";

const SECRET_PREFIX = "whsec_";
const TIMEOUTS_MS = { "campaign.ping": PING_TIMEOUT_MS, "campaign.send": WEBHOOK_TIMEOUT_MS };
/** A sender's reply may hold other fields beside the four lists. */
const replySchema = outcomesSchema.loose();

/** A webhook that release 0.2.0 stored has no `allowPrivate`, and so reaches only public addresses. */
export type Webhook = NonNullable<Campaign["webhook"]> & { secret: string };
type Address = Pick<Webhook, "url" | "allowPrivate">;

type Failure = { error: string; mayHaveSent: boolean };

export const newSecret = () => SECRET_PREFIX + randomBytes(32).toString("base64");

export const hasWebhook = ({ webhook }: Campaign, { url, allowPrivate }: Address) =>
  webhook?.url === url && webhook.allowPrivate === allowPrivate;

/**
 * Says why the sender is down, or returns undefined if it is up. A batch that never arrived cannot be told from one that
 * failed halfway, so devices are picked only for a sender that has just answered this empty post.
 */
export async function ping(context: Context, webhook: Webhook, campaign: string): Promise<string | undefined> {
  const data = { campaign, ids: [], offsets: [], messages: [], publishers: [] };
  const answer = await post(context, webhook, "campaign.ping", data);
  return "error" in answer ? `The sender ${answer.error}, so nobody was handed out.` : undefined;
}

/** Posts one batch, and returns the outcomes that the sender reports. */
export async function postBatch(
  context: Context,
  webhook: Webhook,
  campaign: Campaign,
  reservation: string,
  recipients: Recipients,
): Promise<{ outcomes: OutcomeIds } | Failure> {
  const contents = Object.fromEntries(campaign.messages.map(({ id, content }) => [id, content]));
  const data = { campaign: campaign.name, reservation, ...recipients, contents };
  const answer = await post(context, webhook, "campaign.send", data);
  const unsettled = `The batch stays charged and resting until POST /reservations/${reservation}/settle says otherwise.`;
  if ("error" in answer) {
    const result = answer.mayHaveSent
      ? `and may have sent some of a batch. ${unsettled}`
      : "so the batch was given back.";
    return { ...answer, error: `The sender ${answer.error}, ${result}` };
  }
  const outcomes = outcomesIn(answer.reply);
  const error = `The sender's reply is not {sent, failed, invalid, clicked} with lists of IDs. ${unsettled}`;
  return outcomes ? { outcomes } : { error, mayHaveSent: true };
}

function outcomesIn(reply: string | undefined): OutcomeIds | undefined {
  if (reply === undefined) return undefined;
  try {
    // Anything but a JSON object, such as nothing or "OK", names no outcomes, so the whole batch counts as sent.
    return replySchema.parse(reply.trimStart().startsWith("{") ? JSON.parse(reply) : {});
  } catch {
    return undefined;
  }
}

function signedHeaders(secret: string, timeMs: number, body: string): Record<string, string> {
  const id = `msg_${randomBytes(16).toString("hex")}`;
  const timestamp = String(Math.floor(timeMs / SECOND_MS));
  const key = Buffer.from(secret.slice(SECRET_PREFIX.length), "base64");
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64");
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
}

/**
 * Never throws. `reply` is undefined if it could not be read to its end. An error quotes neither the URL nor the
 * sender's answer, since either may hold a secret.
 */
async function post(
  { env, space }: Context,
  { url, secret, allowPrivate }: Webhook,
  type: keyof typeof TIMEOUTS_MS,
  data: object,
): Promise<{ reply: string | undefined } | Failure> {
  const send = allowPrivate ? fetch : publicFetch(env);
  if (!send) return { error: "has not been allowed by the admin token", mayHaveSent: false };
  const nowMs = Date.now();
  const body = JSON.stringify({ type, timestamp: new Date(nowMs).toISOString(), data: { space: space.name, ...data } });
  const headers = { "content-type": "application/json", ...signedHeaders(secret, nowMs, body) };
  // `AbortSignal.timeout` cannot be cancelled, and a timer that is left running keeps the object awake and billed.
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), TIMEOUTS_MS[type]);
  try {
    const response = await send(url, { method: "POST", headers, body, redirect: "manual", signal: deadline.signal });
    const reply = await text(inflate(readPieces(response.body), MAX_WEBHOOK_REPLY_BYTES)).catch(() => undefined);
    if (response.ok) return { reply };
    // A 503 is a refusal. Other server errors are what a sender, or its proxy, gives when it breaks down in mid-batch.
    return { error: `answered ${response.status}`, mayHaveSent: response.status >= 500 && response.status !== 503 };
  } catch {
    const late = `did not answer within ${TIMEOUTS_MS[type] / SECOND_MS} seconds`;
    // The runtime gives the same error for an address that it forbids and for one that is down.
    const hint = allowPrivate ? "" : " (an address that is not public needs the admin token's allowPrivate)";
    return { error: deadline.signal.aborted ? late : `could not be reached or hung up${hint}`, mayHaveSent: true };
  } finally {
    clearTimeout(timer);
    deadline.abort();
  }
}

/**
 * Returns the `allowPrivate` to store with a webhook, or throws if the caller may not set it or it can never work.
 * A URL that the admin sets is allowed by default. One that another token set does not become allowed merely because
 * the admin saves the campaign again.
 */
export function approveWebhook(env: Env, given: Address, saved: Address | null | undefined, isAdmin: boolean) {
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
