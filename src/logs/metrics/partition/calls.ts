import { isProblem } from "../../../platform/http/problem.ts";
import { callObject, fanOut } from "../../../platform/objects/call.ts";
import { RegistrySection } from "../../../platform/registry/sections.ts";
import { EVERY_SLOT, holds, SLOTS, type SlotRange, slotsIn } from "../slots.ts";
import type { Partition } from "./partition.ts";

export const PARTITIONS_AT_ONCE = 8;
/** A list can be out of date by one split for each halving of the slots. */
const MAX_REREADS = Math.log2(SLOTS) + 1;

/** How many domains each partition has, by its first slot. The first partition is there even before it is listed. */
export const partitions = new RegistrySection<number>("partitions");

export async function listPartitions(env: Env, maxAgeMs?: number): Promise<SlotRange[]> {
  const starts = [...new Set([0, ...(await partitions.all(env, maxAgeMs)).keys().map(Number)])].sort((a, b) => a - b);
  return starts.map((from, index) => ({ from, to: starts[index + 1] ?? SLOTS }));
}

export const callPartition = <Reply>(
  env: Env,
  from: number,
  call: (stub: DurableObjectStub<Partition>) => Promise<Reply>,
) => callObject(env.PARTITION, String(from), call);

export const isSplit = (error: unknown) => isProblem(error) && error.extra.hasSplit === true;

type Visit<Reply> = (range: SlotRange, slots: number[]) => Promise<Reply>;

/** Visits each partition that holds some of `slots`. Where one turns out to have split, it visits its parts. */
export async function eachPartition<Reply>(
  env: Env,
  slots: number[],
  visit: Visit<Reply>,
  rereads = 0,
): Promise<Reply[]> {
  const due = (await listPartitions(env, rereads > 0 ? 0 : undefined))
    .map((range) => ({ range, held: slots.filter((slot) => holds(range, slot)) }))
    .filter(({ held }) => held.length > 0);
  const replies = await fanOut(due, Math.min(due.length, PARTITIONS_AT_ONCE), async ({ range, held }) => {
    try {
      return [await visit(range, held)];
    } catch (error) {
      if (!isSplit(error) || rereads >= MAX_REREADS) throw error;
      return eachPartition(env, held, visit, rereads + 1);
    }
  });
  return replies.flat() as Reply[];
}

/** Makes one call to each partition that holds some of `slots`. */
export function callPartitions<Reply>(
  env: Env,
  call: (stub: DurableObjectStub<Partition>, range: SlotRange, slots: number[]) => Promise<Reply>,
  slots = slotsIn(EVERY_SLOT),
): Promise<Reply[]> {
  return eachPartition(env, slots, (range, held) => callPartition(env, range.from, (stub) => call(stub, range, held)));
}
