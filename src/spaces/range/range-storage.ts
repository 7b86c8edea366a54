import { Mutex } from "async-mutex";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_RANGE_BYTES } from "../../platform/limits/audiences.ts";
import { callObject } from "../../platform/objects/call.ts";
import { StoredObject } from "../../platform/objects/stored-object.ts";
import { BlobStore } from "../../platform/storage/blob-store.ts";
import { Journal } from "../../platform/storage/journal.ts";
import { type SnapshotInfo, Snapshots } from "../../platform/storage/snapshots.ts";
import { GB, MB } from "../../platform/units.ts";
import { ObjectBackups } from "../object-backups.ts";
import { BitmapStore } from "./bitmap-store.ts";
import { type Change, decodeChanges, offsetsAt } from "./changes.ts";
import { FirstSeen } from "./first-seen.ts";
import { ASSIGNED, ERASED, rangeName } from "./layout.ts";

/** A fold may rewrite 8 MB for each bitmap, so it waits until there is about as much to write. */
const FOLD_AT_BYTES = 8 * MB;
const FOLD_AT_ENTRIES = 2000;

// This stays out of the blobs, and so out of backups: a restored Range belongs to another space.
const ENLISTED_KEY = "enlisted/v1";

/** The storage of a Range: its journal, its bitmaps and their backups. */
export abstract class RangeStorage extends StoredObject {
  /** A backup's store outlives a failed transaction, since it is what holds the frozen values. */
  #frozenBlobs: BlobStore | undefined;
  readonly #snapshotMutex = new Mutex();

  /** Whatever is kept here is backed up. */
  protected readonly blobs: () => BlobStore = this.lazy(() => this.#frozenBlobs ?? new BlobStore(this.ctx.storage));
  /** Call `fold` before reading a bitmap that `change` may have marked, and write inside `transaction`. */
  protected readonly bitmaps = this.lazy(() => new BitmapStore(this.blobs()));
  protected readonly firstSeen = this.lazy(() => new FirstSeen(this.blobs(), this.bitmaps()));
  readonly #journal = this.lazy(() => new Journal(this.ctx.storage, this.blobs()));

  protected get rangeIndex(): number {
    return Number(this.objectName.slice(this.objectName.lastIndexOf("/") + 1));
  }

  /** Journals an entry made by `encodeChanges`. With a receipt it is not applied again, whatever came between. */
  async change(entry: Uint8Array, receipt?: string): Promise<void> {
    await this.enlist();
    const changes = decodeChanges(entry);
    for (const { bitmaps, remove } of changes) if (!remove) this.checkRoomFor(bitmaps[0]);
    const receipts = receipt === undefined ? [] : [{ name: receipt }];
    if (receipts.length > 0 && this.#journal().unseen(receipts).length === 0) return;
    this.#journal().append(entry, receipts);
    const depth = this.#journal().depth();
    // With these folded at once, an offset that the stored bitmaps call assigned and not erased really is.
    const revokes = changes.some(({ bitmaps, remove }) => bitmaps.includes(remove ? ASSIGNED : ERASED));
    if (revokes || depth.bytes >= FOLD_AT_BYTES || depth.entries >= FOLD_AT_ENTRIES) this.fold();
  }

  /** Uploads what has changed to R2. If nothing has, it returns the last backup. */
  backup(): Promise<SnapshotInfo> {
    return this.#snapshotMutex.runExclusive(async () => {
      this.fold();
      this.#frozenBlobs = this.blobs();
      try {
        const backups = new ObjectBackups(this.ctx.storage, this.env.BUCKET, `ranges/${this.objectName}`);
        return await backups.save(this.#frozenBlobs.freeze());
      } finally {
        this.#frozenBlobs = undefined;
      }
    });
  }

  /** Replaces everything with a backup of the same Range in the space whose key is given. */
  restore(fromSpaceKey: string, snapshotId: string): Promise<void> {
    return this.#snapshotMutex.runExclusive(async () => {
      await this.enlist();
      const parts = this.#snapshots(rangeName(fromSpaceKey, this.rangeIndex)).load(snapshotId);
      const journal = this.#journal();
      await this.blobs().replaceAll(parts, () => {
        journal.clear();
        this.forgetMemory();
      });
    });
  }

  /** Deletes the Range and its backups. */
  destroy(): Promise<void> {
    return this.#snapshotMutex.runExclusive(async () => {
      await this.#snapshots(this.objectName).deleteAll();
      await this.wipe();
    });
  }

  /** Turns the journal into bitmaps. It costs nothing when the journal is empty. */
  protected fold(): void {
    if (this.#journal().depth().entries === 0) return;
    this.transaction(() => this.#journal().fold((entries) => this.#apply(entries.flatMap(decodeChanges))));
  }

  /** Tells the Space that this Range holds something, before the first write, so that no query leaves it out. */
  protected async enlist(): Promise<void> {
    if (this.ctx.storage.kv.get(ENLISTED_KEY)) return;
    const spaceKey = this.objectName.slice(0, this.objectName.lastIndexOf("/"));
    await callObject(this.env.SPACE, spaceKey, (space) => space.enlistRange(this.rangeIndex));
    this.ctx.storage.kv.put(ENLISTED_KEY, true);
  }

  /** A full Range still takes assignments, erasures and opt-outs. */
  protected checkRoomFor(bitmap: string): void {
    if (/^(day|event|set)\//.test(bitmap)) this.checkRoom();
  }

  protected checkRoom(): void {
    if (this.databaseBytes() < MAX_RANGE_BYTES) return;
    throw new Problem(
      507,
      `Range ${this.rangeIndex} of this space holds ${MAX_RANGE_BYTES / GB} GB of bitmaps. Delete sets or events.`,
    );
  }

  databaseBytes(): number {
    return this.ctx.storage.sql.databaseSize;
  }

  #apply(changes: Change<Uint32Array>[]): void {
    const uses = changes.flatMap((change) => change.bitmaps.map((name) => ({ name, ...change })));
    const range = this.rangeIndex;
    for (const [name, own] of Map.groupBy(uses, (use) => use.name)) {
      const edits = own.values().map(({ offsets, remove }) => ({ offsets: offsetsAt(offsets, range), remove }));
      this.firstSeen().noteChange(name, this.bitmaps().edit(name, edits));
    }
  }

  #snapshots(objectName: string): Snapshots {
    return new Snapshots(this.env.BUCKET, `ranges/${objectName}`);
  }
}
