import { Mutex } from "async-mutex";
import { digest } from "../digest.ts";
import { deletePrefix } from "../storage/r2.ts";
import { type FrozenState, type SnapshotInfo, type SnapshotParts, Snapshots } from "../storage/snapshots.ts";
import { StoredObject } from "./stored-object.ts";

/** Where one snapshot is in R2. */
export interface SnapshotAddress {
  prefix: string;
  id: string;
}

/**
 * An object that can be backed up to R2, restored and destroyed. A subclass says only how to freeze and replace its state.
 * The caller says where the snapshots are, so it can find them without the object. `Scope` tells `freezeState` what to take.
 */
export abstract class BackedUpObject<Scope = undefined> extends StoredObject {
  /** Other calls run while these three wait for R2, but the three must not overlap each other. */
  readonly #mutex = new Mutex();

  /** The state as it is now. It must read the same until it is released, while writes go on. */
  protected abstract freezeState(scope: Scope): FrozenState | Promise<FrozenState>;

  /** Replaces the state with the parts that `freezeState` gave. They come in any order, and reading them may fail. */
  protected abstract replaceState(parts: SnapshotParts): Promise<void>;

  /** Uploads what has changed. If nothing has, it returns the last snapshot without a call to R2. */
  backup(prefix: string, scope: Scope): Promise<SnapshotInfo> {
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
      const info = await new Snapshots(this.env.BUCKET, prefix).save(state);
      kv.put(lastKey, { stamp, info });
      return info;
    });
  }

  /** Replaces the state with the parts of these snapshots, which another object of the same class may have made. */
  restore(snapshots: SnapshotAddress[]): Promise<void> {
    const { BUCKET } = this.env;
    async function* parts() {
      for (const { prefix, id } of snapshots) yield* new Snapshots(BUCKET, prefix).load(id);
    }
    return this.#mutex.runExclusive(() => this.replaceState(parts()));
  }

  /** Deletes the object, and everything that R2 has in its folder. `wipe` explains `tombstoneMs`. */
  destroy(folder: string, tombstoneMs = 0): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      await deletePrefix(this.env.BUCKET, `${folder}/`);
      await this.wipe(tombstoneMs);
    });
  }
}
