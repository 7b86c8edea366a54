// Changes to the policy, campaigns and publishers. Run each inside a transaction.

import { Problem } from "../../platform/http/problem.ts";
import { MAX_CAMPAIGNS, MAX_PUBLISHERS } from "../../platform/limits/campaigns.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { type Context, today } from "./context.ts";
import type {
  Campaign,
  CampaignChanges,
  CampaignInput,
  Policy,
  PolicyChanges,
  Publisher,
  PublisherChanges,
} from "./schemas.ts";
import { approveWebhook } from "./webhook.ts";

function checkRoom(kind: string, names: string[], name: string, limit: number): void {
  if (names.length < limit || names.includes(name)) return;
  throw new Problem(409, `This space has ${limit} ${kind} already. Delete one first.`);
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
  const before = store.campaigns.get(name) ?? { name, id: crypto.randomUUID(), paused: false, webhook: null };
  saveCampaign(context, before as Campaign, { restSeconds: null, webhook: null, ...input }, grant);
}

export function patchCampaign(context: Context, name: string, changes: CampaignChanges, grant: WebhookGrant): void {
  saveCampaign(context, context.store.campaign(name), changes, grant);
}

function saveCampaign(context: Context, before: Campaign, changes: CampaignChanges, grant: WebhookGrant): void {
  const { store, env } = context;
  const { name } = before;
  const { pacer: _, webhook, restSeconds = before.restSeconds, ...fields } = changes;
  const campaign = { ...before, ...fields, restSeconds: restSeconds ?? undefined } as Campaign;
  if (webhook !== undefined) {
    campaign.webhook = webhook && {
      url: webhook.url,
      batchSize: webhook.batchSize,
      allowPrivate: approveWebhook(env, webhook, before.webhook, grant.isAdmin),
    };
    store.setSecret(name, webhook ? (webhook.secret ?? store.secret(name) ?? grant.spareSecret) : undefined);
  }
  store.campaigns.put(name, campaign);
  store.resetPacerState(name);
  // The day's spend stays, so neither replacing nor deleting a campaign gives it its budget again.
  const day = today(context);
  store.changeLedger(day, name, (ledger) => (ledger.budget = campaign.dailyBudget));
  store.openDay(day);
}

export function deleteCampaign({ store }: Context, name: string): void {
  store.campaigns.delete(name);
  store.resetPacerState(name);
  store.setSecret(name, undefined);
}

export function putPublisher({ store }: Context, publisher: Publisher): void {
  checkRoom("publishers", store.publishers.names(), publisher.name, MAX_PUBLISHERS);
  store.publishers.put(publisher.name, publisher);
}

export function patchPublisher({ store }: Context, name: string, changes: PublisherChanges): Publisher {
  const publisher = { ...store.publisher(name), ...changes } as Publisher;
  store.publishers.put(name, publisher);
  return publisher;
}
