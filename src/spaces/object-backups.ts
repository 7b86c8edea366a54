import { Buffer } from "node:buffer";
import { digest } from "../platform/digest.ts";
import { type FrozenState, type SnapshotInfo, Snapshots } from "../platform/storage/snapshots.ts";

/** One object's snapshots under `prefix`. It remembers the last, so that an object at rest costs R2 nothing. */
export class ObjectBackups {
  readonly snapshots: Snapshots;
  readonly #lastKey: string;

  constructor(
    private readonly storage: DurableObjectStorage,
    bucket: R2Bucket,
    prefix: string,
  ) {
    this.snapshots = new Snapshots(bucket, prefix);
    this.#lastKey = `last-backup/v1/${prefix}`;
  }

  /** Uploads what has changed in `state` and releases it. If nothing has, it returns the last backup. */
  async save(state: FrozenState): Promise<SnapshotInfo> {
    const stamp = digest(JSON.stringify(state.parts));
    const last = this.storage.kv.get<{ stamp: string; info: SnapshotInfo }>(this.#lastKey);
    if (last?.stamp === stamp) {
      state.release();
      return last.info;
    }
    const info = await this.snapshots.save(state);
    this.storage.kv.put(this.#lastKey, { stamp, info });
    return info;
  }
}

/** A stamp for a part that is small enough to be compared by its content. */
export function stampOf(text: string): number {
  return Buffer.from(digest(text), "base64url").readUIntBE(0, 6);
}
