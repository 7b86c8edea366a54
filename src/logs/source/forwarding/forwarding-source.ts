import { Problem } from "../../../platform/http/problem.ts";
import { notFound } from "../../../platform/http/route.ts";
import { MAX_BATCH_INDEX_BYTES } from "../../../platform/limits/forwarding.ts";
import { logFailure } from "../../../platform/log.ts";
import { StoredObject } from "../../../platform/objects/stored-object.ts";
import { SECOND_MS } from "../../../platform/units.ts";
import { type Batch, type BatchFacts, BatchIndex } from "../batch-log/batch-index.ts";
import { deleteBatches } from "../batch-log/calls.ts";
import { Sweeper } from "../batch-log/sweeper.ts";
import { Cursors } from "./cursors.ts";
import { deliverBacklog } from "./delivery.ts";
import { maskSecrets, restoreSecrets } from "./secrets.ts";
import { type ForwardingSettings, keepsBatches } from "./settings.ts";
import { describeStatus, type Status } from "./status.ts";

/** While there is work, an alarm stands this far ahead, to take it up again if the object is lost. */
const WATCHDOG_MS = 5 * SECOND_MS;

export interface Forwarding {
  /** With every secret masked. */
  settings: ForwardingSettings;
  status: Status;
}

/**
 * The part of a Source that orders its batch log and feeds its sinks. Each sink is served by a task of its own that
 * the alarm starts but does not wait for: there is only one alarm, and a sink that hangs must not hold it.
 */
export class ForwardingSource extends StoredObject {
  readonly #index = this.lazy(() => new BatchIndex(this.ctx.storage));
  readonly #cursors = this.lazy(() => new Cursors(this.ctx.storage));
  readonly #sweeper = this.lazy(() => new Sweeper(this.env.BUCKET, this.objectName, this.#index(), this.#cursors()));
  readonly #delivering = new Map<string, AbortController>();

  async configureForwarding(settings: ForwardingSettings): Promise<Forwarding> {
    const [cursors, index] = [this.#cursors(), this.#index()];
    const sinks = settings.sinks?.map((sink) => restoreSecrets(sink, cursors.sink(sink.name)));
    this.#steer(() => cursors.configure({ ...settings, sinks }, index, Date.now()));
    await this.#resume();
    return this.describeForwarding();
  }

  /** Deletes all that the source stores, in R2 too. The numbering stays, so an old cursor never means a new batch. */
  async erase(): Promise<void> {
    const [cursors, index] = [this.#cursors(), this.#index()];
    this.#steer(() => {
      cursors.configure({}, index, Date.now());
      for (const name of cursors.all.keys()) cursors.delete(name);
      index.raiseFloor(index.head);
    });
    await deleteBatches(this.env.BUCKET, this.objectName);
    const { head } = this.#index();
    // Rows that are only deleted stay in the database's free pages, with any secrets and raw lines in them.
    await this.wipe();
    this.#index().raiseFloor(head);
  }

  describeForwarding(): Forwarding {
    const { settings } = this.#cursors();
    return {
      settings: { ...settings, sinks: settings.sinks?.map(maskSecrets) },
      status: describeStatus(this.#index(), this.#cursors(), Date.now()),
    };
  }

  /** The ID under which to store a chunk of `bytes`, or null if there is no need to. */
  async openBatch(chunk: string, bytes: number): Promise<string | null> {
    if (!this.keepsBatches || this.#index().isCommitted(chunk)) return null;
    this.#checkRoom(bytes);
    const id = this.#index().open(chunk, Date.now());
    await this.wakeBy(Date.now() + WATCHDOG_MS);
    return id;
  }

  /** Unless the batch is `kept`, its object is of no use: it has `passed` through the log, or its receipt has `lapsed`. */
  async commitBatch(chunk: string, id: string, facts: BatchFacts): Promise<"kept" | "passed" | "lapsed"> {
    const sequence = this.#index().commit(chunk, id, facts);
    if (sequence === undefined) return "lapsed";
    await this.#resume();
    return sequence > this.#index().floor ? "kept" : "passed";
  }

  /** Up to `limit` batches that follow `after`, or the oldest ones, and the cursor that follows them. */
  listBatches(after: number | undefined, limit: number): { batches: Batch[]; cursor: number; more: boolean } {
    const index = this.#index();
    if (after !== undefined) this.#checkCursor(after);
    const batches = index.after(after ?? 0, limit);
    const cursor = batches.at(-1)?.sequence ?? index.head;
    return { batches, cursor, more: cursor < index.head };
  }

  /** Ends a sink's backoff. With `after`, the sink also goes on from there, which replays or skips batches. */
  async retrySink(name: string, after?: number): Promise<void> {
    const cursors = this.#cursors();
    if (!cursors.sink(name)) throw notFound("sink", name);
    if (after === undefined) this.#steer(() => cursors.update(name, { nextTryMs: 0 }));
    else {
      this.#checkCursor(after);
      this.#steer(() => cursors.move(name, after));
    }
    await this.#resume();
  }

  protected get keepsBatches(): boolean {
    return keepsBatches(this.#cursors().settings);
  }

  protected override async onAlarm(): Promise<void> {
    const nextDeliveryMs = this.#startDeliveries();
    if (nextDeliveryMs !== undefined) await this.wakeBy(nextDeliveryMs);
    const nextSweepMs = await this.#sweeper().sweep(Date.now());
    if (nextSweepMs !== undefined) await this.wakeBy(nextSweepMs);
  }

  /** Makes an operator's change, and ends the tasks that it outdates: a repair should not wait for a timeout. */
  #steer(change: () => void): void {
    const before = new Map(this.#cursors().all);
    this.transaction(change);
    for (const [name, task] of this.#delivering) if (this.#cursors().of(name) !== before.get(name)) task.abort();
  }

  async #resume(): Promise<void> {
    await this.wakeBy(Date.now() + WATCHDOG_MS);
    this.#startDeliveries();
  }

  /** Starts a task for each sink that is behind and due. Returns when to look again. */
  #startDeliveries(): number | undefined {
    const [cursors, index, nowMs] = [this.#cursors(), this.#index(), Date.now()];
    const wakeTimesMs = cursors.sinks
      .filter(({ name, paused }) => !paused && cursors.of(name).after < index.head)
      .map(({ name }) => {
        if (cursors.of(name).nextTryMs > nowMs) return cursors.of(name).nextTryMs;
        if (!this.#delivering.has(name)) {
          this.#deliver(name).catch((error) => logFailure("delivery_failed", error, { source: this.objectName }));
        }
        return nowMs + WATCHDOG_MS;
      });
    return wakeTimesMs.length > 0 ? Math.min(...wakeTimesMs) : undefined;
  }

  async #deliver(name: string): Promise<void> {
    const task = new AbortController();
    this.#delivering.set(name, task);
    try {
      const log = { bucket: this.env.BUCKET, source: this.objectName, index: this.#index, cursors: this.#cursors };
      await deliverBacklog({ ...log, signal: task.signal }, name);
    } finally {
      task.abort();
      this.#delivering.delete(name);
    }
    // A batch may have come, or the sink may have been changed, while the task was closing its connection.
    await this.wakeBy(this.#startDeliveries() ?? Date.now() + WATCHDOG_MS);
  }

  #checkRoom(bytes: number): void {
    const { slowest, maxBacklogBytes } = this.#cursors();
    const waitingBytes = slowest ? this.#index().measureAfter(slowest.after).bytes : 0;
    // An empty backlog takes any batch, or one larger than the cap could never be sent.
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

  #checkCursor(after: number): void {
    const { floor, head } = this.#index();
    if (after > head) throw new Problem(404, `The log has not come that far: its newest cursor is ${head}.`);
    if (after < floor) {
      const detail = `Batches ${after + 1} to ${floor} are no longer kept. Go on from the cursor ${floor}, and raise retentionSeconds.`;
      throw new Problem(410, detail, { cursor: String(floor) });
    }
  }
}
