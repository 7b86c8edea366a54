import { gauge } from "../../platform/http/exposition.ts";
import { MAX_RANGE_BYTES } from "../../platform/limits/audiences.ts";
import { MAX_SHARD_BYTES } from "../../platform/limits/devices.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { callEveryShard } from "../shard/calls.ts";
import { callSpace } from "../space/calls.ts";

export const STORAGE_USED = gauge(
  "space_storage_used_ratio",
  "The size of the space's fullest shard or range, as a share of the size at which it refuses to grow.",
);

export const CAPACITY_USED = gauge(
  "space_capacity_used_ratio",
  "The offsets that the space has given out, as a share of its capacity.",
);

async function highWaterOf(env: Env, space: SpaceInfo, ranges: number[]): Promise<number> {
  if (space.idFormat !== "offset") return (await callSpace(env, space, (stub) => stub.offsetTotals())).highWater;
  // The IDs of an `offset` space are their own offsets, so only the last Range knows the highest.
  const [last] = await callRanges(env, space, ranges.slice(-1), (stub) => stub.census());
  return last?.highWater ?? 0;
}

/** How near the space is to its limits, each as a share. A sleeping Shard loads nothing for it. */
export async function readFullness(env: Env, space: SpaceInfo) {
  const ranges = await listRanges(env, space);
  const [shardBytes, rangeBytes, highWater] = await Promise.all([
    callEveryShard(env, space, (stub) => stub.databaseBytes()),
    callRanges(env, space, ranges, (stub) => stub.databaseBytes()),
    highWaterOf(env, space, ranges),
  ]);
  return {
    storage: {
      shard: Math.max(0, ...shardBytes) / MAX_SHARD_BYTES,
      range: Math.max(0, ...rangeBytes) / MAX_RANGE_BYTES,
    },
    capacity: highWater / space.capacity,
  };
}
