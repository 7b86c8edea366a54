import { Mutex } from "async-mutex";
import { callObject } from "../../platform/objects/call.ts";
import { StoredObject } from "../../platform/objects/stored-object.ts";
import { type SnapshotInfo, Snapshots } from "../../platform/storage/snapshots.ts";
import { ObjectBackups } from "../object-backups.ts";
import { CampaignStore } from "./campaign-store.ts";
import {
  type BlobPage,
  chargeHeldMoney,
  longestWaitMs,
  pauseCampaigns,
  readCurrentState,
  UNTIL_LIFTED_MS,
} from "./restoring.ts";

const backupPrefix = (spaceKey: string) => `dispatchers/${spaceKey}`;

/** The Dispatcher's store, and their backups. Reservations and secrets are not backed up. */
export abstract class DispatcherStorage extends StoredObject {
  /** The store keeps nothing in memory but a backup's frozen keys, which must outlive a failed transaction. */
  #store: CampaignStore | undefined;
  readonly #backupMutex = new Mutex();

  protected get store(): CampaignStore {
    this.#store ??= new CampaignStore(this.ctx.storage);
    return this.#store;
  }

  /** Uploads what has changed to R2. If nothing has, it returns the last backup. */
  backup(): Promise<SnapshotInfo> {
    return this.#backupMutex.runExclusive(() => this.#backups().save(this.store.blobs.freeze()));
  }

  /** Replaces the store with a backup from the space whose key is given. `reopen` must follow. */
  restore(fromSpaceKey: string, snapshotId: string): Promise<void> {
    return this.#backupMutex.runExclusive(() => {
      const parts = new Snapshots(this.env.BUCKET, backupPrefix(fromSpaceKey)).load(snapshotId);
      return this.store.blobs.replaceAll(parts);
    });
  }

  currentState(after: string): { page: BlobPage; longestRestMs: number } {
    return { page: readCurrentState(this.store, after), longestRestMs: this.store.settings.longestRestMs };
  }

  /** Takes the policy and the money from the old space as they are now. Says whether it still had them. */
  async catchUp(fromSpaceKey: string): Promise<boolean> {
    for (let after = ""; ; ) {
      const { page, longestRestMs } = await callObject(this.env.DISPATCHER, fromSpaceKey, async (old) => {
        return await old.currentState(after);
      });
      // This only rises, so an old Dispatcher that is below its backup has lost its storage.
      if (longestRestMs < this.store.settings.longestRestMs) return false;
      if (page.length === 0) return true;
      this.transaction(() => {
        for (const { key, value } of page) this.store.blobs.put(key, value);
      });
      after = page[page.length - 1].key;
    }
  }

  /**
   * Ends a restore. One that could not catch up hands nobody out until the hold is lifted, since no wait makes up for a
   * lost opt-out. One that did has the old space's hold, if any.
   */
  reopen(today: string, hasCaughtUp: boolean): { isHeld: boolean; restsEndMs: number } {
    const { store } = this;
    this.transaction(() => {
      chargeHeldMoney(store);
      pauseCampaigns(store, today);
      if (!hasCaughtUp) store.changeSettings({ restoreHoldUntilMs: UNTIL_LIFTED_MS });
    });
    return { isHeld: Date.now() < store.settings.restoreHoldUntilMs, restsEndMs: Date.now() + longestWaitMs(store) };
  }

  /** Deletes the Dispatcher and its backups. */
  destroy(): Promise<void> {
    return this.#backupMutex.runExclusive(async () => {
      await this.#backups().snapshots.deleteAll();
      await this.wipe();
      this.#store = undefined;
    });
  }

  #backups(): ObjectBackups {
    return new ObjectBackups(this.ctx.storage, this.env.BUCKET, backupPrefix(this.objectName));
  }
}
