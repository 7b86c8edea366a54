// Changes to the policy, campaigns and publishers. Run each inside a transaction.

import { Problem } from "../../platform/http/problem.ts";
import { MAX_CAMPAIGNS, MAX_PUBLISHERS } from "../../platform/limits/campaigns.ts";
import { SECOND_MS } from "../../platform/units.ts";
import type {
  Campaign,
  CampaignChanges,
  CampaignInput,
  PolicyChanges,
  Publisher,
  PublisherChanges,
} from "../campaigns/schemas.ts";
import { today } from "./context.ts";
import type { Context } from "./eligibility.ts";
import type { Policy } from "./policy.ts";
import { existing } from "./terms.ts";
import { approveWebhook } from "./webhook.ts";

function checkRoom(kind: string, names: string[], name: string, limit: number): void {
  if (names.length < limit || names.includes(name)) return;
  throw new Problem(409, `This space has ${limit} ${kind} already. Delete one first.`);
}

export function changePolicy({ books }: Context, changes: PolicyChanges): Policy {
  const { policy: before, gapRaisedUntilMs, longestRestMs } = books.settings;
  const policy = { ...before, ...changes } as Policy;
  const isRaised = policy.restSeconds > before.restSeconds && longestRestMs > 0;
  const gapEndsMs = Date.now() + policy.restSeconds * SECOND_MS;
  books.changeSettings({ policy, gapRaisedUntilMs: isRaised ? gapEndsMs : Math.min(gapRaisedUntilMs, gapEndsMs) });
  return policy;
}

/** What a request brings for a webhook. `spareSecret` is used if the webhook has no secret yet. */
export interface WebhookGrant {
  isAdmin: boolean;
  spareSecret: string;
}

/** Makes or replaces a campaign. Only `paused` outlives being left out, since resuming by accident sends messages. */
export function putCampaign(context: Context, name: string, input: CampaignInput, grant: WebhookGrant): void {
  const { books } = context;
  checkRoom("campaigns", books.campaigns.names(), name, MAX_CAMPAIGNS);
  const before = books.campaigns.get(name) ?? { name, id: crypto.randomUUID(), paused: false, webhook: null };
  saveCampaign(context, before as Campaign, { restSeconds: null, webhook: null, ...input }, grant);
}

export function patchCampaign(context: Context, name: string, changes: CampaignChanges, grant: WebhookGrant): void {
  saveCampaign(context, existing("campaign", name, context.books.campaigns.get(name)), changes, grant);
}

function saveCampaign(context: Context, before: Campaign, changes: CampaignChanges, grant: WebhookGrant): void {
  const { books, env } = context;
  const { name } = before;
  const { pacer: _, webhook, restSeconds = before.restSeconds, ...fields } = changes;
  const campaign = { ...before, ...fields, restSeconds: restSeconds ?? undefined } as Campaign;
  if (webhook !== undefined) {
    campaign.webhook = webhook && {
      url: webhook.url,
      batchSize: webhook.batchSize,
      allowPrivate: approveWebhook(env, webhook, before.webhook, grant.isAdmin),
    };
    books.setSecret(name, webhook ? (webhook.secret ?? books.secret(name) ?? grant.spareSecret) : undefined);
  }
  books.campaigns.put(name, campaign);
  books.pacerMemos.delete(name);
  // The day's spend stays, so neither replacing nor deleting a campaign gives it its budget again.
  const day = today(context);
  const ledger = books.ledgers(day).get(name);
  if (ledger) books.putLedger(day, name, { ...ledger, budget: campaign.dailyBudget });
  books.openDay(day);
}

export function deleteCampaign({ books }: Context, name: string): void {
  books.campaigns.delete(name);
  books.pacerMemos.delete(name);
  books.setSecret(name, undefined);
}

export function putPublisher({ books }: Context, publisher: Publisher): void {
  checkRoom("publishers", books.publishers.names(), publisher.name, MAX_PUBLISHERS);
  books.publishers.put(publisher.name, publisher);
}

export function patchPublisher({ books }: Context, name: string, changes: PublisherChanges): Publisher {
  const publisher = { ...existing("publisher", name, books.publishers.get(name)), ...changes } as Publisher;
  books.publishers.put(name, publisher);
  return publisher;
}
