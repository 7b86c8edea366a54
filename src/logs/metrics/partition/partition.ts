import { Mutex } from "async-mutex";
import { isOnCloudflare } from "../../../platform/http/network.ts";
import { DOMAIN_WAIT_MS, JUNK_REQUESTS, SPLIT_AT_DOMAINS } from "../../../platform/limits/metrics.ts";
import { logFailure } from "../../../platform/log.ts";
import { StoredObject } from "../../../platform/objects/stored-object.ts";
import { withTimeout } from "../../../platform/objects/timeout.ts";
import { withPrefix } from "../../../platform/storage/blob-store.ts";
import type { Receipt } from "../../../platform/storage/receipts.ts";
import { overwriteDeletedRows } from "../../../platform/storage/secure-delete.ts";
import { DAY_MS, MB, MINUTE_MS, SECOND_MS } from "../../../platform/units.ts";
import { readPolicy } from "../admission-policy.ts";
import type { Span } from "../buckets/rings.ts";
import { TopLists } from "../buckets/top-lists.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { findLegacyDomains, listLegacyDomains, Migration } from "../legacy/migration.ts";
import type { Answer, Extent, Question } from "../questions/plans.ts";
import { splitBlocks, sumOf } from "../rows/blocks.ts";
import { Matcher, type Selection } from "../selection.ts";
import { holds, SLOTS, type SlotRange, slotOf } from "../slots.ts";
import { Admission, type Hosts } from "./admission.ts";
import { answer } from "./answering.ts";
import { eraseFromSnapshots, type Restore, restoreDomain, type TakenSnapshot, takeSnapshot } from "./backups.ts";
import { listPartitions, partitions } from "./calls.ts";
import { foldGroups, foldIfDue, tidySlots } from "./fold.ts";
import { type ListPart, listDomains, type Page } from "./listing.ts";
import { expireOverrides, findEarlier, noteOf, overridePrefix, setOverrides } from "./overrides.ts";
import { QuestionQueue } from "./question-queue.ts";
import { erase } from "./removal.ts";
import { isOccupied, type Replacement, replaceDomains } from "./replacing.ts";
import { scanGroups } from "./scan.ts";
import { readForScrape, type ScrapeOptions, type ScrapeReading } from "./scraping.ts";
import {
  announceSplit,
  dropUpperHalf,
  type Handover,
  handOverUpperHalf,
  isTooBusy,
  isTooLarge,
  takeHandover,
} from "./splitting.ts";
import { hasSplit, PartitionStore } from "./store.ts";
import { type DomainUsage, readUsage } from "./usage.ts";

/** The old domains that one alarm migrates, before it looks whether to split. */
const MIGRATED_AT_ONCE = 16;
const MAX_INVITED = 100;
/** Deletions that come together share one scrub. */
const SCRUB_DELAY_MS = SECOND_MS;
/** A transaction may write this much before it frees anything, and so leave the file longer than it was ever seen. */
const SCRUB_MARGIN_BYTES = 16 * MB;

export interface Write {
  receipt: Receipt;
  isRetry: boolean;
  /** Whether the chunk has hosts that this token may not write to, and another token may yet send. */
  isPartial: boolean;
}

export interface Written {
  /** The rows that an earlier try had stored. */
  duplicates: number;
  /** The hosts that count under `_other`. */
  refused: string[];
}

/**
 * The only writer of the domains in a range of hash slots. A write is one row of its journal. A read adds the journal to
 * the folded state in memory, so it sees every acknowledged write and makes none. Callers say which range they take it to
 * have, and are refused if it has split since.
 */
export class Partition extends StoredObject {
  readonly #store = new PartitionStore(this.ctx, Number(this.objectName), !isOnCloudflare(this.env));
  readonly #migration = new Migration(this.#store, this.env, () => this.forgetMemory());
  readonly #admission = this.lazy(() => new Admission(this.#store, this.env));
  readonly #questions = new QuestionQueue(async ({ range, selection, others }, questions) => {
    await this.#openFor(range, selection);
    return answer(this.#store, selection, questions, others);
  });
  readonly #starting = new Mutex();
  /** Snapshots, restores, deletions and splits wait for R2 or for another object, and must not overlap. */
  readonly #maintenance = new Mutex();
  /** Counts the cron trigger's calls, so that one which comes during an upkeep gets an upkeep of its own. */
  #wakes = 0;

  /** Stores a chunk's blocks for this partition, but for the hosts that an earlier try stored. */
  async append(range: SlotRange, joined: Uint8Array, { receipt, isRetry, isPartial }: Write): Promise<Written> {
    const store = await this.#open(range);
    const blocks = splitBlocks(joined);
    const hosts: Hosts = new Map();
    for (const block of blocks)
      for (let at = 0; at < block.hosts.length; at++) hosts.set(block.hosts[at], block.counts[at]);
    // Only an old object knows whether it has had the first try.
    if (isRetry) await this.#migration.import((name) => name === OTHER_DOMAIN || hosts.has(name));
    const policy = await readPolicy(this.env);
    store.rowRetentionSeconds = policy.settings.rowRetentionSeconds;
    await foldIfDue(store);
    return store.appending.runExclusive(async () => {
      if (store.state.to !== range.to) throw hasSplit();
      const admission = this.#admission();
      const { duplicates, resent, record } = findEarlier(store, receipt, [...hosts.keys()], (host) =>
        admission.has(host),
      );
      const repeated = sumOf(duplicates.map((host) => hosts.get(host) ?? 0));
      for (const host of duplicates) hosts.delete(host);
      const refused = await admission.admit(hosts, policy);
      if (hosts.size > 0) {
        const note = isPartial ? noteOf([...hosts.keys()]) : undefined;
        store.transaction(() => {
          store.append(joined, blocks, { refused, duplicates, resent }, { ...receipt, note });
          record();
        });
      }
      if (admission.size > SPLIT_AT_DOMAINS && !this.#maintenance.isLocked()) await this.wakeBy(Date.now());
      return { duplicates: repeated, refused: [...refused, ...duplicates.filter((host) => !admission.has(host))] };
    });
  }

  /** The hosts that `append` would count under `_other`. */
  async preview(range: SlotRange, hosts: Hosts): Promise<string[]> {
    await this.#open(range);
    return this.#admission().preview(hosts, await readPolicy(this.env));
  }

  answer(range: SlotRange, selection: Selection, question: Question, others?: Extent): Promise<Answer> {
    return this.#questions.answer({ range, selection, others }, question);
  }

  async list(range: SlotRange, selection: Selection, span: Span | undefined, page: Page): Promise<ListPart> {
    return listDomains(this.#store, await this.#openFor(range, selection), span, page);
  }

  /** `slots` lie in one group. */
  async scrape(
    range: SlotRange,
    selection: Selection,
    slots: number[],
    options: ScrapeOptions,
  ): Promise<ScrapeReading> {
    return readForScrape(this.#store, await this.#openFor(range, selection, slots), slots, options);
  }

  /** `slots` lie in one group. */
  async usage(range: SlotRange, selection: Selection, slots: number[], span: Span): Promise<DomainUsage[]> {
    return readUsage(this.#store, await this.#openFor(range, selection, slots), slots, span);
  }

  async status(range: SlotRange): Promise<{ domains: number; storedBytes: number; isMigrating: boolean }> {
    const { storedBytes, state } = await this.#open(range);
    return { domains: this.#admission().size, storedBytes, isMigrating: state.legacy !== undefined };
  }

  /** The cron trigger's call. The work is left to the alarm. */
  async wake(): Promise<void> {
    (await this.#open()).update({ isUpkeepDue: true });
    this.#wakes++;
    await this.wakeBy(Date.now());
  }

  /** Takes a snapshot, if anything has changed since the last. */
  snapshot(range: SlotRange): Promise<TakenSnapshot | undefined> {
    return this.#maintain(range, async (store) => {
      store.rowRetentionSeconds = (await readPolicy(this.env)).settings.rowRetentionSeconds;
      return takeSnapshot(store, this.env);
    });
  }

  restore(range: SlotRange, restore: Restore): Promise<void> {
    return this.#maintain(range, async (store) => {
      await this.#migration.import((name) => name === restore.name, [restore.slot]);
      await restoreDomain(store, this.env, restore, () => this.forgetMemory());
    });
  }

  async isOccupied(range: SlotRange, replacementId?: string): Promise<boolean> {
    return isOccupied(await this.#open(range), replacementId);
  }

  /** Restores every domain at once. Those that the snapshots lack are gone afterwards. */
  replaceDomains(range: SlotRange, replacement: Replacement): Promise<void> {
    return this.#maintain(range, async (store) => {
      await replaceDomains(store, this.env, replacement, () => this.forgetMemory());
      await store.appending.runExclusive(() => this.#admission().report());
    });
  }

  /** Deletes a domain. What was sent for it may then be sent again. */
  forget(range: SlotRange, name: string): Promise<void> {
    return this.#maintain(range, async (store) => {
      const matcher = new Matcher({ patterns: [name] });
      await this.#migration.finish(name);
      return store.appending.runExclusive(async () => {
        const slots: number[] = [];
        await scanGroups(store, matcher, ({ entries }) => void slots.push(...entries.map(({ slot }) => slot)));
        for (const slot of slots) {
          await store.change(slot, () => {
            erase(store, slot, name);
            store.blobs.deleteRange(withPrefix(overridePrefix(name)));
            setOverrides(store, name, [], { id: crypto.randomUUID(), kind: "deleted" });
            store.update({ isScrubDue: store.scrubs });
            this.#admission().remove(name);
          });
        }
      });
    });
  }

  /**
   * Takes a deleted domain out of this partition's snapshots and free pages, which may be from before it was split off.
   * Snapshots can outlast their partition, so one that is not listed must not start here.
   */
  eraseTraces(name: string, slots: number[], isListed: boolean): Promise<void> {
    return this.#maintenance.runExclusive(async () => {
      await eraseFromSnapshots(this.env, Number(this.objectName), name, slots);
      if (!isListed || !this.#store.scrubs) return;
      (await this.#open()).update({ isScrubDue: true });
      await this.wakeBy(Date.now() + SCRUB_DELAY_MS);
    });
  }

  /** Gives the upper half of its slots to a new partition. */
  split(): Promise<void> {
    return this.#maintain(undefined, async (store) => {
      if (store.range.to - store.range.from === 1) return;
      // Both halves need the receipts that `_other` had in 0.2.0.
      await this.#migration.import((name) => name === OTHER_DOMAIN, [0]);
      await this.#admission().report();
      // If this is cut off, the alarm takes it up.
      await this.wakeBy(Date.now() + MINUTE_MS);
      await handOverUpperHalf(store, this.env, () => this.forgetMemory());
      await this.#finishSplit();
    });
  }

  /** The new partition's side of a split. */
  async takeOver(handover: Handover): Promise<void> {
    takeHandover(this.#store, this.ctx.storage.kv, handover);
  }

  protected override get hasBackgroundWork(): boolean {
    return this.#store.folding.isLocked();
  }

  protected override async onAlarm(): Promise<void> {
    // The new half of a split that was cut off must not list itself, since the old one still has its slots.
    if ((await partitions.get(this.env, this.objectName)) === undefined) return;
    const store = await this.#open();
    await this.#maintain(undefined, async () => {});
    const migrateInMs = await this.#migration.advance(MIGRATED_AT_ONCE);
    const isUpkeep = store.state.isUpkeepDue;
    if (isUpkeep) await this.#maintain(undefined, () => this.#keepUp());
    const isDue = () => isTooLarge(store, this.#admission().size);
    if (store.state.split || (isUpkeep && isTooBusy(store)) || isDue()) await this.split();
    if (store.state.isScrubDue) await this.#maintain(undefined, () => this.#scrub());
    if (isDue()) await this.wakeBy(Date.now());
    if (migrateInMs !== undefined) await this.wakeBy(Date.now() + migrateInMs);
  }

  async #keepUp(): Promise<void> {
    const store = this.#store;
    const policy = await readPolicy(this.env, 0);
    store.rowRetentionSeconds = policy.settings.rowRetentionSeconds;
    const wakes = this.#wakes;
    await store.folding.runExclusive(async () => {
      await foldGroups(store);
      await tidySlots(store);
      store.transaction(() => expireOverrides(store));
    });
    await takeSnapshot(store, this.env);
    // Until here it stays due, so the alarm takes it up again after a failure or a restart.
    if (this.#wakes === wakes) store.update({ isUpkeepDue: undefined });
    const isAtCap = await this.#admission().isAtCap(policy);
    const invited = isAtCap ? await this.#busyRefusedHosts() : undefined;
    if (invited || store.state.invited) store.update({ invited });
    await store.appending.runExclusive(async () => {
      if (isAtCap) await this.#admission().retireIdleJunk(policy);
      await this.#admission().report();
    });
  }

  /** The hosts that have had more requests under `_other` in the last day than junk has. */
  async #busyRefusedHosts(): Promise<string[] | undefined> {
    if (this.#store.state.legacy) return undefined;
    const span = { from: Math.floor((Date.now() - DAY_MS) / 1000), to: Math.ceil(Date.now() / 1000) + 1 };
    const question: Question = { kind: "sketches", filter: [], visible: undefined, sketches: ["host"], span };
    const [{ topLists }] = await answer(this.#store, { patterns: [OTHER_DOMAIN] }, [question]);
    const busy = new TopLists().merge(topLists).sketches.get("host")?.top(undefined, JUNK_REQUESTS) ?? [];
    const isRefusedHere = (host: string) => holds(this.#store.range, slotOf(host)) && !this.#admission().has(host);
    return busy
      .map(({ key }) => key)
      .filter(isRefusedHere)
      .slice(0, MAX_INVITED);
  }

  /** The journal is emptied first, since a deleted domain's rows stay in it beside others'. */
  #scrub(): Promise<void> {
    const store = this.#store;
    return store.folding.runExclusive(async () => {
      await foldGroups(store);
      store.transaction(() => {
        overwriteDeletedRows(this.ctx.storage, ["blobs", "held_blobs", "staged_blobs", "journal"], SCRUB_MARGIN_BYTES);
        store.update({ isScrubDue: undefined });
      });
    });
  }

  async #finishSplit(): Promise<void> {
    if (this.#store.state.split?.end === undefined) return;
    await announceSplit(this.#store, this.env);
    await dropUpperHalf(this.#store);
    await this.#store.appending.runExclusive(() => this.#admission().report());
  }

  #maintain<Result>(range: SlotRange | undefined, work: (store: PartitionStore) => Promise<Result>): Promise<Result> {
    return this.#maintenance.runExclusive(async () => {
      const store = await this.#open(range);
      await this.#finishSplit();
      return work(store);
    });
  }

  /** A read waits a while for its domains to be migrated, and then says of the rest that they cannot be read. */
  async #openFor(range: SlotRange, selection: Selection, slots?: number[]): Promise<Matcher> {
    const store = await this.#open(range);
    const matcher = new Matcher(selection);
    if (!store.state.legacy) return matcher;
    const importing = this.#migration.import((name) => matcher.has(name), slots ?? matcher.slots);
    await withTimeout(DOMAIN_WAIT_MS / 2, importing).catch((error) => logFailure("domains_not_migrated", error));
    if (store.state.legacy === "relays") throw new Error("The Relays of 0.2.0 could not be read yet.");
    if (store.state.to !== range.to) throw hasSplit();
    return matcher;
  }

  async #open(range?: SlotRange): Promise<PartitionStore> {
    const store = this.#store;
    if (!store.isStarted) await this.#starting.runExclusive(() => (store.isStarted ? undefined : this.#start()));
    await announceSplit(store, this.env);
    if (range && range.to !== store.state.to) throw hasSplit();
    return store;
  }

  /** For the first partition's first call. Any other gets here only if its storage was lost. */
  async #start(): Promise<void> {
    const from = Number(this.objectName);
    await partitions.addMissing(this.env, [[this.objectName, 0]], Number.MAX_SAFE_INTEGER);
    const { to } = (await listPartitions(this.env)).find((range) => range.from === from) as SlotRange;
    const legacy = to - from === SLOTS ? await findLegacyDomains(this.env) : [];
    this.#store.transaction(() => {
      this.#store.start({ to, legacy: legacy.length > 0 ? "relays" : undefined });
      listLegacyDomains(this.#store, legacy);
    });
    if (legacy.length > 0) await this.wakeBy(Date.now());
  }
}
