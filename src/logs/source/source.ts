import { HOUR_MS } from "../../platform/units.ts";
import { ForwardingSource } from "./forwarding/forwarding-source.ts";
import { type Attempt, Attempts, type BegunAttempt } from "./retries/attempts.ts";
import { type ChunkContext, IdempotencyRecords } from "./retries/idempotency-records.ts";
import { type ChunkOutcome, IntakeCounters, type IntakeFigures } from "./retries/intake-counters.ts";
import { unreadKeptMs } from "./unread/calls.ts";
import { type NewUnread, type UnreadPage, UnreadStore } from "./unread/store.ts";

const ERASED_KEY = "erased";

/** `wasUnread` says that an earlier try is waiting to be replayed. */
export type BeginReply = { prefixes: string[] } | (BegunAttempt & { wasUnread: boolean; forwards: boolean });

/** One log source: a context for each recent chunk, a count of its lines, those it could not read, and, in the base class, its batch log. */
export class Source extends ForwardingSource {
  readonly #records = this.lazy(() => new IdempotencyRecords(this.ctx.storage));
  readonly #intake = this.lazy(() => new IntakeCounters(this.ctx.storage));
  readonly #unread = this.lazy(() => new UnreadStore(this.ctx.storage));
  readonly #attempts = this.lazy(
    () => new Attempts(this.#records(), this.#intake(), this.ctx.storage.kv.get(ERASED_KEY) ?? ""),
  );
  #expiredMs = 0;
  #scrapedMs = 0;

  /** Begins a try: see `Attempts.begin`. */
  async beginAttempt(
    attempt: Attempt,
    proposed: ChunkContext | undefined,
    outcome: ChunkOutcome,
    findsPrefixes: boolean,
  ): Promise<BeginReply> {
    const begun = this.#attempts().begin(attempt, proposed, outcome, findsPrefixes);
    if ("prefixes" in begun) return begun;
    await this.wakeBy(Date.now() + HOUR_MS);
    return { ...begun, wasUnread: this.#unread().holds(attempt.chunk.name), forwards: this.keepsBatches };
  }

  finishRetry(attempt: Attempt, outcome: ChunkOutcome, duplicates: number): void {
    this.#attempts().finishRetry(attempt, outcome, duplicates);
  }

  /** Hears that a request failed, with the try that it could not store and those that were not repeatable. */
  abandon(unstored: Attempt | undefined, unrepeatable: Attempt[]): void {
    // Prometheus takes a counter that falls for one that began again at 0. Lines that it has seen wait for their retry.
    if (unstored && this.#scrapedMs <= unstored.arrivedMs) this.#attempts().takeBack(unstored);
    for (const attempt of unrepeatable) this.#attempts().expectRetry(attempt);
  }

  intake(isScrape = false): IntakeFigures {
    if (isScrape) this.#scrapedMs = Date.now();
    return this.#intake().figures();
  }

  resetIntake(): void {
    this.#intake().reset();
  }

  /** Says whether the lines are now kept. They are not if they have been replayed or discarded already. */
  async keepUnread(batch: NewUnread): Promise<boolean> {
    const isKept = this.transaction(() => this.#unread().keep(batch));
    await this.wakeBy(Date.now() + HOUR_MS);
    return isKept;
  }

  markReplayed(name: string): void {
    this.transaction(() => this.#unread().settle(name));
  }

  async listUnread(after: number, limit: number): Promise<UnreadPage> {
    await this.expireUnread();
    return this.#unread().page(after, limit);
  }

  readUnread(sequence: number): Uint8Array | undefined {
    return this.#unread().read(sequence);
  }

  discardUnread(): void {
    this.transaction(() => this.#unread().expire(Number.MAX_SAFE_INTEGER));
  }

  override async erase(): Promise<void> {
    await super.erase();
    this.ctx.storage.kv.put(ERASED_KEY, `~${crypto.randomUUID().slice(0, 8)}`);
  }

  /** Goes by the settings of today, so that lines go when a source stops keeping them. Says whether any are left. */
  async expireUnread(): Promise<boolean> {
    if (this.#unread().isEmpty) return false;
    const keptMs = await unreadKeptMs(this.env, this.objectName, 0);
    this.transaction(() => this.#unread().expire(Date.now() - keptMs));
    return !this.#unread().isEmpty;
  }

  async #expire(): Promise<boolean> {
    const hasPins = this.#records().expire(Date.now());
    return (await this.expireUnread()) || hasPins;
  }

  protected override async onAlarm(): Promise<void> {
    // Expiry reads every context, and the sinks set far more alarms than it needs.
    const isDue = Date.now() >= this.#expiredMs + HOUR_MS;
    if (isDue) this.#expiredMs = Date.now();
    if (!isDue || (await this.#expire())) await this.wakeBy(this.#expiredMs + HOUR_MS);
    await super.onAlarm();
  }
}
