import { callObject, fanOut } from "../../platform/objects/call.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import type { SpaceInfo } from "../directory.ts";
import type { Batch } from "./batch.ts";
import { NONE, pickEntries } from "./entry.ts";

const CALLS_AT_ONCE = 32;

export type ShardStub = ReturnType<Env["SHARD"]["getByName"]>;

export function callShard<Reply>(env: Env, space: SpaceInfo, shard: number, call: (stub: ShardStub) => Reply) {
  noteUse(space.key);
  return callObject(env.SHARD, `${space.key}/${shard}`, call);
}

export function callEveryShard<Reply>(
  env: Env,
  space: SpaceInfo,
  call: (stub: ShardStub, shard: number) => Promise<Reply>,
): Promise<Reply[]> {
  return fanOut(Array(space.shards).keys(), CALLS_AT_ONCE, (shard) =>
    callShard(env, space, shard, (stub) => call(stub, shard)),
  );
}

/** The indexes that belong to each shard, in their order. Negative shards are left out. */
function groupByShard(shards: Int16Array): [shard: number, indexes: number[]][] {
  const groups: number[][] = [];
  for (let index = 0; index < shards.length; index++) {
    if (shards[index] < 0) continue;
    groups[shards[index]] ??= [];
    groups[shards[index]].push(index);
  }
  return groups.map((indexes, shard): [number, number[]] => [shard, indexes]).filter(Boolean);
}

/** Calls each shard that `shards` names, with the indexes that name it. */
export async function callOwners(
  env: Env,
  space: SpaceInfo,
  shards: Int16Array,
  call: (stub: ShardStub, indexes: number[]) => Promise<void>,
  atOnce = CALLS_AT_ONCE,
): Promise<void> {
  const groups = groupByShard(shards);
  await fanOut(groups, Math.min(groups.length, atOnce), ([shard, indexes]) =>
    callShard(env, space, shard, (stub) => call(stub, indexes)),
  );
}

/**
 * Sends each shard its keys, and puts the number that it gives for each in the batch's order. `NONE` where none was
 * asked.
 */
export async function askShards(
  env: Env,
  space: SpaceInfo,
  batch: Batch,
  ask: (stub: ShardStub, keys: Uint32Array, indexes: number[]) => Promise<Float64Array>,
  atOnce?: number,
): Promise<Float64Array> {
  const answers = new Float64Array(batch.shards.length).fill(NONE);
  await callOwners(
    env,
    space,
    batch.shards,
    async (stub, indexes) => {
      const numbers = await ask(stub, pickEntries(batch.keys, indexes), indexes);
      for (let n = 0; n < indexes.length; n++) answers[indexes[n]] = numbers[n];
    },
    atOnce,
  );
  return answers;
}
