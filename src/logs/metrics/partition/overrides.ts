// A partition has one receipt for each chunk, which covers all its domains. Deleting, restoring or migrating one domain
// makes those receipts wrong for that domain alone. An override then holds its own, until no retry can need them.

import { digest } from "../../../platform/digest.ts";
import { RETRY_WINDOW_MS } from "../../../platform/limits/platform.ts";
import { type BlobReader, withPrefix } from "../../../platform/storage/blob-store.ts";
import { PackedReceipts, type Receipt, receiptLine } from "../../../platform/storage/receipts.ts";
import { OTHER_DOMAIN } from "../dimensions.ts";
import { slotOf, slotPrefix, slotsIn } from "../slots.ts";
import type { PartitionStore, Routing } from "./store.ts";

export interface Override {
  /** A hash of the domain's name, which must not outlast its deletion. */
  domain: string;
  id: string;
  /** Imported receipts add to the partition's. The others replace them. */
  kind: "imported" | "restored" | "deleted";
  /** It applies to the chunks that were first tried by then. */
  untilMs: number;
}

/** `_other` is in many slots, so its overrides lie with the partition's receipts, and both halves of a split get them. */
const OTHER_FOLDER = "receipts-other/";
const slotFolder = (slot: number) => `${slotPrefix(slot)}receipts/`;
const folderOf = (name: string) => (name === OTHER_DOMAIN ? OTHER_FOLDER : slotFolder(slotOf(name)));
/** The `1` names the list's format. */
const listKey = (folder: string) => `${folder}overrides/1`;

export const overrideListKey = (name: string) => listKey(folderOf(name));
/** What the keys of a domain's receipts begin with, or those of one of its overrides. */
export const overridePrefix = (name: string, id = "") => `${folderOf(name)}${digest(name)}/${id && `${id}/`}`;

function readList(blobs: Pick<BlobReader, "get">, folder: string): Override[] {
  const bytes = blobs.get(listKey(folder));
  return bytes ? JSON.parse(new TextDecoder().decode(bytes)) : [];
}

/** Oldest first. */
export function overridesOf(blobs: Pick<BlobReader, "get">, name: string): Override[] {
  const hash = digest(name);
  return readList(blobs, folderOf(name)).filter(({ domain }) => domain === hash);
}

/** Makes `earlier` and a new override, which applies until now, a domain's only ones. */
export function setOverrides(
  store: PartitionStore,
  name: string,
  earlier: Override[],
  added: Pick<Override, "id" | "kind">,
) {
  const [domain, untilMs] = [digest(name), Date.now()];
  const others = readList(store.blobs, folderOf(name)).filter((override) => override.domain !== domain);
  store.blobs.putJson(overrideListKey(name), [...others, ...earlier, { domain, untilMs, ...added }]);
  store.update({ overridesUntilMs: Math.max(untilMs, store.state.overridesUntilMs ?? 0) });
}

export function expireOverrides(store: PartitionStore): void {
  const { blobs, state } = store;
  if (state.overridesUntilMs === undefined) return;
  const isExpired = (untilMs: number) => untilMs < Date.now() - RETRY_WINDOW_MS;
  for (const folder of [OTHER_FOLDER, ...slotsIn(store.range).map(slotFolder)]) {
    const { expired, live } = Object.groupBy(readList(blobs, folder), ({ untilMs }) =>
      isExpired(untilMs) ? "expired" : "live",
    );
    if (!expired) continue;
    for (const { domain, id } of expired) blobs.deleteRange(withPrefix(`${folder}${domain}/${id}/`));
    if (live) blobs.putJson(listKey(folder), live);
    else blobs.delete(listKey(folder));
  }
  if (isExpired(state.overridesUntilMs)) store.update({ overridesUntilMs: undefined });
}

/** A receipt's note lists the hosts that it is for. With none, it is for all. */
export const noteOf = (hosts: string[]) => JSON.stringify(hosts);

function coverageOf(notes: string[]): (host: string) => boolean {
  if (notes.includes("")) return () => true;
  const hosts = new Set<string>(notes.flatMap((note) => JSON.parse(note)));
  return (host) => hosts.has(host);
}

export interface Earlier extends Omit<Routing, "refused"> {
  /** Enters the chunk in the overrides that lacked it. Call it in the transaction that stores the chunk. */
  record(): void;
}

/** Which of a chunk's hosts an earlier try has stored. `isDomain` says whether a host has a domain of its own. */
export function findEarlier(
  store: PartitionStore,
  receipt: Receipt,
  hosts: string[],
  isDomain: (host: string) => boolean,
): Earlier {
  const { blobs } = store;
  const { firstTriedMs = 0 } = receipt;
  const isStored = coverageOf(store.journal.notesOf(receipt));
  if (firstTriedMs > (store.state.overridesUntilMs ?? -1))
    return { duplicates: hosts.filter(isStored), resent: [], record() {} };

  const lists = new Map<string, Override[]>();
  function applying(name: string) {
    const folder = folderOf(name);
    const list = lists.get(folder) ?? readList(blobs, folder).filter(({ untilMs }) => untilMs >= firstTriedMs);
    lists.set(folder, list);
    const hash = list.length > 0 && digest(name);
    return list
      .filter(({ domain }) => domain === hash)
      .map(({ id, kind }) => ({ kind, prefix: overridePrefix(name, id) }));
  }
  const coverages = new Map<string, (host: string) => boolean>();
  function isIn(prefix: string, host: string): boolean {
    const covers = coverages.get(prefix) ?? coverageOf(new PackedReceipts(blobs, prefix).notesOf(receipt));
    coverages.set(prefix, covers);
    return covers(host);
  }
  const ofOther = applying(OTHER_DOMAIN);
  const [duplicates, resent]: string[][] = [[], []];
  const lacking = new Map<string, string[]>();
  for (const host of hosts) {
    const own = applying(host);
    // A host that has a domain now, but had none in 0.2.0, counted under `_other` there.
    const overrides = own.length > 0 ? own : ofOther.filter(({ kind }) => kind === "imported" || !isDomain(host));
    const deciding = overrides.find(({ kind, prefix }) => kind !== "imported" || isIn(prefix, host));
    if (deciding ? isIn(deciding.prefix, host) : isStored(host)) duplicates.push(host);
    else if (deciding) {
      if (deciding.kind === "restored" && isStored(host)) resent.push(host);
      if (!lacking.get(deciding.prefix)?.push(host)) lacking.set(deciding.prefix, [host]);
    }
  }
  const record = () => {
    for (const [prefix, its] of lacking) {
      new PackedReceipts(blobs, prefix).add([receiptLine({ name: receipt.name, note: noteOf(its) })], firstTriedMs);
    }
  };
  return { duplicates, resent, record };
}
