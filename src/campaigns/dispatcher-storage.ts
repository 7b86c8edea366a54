import { digest } from "../platform/digest.ts";
import { type SnapshotInfo, Snapshots } from "../platform/snapshots.ts";
import { StoredObject } from "../platform/stored-object.ts";
import { Books } from "./books.ts";
import { Lanes } from "./lanes.ts";
import { holdAfterRestore } from "./settings.ts";

const LAST_BACKUP_KEY = "last-backup/v1";
const BACKUPS = "the backups";

/** The Dispatcher's books, and their backups. Reservations and secrets are not backed up. */
export abstract class DispatcherStorage extends StoredObject {
  /** Books keep nothing in memory but a backup's frozen keys, which must outlive a failed transaction. */
  #books: Books | undefined;
  protected readonly lanes = new Lanes();

  protected get books(): Books {
    this.#books ??= new Books(this.ctx.storage);
    return this.#books;
  }

  /** Uploads what has changed to R2. If nothing has, it returns the last backup. */
  backup(): Promise<SnapshotInfo> {
    const { kv } = this.ctx.storage;
    return this.lanes.run(BACKUPS, async () => {
      const state = this.books.blobs.freeze();
      const stamp = digest(JSON.stringify(state.parts));
      const [lastStamp, last] = kv.get<[string, SnapshotInfo]>(LAST_BACKUP_KEY) ?? [];
      if (last && lastStamp === stamp) {
        state.release();
        return last;
      }
      const saved = await this.#snapshots(this.objectName).save(state);
      kv.put(LAST_BACKUP_KEY, [stamp, saved]);
      return saved;
    });
  }

  /** Replaces the books with a backup from the space whose key is given. Nothing is sent until that is safe. */
  restore(fromSpaceKey: string, snapshotId: string): Promise<void> {
    return this.lanes.run(BACKUPS, () => {
      const { books } = this;
      return books.blobs.replaceAll(this.#snapshots(fromSpaceKey).load(snapshotId), () => holdAfterRestore(books));
    });
  }

  /** Deletes the Dispatcher and, unless told to keep them, its backups. */
  destroy({ keepBackups = false } = {}): Promise<void> {
    return this.lanes.run(BACKUPS, async () => {
      if (!keepBackups) await this.#snapshots(this.objectName).deleteAll();
      await this.wipe();
      this.#books = undefined;
    });
  }

  #snapshots(spaceKey: string): Snapshots {
    return new Snapshots(this.env.BUCKET, `dispatchers/${spaceKey}`);
  }
}
