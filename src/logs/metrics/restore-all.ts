// The Worker's side of restoring every domain at once, from a backup file or from the snapshots in R2.

import { digest } from "../../platform/digest.ts";
import { Problem } from "../../platform/http/problem.ts";
import type { SnapshotInfo } from "../../platform/storage/snapshots.ts";
import { callPartition, callPartitions, listPartitions } from "./partition/calls.ts";
import { hasDomains, type Replacement } from "./partition/replacing.ts";
import { EVERY_SLOT, holds, SLOTS, type SlotRange, slotsIn } from "./slots.ts";
import { partitionPrefix, partitionSnapshots, RANGE_END_PREFIX, snapshotFolders } from "./snapshots.ts";

/** Whether there is any domain that the replacement with this ID has not put there. */
export async function holdsDomains(env: Env, id?: string): Promise<boolean> {
  return (await callPartitions(env, (stub, range) => stub.isOccupied(range, id))).includes(true);
}

export async function countDomains(env: Env): Promise<number> {
  const all = await callPartitions(env, (stub, range) => stub.status(range));
  return all.reduce((sum, { domains }) => sum + domains, 0);
}

/** Each old partition has receipts of its own, so no new one may span two of them. */
async function splitAt(env: Env, slot: number): Promise<void> {
  for (;;) {
    const range = (await listPartitions(env, 0)).find((each) => holds(each, slot));
    if (!range || range.from === slot) return;
    await callPartition(env, range.from, (stub) => stub.split());
  }
}

/** Replaces all that the slots of one old partition hold. */
export async function replaceRange(env: Env, range: SlotRange, replacement: Replacement): Promise<void> {
  for (const slot of [range.from, range.to]) await splitAt(env, slot);
  await callPartitions(env, (stub, own) => stub.replaceDomains(own, replacement), slotsIn(range));
}

type Chosen = SlotRange & { partition: number; snapshot: SnapshotInfo };

async function rangeOf(env: Env, partition: number, id: string): Promise<SlotRange> {
  const parts = (await partitionSnapshots(env, partition).browse(id))?.parts;
  const end = parts?.find(({ key }) => key.startsWith(RANGE_END_PREFIX))?.key.slice(RANGE_END_PREFIX.length);
  if (end !== undefined) return { from: partition, to: Number(end) };
  throw new Problem(422, `Snapshot ${id} is damaged. Nothing was changed. Give a time before it as \`before\`.`);
}

/** For each slot, the newest snapshot before `beforeMs` that holds it. A new partition may have none yet. */
async function chooseSnapshots(env: Env, beforeMs: number): Promise<Chosen[]> {
  const all = [];
  for (const partition of await snapshotFolders(env)) {
    const listed = await partitionSnapshots(env, partition).list();
    all.push(...listed.filter(({ time }) => Date.parse(time) < beforeMs).map((snapshot) => ({ partition, snapshot })));
  }
  const uncovered = new Set(slotsIn(EVERY_SLOT));
  const chosen: Chosen[] = [];
  for (const { partition, snapshot } of all.sort((a, b) => b.snapshot.time.localeCompare(a.snapshot.time))) {
    // A partition began with as many slots as the lowest bit of its name says.
    const widest = { from: partition, to: partition + (partition & -partition || SLOTS) };
    if (!slotsIn(widest).some((slot) => uncovered.has(slot))) continue;
    for (const slot of slotsIn(await rangeOf(env, partition, snapshot.id))) {
      if (!uncovered.delete(slot)) continue;
      const last = chosen.at(-1);
      if (last?.snapshot === snapshot && last.to === slot) last.to++;
      else chosen.push({ from: slot, to: slot + 1, partition, snapshot });
    }
  }
  return chosen.sort((a, b) => a.from - b.from);
}

/** It reads only R2, so it works when everything else was lost. Requests with the same `key` take effect once. */
export async function restoreFromSnapshots(env: Env, beforeMs: number, overwrite: boolean, key: string) {
  const chosen = await chooseSnapshots(env, beforeMs);
  if (chosen.length === 0)
    throw new Problem(404, "The bucket has no snapshot from before that time. GET /v1/snapshots lists them.");
  const id = digest(JSON.stringify(overwrite ? [key, chosen] : chosen));
  if (!overwrite && (await holdsDomains(env, id))) {
    const fix = "To allow that, set `overwrite`, and `before` to a time when the old domains were still there.";
    throw new Problem(409, `${hasDomains().message} ${fix}`);
  }
  for (const { partition, snapshot, ...range } of chosen) {
    await replaceRange(env, range, {
      id,
      overwrite,
      snapshots: [{ prefix: partitionPrefix(partition), id: snapshot.id }],
    });
  }
  return chosen;
}
