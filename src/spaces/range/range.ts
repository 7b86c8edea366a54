import { Problem } from "../../platform/http/problem.ts";
import { MAX_RANGE_BYTES } from "../../platform/limits/audiences.ts";
import { SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import { BlobStore } from "../../platform/storage/blob-store.ts";
import { Journal } from "../../platform/storage/journal.ts";
import type { FrozenState, SnapshotParts } from "../../platform/storage/snapshots.ts";
import { DAY_MS, GB } from "../../platform/units.ts";
import { unpackRoaring } from "../../structures/roaring/packed.ts";
import { splitObjectName } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import type { PastSend } from "./calls.ts";
import { decodeChanges } from "./changes.ts";
import type { Expression, PlannedAudience, ReadSnapshot } from "./expression.ts";
import type { DayGenerations } from "./layout.ts";
import { PickLog } from "./picks/pick-log.ts";
import { type PickRequest, Picks } from "./picks/picks.ts";
import { Rests, type SendWindows } from "./picks/rests.ts";
import type { Settlement } from "./picks/settling.ts";
import * as queries from "./queries.ts";
import { RangeStore } from "./range-store.ts";
import type { CohortTable, Window } from "./reports.ts";
import type { Sweep } from "./sweep.ts";

/** It is kept outside the blobs, and so outside backups, because a restored Range belongs to another space. */
const REGISTERED_KEY = "enlisted/v1";

/**
 * Every bitmap for 2^26 offsets of a space, and the rests and picks of those devices. Every method is safe to repeat.
 * Reads are described in queries.ts, writes in range-store.ts, and reservations in picks/picks.ts.
 */
export class Range extends BackedUpObject {
  readonly #blobs = this.lazyUntilWiped(() => new BlobStore(this.ctx.storage));
  readonly #store = this.lazy(() => {
    const journal = new Journal(this.ctx.storage, this.#blobs());
    return new RangeStore(this.#name.index, this.#blobs(), journal, (work) => this.transaction(work));
  });
  readonly #log = this.lazy(() => new PickLog(this.ctx.storage));
  readonly #rests = this.lazy(() => new Rests(this.#blobs(), this.#store().bitmaps, this.#log()));
  readonly #picks = this.lazy(() => new Picks(this.#store(), this.#log(), this.#rests(), () => this.#checkRoom()));

  /** Takes an entry made by `encodeChanges`. With a receipt it is applied only once, whatever came in between. */
  async change(entry: Uint8Array, receipt?: string): Promise<void> {
    await this.#register();
    const changes = decodeChanges(entry);
    for (const { bitmaps, remove } of changes) if (!remove) this.#checkRoomFor(bitmaps[0]);
    this.#store().append(entry, changes, receipt);
  }

  async load(bitmap: string, encoded: Uint8Array, unassigned: "assign" | "refuse") {
    await this.#register();
    this.#checkRoomFor(bitmap);
    return this.#store().load(bitmap, unpackRoaring(encoded), unassigned);
  }

  async replaceBitmap(bitmap: string, encoded: Uint8Array): Promise<void> {
    await this.#register();
    this.#store().replace(bitmap, unpackRoaring(encoded));
  }

  subtract(bitmap: string, removed: string): void {
    this.#store().subtract(bitmap, removed);
  }

  dropStaged(bitmap: string): void {
    this.#store().drop(bitmap);
  }

  sweep(sweep: Sweep): void {
    this.#store().sweep(sweep);
  }

  areAssigned(offsets: Float64Array) {
    return queries.areAssigned(this.#store(), offsets);
  }

  areMarked(bitmap: string, offsets: Float64Array) {
    return queries.areMarked(this.#store(), bitmap, offsets);
  }

  count(audience: PlannedAudience) {
    return queries.count(this.#store(), audience);
  }

  countOffsets() {
    return queries.countOffsets(this.#store());
  }

  members(audience: PlannedAudience, from: number, limit: number) {
    return queries.members(this.#store(), audience, from, limit);
  }

  marked(expression: Expression, from: number, limit: number) {
    return queries.marked(this.#store(), expression, from, limit);
  }

  readBitmap(bitmap: string) {
    return queries.readBitmap(this.#store(), bitmap);
  }

  countWindows(snapshot: ReadSnapshot, lists: Expression[][], windows: Window[]) {
    return queries.windowSizes(this.#store(), snapshot, lists, windows);
  }

  countCohorts(snapshot: ReadSnapshot, table: CohortTable) {
    return queries.cohortSizes(this.#store(), snapshot, table);
  }

  firstSeenDays(generations: DayGenerations, offsets: Float64Array) {
    return queries.firstSeenDays(this.#store(), generations, offsets);
  }

  copyAudience(audience: PlannedAudience, copy: string) {
    return queries.copyAudience(this.#store(), audience, copy);
  }

  copiedRow(copy: string, offset: number) {
    return queries.copiedRow(this.#store(), copy, offset);
  }

  countEligible(snapshot: ReadSnapshot, audiences: Expression[], windows: SendWindows, withDay: boolean) {
    return this.#picks().countEligible(snapshot, audiences, windows, withDay);
  }

  async pick(request: PickRequest) {
    await this.#schedulePurge();
    return this.#picks().pick(request);
  }

  async closePick(id: string) {
    await this.#schedulePurge();
    return this.#picks().close(id);
  }

  pickPage(id: string, from: number, to: number, limit: number, includeSent: boolean) {
    return this.#picks().page(id, from, to, limit, includeSent);
  }

  settlePick(id: string, settlement: Settlement) {
    return this.#picks().settle(id, settlement);
  }

  pastSends(after: string) {
    return this.#picks().pastSends(after);
  }

  async addPastSends(sends: PastSend[], dryRun = false) {
    if (!dryRun) await Promise.all([this.#register(), this.#schedulePurge()]);
    return this.#picks().addPastSends(sends, dryRun);
  }

  protected override freezeState(): FrozenState {
    this.#store().fold();
    return this.#blobs().freeze();
  }

  protected override async replaceState(parts: SnapshotParts): Promise<void> {
    // This comes first, so that what a failed restore leaves here is found and deleted.
    await this.#register();
    await this.#blobs().replaceAll(parts, () => this.forgetMemory());
    // A backup holds no picks, so its rests would never end. `addPastSends` brings those of the old space.
    this.transaction(() => this.#rests().reset());
  }

  protected override async onAlarm(): Promise<void> {
    const dueMs = this.transaction(() => this.#rests().purge(Date.now()));
    if (dueMs !== undefined) await this.wakeBy(dueMs);
  }

  get #name() {
    return splitObjectName(this.objectName);
  }

  /** Sets the alarm that deletes old picks. Call it before storing one, so that no crash leaves a pick without it. */
  #schedulePurge(): Promise<void> {
    return this.wakeBy(Date.now() + SETTLE_WINDOW_MS + DAY_MS);
  }

  /** Tells the Space that this Range holds something, before the first write, so that no query leaves it out. */
  async #register(): Promise<void> {
    if (this.ctx.storage.kv.get(REGISTERED_KEY)) return;
    await callSpace(this.env, this.#name, (stub) => stub.registerRange(this.#name.index));
    this.ctx.storage.kv.put(REGISTERED_KEY, true);
  }

  /** A full Range still takes assignments, erasures and opt-outs. */
  #checkRoomFor(bitmap: string): void {
    if (/^(day|event|set)\//.test(bitmap)) this.#checkRoom();
  }

  #checkRoom(): void {
    if (this.databaseBytes() < MAX_RANGE_BYTES) return;
    throw new Problem(
      507,
      `Range ${this.#name.index} of this space holds ${MAX_RANGE_BYTES / GB} GB of bitmaps. Delete sets or events.`,
    );
  }
}
