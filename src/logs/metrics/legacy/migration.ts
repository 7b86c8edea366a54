// Moves the data of 0.2.0 into the partitions, beside live traffic. Every step can be repeated:
//
// 1. The first partition lists the old domains, marked as not imported. New rows count under them at once.
// 2. It copies what waits in the Relays to those domains' keys, and wipes the Relays.
// 3. Each domain's buckets are copied a page at a time. One transaction then adds them, its counters, its journal and
//    what the Relays held for it. A read or a retry has this done first for the domains that it is about.
// 4. The old object is wiped.

import { Mutex } from "async-mutex";
import { logFailure } from "../../../platform/log.ts";
import { callObject, fanOut } from "../../../platform/objects/call.ts";
import { KeyedMutex } from "../../../platform/objects/keyed-mutex.ts";
import { RegistrySection } from "../../../platform/registry/sections.ts";
import { withPrefix } from "../../../platform/storage/blob-store.ts";
import { RECEIPTS_PREFIX } from "../../../platform/storage/journal.ts";
import { PackedReceipts } from "../../../platform/storage/receipts.ts";
import { SECOND_MS } from "../../../platform/units.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";
import { Totals } from "../buckets/totals.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { Counters } from "../partition/counters.ts";
import { Directory, type Entry, ownPrefix } from "../partition/directory.ts";
import { appendOwn } from "../partition/fold.ts";
import { Group } from "../partition/group.ts";
import { overridePrefix, overridesOf, setOverrides } from "../partition/overrides.ts";
import { sketchRows } from "../partition/sketching.ts";
import type { PartitionStore } from "../partition/store.ts";
import { groupOf, holds, slotOf, slotsIn } from "../slots.ts";
import { legacySnapshots } from "../snapshots.ts";
import { adoptHistory, blocksOfDeltas } from "./history.ts";
import type { DomainState, RelayedChunk } from "./objects.ts";

const RELAYS = ["0", "1", "2", "3"];
const DOMAINS_AT_ONCE = 4;
const RETRY_MS = 10 * SECOND_MS;
const OVERRIDE_ID = "0.2.0";
const RELAYED_VERSION = 1;

const legacyDomains = new RegistrySection<number>("domains");

const slotOfLegacy = (name: string) => (name === OTHER_DOMAIN ? 0 : slotOf(name));
const relayedPrefix = (name: string) => `${ownPrefix({ slot: slotOfLegacy(name), name })}relayed/`;

/** The domains of 0.2.0. None can be added to them after this. */
export async function findLegacyDomains(env: Env): Promise<string[]> {
  const names = await legacyDomains.seal(env);
  const hasOther = await callObject(env.DOMAIN, OTHER_DOMAIN, (stub) => stub.hasData());
  return hasOther ? [...names, OTHER_DOMAIN] : names;
}

/** Lists domains as not imported. Call it inside a transaction. */
export function listLegacyDomains(store: PartitionStore, names: Iterable<string>): void {
  for (const [slot, its] of Map.groupBy(names, slotOfLegacy)) {
    const directory = new Directory(store.blobs, slot);
    const fresh = its.map((name) => directory.entry(name)).filter(({ traits }) => !traits.legacy);
    for (const entry of fresh) entry.traits = { ...entry.traits, legacy: "import" };
    if (fresh.length > 0) directory.save(store.blobs);
  }
}

/** Each domain's deltas in some chunks, each behind its chunk's number, first try and receipt. */
function byDomain(chunks: RelayedChunk[]): Map<string, VarintWriter> {
  const writers = new Map<string, VarintWriter>();
  for (const { sequence, firstTriedMs, receipt, bytes } of chunks) {
    const reader = new VarintReader(new Uint8Array(bytes));
    reader.version("chunk in a Relay", 1);
    while (reader.position < bytes.byteLength) {
      const name = reader.text();
      const writer = writers.get(name) ?? new VarintWriter(256);
      if (writer.length === 0) writer.uint(RELAYED_VERSION);
      for (const value of [sequence, firstTriedMs]) writer.uint(value);
      writer.text(receipt);
      writer.block(reader.block());
      writers.set(name, writer);
    }
  }
  return writers;
}

export class Migration {
  readonly #relays = new Mutex();
  readonly #domains = new KeyedMutex();

  /** `onListed` hears that the partition's domains have changed. */
  constructor(
    private readonly store: PartitionStore,
    private readonly env: Env,
    private readonly onListed: () => void,
  ) {}

  /** Imports those of the partition's old domains that are `wanted`. */
  async import(wanted: (name: string) => boolean, slots = slotsIn(this.store.range)): Promise<void> {
    if (!this.store.state.legacy) return;
    await this.#relays.runExclusive(() => this.#copyRelays());
    const due = this.#marked(slots).filter(({ name, traits }) => traits.legacy === "import" && wanted(name));
    await fanOut(due, DOMAINS_AT_ONCE, ({ name }) => this.#migrate(name));
  }

  /** Imports a domain if it is an old one of this partition, and wipes its old object. */
  async finish(name: string): Promise<void> {
    if (!this.store.state.legacy || !holds(this.store.range, slotOfLegacy(name))) return;
    await this.#relays.runExclusive(() => this.#copyRelays());
    await this.#migrate(name);
  }

  /** Migrates some more domains. If any are left, it returns how long to wait before going on. */
  async advance(count: number): Promise<number | undefined> {
    if (!this.store.state.legacy) return undefined;
    try {
      await this.#relays.runExclusive(() => this.#copyRelays());
      // The order is random, so that a domain which always fails holds up no other.
      const marked = this.#marked(slotsIn(this.store.range)).sort(() => Math.random() - 0.5);
      await fanOut(marked.slice(0, count), DOMAINS_AT_ONCE, ({ name }) => this.#migrate(name));
      if (marked.length > count) return 0;
      this.store.update({ legacy: undefined });
      return undefined;
    } catch (error) {
      logFailure("domains_not_migrated", error);
      return RETRY_MS;
    }
  }

  #marked(slots: number[]): Entry[] {
    const held = slots.filter((slot) => holds(this.store.range, slot));
    return held.flatMap((slot) =>
      [...new Directory(this.store.blobs, slot).entries.values()].filter(({ traits }) => traits.legacy),
    );
  }

  async #copyRelays(): Promise<void> {
    const { store, env } = this;
    if (store.state.legacy !== "relays") return;
    for (const relay of RELAYS) {
      for (let after = 0; ; ) {
        const chunks = await callObject(env.RELAY, relay, (stub) => stub.chunksAfter(after));
        if (chunks.length === 0) break;
        const deltas = byDomain(chunks);
        const page = `${relay}/${String(chunks[0].sequence).padStart(20, "0")}`;
        await store.appending.runExclusive(() =>
          store.change(0, () => {
            // A Relay lists again a domain that was deleted before these deltas came.
            listLegacyDomains(store, deltas.keys());
            for (const [name, writer] of deltas) store.blobs.put(relayedPrefix(name) + page, writer.take());
            this.onListed();
          }),
        );
        after = chunks[chunks.length - 1].sequence;
      }
      await callObject(env.RELAY, relay, (stub) => stub.erase());
    }
    await legacyDomains.delete(env);
    store.update({ legacy: "domains" });
  }

  #migrate(name: string): Promise<void> {
    const { store, env } = this;
    const slot = slotOfLegacy(name);
    const stage = () => new Directory(store.blobs, slot).entries.get(name)?.traits.legacy;
    return this.#domains.run(`the domain ${name}`, async () => {
      if (stage() === "import") await this.#import(name, slot);
      if (stage() !== "erase") return;
      await callObject(env.DOMAIN, name, (stub) => stub.erase());
      await env.SUMMARIES.delete(`v1/domains/${name}`);
      await store.change(slot, () => {
        const directory = new Directory(store.blobs, slot);
        const entry = directory.entry(name);
        entry.traits = { ...entry.traits, legacy: undefined };
        if (entry.requests === 0) directory.remove(name);
        directory.save(store.blobs);
        this.onListed();
      });
    });
  }

  async #import(name: string, slot: number): Promise<void> {
    const { store, env } = this;
    const old = await callObject(env.DOMAIN, name, (stub) => stub.readState());
    if (old.isDeleted) await legacySnapshots(env, name).deleteAll();
    const early: Uint8Array[] = [];
    for (let after = ""; !old.isDeleted; ) {
      const page = await callObject(env.DOMAIN, name, (stub) => stub.blobsAfter(after));
      if (page.size === 0) break;
      await store.change(slot, () => {
        for (const [key, bytes] of page) {
          if (key.startsWith("early/")) early.push(bytes);
          else if (!key.startsWith(RECEIPTS_PREFIX)) store.blobs.put(ownPrefix({ slot, name }) + key, bytes);
          else store.blobs.put(overridePrefix(name, OVERRIDE_ID) + key.slice(RECEIPTS_PREFIX.length), bytes);
        }
      });
      after = [...page.keys()][page.size - 1];
    }
    const kept = old.isDeleted ? { ...old, counters: undefined, journal: [], receipts: [] } : old;
    await store.change(slot, () => this.#adopt(name, slot, kept, early));
  }

  #adopt(name: string, slot: number, old: DomainState, early: Uint8Array[]): void {
    const { store } = this;
    const { blobs } = store;
    const group = new Group(blobs, store.range, groupOf(slot));
    const { counters } = group.directory(slot);
    const entry = group.directory(slot).entry(name);
    adoptHistory(blobs, group, entry, early);
    counters.set(name, Counters.fromTotals(new Totals().merge(old.counters)).merge(counters.get(name)).encode());

    const receipts = new PackedReceipts(blobs, overridePrefix(name, OVERRIDE_ID));
    const waiting = [...old.receipts];
    const taken = new Set(waiting.flatMap(({ lines }) => lines.split("\n")));
    const deltas = [...old.journal];
    const relayed = withPrefix(relayedPrefix(name));
    for (const [key, bytes] of [...blobs.entries(relayed)]) {
      const [relay] = key.slice(relayed.from.length).split("/");
      const reader = new VarintReader(bytes);
      reader.version("copy of a Relay", RELAYED_VERSION);
      while (reader.position < bytes.length) {
        const [sequence, firstTriedMs, receipt, delta] = [reader.uint(), reader.uint(), reader.text(), reader.block()];
        if (sequence <= (old.relayed[relay] ?? 0) || taken.has(receipt)) continue;
        if (receipts.notesOf({ name: receipt, firstTriedMs }).length > 0) continue;
        taken.add(receipt);
        waiting.push({ lines: receipt, firstTriedMs });
        deltas.push(delta);
      }
    }
    blobs.deleteRange(relayed);
    if (waiting.length > 0) receipts.add([...taken], Math.max(...waiting.map(({ firstTriedMs }) => firstTriedMs)));
    setOverrides(store, name, overridesOf(blobs, name), { id: OVERRIDE_ID, kind: "imported" });

    const blocks = blocksOfDeltas(entry, deltas);
    group.count(blocks, true);
    appendOwn(blobs, entry, blocks);
    // This is the fold that the old object owed, so its answers stay as they were.
    if (entry.traits.hasHistory)
      sketchRows(blobs, entry, { keepsRows: store.rowRetentionSeconds > 0, mayKeepMinutes: false });
    Object.assign(entry, { sequence: store.noteChange(), changedAt: Math.floor(Date.now() / 1000) });
    entry.traits = { ...entry.traits, legacy: "erase" };
    group.save(blobs);
  }
}
