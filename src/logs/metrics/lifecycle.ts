// The Worker's side of deleting and restoring one domain.

import { notFound } from "../../platform/http/route.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { callPartition, callPartitions, listPartitions } from "./partition/calls.ts";
import { Matcher } from "./selection.ts";
import { pastHoldersOf } from "./slots.ts";
import {
  type DomainSnapshot,
  legacySnapshots,
  listDomainSnapshots,
  slotsOfDomain,
  snapshotFolders,
} from "./snapshots.ts";

export async function exists(env: Env, name: string): Promise<boolean> {
  if (name === OTHER_DOMAIN) return true;
  const selection = { patterns: [name] };
  const list = callPartitions(
    env,
    (stub, range) => stub.list(range, selection, undefined, { limit: 1 }),
    new Matcher(selection).slots,
  );
  return (await list).some(({ total }) => total > 0);
}

/** Snapshots are read from R2 alone, so that they can be listed and restored when everything else was lost. */
export async function listSnapshots(env: Env, name: string): Promise<DomainSnapshot[]> {
  const snapshots = await listDomainSnapshots(env, name);
  if (snapshots.length === 0 && !(await exists(env, name))) throw notFound("domain", name);
  return snapshots;
}

/** The domain goes first, so that no later snapshot has it. If the rest fails, its snapshots let the call be made again. */
export async function deleteDomain(env: Env, name: string): Promise<void> {
  await listSnapshots(env, name);
  await callPartitions(env, (stub, range) => stub.forget(range, name), new Matcher({ patterns: [name] }).slots);
  const listed = (await listPartitions(env, 0)).map(({ from }) => from);
  const all = new Set([...listed, ...(await snapshotFolders(env))]);
  const slots = slotsOfDomain(name, [...all]);
  for (const partition of all) {
    const held = slots.filter((slot) => pastHoldersOf(slot).includes(partition));
    if (held.length > 0)
      await callPartition(env, partition, (stub) => stub.eraseTraces(name, held, listed.includes(partition)));
  }
  await legacySnapshots(env, name).deleteAll();
}

/** Restores each slot of a domain from the first of `snapshots` that holds it. Only `_other` has more than one. */
export async function restoreDomain(env: Env, name: string, snapshots: DomainSnapshot[]): Promise<void> {
  const starts = (await listPartitions(env, 0)).map(({ from }) => from);
  const all = slotsOfDomain(name, [...starts, ...snapshots.flatMap(({ slots }) => slots)]);
  await callPartitions(
    env,
    async (stub, range, slots) => {
      const steps = slots.map((slot) => ({ name, slot, from: snapshots.find((each) => each.slots.includes(slot)) }));
      const withReceipts = steps.find(({ from }) => from) ?? steps[0];
      for (const step of steps) await stub.restore(range, { ...step, withReceipts: step === withReceipts });
    },
    all,
  );
}
