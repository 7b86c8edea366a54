import { DurableObject } from "cloudflare:workers";
import { logFailure } from "../log.ts";
import { MINUTE_MS } from "../units.ts";

const NAME_KEY = "object-name";

/** What every object shares: state that opens on first use, one alarm that never gives up, and deletion. */
export abstract class StoredObject extends DurableObject<Env> {
  readonly #opened = new Map<() => unknown, unknown>();

  /** The name that this object is called by. An alarm wakes it without one, so `wakeBy` stores it. */
  protected readonly objectName = (this.ctx.id.name ?? this.ctx.storage.kv.get(NAME_KEY)) as string;

  /** Does nothing. An object's first call decides where it runs, and this can be that call. */
  exist(): void {}

  /** State built from storage on first use, and built again after `forgetMemory`. */
  protected lazy<State>(open: () => State): () => State {
    return () => {
      if (!this.#opened.has(open)) this.#opened.set(open, open());
      return this.#opened.get(open) as State;
    };
  }

  protected forgetMemory(): void {
    this.#opened.clear();
  }

  /** Commits all of `work` or none. After a failure, memory may be ahead of storage, so it is dropped. */
  protected transaction<Result>(work: () => Result): Result {
    try {
      return this.ctx.storage.transactionSync(work);
    } catch (error) {
      this.forgetMemory();
      throw error;
    }
  }

  /** Makes sure that `onAlarm` runs at `timeMs` or sooner. Setting an alarm is a billed write, so it is set sparingly. */
  protected async wakeBy(timeMs: number): Promise<void> {
    const scheduledMs = await this.ctx.storage.getAlarm();
    if (scheduledMs !== null && scheduledMs <= timeMs) return;
    if (!this.ctx.storage.kv.get(NAME_KEY)) this.ctx.storage.kv.put(NAME_KEY, this.objectName);
    await this.ctx.storage.setAlarm(timeMs);
  }

  /** Does whatever is due, and calls `wakeBy` for whatever is not due yet. */
  protected async onAlarm(): Promise<void> {}

  override async alarm(): Promise<void> {
    try {
      await this.onAlarm();
    } catch (error) {
      // The runtime abandons an alarm after six failures, which would strand the work.
      logFailure("alarm_failed", error, { object: this.objectName });
      await this.wakeBy(Date.now() + MINUTE_MS);
    }
  }

  /** Deletes everything that the object stores. */
  protected async wipe(): Promise<void> {
    await this.ctx.blockConcurrencyWhile(async () => {
      await this.ctx.storage.deleteAll();
      this.forgetMemory();
    });
  }
}
