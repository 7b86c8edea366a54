// What a restore does to the Dispatcher's store. Run each inside a transaction.
import { withPrefix } from "../../platform/storage/blob-store.ts";
import { MB, SECOND_MS } from "../../platform/units.ts";
import type { CampaignStore } from "./campaign-store.ts";

/** The end of a hold that lasts until it is lifted: the last time that a `Date` can hold. */
export const UNTIL_LIFTED_MS = 8.64e15;
/** What the user sets up goes back to the backup, and so does the pacer's state. All else has really happened since. */
const FROM_BACKUP = /^(campaigns\/|publishers\/|pacer\/|turns)/;
const PAGE_BYTES = 2 * MB;

export type BlobPage = { key: string; value: Uint8Array }[];

/** The policy, ledgers and earnings that come after the key `after`. The page is empty at the end. */
export function readCurrentState({ blobs }: CampaignStore, after: string): BlobPage {
  const page: BlobPage = [];
  let bytes = 0;
  for (const key of blobs.keys({ ...withPrefix(""), from: after })) {
    if (bytes >= PAGE_BYTES) break;
    if (key === after || FROM_BACKUP.test(key)) continue;
    const value = blobs.get(key) as Uint8Array;
    page.push({ key, value });
    bytes += value.length;
  }
  return page;
}

/** Campaigns come back paused, since the old space may still be running them, and with the budgets that they had. */
export function pauseCampaigns(store: CampaignStore, today: string): void {
  const ledgers = store.ledgers(today);
  for (const [name, campaign] of store.campaigns.all()) {
    store.campaigns.put(name, { ...campaign, paused: true });
    const ledger = ledgers.get(name);
    if (ledger) store.putLedger(today, name, { ...ledger, budget: campaign.dailyBudget });
  }
}

/** The reservations that held this money are not restored, and may have been sent. */
export function chargeHeldMoney(store: CampaignStore): void {
  for (const day of store.openDays.names()) {
    for (const [name, ledger] of store.ledgers(day)) {
      store.putLedger(day, name, { ...ledger, spent: ledger.spent + ledger.held, held: 0 });
    }
  }
}

/** How long the rests and caps of a send can last, as far as the store know. */
export function longestWaitMs(store: CampaignStore): number {
  const { policy, longestRestMs } = store.settings;
  const seconds = [policy.restSeconds, ...policy.caps.map(({ windowSeconds }) => windowSeconds)];
  for (const { restSeconds = 0 } of store.campaigns.all().values()) seconds.push(restSeconds);
  return Math.max(longestRestMs, Math.max(...seconds) * SECOND_MS);
}
