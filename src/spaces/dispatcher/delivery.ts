// Hands one of the pacer's reservations to a webhook, batch by batch, so that nobody is sent to twice.
import { MAX_SENDER_BACKOFF_MS, PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { PACER_HEALTHY } from "./campaign-store.ts";
import type { Channel, Delivery } from "./channel.ts";
import { type Context, pickedReservation, withReservationLock } from "./context.ts";
import { readPage } from "./handing-out.ts";
import { findHandOutBlocker } from "./policy.ts";
import { nameRecipients, settlementOf } from "./recipients.ts";
import type { Campaign } from "./schemas.ts";
import { finish, settle } from "./settling.ts";
import { hasWebhook, ping, postBatch, type Webhook } from "./webhook.ts";

/**
 * An older ping is repeated. Senders close idle connections after a few seconds, and a batch that met one as it closed
 * could not be posted again.
 */
const PING_VALID_MS = 2 * SECOND_MS;

type Posting = Delivery & { webhook: Webhook };

export function webhookChannel(context: Context, webhook: Webhook): Channel {
  return {
    key: `${webhook.secret} ${webhook.allowPrivate} ${webhook.url}`,
    ping: (campaign) => ping(context, webhook, campaign),
    deliver: (delivery) => deliver(context, { ...delivery, webhook }),
  };
}

/** Sends batches until the deadline or the first failure, and gives back whoever is left. */
async function deliver(context: Context, delivery: Posting): Promise<void> {
  const { campaign, reservation, webhook, pingedMs } = delivery;
  try {
    const error = Date.now() - pingedMs > PING_VALID_MS && (await ping(context, webhook, campaign.name));
    if (error) return context.store.changePacerState(campaign.name, { error });
    let next: number | undefined = 0;
    while (next !== undefined && campaignIfSendable(context, delivery)) next = await sendBatch(context, delivery, next);
  } finally {
    await finish(context, reservation.key);
  }
}

/** The campaign as it is now, unless the time is up or a change to the campaign has stopped this delivery. */
function campaignIfSendable(context: Context, { reservation, webhook, deadlineMs }: Posting): Campaign | undefined {
  const reserved = reservation.campaign;
  // It is read again, since it may have been cancelled.
  const blocker = findHandOutBlocker(context, pickedReservation(context, reservation.key));
  if (!reserved || Date.now() >= deadlineMs || blocker) return undefined;
  const campaign = context.store.campaign(reserved.name);
  const hasMessages = reserved.messages.every(({ id }) => campaign.messages.some((message) => message.id === id));
  return hasMessages && hasWebhook(campaign, webhook) ? campaign : undefined;
}

/** Sends the batch that starts at position `first`. Returns where the next one starts, or undefined to stop. */
async function sendBatch(context: Context, delivery: Posting, first: number): Promise<number | undefined> {
  const { env, space } = context;
  const { reservation, webhook, deadlineMs } = delivery;
  const { key } = reservation;
  const request = { first, limit: webhook.batchSize, sentByMs: deadlineMs };
  const { page, withheldFrom } = await readPage(context, reservation, request);
  const recipients = await nameRecipients(env, space, page);
  const failed = withheldFrom(first);
  if (failed.length > 0) await settle(context, key, { failed });
  // Stored before the post leaves, so that after a crash these recipients are neither posted again nor given back.
  await setClaimed(context, key, page.next);
  if (recipients.ids.length > 0) {
    // Nothing is awaited between this check and the post, so no batch leaves after a pause or a deletion is acknowledged.
    const campaign = campaignIfSendable(context, delivery);
    if (!campaign) return setClaimed(context, key, first);
    const result = await postBatch(context, webhook, campaign, key, recipients);
    if ("error" in result) {
      if (!result.mayHaveSent) await setClaimed(context, key, first);
      return backOff(context, campaign.name, result.error);
    }
    const { settlement } = await settlementOf(env, space, result.outcomes);
    await settle(context, key, { ...settlement, presumed: new Float64Array(recipients.offsets) });
  }
  context.store.changePacerState(delivery.campaign.name, PACER_HEALTHY);
  return page.remaining > 0 ? page.next : undefined;
}

/** Records the position from which recipients are given back when the delivery ends. */
function setClaimed(context: Context, key: string, claimed: number): Promise<undefined> {
  return withReservationLock(context, key, async () => {
    context.reservations.save({ ...pickedReservation(context, key), claimed });
    return undefined;
  });
}

/** Records a failed batch. Each failure in a row roughly doubles the wait before the campaign's next turn. */
function backOff({ store, space }: Context, campaign: string, error: string): undefined {
  logFailure("batch_failed", error, { space: space.name, campaign });
  const { failures } = store.pacerState(campaign);
  const retryAtMs = Date.now() + Math.min(MAX_SENDER_BACKOFF_MS, (2 ** failures - 1) * PACER_TICK_MS);
  store.changePacerState(campaign, { failures: failures + 1, retryAtMs, error });
}
