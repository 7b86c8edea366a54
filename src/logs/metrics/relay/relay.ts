import { Mutex } from "async-mutex";
import { RELAY_ROWS } from "../../../platform/limits/metrics.ts";
import { logFailure } from "../../../platform/log.ts";
import { callObject, fanOut } from "../../../platform/objects/call.ts";
import { markCreated } from "../../../platform/objects/created-objects.ts";
import { StoredObject } from "../../../platform/objects/stored-object.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import type { Receipt } from "../../../platform/storage/journal.ts";
import { MB, SECOND_MS } from "../../../platform/units.ts";
import { DOMAINS_AT_ONCE } from "../reach.ts";
import { DeliveryWriter, type Sack } from "./parcels.ts";
import { SackStore } from "./sack-store.ts";

/** Deliveries are gathered in memory, about this much at a time. */
const PAGE_BYTES = 3 * MB;
/** One Domain that hangs must not keep the others' readers waiting. */
const PATIENCE_MS = 3 * SECOND_MS;
/** A Relay that could not make room does not try again for every batch. */
const STUCK_MS = 10 * SECOND_MS;
/** The most that the length before a delta takes. */
const LENGTH_BYTES = 3;

/** Set while the database's free pages may hold deltas of a deleted domain. */
const WIPE_DUE_KEY = "wipe-due";

/** What the stored sacks hold for one domain. */
interface Box {
  bytes: number;
  newest: number;
  delivered: number;
}

/**
 * Holds small deltas, so that a chunk for a thousand domains costs one write and not a thousand, and hands each Domain
 * many at once. Every read asks for its domains' deltas first, so it still sees every acknowledged write.
 */
export class Relay extends StoredObject {
  readonly #sacks = this.lazy(() => new SackStore(this.ctx.storage));
  /** Brought up to date only when a delivery is asked for, since a write must load nothing. */
  readonly #index = this.lazy(() => ({ through: 0, boxes: new Map<string, Box>() }));
  readonly #mutex = new Mutex();
  #stuckUntilMs = 0;
  #isWiping = false;

  /** Says whether it stored the sacks. It does not while some Domain takes no deltas, or while it is being wiped. */
  async hold(sacks: Sack[], receipt: Required<Receipt>): Promise<boolean> {
    await markCreated(this.env, `relay/${this.objectName}`);
    const isFull = () => this.#sacks().rows >= RELAY_ROWS;
    if (isFull()) {
      await this.#mutex.runExclusive(async () => {
        if (!isFull() || Date.now() < this.#stuckUntilMs) return;
        if ((await this.#empty()).length > 0) this.#stuckUntilMs = Date.now() + STUCK_MS;
      });
      if (isFull()) return false;
    }
    if (this.#isWiping) return false;
    this.transaction(() => this.#sacks().add(sacks, receipt));
    return true;
  }

  /** Hands over what waits for `domains`, or for every domain. Returns those that did not take it. */
  deliver(domains?: string[]): Promise<string[]> {
    return domains ? this.#send(domains) : this.#mutex.runExclusive(() => this.#empty());
  }

  /** Drops what waits for a domain that is being deleted, which would otherwise bring it back. */
  discard(domain: string): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      if (this.#boxes().has(domain)) this.#remove(this.#sacks().newest, (other) => other !== domain);
      this.ctx.storage.kv.put(WIPE_DUE_KEY, true);
      await this.#empty();
    });
  }

  /** Only a wipe takes deleted rows off the disk. If a Domain does not take its deltas, it is left for the next time. */
  async #empty(): Promise<string[]> {
    if (!this.ctx.storage.kv.get(WIPE_DUE_KEY)) return this.#deliverAll();
    this.#isWiping = true;
    try {
      const failed = await this.#deliverAll();
      const { rows, newest } = this.#sacks();
      if (rows > 0) return failed;
      await this.wipe();
      this.#sacks().numberFrom(newest);
      return failed;
    } finally {
      this.#isWiping = false;
    }
  }

  async #deliverAll(): Promise<string[]> {
    const { rows, newest } = this.#sacks();
    if (rows === 0) return [];
    const failed = new Set(await this.#send([...this.#boxes().keys()]));
    this.#remove(newest, failed.size > 0 ? (domain) => failed.has(domain) : undefined);
    return [...failed];
  }

  #remove(through: number, keeps?: (domain: string) => boolean): void {
    this.transaction(() => this.#sacks().remove(through, keeps));
    this.forgetMemory();
  }

  #boxes(): Map<string, Box> {
    const index = this.#index();
    for (const [{ sequence }, shares] of this.#sacks().read(index.through)) {
      for (const { domain, delta } of shares) {
        const box = index.boxes.get(domain) ?? { bytes: 0, newest: 0, delivered: 0 };
        box.bytes += LENGTH_BYTES + delta.length;
        box.newest = sequence;
        index.boxes.set(domain, box);
      }
    }
    index.through = this.#sacks().newest;
    return index.boxes;
  }

  async #send(domains: string[], mayList = false): Promise<string[]> {
    const failed: string[] = [];
    const unlisted: string[] = [];
    await fanOut(this.#deliveries(domains.toSorted()), DOMAINS_AT_ONCE, async ({ domain, box, writer }) => {
      const delivery = writer.finish();
      try {
        const isStored = await withTimeout(
          PATIENCE_MS,
          callObject(this.env.DOMAIN, domain, (stub) => stub.receive(this.objectName, delivery, mayList)),
        );
        if (isStored) Object.assign(box, { bytes: 0, delivered: delivery.parcels.at(-1)?.sequence });
        else unlisted.push(domain);
      } catch (error) {
        logFailure("deltas_not_delivered", error, { domain });
        failed.push(domain);
      }
    });
    // Deleting a domain discards its deltas first. Those that are still held came later, and list it again.
    return unlisted.length > 0 ? [...failed, ...(await this.#send(unlisted, true))] : failed;
  }

  /** Sacks and pages both follow the order of names, so a page reads only its part of a large chunk. */
  *#deliveries(sorted: string[]) {
    for (let next = 0; next < sorted.length; ) {
      const boxes = this.#boxes();
      const page = new Map<string, { domain: string; box: Box; writer: DeliveryWriter }>();
      let after = Number.POSITIVE_INFINITY;
      for (let bytes = 0; next < sorted.length && bytes < PAGE_BYTES; next++) {
        const domain = sorted[next];
        const box = boxes.get(domain);
        if (!box || box.delivered >= box.newest) continue;
        page.set(domain, { domain, box, writer: new DeliveryWriter(box.bytes) });
        bytes += box.bytes;
        after = Math.min(after, box.delivered);
      }
      if (page.size === 0) return;
      const names = [...page.keys()];
      for (const [label, shares] of this.#sacks().read(after, names[0], names.at(-1))) {
        for (const { domain, delta } of shares) {
          const due = page.get(domain);
          if (due && label.sequence > due.box.delivered) due.writer.add(label, delta);
        }
      }
      yield* page.values();
    }
  }
}
