// Changes to the policy, campaigns and publishers. Run each inside a transaction.
import { MAX_CAMPAIGNS, MAX_PUBLISHERS } from "../platform/limits/campaigns.ts";
import { Problem } from "../platform/problem.ts";
import { SECOND_MS } from "../platform/units.ts";
import type { Books } from "./books.ts";
import { today } from "./desk.ts";
import type { Policy } from "./policy.ts";
import type { CampaignInput, Publisher } from "./schemas.ts";
import type { Context } from "./survey.ts";

function checkRoom(kind: string, names: string[], name: string, limit: number): void {
  if (names.length < limit || names.includes(name)) return;
  throw new Problem(409, `This space has ${limit} ${kind} already. Delete one first.`);
}

export function putPolicy({ books }: Context, policy: Policy): void {
  const { policy: before, gapRaisedUntilMs, longestRestMs } = books.settings;
  const isRaised = policy.restSeconds > before.restSeconds && longestRestMs > 0;
  const gapEndsMs = Date.now() + policy.restSeconds * SECOND_MS;
  books.changeSettings({ policy, gapRaisedUntilMs: isRaised ? gapEndsMs : Math.min(gapRaisedUntilMs, gapEndsMs) });
}

/** `spareSecret` is used if the webhook has none yet. Says whether it is the campaign's secret now. */
export function putCampaign(context: Context, name: string, input: CampaignInput, spareSecret: string): boolean {
  const { books } = context;
  checkRoom("campaigns", books.campaigns.names(), name, MAX_CAMPAIGNS);
  const { webhook } = input;
  const secret = webhook ? (webhook.secret ?? books.secret(name) ?? spareSecret) : undefined;
  const campaign = { name, ...input, webhook: webhook ? { url: webhook.url, batchSize: webhook.batchSize } : null };
  books.campaigns.put(name, campaign);
  books.setSecret(name, secret);
  books.pacerMemos.delete(name);
  // The day's spend stays, so neither replacing nor deleting a campaign gives it its budget again.
  const day = today(context);
  const ledger = books.ledgers(day).get(name);
  if (ledger) books.putLedger(day, name, { ...ledger, budget: campaign.dailyBudget });
  books.openDay(day);
  return secret === spareSecret;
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

/**
 * A backup does not know who is resting, or what was spent after it. So campaigns come back paused, and nobody is
 * handed out until every rest and cap that the old space could have begun is over.
 */
export function holdAfterRestore(books: Books): void {
  for (const [name, campaign] of books.campaigns.all()) books.campaigns.put(name, { ...campaign, paused: true });
  for (const day of books.openDays.names()) {
    // The reservations that held this are gone, and may have been sent.
    for (const [name, ledger] of books.ledgers(day)) {
      books.putLedger(day, name, { ...ledger, spent: ledger.spent + ledger.held, held: 0 });
    }
  }
  const { policy, longestRestMs } = books.settings;
  const seconds = [policy.restSeconds, ...policy.caps.map(({ windowSeconds }) => windowSeconds)];
  for (const { restSeconds = 0 } of books.campaigns.all().values()) seconds.push(restSeconds);
  books.changeSettings({ restoreHoldUntilMs: Date.now() + Math.max(longestRestMs, Math.max(...seconds) * SECOND_MS) });
}
