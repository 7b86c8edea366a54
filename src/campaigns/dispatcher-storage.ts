import { type SnapshotInfo, Snapshots } from "../platform/snapshots.ts";
import { StoredObject } from "../platform/stored-object.ts";
import { Turns } from "../platform/turns.ts";
import { ObjectBackups } from "../spaces/object-backups.ts";
import { Books } from "./books.ts";
import { holdAfterRestore } from "./settings.ts";

const backupPrefix = (spaceKey: string) => `dispatchers/${spaceKey}`;

/** The Dispatcher's books, and their backups. Reservations and secrets are not backed up. */
export abstract class DispatcherStorage extends StoredObject {
  /** Books keep nothing in memory but a backup's frozen keys, which must outlive a failed transaction. */
  #books: Books | undefined;
  readonly #backupTurns = new Turns();

  protected get books(): Books {
    this.#books ??= new Books(this.ctx.storage);
    return this.#books;
  }

  /** Uploads what has changed to R2. If nothing has, it returns the last backup. */
  backup(): Promise<SnapshotInfo> {
    return this.#backupTurns.take(() => this.#backups().save(this.books.blobs.freeze()));
  }

  /** Replaces the books with a backup from the space whose key is given. Nothing is sent until that is safe. */
  restore(fromSpaceKey: string, snapshotId: string): Promise<void> {
    return this.#backupTurns.take(() => {
      const parts = new Snapshots(this.env.BUCKET, backupPrefix(fromSpaceKey)).load(snapshotId);
      return this.books.blobs.replaceAll(parts, () => holdAfterRestore(this.books));
    });
  }

  /** Deletes the Dispatcher and its backups. */
  destroy(): Promise<void> {
    return this.#backupTurns.take(async () => {
      await this.#backups().snapshots.deleteAll();
      await this.wipe();
      this.#books = undefined;
    });
  }

  #backups(): ObjectBackups {
    return new ObjectBackups(this.ctx.storage, this.env.BUCKET, backupPrefix(this.objectName));
  }
}
