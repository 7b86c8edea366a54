import { Mutex } from "async-mutex";
import { Problem } from "../../platform/http/problem.ts";
import { JUNK_IDLE_MS, JUNK_REQUESTS, MAX_DOMAINS } from "../../platform/limits/metrics.ts";
import { callObject } from "../../platform/objects/call.ts";
import { markCreated } from "../../platform/objects/created-objects.ts";
import { StoredObject } from "../../platform/objects/stored-object.ts";
import type { Receipt } from "../../platform/storage/journal.ts";
import type { SnapshotInfo } from "../../platform/storage/snapshots.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import { admittedDomains, ensureListed } from "./admission.ts";
import { deleteBackups, savePointer, snapshotsOf } from "./backup.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { DomainStore } from "./domain-store.ts";
import { chart, rank, summarize, type TopQuery } from "./queries.ts";
import { type Delivery, unpackDelivery } from "./relay/parcels.ts";
import type { Series, Summary, Top } from "./replies.ts";
import type { Span } from "./rings.ts";
import { readForScrape, type ScrapeReading } from "./scrape-reading.ts";
import { isVisible } from "./visible-dimensions.ts";

/** One host's counts. Writes go to its journal; reads fold that first, so they see every acknowledged write. */
export class Domain extends StoredObject {
  readonly #store = this.lazy(() => new DomainStore(this.ctx.storage, this.objectName === OTHER_DOMAIN));
  /** Snapshots, restores and deletion wait for R2, and must not overlap. */
  readonly #mutex = new Mutex();

  /** Stores a delta unless its receipt is known, and says whether it did. */
  async append(delta: Uint8Array, receipt: Receipt): Promise<boolean> {
    return (await this.#storeForWriting()).append([{ ...receipt, delta }]) > 0;
  }

  /**
   * Stores what a Relay has held for this domain, and says whether it did. A domain that is not listed takes it only
   * with `mayList`, because it may have been deleted while the delivery was under way.
   */
  async receive(relay: string, delivery: Delivery, mayList: boolean): Promise<boolean> {
    if (!mayList && !this.#store().isOpen && !this.#store().mark("listed")) return false;
    (await this.#storeForWriting()).receive(relay, unpackDelivery(delivery));
    return true;
  }

  summary(span: Span | undefined): Summary {
    return summarize(this.#store().history(), span);
  }

  top(span: Span | undefined, query: TopQuery, visible?: string[]): Top {
    const history = this.#store().history();
    const known = history.dimensions().filter((dimension) => isVisible(dimension, visible));
    if (!known.includes(query.dimension)) {
      throw new Problem(400, `There is no dimension ${query.dimension} here. Choose from: ${known.join(", ")}.`);
    }
    return rank(history, span, query);
  }

  series(span: Span | undefined, step: string | undefined): Series {
    return chart(this.#store().history(), span, step);
  }

  scrape(withAddresses: boolean): ScrapeReading {
    return readForScrape(this.#store(), Date.now(), withAddresses);
  }

  /**
   * The cron trigger's call. The work is left to an alarm `delayMs` from now, so that domains do not all start at once.
   * Returns the requests folded so far.
   */
  async wake(mayRetire: boolean, delayMs: number): Promise<number> {
    const store = this.#store();
    const { requests } = store.counters();
    if (mayRetire && store.journal.depth().entries === 0 && requests < JUNK_REQUESTS) {
      // A domain that was admitted and never written to is idle from now on.
      const foldedMs = store.mark("foldedMs");
      if (foldedMs === undefined) store.setMark("foldedMs", Date.now());
      else if (Date.now() - foldedMs >= JUNK_IDLE_MS && !store.mark("closing")) store.setMark("closing", "retire");
    }
    // Writes are refused while it closes, so that does not wait its turn.
    if (store.mark("closing")) await this.wakeBy(Date.now());
    else if (store.mark("changedMs") || store.journal.depth().entries > 0) await this.wakeBy(Date.now() + delayMs);
    return requests;
  }

  /** Snapshots the domain if it has changed since its last snapshot. */
  snapshot(): Promise<SnapshotInfo | undefined> {
    return this.#mutex.runExclusive(async () => {
      const store = this.#store();
      const summary = summarize(store.history(), undefined);
      const changedMs = store.mark("changedMs");
      if (changedMs === undefined || store.mark("closing")) return undefined;
      const frozenMs = Date.now();
      const frozen = store.blobs.freeze();
      const saved = await snapshotsOf(this.env, this.objectName).save(frozen);
      store.setMark("snapshotMs", frozenMs);
      store.setMark("changedMs", store.blobs.differsFrom(frozen) ? frozenMs : undefined);
      await savePointer(this.env, this.objectName, { snapshot: saved.id, time: saved.time, summary });
      return saved;
    });
  }

  /** Rolls the buckets back, and the receipts with them, so that what came since can be sent again. */
  restore(id: string): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      const store = await this.#storeForWriting();
      store.fold();
      await store.blobs.replaceAll(snapshotsOf(this.env, this.objectName).load(id), () => store.noteChange());
    });
  }

  async forget(): Promise<void> {
    this.#store().setMark("closing", "forget");
    // If this call is cut off, the alarm finishes it.
    await this.wakeBy(Date.now() + MINUTE_MS);
    await this.#close();
  }

  protected override async onAlarm(): Promise<void> {
    if (this.#store().mark("closing")) await this.#close();
    else await this.snapshot();
  }

  async #storeForWriting(): Promise<DomainStore> {
    if (this.objectName === OTHER_DOMAIN) await markCreated(this.env, OTHER_DOMAIN);
    if (this.#store().isOpen) return this.#store();
    if (!this.#store().mark("listed")) {
      if (!(await ensureListed(this.env, this.objectName))) {
        throw new Problem(
          503,
          `There are ${MAX_DOMAINS} domains already. Delete one to make room for ${this.objectName}.`,
        );
      }
      this.#store().setMark("listed", 1);
    }
    if (this.#store().mark("closing")) throw new Problem(503, `${this.objectName} is being deleted. Send this again.`);
    return this.#store();
  }

  /** Every step can be repeated, and the mark that asks for them goes last, with everything else. */
  #close(): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      const { env, objectName } = this;
      const closing = this.#store().mark("closing");
      if (!closing) return;
      const foldedMs = this.#store().mark("foldedMs");
      for (const [key, delta] of closing === "retire" ? this.#store().earlyDeltas() : []) {
        const receipt = { name: `${objectName} ${foldedMs} ${key}` };
        await callObject(env.DOMAIN, OTHER_DOMAIN, (other) => other.append(delta, receipt));
      }
      await deleteBackups(env, objectName);
      await admittedDomains.delete(env, objectName);
      await this.wipe();
    });
  }
}
