// The pacer's side of the conversation with a campaign's sender.
import { MAX_SENDER_BACKOFF_MS, PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { SECOND_MS } from "../../platform/units.ts";
import type { CampaignStore, PacerMemo } from "./campaign-store.ts";
import type { Context } from "./context.ts";
import { finish, markClaimed, readPage, settle } from "./handing-out.ts";
import { nameRecipients, settlementOf } from "./recipients.ts";
import type { Reservation } from "./reservation-store.ts";
import { type Campaign, type OutcomeIds, outcomesSchema } from "./schemas.ts";
import { blockOn } from "./terms.ts";
import { post } from "./webhook.ts";

export interface Sender {
  url: string;
  secret: string;
  batchSize: number;
  allowPrivate?: boolean | undefined;
}

/** Senders close idle connections after a few seconds, and a batch that met one closing could not be posted again. */
const PING_HOLDS_MS = 2 * SECOND_MS;

export const NO_TROUBLE: PacerMemo = { failures: 0, retryAtMs: 0, trouble: null };

/** A sender's reply may well hold more than the four lists. */
const replySchema = outcomesSchema.loose();

export function note(store: CampaignStore, name: string, changes: Partial<PacerMemo>): void {
  const before = store.pacerMemos.get(name) ?? NO_TROUBLE;
  const after = { ...before, ...changes };
  if (store.campaigns.get(name) && JSON.stringify(after) !== JSON.stringify(before)) store.pacerMemos.put(name, after);
}

/**
 * Why the sender is down, if it is. A post that fails halfway cannot be told from one that never arrived, so people
 * are only picked for a sender that has just answered an empty one.
 */
export async function ping({ env, space }: Context, campaign: string, sender: Sender): Promise<string | undefined> {
  const answer = await post(env, sender, "campaign.ping", {
    space: space.name,
    campaign,
    ids: [],
    offsets: [],
    messages: [],
    publishers: [],
  });
  return answer.result === "taken" ? undefined : `The sender ${answer.cause}, so nobody was handed out.`;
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

/** The campaign as it stands, if the reservation may still be posted to this sender. */
function stillPostable(
  context: Context,
  reservation: Reservation,
  sender: Sender,
  deadlineMs: number,
): Campaign | undefined {
  const reserved = reservation.campaign;
  if (!reserved || Date.now() >= deadlineMs || blockOn(context, reserved, Date.now())) return undefined;
  const campaign = context.store.campaigns.get(reserved.name) as Campaign;
  const isSameSender = campaign.webhook?.url === sender.url && campaign.webhook.allowPrivate === sender.allowPrivate;
  const hasMessages = reserved.messages.every(({ id }) => campaign.messages.some((message) => message.id === id));
  return isSameSender && hasMessages ? campaign : undefined;
}

/** Posts one batch. Returns its page, or how the sender failed, or nothing if the campaign has stopped meanwhile. */
async function deliverBatch(
  context: Context,
  reservation: Reservation,
  sender: Sender,
  first: number,
  deadlineMs: number,
) {
  const { env, space } = context;
  const { key } = reservation;
  const page = await readPage(context, reservation, { first, limit: sender.batchSize });
  const recipients = await nameRecipients(env, space, page);
  if (page.withheld.length > 0) await settle(context, key, { failed: page.withheld });
  // Stored before the post leaves, so that after a crash these people are never posted again or set free.
  await markClaimed(context, key, page.next);
  if (recipients.ids.length === 0) return page;
  // Nothing is awaited between this check and the post, so no batch leaves after a pause or a deletion is acknowledged.
  const campaign = stillPostable(context, reservation, sender, deadlineMs);
  if (!campaign) {
    await markClaimed(context, key, first);
    return undefined;
  }
  const contents = Object.fromEntries(campaign.messages.map(({ id, content }) => [id, content]));
  const data = { space: space.name, campaign: campaign.name, reservation: key, ...recipients, contents };
  const answer = await post(env, sender, "campaign.send", data);
  if (answer.result === "refused") {
    await markClaimed(context, key, first);
    return `The sender ${answer.cause}, so the batch was given back.`;
  }
  const unsettled = `The batch stays charged and resting until POST /reservations/${key}/settle says otherwise.`;
  if (answer.result !== "taken") return `The sender ${answer.cause}, and may have sent some of a batch. ${unsettled}`;
  const outcomes = outcomesIn(answer.reply);
  if (!outcomes) return `The sender's reply is not {sent, failed, invalid, clicked} with lists of IDs. ${unsettled}`;
  const { settlement } = await settlementOf(env, space, outcomes);
  await settle(context, key, { ...settlement, presumed: new Float64Array(recipients.offsets) });
  return page;
}

export interface Window {
  /** When the senders were last known to be up. */
  pingedMs: number;
  /** Batches that are not posted by then are given back. */
  deadlineMs: number;
}

/** Posts a reservation batch by batch, until `deadlineMs` or the first failure, and gives back whoever is left. */
export async function deliver(
  context: Context,
  reservation: Reservation,
  sender: Sender,
  { pingedMs, deadlineMs }: Window,
) {
  const { store, space } = context;
  const name = reservation.campaign?.name as string;
  try {
    const trouble = Date.now() - pingedMs > PING_HOLDS_MS && (await ping(context, name, sender));
    if (trouble) return note(store, name, { trouble });
    for (let first = 0; stillPostable(context, reservation, sender, deadlineMs); ) {
      const batch = await deliverBatch(context, reservation, sender, first, deadlineMs);
      if (!batch) return;
      if (typeof batch === "string") {
        logFailure("batch_failed", batch, { space: space.name, campaign: name });
        const { failures } = store.pacerMemos.get(name) ?? NO_TROUBLE;
        const retryAtMs = Date.now() + Math.min(MAX_SENDER_BACKOFF_MS, (2 ** failures - 1) * PACER_TICK_MS);
        return note(store, name, { failures: failures + 1, retryAtMs, trouble: batch });
      }
      note(store, name, NO_TROUBLE);
      if (batch.remaining === 0) return;
      first = batch.next;
    }
  } finally {
    await finish(context, reservation.key);
  }
}
