// Hands one of the pacer's reservations to a sender, batch by batch, so that nobody is sent to twice.
// What is particular to webhooks is in webhook.ts.
import { MAX_SENDER_BACKOFF_MS, PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { logFailure } from "../../platform/log.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { PACER_HEALTHY } from "./campaign-store.ts";
import type { Channel } from "./channel.ts";
import { type Context, pickedReservation, withReservationLock } from "./context.ts";
import { readPage } from "./handing-out.ts";
import { findHandOutBlocker } from "./policy.ts";
import type { Reservation } from "./reservation-store.ts";
import type { Campaign } from "./schemas.ts";
import { finish, settle } from "./settling.ts";
import { webhookChannel } from "./webhook.ts";

/**
 * An older ping is repeated. Senders close idle connections after a few seconds, and a batch that met one as it closed
 * could not be posted again.
 */
const PING_VALID_MS = 2 * SECOND_MS;

export interface Delivery {
  /** The campaign as it was when the reservation was made. */
  campaign: Campaign;
  reservation: Reservation;
  channel: Channel;
  /** When the sender was last known to be up. */
  pingedMs: number;
  /** Recipients who have not been posted by then are given back. */
  deadlineMs: number;
}

/** The channel through which the pacer delivers a campaign, or why it cannot. */
export function channelOf(context: Context, { name, webhook }: Campaign): Channel | string {
  if (!webhook) return "Web Push is not set up in this space. Send PUT /push with the admin token.";
  const secret = context.store.secret(name);
  if (!secret) return "Backups hold no secrets. PUT the campaign again to give it one.";
  return webhookChannel(context, { ...webhook, secret });
}

/** Sends batches until the deadline or the first failure, and gives back whoever is left. */
export async function deliver(context: Context, delivery: Delivery): Promise<void> {
  const { campaign, reservation, channel, pingedMs } = delivery;
  try {
    const error = Date.now() - pingedMs > PING_VALID_MS && (await channel.ping(campaign.name));
    if (error) return context.store.changePacerState(campaign.name, { error });
    let next: number | undefined = 0;
    while (next !== undefined && campaignIfSendable(context, delivery)) next = await sendBatch(context, delivery, next);
  } finally {
    await finish(context, reservation.key);
  }
}

/** The campaign as it is now, unless the time is up or a change to the campaign has stopped this delivery. */
function campaignIfSendable(context: Context, { reservation, channel, deadlineMs }: Delivery): Campaign | undefined {
  const reserved = reservation.campaign;
  // It is read again, since it may have been cancelled.
  const blocker = findHandOutBlocker(context, pickedReservation(context, reservation.key));
  if (!reserved || Date.now() >= deadlineMs || blocker) return undefined;
  const campaign = context.store.campaign(reserved.name);
  const hasMessages = reserved.messages.every(({ id }) => campaign.messages.some((message) => message.id === id));
  return hasMessages && channel.serves(campaign) ? campaign : undefined;
}

/** Sends the batch that starts at position `first`. Returns where the next one starts, or undefined to stop. */
async function sendBatch(context: Context, delivery: Delivery, first: number): Promise<number | undefined> {
  const { reservation, channel, deadlineMs } = delivery;
  const { key } = reservation;
  const { page, withheldFrom } = await readPage(context, reservation, {
    first,
    limit: channel.batchSize,
    sentByMs: deadlineMs,
  });
  const send = await channel.prepare({ reservation, page, deadlineMs });
  const failed = withheldFrom(first);
  if (failed.length > 0) await settle(context, key, { failed });
  // Stored before the post leaves, so that after a crash these recipients are neither posted again nor given back.
  await setClaimed(context, key, page.next);
  if (page.offsets.length > 0) {
    // Nothing is awaited between this check and the post, so no batch leaves after a pause or a deletion is acknowledged.
    const campaign = campaignIfSendable(context, delivery);
    if (!campaign) return setClaimed(context, key, first);
    const result = await send(campaign);
    if ("error" in result) {
      if (!result.mayHaveSent) await setClaimed(context, key, first);
      return backOff(context, campaign.name, result.error);
    }
    await settle(context, key, result.settlement);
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
