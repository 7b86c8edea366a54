import { Mutex } from "async-mutex";
import type { Part } from "../../platform/backup-file/page.ts";
import { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import { BlobStore } from "../../platform/storage/blob-store.ts";
import { type FrozenState, stampOf } from "../../platform/storage/snapshots.ts";
import { callRanges } from "../range/calls.ts";
import type { PushSettings } from "../sender/settings.ts";
import { ALLOCATOR_PREFIX, Allocator, type LeaseCounts, type OffsetTotals, type Segment } from "./allocator.ts";
import { Catalogue, type Kind, type MarkedDay, type PropertyValues, type UploadTarget } from "./catalogue.ts";
import { writeCeiling } from "./ceiling.ts";

/**
 * The catalogue is backed up before the Ranges, and the allocator after the Shards. Last comes the record that names all
 * those snapshots. The Space stores that too, so that two backups that run at once do not prune each other's record.
 */
type BackupScope = "catalogue" | "offsets" | { record: string };

const PUSH_KEY = "push";

/**
 * A space's offset allocator, its catalogue of sets, events, properties and days, and its settings for Web Push.
 * Every method is safe to repeat.
 */
export class Space extends BackedUpObject<BackupScope> {
  readonly #blobs = this.lazyUntilWiped(() => new BlobStore(this.ctx.storage));
  readonly #allocator = this.lazy(() => new Allocator(this.#blobs()));
  /** Raising the ceiling waits for R2, and no offset may be given out meanwhile. */
  readonly #allocating = new Mutex();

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

  offsetTotals(): OffsetTotals {
    return this.#allocator().totals;
  }

  /** Changes how new offsets are given. The floor only rises. */
  async configure({ assign, offsetFloor = 0 }: { assign?: boolean; offsetFloor?: number }): Promise<OffsetTotals> {
    await this.setAsideBelow(offsetFloor);
    const allocator = this.#allocator();
    const { totals } = allocator;
    allocator.update({ assign: assign ?? totals.assign, offsetFloor: Math.max(offsetFloor, totals.offsetFloor) });
    return totals;
  }

  /** The totals, and the number of offsets that the records of the shards' leases add up to. */
  auditLeases(shards: number): OffsetTotals & { leased: number } {
    let leased = 0;
    for (let shard = 0; shard < shards; shard++) leased += this.#allocator().lastLease(shard).total;
    return { ...this.#allocator().totals, leased };
  }

  pushSettings(): PushSettings | undefined {
    return this.#blobs().getJson<PushSettings>(PUSH_KEY);
  }

  /** Stores the settings unless the public key is no longer `expectedKey`. Returns those that then stand. */
  putPushSettings(settings: PushSettings, expectedKey: string | undefined): PushSettings {
    if (this.pushSettings()?.keys.publicKey === expectedKey) this.#blobs().putJson(PUSH_KEY, settings);
    return this.pushSettings() as PushSettings;
  }

  registerRange(range: number): void {
    this.#change((catalogue) => catalogue.registerRange(range));
  }

  /** Throws 404 for a set or event that does not exist. */
  viewCatalogue(sets: string[] = [], events: string[] = []) {
    return this.#catalogue().view(sets, events);
  }

  listCatalogue(kind: Kind) {
    return this.#catalogue().list(kind);
  }

  propertyValues(name: string): string[] {
    return this.#catalogue().valuesOf(name);
  }

  checkRoomFor(events: string[], properties: PropertyValues[]): void {
    this.#catalogue().checkRoomFor(events, properties);
  }

  openProperties(properties: PropertyValues[], lenient: boolean) {
    return this.#change((catalogue) => catalogue.openProperties(properties, lenient));
  }

  openDays(marks: MarkedDay[]) {
    return this.#change((catalogue) => catalogue.openDays(marks));
  }

  noteShortDays(days: string[]): void {
    this.#change((catalogue) => catalogue.noteShortDays(days));
  }

  openSet(name: string, mayCreate: boolean) {
    return this.#change((catalogue) => catalogue.openSet(name, mayCreate));
  }

  stageGeneration(id: string, target?: UploadTarget): number {
    return this.#change((catalogue) => catalogue.stage(id, target));
  }

  noteUploadRunning(generation: number): void {
    this.#change((catalogue) => catalogue.noteUploadRunning(generation));
  }

  cancelSilentUploads(name: string): void {
    this.#change((catalogue) => catalogue.cancelSilentUploads(name));
  }

  unstageGeneration(generation: number): void {
    this.#change((catalogue) => catalogue.unstage(generation));
  }

  commitUpload(target: UploadTarget, generation: number): void {
    this.#change((catalogue) => catalogue.commit(target, generation));
  }

  deleteFromCatalogue(kind: Kind, name: string): void {
    this.#change((catalogue) => catalogue.delete(kind, name));
  }

  /** Has the Ranges drop what no query can reach any more. If one fails, the sweep stays due. */
  async sweepRanges(oldestDay: string): Promise<void> {
    const startMs = Date.now();
    const due = this.#catalogue(startMs).dueSweep(oldestDay);
    if (!due) return;
    await callRanges(this.env, { key: this.objectName }, due.ranges, async (range) => {
      // This takes the values of erased devices off the disk. Each property has a call, and so a CPU limit, of its own.
      for (const property of await range.sweep(due.sweep)) await range.applyProperty(property);
    });
    this.transaction(() => this.#catalogue(startMs).noteSwept(oldestDay));
  }

  /**
   * Brings a restored allocator into line with what the restored shards had received. A `floor` says that the old space
   * may have gone on, so new offsets start there, or above every lease if that is higher.
   */
  reopen(leaseCounts: LeaseCounts[], floor: number | undefined): Promise<OffsetTotals> {
    this.transaction(() => this.#allocator().forgetLeasesAfter(leaseCounts));
    return this.configure({
      offsetFloor: floor === undefined ? 0 : Math.max(floor, this.#allocator().totals.highWater),
    });
  }

  protected override async freezeState(scope: BackupScope): Promise<FrozenState> {
    if (typeof scope === "object") {
      const parts = [{ key: "record", stamp: stampOf(scope.record) }];
      return { parts, read: () => new TextEncoder().encode(scope.record), release() {} };
    }
    await this.#allocating.runExclusive(async () => {
      const { ceiling, highWater } = this.#allocator().totals;
      if (ceiling === undefined) await this.#raiseCeiling(highWater);
    });
    const frozen = this.#blobs().freeze();
    const parts = frozen.parts.filter(({ key }) => key.startsWith(ALLOCATOR_PREFIX) === (scope === "offsets"));
    return { ...frozen, parts };
  }

  protected override loadParts(parts: Part[]): void {
    for (const [key, bytes] of parts) this.#blobs().put(key, bytes);
  }

  /** Runs `work`, which may raise the high-water mark as far as `endOf` says, once the ceiling allows for that. */
  #allocate<Result>(endOf: (totals: OffsetTotals) => number, work: (allocator: Allocator) => Result): Promise<Result> {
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

  #catalogue(nowMs = Date.now()): Catalogue {
    return new Catalogue(this.#blobs(), nowMs);
  }

  #change<Result>(work: (catalogue: Catalogue) => Result): Result {
    const catalogue = this.#catalogue();
    return this.transaction(() => work(catalogue));
  }
}
