import { Semaphore } from "async-mutex";
import type { Part } from "../../platform/backup-file/page.ts";
import { isOnCloudflare } from "../../platform/http/network.ts";
import { Problem } from "../../platform/http/problem.ts";
import {
  MAX_SENDER_BYTES,
  PUSH_TIMEOUT_MS,
  PUSHES_PER_COMMIT,
  SENDER_CONNECTIONS,
} from "../../platform/limits/push.ts";
import { logFailure } from "../../platform/log.ts";
import { BackedUpObject } from "../../platform/objects/backed-up-object.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { BlobStore } from "../../platform/storage/blob-store.ts";
import { notePeakSize, overwriteDeletedRows } from "../../platform/storage/secure-delete.ts";
import type { FrozenState } from "../../platform/storage/snapshots.ts";
import { MB, SECOND_MS } from "../../platform/units.ts";
import type { SpaceInfo } from "../directory.ts";
import { type BatchId, BatchLog } from "./batch-log.ts";
import { encrypt } from "./encryption.ts";
import { type Notification, payloadWriter } from "./payload.ts";
import { originOf, PushService, RESULT, SERVICES_KEPT, type ServiceStates } from "./push-service.ts";
import type { PushSettings } from "./settings.ts";
import { type IndexChange, type Subscription, SubscriptionStore } from "./subscription-store.ts";
import { Watchdog } from "./watchdog.ts";

/** One Sender's part of a batch of recipients. */
export interface Batch extends BatchId {
  space: SpaceInfo;
  settings: PushSettings;
  services: ServiceStates;
  key: string;
  /** No message leaves after this. */
  untilMs: number;
  contents: Notification[];
  offsets: Float64Array;
  /** Each recipient's index in `contents`. */
  messages: Uint8Array;
}

export interface BatchReport {
  offsets: Float64Array;
  results: Uint8Array;
  /** The push services that the batch called. This field and those below are only in memory, so a crash loses them. */
  services: ServiceStates;
  /** The soonest that a recipient who is still waiting can be tried. */
  retryAtMs?: number | undefined;
  error?: string | undefined;
}

const nameOf = ({ reservation, number }: BatchId) => `${reservation}/${number}`;

/** A part of a space's subscriptions, and the sending of messages to them. Every method is safe to repeat. */
export class Sender extends BackedUpObject {
  readonly #store = this.lazyUntilWiped(() => new SubscriptionStore(new BlobStore(this.ctx.storage)));
  readonly #log = this.lazy(() => new BatchLog(this.ctx.storage));
  readonly #connections = new Semaphore(SENDER_CONNECTIONS);
  readonly #services = new Map<string, PushService>();
  /** The batches that have been started and not collected. */
  readonly #running = new Map<string, Promise<BatchReport | undefined>>();
  /** Rises with each change of subscriptions, so that a batch knows when to read its own again. */
  #revision = 0;

  size(): { isEmpty: boolean; bytes: number } {
    return { isEmpty: this.#store().isEmpty, bytes: this.databaseBytes() };
  }

  read(offsets: number[]): (Subscription | undefined)[] {
    return this.#store().read(offsets);
  }

  write(changes: { offset: number; subscription: Subscription }[]): void {
    if (this.databaseBytes() >= MAX_SENDER_BYTES) {
      throw new Problem(507, "This space has no room for more subscriptions. Remove some, or use another space.");
    }
    this.#change((store) => store.write(changes));
  }

  async remove(offsets: number[]): Promise<void> {
    // Overwriting the traces rewrites the database, so a large one gathers more removals first.
    if (!isOnCloudflare(this.env)) await this.wakeBy(Date.now() + (1 + this.databaseBytes() / MB) * SECOND_MS);
    this.#change((store) => store.write(offsets.map((offset) => ({ offset }))));
  }

  find(hashes: number[]): number[] {
    return this.#store().find(hashes);
  }

  index(changes: IndexChange[]): boolean[] {
    return this.#change((store) => store.index(changes));
  }

  /** Starts sending, unless this batch or a later one is known. It does not wait, so its caller can start the others. */
  start(batch: Batch): void {
    if (batch.number <= (this.#log().latest(batch)?.number ?? -1)) return;
    const results = new Uint8Array(batch.offsets.length);
    this.#log().dropExpired();
    this.#log().put(batch, batch.offsets, results);
    const failed = (error: unknown) => void logFailure("push_batch_failed", error, { space: batch.space.name });
    this.#running.set(nameOf(batch), this.#send(batch, results).catch(failed));
  }

  /** What became of a batch, once it has ended. A batch that has not arrived never starts after this. */
  async collect(id: BatchId): Promise<BatchReport> {
    const report = await this.#running.get(nameOf(id));
    this.#running.delete(nameOf(id));
    if (report) return report;
    const logged = this.#log().latest(id);
    const nobody = { offsets: new Float64Array(), results: new Uint8Array() };
    if (!logged || logged.number < id.number) this.#log().put(id, nobody.offsets, nobody.results);
    const { offsets, results } = logged?.number === id.number ? logged : nobody;
    return { offsets, results, services: {} };
  }

  protected override get hasBackgroundWork(): boolean {
    return this.#connections.getValue() < SENDER_CONNECTIONS;
  }

  protected override freezeState(): FrozenState {
    return this.#store().blobs.freeze();
  }

  protected override loadParts(parts: Part[]): void {
    for (const [key, bytes] of parts) this.#store().blobs.put(key, bytes);
  }

  protected override onAlarm(): Promise<void> {
    return this.betweenBackups(() =>
      this.#change(() => overwriteDeletedRows(this.ctx.storage, ["blobs", "held_blobs"])),
    );
  }

  #change<Result>(work: (store: SubscriptionStore) => Result): Result {
    const store = this.#store();
    this.#revision++;
    return this.transaction(() => {
      if (!isOnCloudflare(this.env)) notePeakSize(this.ctx.storage);
      return work(store);
    });
  }

  async #send(batch: Batch, results: Uint8Array): Promise<BatchReport> {
    const { space, settings, offsets, messages } = batch;
    const payloads = batch.contents.map((content) =>
      payloadWriter(space, settings.serviceUrl, batch.key, batch.reservation, content),
    );
    const revision = this.#revision;
    const subscriptions = this.#store().read(offsets);
    const prepared = new Map<string, PushService>();
    const services = subscriptions.map((each) => each && this.#serviceOf(each.endpoint, batch, prepared));
    const isCurrent = (at: number) =>
      revision === this.#revision || this.#store().read([offsets[at]])[0]?.endpoint === subscriptions[at]?.endpoint;

    // A recipient is stored as unconfirmed before its message leaves: the runtime holds a request back until earlier
    // writes are on disk. One write covers the next few recipients, because every row that is written is billed.
    let hasUnsentOnDisk = false;
    const record = () => {
      this.#log().put(batch, offsets, results);
      hasUnsentOnDisk = false;
    };
    const recordFrom = (first: number) => {
      for (let at = first, left = PUSHES_PER_COMMIT; at < results.length && left > 0; at++) {
        if (services[at]?.isPaused !== false || results[at] !== RESULT.waiting) continue;
        results[at] = RESULT.unconfirmed;
        left--;
      }
      record();
    };
    const sendTo = (at: number, watchdog: Watchdog) => {
      const [subscription, service] = [subscriptions[at], services[at]];
      if (!subscription || !service) return RESULT.failed;
      if (service.isPaused || Date.now() >= batch.untilMs || !isCurrent(at)) return RESULT.waiting;
      const body = encrypt(payloads[messages[at]](offsets[at]), subscription);
      if (results[at] === RESULT.waiting) recordFrom(at);
      return service.post(subscription.endpoint, body, watchdog.restart());
    };
    let next = 0;
    const useConnection = async () => {
      if (next === results.length) return;
      const watchdog = new Watchdog(PUSH_TIMEOUT_MS);
      try {
        while (next < results.length) {
          const at = next++;
          const result = await sendTo(at, watchdog);
          hasUnsentOnDisk ||= result === RESULT.waiting && results[at] === RESULT.unconfirmed;
          // A device that has a new endpoint by now must not be suppressed for its old one.
          results[at] = result === RESULT.invalid && !isCurrent(at) ? RESULT.failed : result;
        }
        // The batch's last write waits for its slowest answer. A crash meanwhile must not lose those who were put off.
        if (hasUnsentOnDisk) record();
      } finally {
        watchdog.stop();
      }
    };
    // Batches take the connections in the order in which they came.
    await fanOut(Array(SENDER_CONNECTIONS), SENDER_CONNECTIONS, () => this.#connections.runExclusive(useConnection));
    record();

    const waiting = services.flatMap((service, at) => (results[at] === RESULT.waiting && service) || []);
    const troubled = services.find((service, at) => service?.error && results[at] !== RESULT.sent);
    const states = Array.from(prepared, ([origin, { pausedUntilMs, token }]) => [origin, { pausedUntilMs, token }]);
    return {
      offsets,
      results,
      services: Object.fromEntries(states),
      retryAtMs: waiting.length > 0 ? Math.min(...waiting.map(({ pausedUntilMs }) => pausedUntilMs)) : undefined,
      error: troubled?.error,
    };
  }

  /** Prepares each service once for a batch. */
  #serviceOf(endpoint: string, { settings, services }: Batch, prepared: Map<string, PushService>): PushService {
    const origin = originOf(endpoint);
    let service = prepared.get(origin);
    if (service) return service;
    if (this.#services.size > SERVICES_KEPT) this.#services.clear();
    service = this.#services.get(origin) ?? new PushService(origin);
    service.prepare(settings, services[origin]);
    this.#services.set(origin, service);
    prepared.set(origin, service);
    return service;
  }
}
