import type { Part } from "../../platform/backup-file/page.ts";
import { Problem } from "../../platform/http/problem.ts";
import { MAX_RANGE_BYTES } from "../../platform/limits/audiences.ts";
import { SETTLE_WINDOW_MS } from "../../platform/limits/campaigns.ts";
import { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import { BlobStore } from "../../platform/storage/blob-store.ts";
import { valuesIn } from "../../platform/storage/bundles.ts";
import { Journal } from "../../platform/storage/journal.ts";
import type { FrozenState } from "../../platform/storage/snapshots.ts";
import { DAY_MS, GB } from "../../platform/units.ts";
import { packRoaring, unpackRoaring } from "../../structures/roaring/packed.ts";
import { Roaring } from "../../structures/roaring/roaring.ts";
import { type Outline, outlinesOf } from "../../structures/roaring/writer.ts";
import type { Days } from "../calendar.ts";
import { splitObjectName } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { splitByRow } from "./bitmap-store.ts";
import type { PastSend } from "./calls.ts";
import { decodeChanges } from "./changes.ts";
import { type Expression, evaluate, type PlannedAudience, type ReadSnapshot } from "./expression.ts";
import { ASSIGNED, type DayGenerations, ERASED, RANGE_SPAN, ROW_SPAN, rowOf } from "./layout.ts";
import type { Target } from "./picks/eligibility.ts";
import { History, type HistoryBlob, RECORD_WITHIN_MS, type ResultStep } from "./picks/history.ts";
import { PickLog } from "./picks/pick-log.ts";
import { type Counting, type PageOptions, type PickRequest, Picks } from "./picks/picks.ts";
import { Rests } from "./picks/rests.ts";
import type { Run } from "./picks/sections.ts";
import type { Settlement } from "./picks/settling.ts";
import { profileOf } from "./profile.ts";
import type { PropertyWrite } from "./properties.ts";
import { RangeStore, tooSlow } from "./range-store.ts";
import type { Breakdown, Report } from "./reports.ts";
import type { Sweep } from "./sweep.ts";

/** It is kept outside the blobs, and so outside backups, because a restored Range belongs to another space. */
const REGISTERED_KEY = "enlisted/v1";
/** Each event has a blob for each day and row, so a Range may have millions. A snapshot takes about 500 bytes for each part. */
const SNAPSHOT_PARTS = 20_000;

/**
 * Every bitmap for 2^26 offsets of a space, and the rests and picks of those devices. Every method is safe to repeat.
 * Writes are described in range-store.ts, and reservations in picks/picks.ts.
 */
export class Range extends BackedUpObject {
  readonly #blobs = this.lazyUntilWiped(() => new BlobStore(this.ctx.storage));
  readonly #store = this.lazy(() => {
    const journal = new Journal(this.ctx.storage, this.#blobs());
    const readOfCampaign = (bitmap: string, row: number) => this.#history().read(bitmap, row);
    return new RangeStore(this.#name.index, this.#blobs(), journal, (work) => this.transaction(work), readOfCampaign);
  });
  readonly #history = this.lazy(() => {
    return new History(this.#name.index, this.#blobs(), this.#log(), (work) => this.transaction(work));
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

  async writeProperties(writes: PropertyWrite[], receipt?: string): Promise<void> {
    await this.#register();
    this.#checkRoom();
    this.#store().writeProperties(writes, receipt);
  }

  applyProperty(generation: number): void {
    this.#store().applied(generation);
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

  sweep(sweep: Sweep): number[] {
    return this.#store().sweep(sweep);
  }

  // Queries go a row at a time, so their memory does not grow with the audience.

  /** For each offset, 1 if it is assigned and not erased. */
  areAssigned(offsets: Float64Array): Uint8Array {
    const store = this.#store();
    let assigned = store.bitmaps.has(ASSIGNED, offsets);
    if (assigned.includes(0)) {
      store.fold();
      assigned = store.bitmaps.has(ASSIGNED, offsets);
    }
    const erased = store.bitmaps.has(ERASED, offsets);
    return assigned.map((found, at) => found & ~erased[at]);
  }

  /** For each offset, 1 if the bitmap has it, erased or not. */
  areMarked(bitmap: string, offsets: Float64Array): Uint8Array {
    return this.#folded().bitmaps.has(bitmap, offsets);
  }

  count(audience: PlannedAudience): number {
    const store = this.#store();
    return store.rowsFor(audience).reduce((sum, row) => sum + store.countRow(audience, row), 0);
  }

  /** How many offsets are assigned and how many erased, and one more than the highest of them all. */
  countOffsets(): { assigned: number; erased: number; highWater: number } {
    const store = this.#folded();
    const totals = { assigned: 0, erased: 0, highWater: 0 };
    for (const row of store.bitmaps.rows()) {
      const erased = store.bitmaps.read(ERASED, row);
      const seen = store.bitmaps.read(ASSIGNED, row).or(erased);
      totals.assigned += seen.size - erased.size;
      totals.erased += erased.size;
      if (seen.size > 0) totals.highWater = Math.max(totals.highWater, (seen.select(seen.size - 1) as number) + 1);
    }
    return totals;
  }

  /** The first `limit` members that are at least `from`, in order. */
  members(audience: PlannedAudience, from: number, limit: number): Float64Array {
    const store = this.#store();
    return this.#page(store.rowsFor(audience), (row) => store.audienceRow(audience, row), from, limit);
  }

  /** As `members`, for bitmaps that have no generations, and with the erased left in. */
  marked(expression: Expression, from: number, limit: number): Float64Array {
    const { bitmaps } = this.#folded();
    const read = (row: number) =>
      evaluate(expression, {
        read: (name) => bitmaps.read(name, row),
        newOnDays: () => [],
        having: () => new Roaring(),
      });
    return this.#page(bitmaps.rows(), read, from, limit);
  }

  /** A whole bitmap, encoded. It takes at most 8 MB. */
  readBitmap(bitmap: string): Uint8Array {
    const { bitmaps } = this.#folded();
    return packRoaring(Roaring.union(bitmaps.rows().map((row) => bitmaps.read(bitmap, row))));
  }

  report(snapshot: ReadSnapshot, report: Report, breakdown: Breakdown) {
    return this.#store().report(snapshot, report, breakdown);
  }

  /** The bitmaps that have a device, its values of these properties, and the sends to it. */
  profile(snapshot: ReadSnapshot, properties: number[], offset: number) {
    const held = profileOf(this.#store(), this.#log(), snapshot, properties, offset);
    return { ...held, campaigns: this.#history().ofDevice(offset) };
  }

  /** Each day on which some of the offsets were first seen, and for each offset its day's index, or -1. */
  firstSeenDays(generations: DayGenerations, offsets: Float64Array): { days: string[]; indexes: Int32Array } {
    const store = this.#folded();
    const days: string[] = [];
    const indexOf = new Map<number, number>();
    for (const [row, wanted] of splitByRow(Roaring.of(offsets))) {
      wanted.andNot(store.bitmaps.read(ERASED, row)).expand();
      store.transaction(() => store.firstSeen.refresh(row, generations));
      for (const [day, fresh] of store.firstSeen.days(row, "0001", "9999")) {
        if (wanted.andSize(fresh) === 0) continue;
        for (const offset of fresh.and(wanted).values()) indexOf.set(offset, days.length);
        days.push(day);
      }
    }
    return { days, indexes: Int32Array.from(offsets, (offset) => indexOf.get(offset) ?? -1) };
  }

  /** Stores the audience as the bitmap `copy`, which no write can change while it is downloaded, and outlines it. */
  copyAudience(audience: PlannedAudience, copy: string): Outline[] {
    const store = this.#store();
    return store.rowsFor(audience).flatMap((row) => {
      store.bitmaps.write(copy, row, store.audienceRow(audience, row));
      return outlinesOf(store.bitmaps.read(copy, row));
    });
  }

  /** The row in which `offset` lies, of a bitmap that `copyAudience` made, encoded. */
  copiedRow(copy: string, offset: number): Uint8Array {
    const bitmap = this.#store().bitmaps.read(copy, rowOf(offset));
    if (bitmap.isEmpty) throw tooSlow();
    return packRoaring(bitmap);
  }

  // Reservations

  countEligible(snapshot: ReadSnapshot, targets: Target[], counting: Counting) {
    return this.#picks().countEligible(snapshot, targets, counting);
  }

  async pick(request: PickRequest) {
    await (request.campaign ? this.wakeBy(Date.now() + RECORD_WITHIN_MS) : this.#schedulePurge());
    return this.#picks().pick(request);
  }

  async closePick(id: string) {
    await this.#schedulePurge();
    return this.#picks().close(id);
  }

  pickPage(id: string, runs: Run[], options: PageOptions) {
    return this.#picks().page(id, runs, options);
  }

  settlePick(id: string, settlement: Settlement) {
    return this.#picks().settle(id, settlement);
  }

  countByMessage(days: Days, step: ResultStep) {
    return this.#history().countByMessage(days, step);
  }

  historyPage(after: string) {
    return this.#history().page(after);
  }

  copyHistory(page: HistoryBlob[], replace: boolean): void {
    this.#history().copy(page, replace);
  }

  forgetHistory(beforeDay: string, campaigns: string[]): void {
    this.#history().forget(beforeDay, campaigns);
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
    this.#history().record();
    return this.#blobs().freeze(SNAPSHOT_PARTS);
  }

  /** A deletion finds only registered Ranges, and must also find what a failed restore leaves here. */
  protected override beforeLoading(): Promise<void> {
    return this.#register();
  }

  protected override loadParts(parts: Part[]): void {
    for (const [key, bytes] of parts.flatMap(valuesIn)) this.#blobs().put(key, bytes);
  }

  /** A snapshot holds no picks, so its rests would never end. `addPastSends` brings them back with their picks. */
  protected override afterLoading(): void {
    this.#rests().reset();
  }

  /** Each past send is a part, whose key is JSON with its ID and its times. */
  override readExtras(after: string) {
    const { sends, last } = this.pastSends(after);
    return { parts: sends.map(({ people, ...send }): Part => [JSON.stringify(send), people]), next: last };
  }

  override async restoreExtras(parts: Part[]): Promise<void> {
    await this.addPastSends(parts.map(([send, people]) => ({ ...JSON.parse(send), people: people.slice() })));
  }

  protected override async onAlarm(): Promise<void> {
    // This comes first, because the purge deletes picks.
    this.#history().record();
    const dueMs = this.transaction(() => this.#rests().purge(Date.now()));
    if (dueMs !== undefined) await this.wakeBy(dueMs);
  }

  get #name() {
    return splitObjectName(this.objectName);
  }

  #folded(): RangeStore {
    const store = this.#store();
    store.fold();
    return store;
  }

  #page(rows: number[], read: (row: number) => Roaring, from: number, limit: number): Float64Array {
    const found = new Roaring();
    let size = 0;
    for (const row of rows) {
      if (size >= limit) break;
      if (this.#store().index * RANGE_SPAN + (row + 1) * ROW_SPAN <= from) continue;
      const own = read(row);
      size += own.size - own.rank(from);
      found.or(own);
    }
    return found.values(from, limit);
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
      `Range ${this.#name.index} of this space holds ${MAX_RANGE_BYTES / GB} GB of bitmaps. Delete sets, events or properties.`,
    );
  }
}
