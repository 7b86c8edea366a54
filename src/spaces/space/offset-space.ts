import { Mutex } from "async-mutex";
import { StoredObject } from "../../platform/objects/stored-object.ts";
import { BlobStore } from "../../platform/storage/blob-store.ts";
import { type FrozenState, type SnapshotInfo, Snapshots } from "../../platform/storage/snapshots.ts";
import { ObjectBackups, stampOf } from "../object-backups.ts";
import { ALLOCATOR_PREFIX, Allocator, type Receipts, SEGMENTS_PREFIX, type Segment, type Totals } from "./allocator.ts";
import { deleteCeilings, writeCeiling } from "./ceiling.ts";

/** The allocator is backed up after the Shards, and all else that the Space holds before the Ranges. */
type Half = "catalogue" | "offsets";

const backupPrefix = (spaceKey: string, what: Half | "backups") => `spaces/${spaceKey}/${what}`;

/** The backups of a whole space. Each has one part: the JSON that names a snapshot of every object. */
export const spaceBackups = (bucket: R2Bucket, spaceKey: string) =>
  new Snapshots(bucket, backupPrefix(spaceKey, "backups"));

/** The part of a Space that hands out offsets. Its keys in `blobs` start with `offsets/`. */
export class OffsetSpace extends StoredObject {
  /** Whatever is kept here is backed up. */
  protected readonly blobs = this.lazy(() => new BlobStore(this.ctx.storage));
  readonly #allocator = this.lazy(() => new Allocator(this.blobs()));
  readonly #allocating = new Mutex();
  readonly #backingUp = new Mutex();

  lease(shard: number, sequence: number, size: number, capacity: number): Promise<Segment> {
    return this.#allocate(
      ({ highWater }) => highWater + size,
      (allocator) => allocator.lease(shard, sequence, size, capacity),
    );
  }

  setAsideBelow(end: number): Promise<void> {
    return this.#allocate(
      () => end,
      (allocator) => allocator.setAsideBelow(end),
    );
  }

  owners(risingOffsets: Float64Array): Int16Array {
    return this.#allocator().owners(risingOffsets);
  }

  offsetTotals(): Totals {
    return this.#allocator().totals;
  }

  /** Changes how new offsets are given. The floor only rises. */
  async configure({ assign, offsetFloor = 0 }: { assign?: boolean; offsetFloor?: number }): Promise<Totals> {
    await this.setAsideBelow(offsetFloor);
    const allocator = this.#allocator();
    const { totals } = allocator;
    allocator.update({ assign: assign ?? totals.assign, offsetFloor: Math.max(offsetFloor, totals.offsetFloor) });
    return totals;
  }

  /** The totals, and the number of offsets that the records of the shards' leases add up to. */
  auditLeases(shards: number): Totals & { leased: number } {
    let leased = 0;
    for (let shard = 0; shard < shards; shard++) leased += this.#allocator().lastLease(shard).total;
    return { ...this.#allocator().totals, leased };
  }

  async backup(half: Half): Promise<SnapshotInfo> {
    await this.#allocating.runExclusive(async () => {
      const { ceiling, highWater } = this.#allocator().totals;
      if (ceiling === undefined) await this.#raiseCeiling(highWater);
    });
    return this.#backingUp.runExclusive(() => this.#backups(half).save(this.#freeze(half)));
  }

  /** Makes the objects' snapshots that `json` names one backup of the space. */
  recordBackup(json: string): Promise<SnapshotInfo> {
    const parts = [{ key: "record", stamp: stampOf(json) }];
    const state = { parts, read: () => new TextEncoder().encode(json), release() {} };
    return this.#backingUp.runExclusive(() => this.#backups("backups").save(state));
  }

  /** Replaces everything with a backup of another space. `reopen` must follow. */
  restore(fromSpaceKey: string, snapshotIds: Record<Half, string>): Promise<void> {
    const { BUCKET } = this.env;
    async function* parts() {
      for (const half of ["catalogue", "offsets"] as const) {
        yield* new Snapshots(BUCKET, backupPrefix(fromSpaceKey, half)).load(snapshotIds[half]);
      }
    }
    return this.#backingUp.runExclusive(async () => {
      await this.wipe();
      await this.blobs().replaceAll(parts());
    });
  }

  /** Brings a restored allocator into line with what the restored shards had received, and starts it at `floor`. */
  reopen(receipts: Receipts[], floor: number): Promise<Totals> {
    this.transaction(() => this.#allocator().forgetLeasesAfter(receipts));
    return this.configure({ offsetFloor: Math.max(floor, this.#allocator().totals.highWater) });
  }

  /** Deletes the Space and its backups. */
  destroy(): Promise<void> {
    return this.#backingUp.runExclusive(async () => {
      for (const what of ["backups", "catalogue", "offsets"] as const) await this.#backups(what).snapshots.deleteAll();
      await deleteCeilings(this.env.BUCKET, this.objectName);
      await this.wipe();
    });
  }

  /** Runs `work`, which may raise the high-water mark as far as `endOf` says, once the ceiling allows for that. */
  #allocate<Result>(endOf: (totals: Totals) => number, work: (allocator: Allocator) => Result): Promise<Result> {
    return this.#allocating.runExclusive(async () => {
      const { totals } = this.#allocator();
      if (totals.ceiling !== undefined && endOf(totals) > totals.ceiling) await this.#raiseCeiling(endOf(totals));
      return this.transaction(() => work(this.#allocator()));
    });
  }

  async #raiseCeiling(end: number): Promise<void> {
    const ceiling = await writeCeiling(this.env.BUCKET, this.objectName, end);
    this.#allocator().update({ ceiling });
  }

  /** All that can change is small, and is copied at once. Only the pages of segments before the last are read later. */
  #freeze(half: Half): FrozenState {
    const frozen = this.blobs().freeze();
    frozen.release();
    const parts = frozen.parts.filter(({ key }) => key.startsWith(ALLOCATOR_PREFIX) === (half === "offsets"));
    const keys = parts.map(({ key }) => key);
    const fullPages = new Set(keys.filter((key) => key.startsWith(SEGMENTS_PREFIX)).slice(0, -1));
    const copies = new Map(keys.filter((key) => !fullPages.has(key)).map((key) => [key, this.blobs().get(key)]));
    return { parts, read: (key) => (copies.get(key) ?? this.blobs().get(key)) as Uint8Array, release() {} };
  }

  #backups(what: Half | "backups"): ObjectBackups {
    return new ObjectBackups(this.ctx.storage, this.env.BUCKET, backupPrefix(this.objectName, what));
  }
}
