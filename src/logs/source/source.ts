import type { Part } from "../../platform/backup-file/page.ts";
import type { Cause } from "../../platform/causes.ts";
import { Problem } from "../../platform/http/problem.ts";
import { notFound } from "../../platform/http/route.ts";
import { MAX_BATCH_INDEX_BYTES } from "../../platform/limits/forwarding.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import { StoredObject } from "../../platform/objects/stored-object.ts";
import { deletePrefix } from "../../platform/storage/r2.ts";
import { HOUR_MS } from "../../platform/units.ts";
import { type Batch, type BatchFacts, BatchIndex } from "./batch-log/batch-index.ts";
import { type BatchLog, batchFolder, sweep } from "./batch-log/batch-log.ts";
import { DeliveryTasks, WATCHDOG_MS } from "./forwarding/delivery-tasks.ts";
import { maskSecrets, restoreSecrets } from "./forwarding/secrets.ts";
import { type ForwardingSettings, keepsBatches } from "./forwarding/settings.ts";
import { SinkStore } from "./forwarding/sink-store.ts";
import { describeStatus, type Status } from "./forwarding/status.ts";
import { type Attempt, Attempts, type BegunAttempt } from "./retries/attempts.ts";
import { type ChunkContext, IdempotencyRecords } from "./retries/idempotency-records.ts";
import { type ChunkOutcome, type Intake, IntakeCounters } from "./retries/intake-counters.ts";
import { idleName, unreadKeptMs } from "./settings.ts";
import { type NewUnread, type UnreadPage, UnreadStore } from "./unread/store.ts";

const RECEIPT_SUFFIX_KEY = "erased";

/** `wasUnread` says that the lines of an earlier attempt are waiting to be replayed. */
type BeginReply = { prefixes: string[] } | (BegunAttempt & { wasUnread: boolean; forwards: boolean });

/** An attempt that the intake may have counted, with the causes of its refused lines. */
export type Unstored = Attempt & { causes: Cause[] };

export interface Forwarding {
  /** With every secret masked. */
  settings: ForwardingSettings;
  status: Status;
}

/** One log source. It recognises retries, keeps lines that could not be read, orders the batch log and feeds the sinks. */
export class Source extends StoredObject {
  readonly #records = this.lazy(() => new IdempotencyRecords(this.ctx.storage));
  readonly #intake = this.lazy(() => new IntakeCounters(this.ctx.storage));
  readonly #attempts = this.lazy(
    () => new Attempts(this.#records(), this.#intake(), this.ctx.storage.kv.get(RECEIPT_SUFFIX_KEY) ?? ""),
  );
  readonly #unread = this.lazy(() => new UnreadStore(this.ctx.storage));
  readonly #index = this.lazy(() => new BatchIndex(this.ctx.storage));
  readonly #sinks = this.lazy(() => new SinkStore(this.ctx.storage));
  readonly #log: BatchLog = {
    bucket: this.env.BUCKET,
    source: this.objectName,
    index: this.#index,
    sinks: this.#sinks,
  };
  readonly #deliveries = new DeliveryTasks(this.#log, (timeMs) => this.wakeBy(timeMs));
  #lastScrapeMs = 0;

  // Retries

  async beginAttempt(
    attempt: Attempt,
    proposed: ChunkContext | undefined,
    outcome: ChunkOutcome,
    findsPrefixes: boolean,
  ): Promise<BeginReply> {
    const begun = this.#attempts().begin(attempt, proposed, outcome, findsPrefixes);
    if ("prefixes" in begun) return begun;
    await this.wakeBy(Date.now() + HOUR_MS);
    return { ...begun, wasUnread: this.#unread().holds(attempt.chunk.name), forwards: this.#keepsBatches };
  }

  finishRetry(attempt: Attempt, outcome: ChunkOutcome, duplicates: number): void {
    this.#attempts().finishRetry(attempt, outcome, duplicates);
  }

  /** Records that a request failed, given the attempt that it could not store and all those that are not repeatable. */
  abandon(unstored: Unstored | undefined, unrepeatable: Attempt[]): void {
    // Prometheus reads a counter that falls as a reset, so lines that it has scraped stay counted until their retry.
    if (unstored && this.#lastScrapeMs <= unstored.arrivedMs) this.#attempts().rollBack(unstored, unstored.causes);
    for (const attempt of unrepeatable) this.#attempts().expectRetry(attempt);
  }

  intake(): Intake {
    return this.#intake().read();
  }

  resetIntake(): void {
    this.#intake().reset();
  }

  // Unread lines

  /** Says whether the lines are now kept. They are not if they have been replayed or discarded already. */
  async keepUnread(batch: NewUnread, wasUnread: boolean): Promise<boolean> {
    const isKept = this.transaction(() => {
      // If these lines are what a replay still could not read, `markReplayed` is about to subtract their causes with the
      // rest of the old batch's, so they are added again. Other lines had theirs added when their attempt began.
      if (this.#unread().keep(batch) && wasUnread) this.#intake().addCauses(batch.causes, batch.arrivedMs);
      return this.#unread().holds(batch.name);
    });
    await this.wakeBy(Date.now() + HOUR_MS);
    return isKept;
  }

  markReplayed(name: string): void {
    this.transaction(() => this.#intake().clearCauses(this.#unread().markReplayed(name)));
  }

  async listUnread(after: number, limit: number): Promise<UnreadPage> {
    await this.expireUnread();
    return this.#unread().page(after, limit);
  }

  readUnread(sequence: number): Uint8Array | undefined {
    return this.#unread().read(sequence);
  }

  discardUnread(): void {
    this.transaction(() => {
      this.#unread().expire(Number.MAX_SAFE_INTEGER);
      this.#intake().clearCauses();
    });
  }

  /** Uses the current settings, so that lines go as soon as a source stops keeping them. Says whether any are left. */
  async expireUnread(): Promise<boolean> {
    if (this.#unread().isEmpty) return false;
    const keptMs = await unreadKeptMs(this.env, this.objectName, 0);
    this.transaction(() => this.#unread().expire(Date.now() - keptMs));
    return !this.#unread().isEmpty;
  }

  // The batch log

  /** The batch ID under which to upload a chunk of `bytes`, or null if it needs no upload. */
  async openBatch(chunk: string, bytes: number): Promise<string | null> {
    if (!this.#keepsBatches || this.#index().isCommitted(chunk)) return null;
    this.#checkRoom(bytes);
    const id = this.#index().open(chunk, Date.now());
    await this.wakeBy(Date.now() + WATCHDOG_MS);
    return id;
  }

  /** A batch is `trimmed` if it has left the log already, and `expired` if it was opened too long ago to commit. */
  async commitBatch(chunk: string, id: string, facts: BatchFacts): Promise<"kept" | "trimmed" | "expired"> {
    const sequence = this.#index().commit(chunk, id, facts);
    if (sequence === undefined) return "expired";
    await this.#deliveries.resume();
    return sequence > this.#index().floor ? "kept" : "trimmed";
  }

  /** Up to `limit` batches that follow `after`, or the oldest ones, and the cursor that follows them. */
  listBatches(after: number | undefined, limit: number): { batches: Batch[]; cursor: number; more: boolean } {
    const index = this.#index();
    if (after !== undefined) index.checkCursor(after);
    const batches = index.after(after ?? 0, limit);
    const cursor = batches.at(-1)?.sequence ?? index.head;
    return { batches, cursor, more: cursor < index.head };
  }

  get #keepsBatches(): boolean {
    return keepsBatches(this.#sinks().settings);
  }

  #checkRoom(bytes: number): void {
    const { slowest, maxBacklogBytes } = this.#sinks();
    const waitingBytes = slowest ? this.#index().sizeAfter(slowest.after).bytes : 0;
    // An empty backlog takes any batch, because one larger than the cap could otherwise never be sent.
    if (waitingBytes > 0 && waitingBytes + bytes > maxBacklogBytes) {
      throw new Problem(
        429,
        `The backlog of the source ${this.objectName} is full: its sink ${slowest?.name} is too far behind. ` +
          "Send this again later, or repair or remove the sink, or raise maxBacklogBytes.",
      );
    }
    if (this.ctx.storage.sql.databaseSize > MAX_BATCH_INDEX_BYTES) {
      const advice = "Send fewer and larger batches, or lower retentionSeconds.";
      throw new Problem(429, `The source ${this.objectName} holds too many batches. ${advice}`);
    }
  }

  // Sinks

  async configureForwarding(settings: ForwardingSettings): Promise<Forwarding> {
    const [store, index] = [this.#sinks(), this.#index()];
    const sinks = settings.sinks?.map((sink) => restoreSecrets(sink, store.find(sink.name)));
    this.#changeSinks(() => store.configure({ ...settings, sinks }, index, Date.now()));
    await this.#deliveries.resume();
    return this.describeForwarding();
  }

  describeForwarding(): Forwarding {
    const { settings } = this.#sinks();
    return {
      settings: { ...settings, sinks: settings.sinks?.map(maskSecrets) },
      status: describeStatus(this.#log, Date.now()),
    };
  }

  /** Ends a sink's backoff. With `after`, the sink also goes on from there, which replays or skips batches. */
  async retrySink(name: string, after?: number): Promise<Status> {
    const store = this.#sinks();
    if (!store.find(name)) throw notFound("sink", name);
    if (after !== undefined) this.#index().checkCursor(after);
    this.#changeSinks(() => (after === undefined ? store.update(name, { nextTryMs: 0 }) : store.move(name, after)));
    await this.#deliveries.resume();
    return describeStatus(this.#log, Date.now());
  }

  /** Has a sink go on from the first batch that arrived at `timeMs` or later. It never skips a batch. */
  replaySink(name: string, timeMs: number): Promise<Status> {
    if (!this.#sinks().find(name)) throw notFound("sink", name);
    return this.retrySink(name, Math.min(this.#index().cursorAt(timeMs), this.#sinks().cursor(name).after));
  }

  /** Also aborts the deliveries of the sinks that changed, so that a repair does not have to wait for a timeout. */
  #changeSinks(change: () => void): void {
    const before = new Map(this.#sinks().cursors);
    this.transaction(change);
    for (const [name, cursor] of before) if (this.#sinks().cursor(name) !== cursor) this.#deliveries.abort(name);
  }

  // The whole source

  details(): { intake: Intake; unreadLines: number; status: Status } {
    return { intake: this.intake(), unreadLines: this.#unread().lines, status: describeStatus(this.#log, Date.now()) };
  }

  scrape(): { intake: Intake; status?: Status } {
    this.#lastScrapeMs = Date.now();
    return { intake: this.intake(), status: this.#keepsBatches ? describeStatus(this.#log, Date.now()) : undefined };
  }

  /** What a backup file holds of it: the sinks with their secrets, and a page of its idempotency records. */
  backupPage(after: string) {
    return { forwarding: this.#sinks().settings, lastBatch: this.#index().head, ...this.#records().page(after) };
  }

  /** Takes a page of records from a backup file. Batches are numbered on from its last, so that no old cursor skips any. */
  async restore(records: Part[], lastBatch: number): Promise<void> {
    await this.wakeBy(Date.now() + HOUR_MS);
    this.transaction(() => {
      this.#records().putPage(records);
      if (this.#index().head === 0) this.#index().raiseFloor(lastBatch);
    });
  }

  /** Deletes all that the source stores, in R2 too. The numbering stays, so an old cursor never means a new batch. */
  async destroy(): Promise<void> {
    const [store, index] = [this.#sinks(), this.#index()];
    this.#changeSinks(() => {
      store.configure({}, index, Date.now());
      for (const name of store.cursors.keys()) store.delete(name);
      index.raiseFloor(index.head);
    });
    await deletePrefix(this.env.BUCKET, batchFolder(this.objectName));
    const { head } = this.#index();
    // Rows that are only deleted stay in the database's free pages, with any secrets and raw lines in them.
    await this.wipe();
    this.#index().raiseFloor(head);
    this.ctx.storage.kv.put(RECEIPT_SUFFIX_KEY, `~${crypto.randomUUID().slice(0, 8)}`);
  }

  protected override get hasBackgroundWork(): boolean {
    return this.#deliveries.isRunning;
  }

  protected override async onAlarm(): Promise<void> {
    noteUse(idleName(this.objectName));
    await this.#expireHourly();
    await this.#deliveries.startDue();
    const nextSweepMs = await sweep(this.#log, Date.now());
    if (nextSweepMs !== undefined) await this.wakeBy(nextSweepMs);
  }

  /** Expiry scans whole tables. Once an hour, that costs far less than an index on their times would. */
  async #expireHourly(): Promise<void> {
    const nowMs = Date.now();
    if (nowMs >= this.#index().lastExpiryMs + HOUR_MS) {
      const anyLeft = [this.#records().expire(nowMs), await this.expireUnread(), this.#index().expireReceipts(nowMs)];
      if (!anyLeft.includes(true)) return;
    }
    await this.wakeBy(this.#index().lastExpiryMs + HOUR_MS);
  }
}
