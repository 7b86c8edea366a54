// Changes to the policy, campaigns and publishers. Run each inside a transaction.

import { Problem } from "../../platform/http/problem.ts";
import { MAX_CAMPAIGNS, MAX_PUBLISHER_RESTS, MAX_PUBLISHERS } from "../../platform/limits/campaigns.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { type Context, today } from "./context.ts";
import { publisherRests } from "./policy.ts";
import {
  type Campaign,
  type CampaignChanges,
  type CampaignInput,
  notificationOf,
  type Policy,
  type PolicyChanges,
  type Publisher,
  type PublisherChanges,
  type PublisherInput,
} from "./schemas.ts";
import { approveWebhook } from "./webhook.ts";

function checkRoom(kind: string, names: string[], name: string, limit: number): void {
  if (names.length < limit || names.includes(name)) return;
  throw new Problem(409, `This space has ${limit} ${kind} already. Delete one first.`);
}

/** A field that is changed to null is removed. */
function patched<Stored>(before: Partial<Stored>, changes: object): Stored {
  return Object.fromEntries(Object.entries({ ...before, ...changes }).filter(([, value]) => value !== null)) as Stored;
}

export function changePolicy({ store }: Context, changes: PolicyChanges): Policy {
  const { policy: before, gapRaisedUntilMs, longestRestMs } = store.settings;
  const policy = { ...before, ...changes } as Policy;
  const isRaised = policy.restSeconds > before.restSeconds && longestRestMs > 0;
  const restMs = policy.restSeconds * SECOND_MS;
  // A reservation that has a shorter rest can be handed out for as long as that rest lasts.
  const gapEndsMs = Date.now() + Math.min(longestRestMs, restMs) + restMs;
  store.changeSettings({ policy, gapRaisedUntilMs: isRaised ? gapEndsMs : Math.min(gapRaisedUntilMs, gapEndsMs) });
  return policy;
}

export interface WebhookGrant {
  isAdmin: boolean;
  /** Used if the webhook has no secret yet. The Worker makes it, so that a repeated call can still show it once. */
  spareSecret: string;
}

/** Makes or replaces a campaign. A body without `paused` leaves that as it is, since resuming by accident sends messages. */
export function putCampaign(context: Context, name: string, input: CampaignInput, grant: WebhookGrant): void {
  const { store } = context;
  checkRoom("campaigns", store.campaigns.names(), name, MAX_CAMPAIGNS);
  const { id, paused = false, webhook = null } = store.campaigns.get(name) ?? ({ id: crypto.randomUUID() } as Campaign);
  saveCampaign(context, { name, id, paused, webhook } as Campaign, { webhook: null, ...input }, grant);
}

export function patchCampaign(context: Context, name: string, changes: CampaignChanges, grant: WebhookGrant): void {
  saveCampaign(context, context.store.campaign(name), changes, grant);
}

function saveCampaign(context: Context, before: Campaign, changes: CampaignChanges, grant: WebhookGrant): void {
  const { store, env } = context;
  const { name } = before;
  const { pacer: _, totalSpent: __, webhook, ...fields } = changes;
  const campaign = { ...patched<Campaign>(before, fields), webhook: before.webhook };
  if (webhook !== undefined) {
    campaign.webhook = webhook && {
      url: webhook.url,
      batchSize: webhook.batchSize,
      allowPrivate: approveWebhook(env, webhook, before.webhook, grant.isAdmin),
    };
    store.setSecret(name, webhook ? (webhook.secret ?? store.secret(name) ?? grant.spareSecret) : undefined);
  }
  checkCampaign(campaign);
  store.campaigns.put(name, campaign);
  store.deleted.delete(name);
  store.setTotalBudget(name, campaign.totalBudget);
  store.resetPacerState(name);
  // The day's spend stays, so neither replacing nor deleting a campaign gives it its budget again.
  const day = today(context);
  store.changeLedger(day, name, (ledger) => (ledger.budget = campaign.dailyBudget));
  store.openDay(day);
}

/** Checks the fields that depend on each other. A `PATCH` may bring only one of them. */
function checkCampaign({ delivery, webhook, messages, startsAt, endsAt }: Campaign): void {
  if (startsAt && endsAt && Date.parse(endsAt) <= Date.parse(startsAt)) {
    throw new Problem(400, `The campaign would end at ${endsAt}, which is not after its start at ${startsAt}.`);
  }
  if (!delivery) return;
  if (webhook) throw new Problem(400, 'A campaign has a webhook or "delivery": "webpush", not both. Set one to null.');
  for (const message of messages) notificationOf(message);
}

export function deleteCampaign(context: Context, name: string): void {
  const { store } = context;
  const campaign = store.campaigns.get(name);
  if (campaign) store.deleted.put(name, { day: today(context), holdout: campaign.holdout });
  store.campaigns.delete(name);
  store.resetPacerState(name);
  store.setSecret(name, undefined);
}

export function putPublisher({ store }: Context, name: string, input: PublisherInput): Publisher {
  checkRoom("publishers", store.publishers.names(), name, MAX_PUBLISHERS);
  const publisher = patched<Publisher>({ name }, input);
  const rests = publisherRests([...store.publishersWithRules().filter((each) => each.name !== name), publisher]);
  if (rests.length > MAX_PUBLISHER_RESTS) {
    const inUse = rests.slice(0, -1).join(", ");
    throw new Problem(
      409,
      `Publishers may have ${MAX_PUBLISHER_RESTS} different rests between them. Use one of ${inUse}.`,
    );
  }
  store.setPublisher(name, publisher);
  return publisher;
}

export function deletePublisher(context: Context, name: string): void {
  const { store } = context;
  const publisher = store.publishers.get(name);
  if (!publisher) return;
  for (const day of new Set([...store.openDays.names(), today(context)])) {
    const earnings = store.earnings(day);
    const own = earnings.get(name);
    if (own) store.putEarnings(day, earnings.set(name, { ...own, lastCapacity: publisher.dailyCapacity }));
  }
  store.setPublisher(name, undefined);
}

export function patchPublisher(context: Context, name: string, changes: PublisherChanges): Publisher {
  return putPublisher(context, name, { ...context.store.publisher(name), ...changes } as PublisherInput);
}
