import { Mutex } from "async-mutex";
import { type SnapshotInfo, Snapshots } from "../../platform/storage/snapshots.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import { ObjectBackups } from "../object-backups.ts";
import { ShardCore } from "./shard-core.ts";
import { freezeShard, restorePart } from "./storage/shard-snapshot.ts";

/** How long a shard waits for its turn in a backup. Below the cron's period, so failed backups cannot fill the log. */
const BACKUP_WAIT_MS = 10 * MINUTE_MS;

/** A Shard's backups, restore and deletion. */
export abstract class BackedUpShard extends ShardCore {
  readonly #backingUp = new Mutex();
  #backupsBegun = 0;

  /**
   * Called before the Ranges are backed up. It returns the last change that their backups are sure to hold, and keeps
   * those after it for `backup`, so that a restored shard can announce them again.
   */
  async beginBackup(): Promise<number> {
    await this.announce();
    if (Date.now() >= this.keepChangesUntilMs) this.#backupsBegun = 0;
    this.#backupsBegun++;
    this.keepChangesUntilMs = Date.now() + BACKUP_WAIT_MS;
    return this.store().state.announced;
  }

  backup(announced: number): Promise<SnapshotInfo> {
    return this.#backingUp.runExclusive(async () => {
      if (--this.#backupsBegun <= 0) this.keepChangesUntilMs = this.#backupsBegun = 0;
      const state = freezeShard(this.store(), announced, () => {
        this.isBackingUp = false;
      });
      this.isBackingUp = true;
      try {
        return await this.#backups().save(state);
      } finally {
        await this.scheduleUpkeep();
      }
    });
  }

  /** Replaces everything with a backup of the same shard in another space. Nobody may use `space` until it returns. */
  restore(space: SpaceInfo, fromSpaceKey: string, snapshotId: string): Promise<void> {
    return this.#backingUp.runExclusive(async () => {
      await this.wipe();
      const store = this.store();
      const snapshots = new Snapshots(this.env.BUCKET, `shards/${fromSpaceKey}/${this.shardIndex}`);
      for await (const [key, bytes] of snapshots.load(snapshotId)) restorePart(store, key, bytes);
      store.state.space = space;
      store.saveState();
      store.index.release();
      await this.announce();
    });
  }

  /** Deletes the shard and its backups. */
  destroy(): Promise<void> {
    return this.#backingUp.runExclusive(async () => {
      await this.#backups().snapshots.deleteAll();
      this.store().index.release();
      await this.wipe();
    });
  }

  #backups(): ObjectBackups {
    return new ObjectBackups(this.ctx.storage, this.env.BUCKET, `shards/${this.objectName}`);
  }
}
