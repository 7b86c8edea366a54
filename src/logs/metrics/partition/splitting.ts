// A partition keeps the lower half of its slots and gives the upper half to a new one. It copies that half's blobs
// while writes go on, copies what changed meanwhile, and holds writes back only for the last changes. Until its own
// `to` has moved, nothing is routed to the new partition, so a split that is cut off simply begins again.

import {
  SPLIT_AT_BLOBS,
  SPLIT_AT_BYTES,
  SPLIT_AT_DOMAINS,
  SPLIT_AT_ROWS_PER_SECOND,
} from "../../../platform/limits/metrics.ts";
import { letOthersRun } from "../../../platform/objects/yielding.ts";
import { EVERY_KEY, type KeyRange, withPrefix } from "../../../platform/storage/blob-store.ts";
import { MB, MINUTE_MS, SECOND_MS } from "../../../platform/units.ts";
import { slotPrefix, slotsIn } from "../slots.ts";
import { callPartition, partitions } from "./calls.ts";
import { Directory } from "./directory.ts";
import { foldGroups } from "./fold.ts";
import type { PartitionStore, State } from "./store.ts";

const BATCH_BYTES = 2 * MB;
/** Copying beside writes ends when a pass has copied less than this, or after this many. */
const SMALL_PASS_BYTES = 8 * MB;
const MAX_PASSES = 4;
/** A shorter time tells too little about the load. */
const MIN_LOAD_MS = 10 * MINUTE_MS;
/** The receipts and the overrides of `_other`, which both halves need. */
const COMMON_KEYS = withPrefix("receipts");

const HANDOVER_KEY = "handover/1";

/** One message to the new partition. It takes them in order, and a later attempt makes it start again. */
export interface Handover {
  attempt: number;
  step: number;
  /** A key without a value has been deleted. */
  blobs: [key: string, value?: Uint8Array][];
  /** In the last message. */
  state?: Pick<State, "to"> & Partial<State>;
}

const keysOfSlots = (from: number, to: number): KeyRange => ({ from: slotPrefix(from), to: slotPrefix(to) });

export function isTooLarge(store: PartitionStore, domains: number): boolean {
  if (store.range.to - store.range.from === 1) return false;
  return domains > SPLIT_AT_DOMAINS || store.storedBytes > SPLIT_AT_BYTES || store.blobs.count() > SPLIT_AT_BLOBS;
}

/** For the cron trigger. It starts the next measurement too. */
export function isTooBusy(store: PartitionStore): boolean {
  const { sinceMs, rows } = store.state.load;
  const elapsedMs = Date.now() - sinceMs;
  if (elapsedMs < MIN_LOAD_MS || rows === 0) return false;
  store.update({ load: { sinceMs: Date.now(), rows: 0 } });
  return store.range.to - store.range.from > 1 && rows / (elapsedMs / SECOND_MS) > SPLIT_AT_ROWS_PER_SECOND;
}

/** Copies the upper half and gives it up. `alongside` runs in the transaction that does so. */
export async function handOverUpperHalf(store: PartitionStore, env: Env, alongside: () => void): Promise<void> {
  const { blobs, range } = store;
  const middle = (range.from + range.to) / 2;
  const attempt = Math.max(Date.now(), (store.state.split?.attempt ?? 0) + 1);
  store.update({ split: { attempt } });
  let steps = 0;
  async function send(message: Pick<Handover, "blobs" | "state">): Promise<void> {
    const handover = { attempt, step: steps++, ...message };
    await callPartition(env, middle, (stub) => stub.takeOver(handover));
    await letOthersRun();
  }
  const copied = new Map<string, number>();
  /** A value that changes after its stamp was read is only copied once more. Returns the bytes sent. */
  async function copyChanges(): Promise<number> {
    const current = [keysOfSlots(middle, range.to), COMMON_KEYS].flatMap((keys) => blobs.stamps(keys));
    const deleted = new Set(copied.keys()).difference(new Set(current.map(({ key }) => key)));
    for (const key of deleted) copied.delete(key);
    let batch: Handover["blobs"] = Array.from(deleted, (key) => [key]);
    let [bytes, sentBytes] = [0, 0];
    for (const { key, stamp } of current.filter(({ key, stamp }) => copied.get(key) !== stamp)) {
      const value = blobs.get(key);
      copied.set(key, stamp);
      batch.push([key, value]);
      bytes += value?.length ?? 0;
      if (bytes - sentBytes < BATCH_BYTES) continue;
      await send({ blobs: batch });
      [batch, sentBytes] = [[], bytes];
    }
    await send({ blobs: batch });
    return bytes;
  }
  const fold = () => foldGroups(store);
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    await store.folding.runExclusive(fold);
    if ((await copyChanges()) < SMALL_PASS_BYTES) break;
  }
  await store.appending.runExclusive(() =>
    store.folding.runExclusive(async () => {
      await fold();
      await copyChanges();
      const { sequence, snapshot, overridesUntilMs, legacy, invited, replacedBy } = store.state;
      const changedMs = store.changedMs ?? Date.now();
      const state = { to: range.to, sequence, changedMs, snapshot, overridesUntilMs, legacy, invited, replacedBy };
      await send({ blobs: [], state });
      const domains = slotsIn({ from: middle, to: range.to }).reduce(
        (sum, slot) => sum + new Directory(blobs, slot).entries.size,
        0,
      );
      store.transaction(() => {
        store.update({ to: middle, split: { attempt, end: range.to, domains } });
        alongside();
      });
    }),
  );
}

/** Lists the new partition, if the upper half has been given up. It is safe to repeat. */
export async function announceSplit(store: PartitionStore, env: Env): Promise<void> {
  const { to, split } = store.state;
  if (split?.domains === undefined) return;
  await partitions.addMissing(env, [[String(to), split.domains]], Number.MAX_SAFE_INTEGER);
  if (store.state.split === split) store.update({ split: { ...split, domains: undefined } });
}

/** Deletes the blobs of a half that has been given up, a slot at a time. */
export async function dropUpperHalf(store: PartitionStore): Promise<void> {
  const { to, split } = store.state;
  await store.awaitReads();
  for (const slot of slotsIn({ from: to, to: split?.end ?? to })) {
    store.transaction(() => store.blobs.deleteRange(withPrefix(slotPrefix(slot))));
    if (slot % 8 === 0) await letOthersRun();
  }
  store.transaction(() => {
    store.noteChange();
    store.update({ split: undefined });
  });
}

/** The new partition's side. It ignores a message that it has had, or one of an attempt that was given up. */
export function takeHandover(
  store: PartitionStore,
  kv: SyncKvStorage,
  { attempt, step, blobs, state }: Handover,
): void {
  const last = kv.get<Pick<Handover, "attempt" | "step">>(HANDOVER_KEY);
  if (last && (attempt < last.attempt || (attempt === last.attempt && step <= last.step))) return;
  if (step !== (attempt === last?.attempt ? last.step + 1 : 0))
    throw new Error("A split's messages came out of order.");
  store.transaction(() => {
    if (step === 0) store.blobs.deleteRange(EVERY_KEY);
    for (const [key, value] of blobs) {
      if (value) store.blobs.put(key, value);
      else store.blobs.delete(key);
    }
    if (state) store.start(state);
    kv.put(HANDOVER_KEY, { attempt, step });
  });
}
