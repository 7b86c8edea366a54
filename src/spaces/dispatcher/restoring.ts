// What a restore does to the Dispatcher's books. Run each inside a transaction.
import { withPrefix } from "../../platform/storage/blob-store.ts";
import { MB, SECOND_MS } from "../../platform/units.ts";
import type { Books } from "./campaign-store.ts";

/** The end of a hold that lasts until it is lifted: the last time that a `Date` can hold. */
export const UNTIL_LIFTED_MS = 8.64e15;
/** What the user sets up goes back to the backup, and so does the pacer's state. All else has really happened since. */
const FROM_BACKUP = /^(campaigns\/|publishers\/|pacer\/|turns)/;
const PAGE_BYTES = 2 * MB;

export type BooksPage = { key: string; value: Uint8Array }[];

/** The policy, ledgers and earnings that come after the key `after`. The page is empty at the end. */
export function readCurrentBooks({ blobs }: Books, after: string): BooksPage {
  const page: BooksPage = [];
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
export function pauseCampaigns(books: Books, today: string): void {
  const ledgers = books.ledgers(today);
  for (const [name, campaign] of books.campaigns.all()) {
    books.campaigns.put(name, { ...campaign, paused: true });
    const ledger = ledgers.get(name);
    if (ledger) books.putLedger(today, name, { ...ledger, budget: campaign.dailyBudget });
  }
}

/** The reservations that held this money are not restored, and may have been sent. */
export function chargeHeldMoney(books: Books): void {
  for (const day of books.openDays.names()) {
    for (const [name, ledger] of books.ledgers(day)) {
      books.putLedger(day, name, { ...ledger, spent: ledger.spent + ledger.held, held: 0 });
    }
  }
}

/** How long the rests and caps of a send can last, as far as the books know. */
export function longestWaitMs(books: Books): number {
  const { policy, longestRestMs } = books.settings;
  const seconds = [policy.restSeconds, ...policy.caps.map(({ windowSeconds }) => windowSeconds)];
  for (const { restSeconds = 0 } of books.campaigns.all().values()) seconds.push(restSeconds);
  return Math.max(longestRestMs, Math.max(...seconds) * SECOND_MS);
}
