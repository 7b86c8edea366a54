import { Mutex } from "async-mutex";
import type { Part } from "../backup-file/page.ts";
import { digest } from "../digest.ts";
import { isProblem } from "../http/problem.ts";
import { deletePrefix } from "../storage/r2.ts";
import { type FrozenState, type SnapshotInfo, Snapshots } from "../storage/snapshots.ts";
import { fanOut } from "./call.ts";
import { StoredObject } from "./stored-object.ts";

/** The number of the last page of a backup file that the object has taken. */
const RESTORED_PAGE_KEY = "restored-page/v1";
const READS_AT_ONCE = 4;

/** Where one snapshot is in R2. */
export interface SnapshotAddress {
  prefix: string;
  id: string;
}

/**
 * An object that can be backed up to R2, restored and destroyed. A subclass says only how to freeze its state and load it.
 * The caller says where the snapshots are, so it can find them without the object. `Scope` tells `freezeState` what to take.
 */
export abstract class BackedUpObject<Scope = undefined> extends StoredObject {
  /** Other calls run while a backup, a restore or a deletion waits for R2, but those must not overlap each other. */
  readonly #mutex = new Mutex();

  /** The state as it is now. It must read the same until it is released, while writes go on. */
  protected abstract freezeState(scope: Scope): FrozenState | Promise<FrozenState>;

  /** Stores some of the parts that `freezeState` gave, in a transaction. The object began empty, and they come in any order. */
  protected abstract loadParts(parts: Part[]): void;

  /** Runs before parts are loaded, and may run again. */
  protected async beforeLoading(): Promise<void> {}

  /** Runs in a transaction, once a snapshot's last part is stored. */
  protected afterLoading(): void {}

  /**
   * A page of the state that snapshots leave out but a backup file holds, such as secrets. `after` is empty for the first
   * page, and then the `next` of the one before. Keep a page to a few megabytes.
   */
  readExtras(_after: string): { parts: Part[]; next?: string | undefined } {
    return { parts: [] };
  }

  /** Stores a page that `readExtras` gave, after the object's snapshots. It must be safe to repeat. */
  async restoreExtras(_parts: Part[]): Promise<void> {}

  /** Uploads what has changed. If nothing has, it returns the last snapshot without a call to R2. See `Snapshots.save`. */
  backup(prefix: string, scope: Scope, needed: string[] = []): Promise<SnapshotInfo> {
    return this.#mutex.runExclusive(async () => {
      const { kv } = this.ctx.storage;
      const state = await this.freezeState(scope);
      const stamp = digest(JSON.stringify(state.parts));
      const lastKey = `last-backup/v1/${prefix}`;
      const last = kv.get<{ stamp: string; info: SnapshotInfo }>(lastKey);
      if (last?.stamp === stamp) {
        await state.release();
        return last.info;
      }
      const info = await new Snapshots(this.env.BUCKET, prefix).save(state, needed);
      kv.put(lastKey, { stamp, info });
      return info;
    });
  }

  /**
   * For snapshots that have one part each: that part, from each undamaged snapshot under `prefix`. The object reads them so
   * that they do not count against a cron run's subrequests.
   */
  readSoleParts(prefix: string): Promise<Uint8Array[]> {
    return this.#mutex.runExclusive(async () => {
      const snapshots = new Snapshots(this.env.BUCKET, prefix);
      const read = async ({ id }: SnapshotInfo) => {
        try {
          return (await snapshots.readPage(id)).parts.map(([, bytes]) => bytes);
        } catch (error) {
          if (isProblem(error)) return [];
          throw error;
        }
      };
      return (await fanOut(await snapshots.list(), READS_AT_ONCE, read)).flat();
    });
  }

  /** Replaces the state with the parts of these snapshots, which another object of the same class may have made. */
  restore(snapshots: SnapshotAddress[]): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      await this.wipe();
      await this.beforeLoading();
      for (const { prefix, id } of snapshots) {
        for await (const part of new Snapshots(this.env.BUCKET, prefix).load(id)) this.#load([part], false);
        this.#load([], true);
      }
    });
  }

  /** As `restore`, a page at a time, into a new object. A page that comes again, however late, changes nothing. */
  restorePage(page: number, parts: Part[], endsSnapshot: boolean): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      const { kv } = this.ctx.storage;
      if (page <= (kv.get<number>(RESTORED_PAGE_KEY) ?? -1)) return;
      await this.beforeLoading();
      this.#load(parts, endsSnapshot);
      kv.put(RESTORED_PAGE_KEY, page);
    });
  }

  hasRestoredPages(): boolean {
    return this.ctx.storage.kv.get(RESTORED_PAGE_KEY) !== undefined;
  }

  /** Deletes the object, and everything that R2 has in its folder. `wipe` explains `tombstoneMs`. */
  destroy(folder: string, tombstoneMs = 0): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      await deletePrefix(this.env.BUCKET, `${folder}/`);
      await this.wipe(tombstoneMs);
    });
  }

  /** Runs `work` once no backup is under way, and so none has values set aside. */
  protected betweenBackups(work: () => void): Promise<void> {
    return this.#mutex.runExclusive(work);
  }

  #load(parts: Part[], endsSnapshot: boolean): void {
    this.transaction(() => {
      this.loadParts(parts);
      this.forgetMemory();
      if (endsSnapshot) this.afterLoading();
    });
  }
}
