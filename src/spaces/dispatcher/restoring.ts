// What a restore does to the Dispatcher once its backup is loaded.
import { EVERY_KEY } from "../../platform/storage/blob-store.ts";
import { MB, SECOND_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import { noOutcomes } from "../range/picks/outcomes.ts";
import { callDispatcher } from "./calls.ts";
import type { CampaignStore } from "./campaign-store.ts";
import { type Context, today } from "./context.ts";
import { billAdvertiser, spendingOf } from "./ledger.ts";
import { isHeld } from "./policy.ts";

/** The end of a hold that lasts until it is lifted: the last time that a `Date` can hold. */
export const UNTIL_LIFTED_MS = 8.64e15;
/** Campaigns, publishers and the pacer's state stay as the backup has them. All other blobs come from the old space. */
const FROM_BACKUP = /^(campaigns\/|publishers\/|pacer\/|turns)/;
const PAGE_BYTES = 2 * MB;

/** A page of the policy, ledgers and earnings, from after the key `after`. The page is empty at the end. */
export function readCurrentState({ blobs, settings }: CampaignStore, after: string) {
  const page: { key: string; value: Uint8Array }[] = [];
  let bytes = 0;
  for (const key of blobs.keys({ ...EVERY_KEY, from: after })) {
    if (bytes >= PAGE_BYTES) break;
    if (key === after || FROM_BACKUP.test(key)) continue;
    const value = blobs.get(key) as Uint8Array;
    page.push({ key, value });
    bytes += value.length;
  }
  return { page, longestRestMs: settings.longestRestMs };
}

/** Copies the old space's policy, ledgers and earnings as they are now. Returns false if it has lost them. */
export async function catchUp({ env, store, transaction }: Context, old: SpaceInfo): Promise<boolean> {
  for (let after = ""; ; ) {
    const { page, longestRestMs } = await callDispatcher(env, old, async (stub) => await stub.currentState(after));
    // This figure only rises, so an old Dispatcher that has less than its backup has lost its storage.
    if (longestRestMs < store.settings.longestRestMs) return false;
    if (page.length === 0) return true;
    transaction(() => {
      for (const { key, value } of page) store.blobs.put(key, value);
    });
    after = page[page.length - 1].key;
  }
}

/**
 * Ends a restore. A space that could not catch up hands nobody out until its hold is lifted, because no wait makes up for
 * a lost opt-out. One that did catch up has copied the old space's hold, if there was one.
 */
export function reopen(context: Context, hasCaughtUp: boolean): { isHeld: boolean; restsEndMs: number } {
  const { store } = context;
  context.transaction(() => {
    chargeHeldMoney(store);
    pauseCampaigns(store, today(context));
    if (!hasCaughtUp) store.changeSettings({ restoreHoldUntilMs: UNTIL_LIFTED_MS });
  });
  return { isHeld: isHeld(store), restsEndMs: Date.now() + longestWaitMs(store) };
}

/** Campaigns come back paused, since the old space may still be running them, and with the budgets that they had. */
function pauseCampaigns(store: CampaignStore, day: string): void {
  for (const campaign of store.campaigns.values()) {
    store.campaigns.put(campaign.name, { ...campaign, paused: true });
    store.changeLedger(day, campaign.name, (ledger) => (ledger.budget = campaign.dailyBudget));
    store.setTotalBudget(campaign.name, campaign.totalBudget);
  }
}

/** The reservations that held this money are not restored, and may have been sent. */
function chargeHeldMoney(store: CampaignStore): void {
  for (const day of store.openDays.names()) {
    for (const [name, ledger] of store.ledgers(day)) {
      const advertiser = ledger.held > 0 ? store.campaigns.get(name)?.advertiser : undefined;
      billAdvertiser(ledger, advertiser, spendingOf(noOutcomes(), ledger.held));
      store.putLedger(day, name, { ...ledger, spent: ledger.spent + ledger.held, held: 0 });
    }
  }
}

/** How long the rests and caps of a send can last, going by the policy, the campaigns, the publishers and past reservations. */
function longestWaitMs(store: CampaignStore): number {
  const { policy, longestRestMs } = store.settings;
  const seconds = [policy.restSeconds, ...policy.caps.map(({ windowSeconds }) => windowSeconds)];
  for (const { restSeconds = 0 } of [...store.campaigns.values(), ...store.publishersWithRules()])
    seconds.push(restSeconds);
  return Math.max(longestRestMs, Math.max(...seconds) * SECOND_MS);
}
