import { DurableObject } from "cloudflare:workers";
import { Problem } from "../http/problem.ts";
import { logFailure } from "../log.ts";
import { MINUTE_MS } from "../units.ts";
import { recordingUses } from "./idle.ts";
import { CLOSED, type Closable, isWanted, openObjectLimit, whileOpen } from "./open-objects.ts";

const NAME_KEY = "object-name";
/** The time until which a deleted object refuses calls. */
const TOMBSTONE_KEY = "tombstone/v1";

/** Each piece of state, under the function that builds it. */
type Opened = Map<() => unknown, unknown>;

/** An object's `transaction`, as it is handed to the modules that do the object's work. */
export type Transaction = <Result>(work: () => Result) => Result;

/** A stub of the object itself. It is not told its binding, so this finds the one in which its name has its ID. */
const ownStub = (env: Env, name: string, id: string) => (): Closable =>
  Object.values(env)
    .filter((binding) => typeof binding === "object" && "getByName" in binding)
    .map((namespace) => namespace.getByName(name))
    .find((stub) => stub.id.toString() === id);

/** What every object shares: state that opens on first use, one alarm that never gives up, and deletion. */
export abstract class StoredObject extends DurableObject<Env> {
  readonly #opened: Opened = new Map();
  readonly #keptUntilWiped: Opened = new Map();

  /** The name that this object is called by. An alarm wakes it without one, so `wakeBy` stores it. */
  protected readonly objectName = (this.ctx.id.name ?? this.ctx.storage.kv.get(NAME_KEY)) as string;

  /** Does nothing. An object's first call decides where it runs, and this can be that call. */
  exist(): void {}

  /** Closes the database to make room for another object. See open-objects.ts. */
  closeIfUnused(): void {
    if (!isWanted(this.ctx.id.toString()) && !this.hasBackgroundWork) this.ctx.abort(CLOSED);
  }

  /** Whether work goes on that no call or alarm waits for, and that closing the object would make it repeat. */
  protected get hasBackgroundWork(): boolean {
    return false;
  }

  /** Tests override this to reach a size limit without writing gigabytes. */
  databaseBytes(): number {
    return this.ctx.storage.sql.databaseSize;
  }

  /** State that is built from storage on first use, and again after `forgetMemory`. */
  protected lazy<State>(open: () => State): () => State {
    return this.#openOnce(this.#opened, open);
  }

  /**
   * As `lazy`, but `forgetMemory` keeps it. This suits a store that caches nothing, and a `BlobStore` that is backed up
   * needs it: a new one would not know which values a running backup has frozen.
   */
  protected lazyUntilWiped<State>(open: () => State): () => State {
    return this.#openOnce(this.#keptUntilWiped, open);
  }

  protected forgetMemory(): void {
    this.#opened.clear();
  }

  /** Commits all of `work` or none. After a failure, memory may be ahead of storage, so it is dropped. */
  protected transaction<Result>(work: () => Result): Result {
    const openedBefore = this.#keptUntilWiped.size;
    try {
      return this.ctx.storage.transactionSync(work);
    } catch (error) {
      this.forgetMemory();
      // A store that `work` opened may have made its tables, and the rollback has removed them.
      for (const open of this.#keptUntilWiped.keys().drop(openedBefore)) this.#keptUntilWiped.delete(open);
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

  override alarm(): Promise<void> {
    if (!openObjectLimit()) return this.#runAlarm();
    const id = this.ctx.id.toString();
    return whileOpen(id, ownStub(this.env, this.objectName, id), () => this.#runAlarm());
  }

  async #runAlarm(): Promise<void> {
    try {
      const tombstoneEndMs = this.ctx.storage.kv.get<number>(TOMBSTONE_KEY);
      if (tombstoneEndMs === undefined) await recordingUses(this.env, () => this.onAlarm());
      else if (Date.now() < tombstoneEndMs) await this.wakeBy(tombstoneEndMs);
      else await this.wipe();
    } catch (error) {
      // The runtime abandons an alarm after six failures, which would strand the work.
      logFailure("alarm_failed", error, { object: this.objectName });
      await this.wakeBy(Date.now() + MINUTE_MS);
    }
  }

  /** Deletes everything that the object stores. For `tombstoneMs` afterwards, a call that needs its state gets 503. */
  protected async wipe(tombstoneMs = 0): Promise<void> {
    await this.ctx.blockConcurrencyWhile(async () => {
      await this.ctx.storage.deleteAll();
      this.forgetMemory();
      this.#keptUntilWiped.clear();
      if (tombstoneMs === 0) return;
      this.ctx.storage.kv.put(TOMBSTONE_KEY, Date.now() + tombstoneMs);
      await this.wakeBy(Date.now() + tombstoneMs);
    });
  }

  #openOnce<State>(opened: Opened, open: () => State): () => State {
    return () => {
      if (opened.has(open)) return opened.get(open) as State;
      if (Date.now() < (this.ctx.storage.kv.get<number>(TOMBSTONE_KEY) ?? 0)) {
        throw new Problem(
          503,
          "What this request names has just been deleted. Send it again if that has been made anew.",
        );
      }
      return opened.set(open, open()).get(open) as State;
    };
  }
}
