import { callEveryShard } from "../devices/shard-calls.ts";
import { gauge } from "../platform/exposition.ts";
import { MAX_RANGE_BYTES } from "../platform/limits/audiences.ts";
import { MAX_SHARD_BYTES } from "../platform/limits/devices.ts";
import type { SpaceInfo } from "../spaces/directory.ts";
import { callRanges, listRanges } from "../spaces/range-calls.ts";

export const FULLNESS = gauge(
  "space_storage_used_ratio",
  "The size of the space's fullest shard or range, as a share of the size at which it refuses to grow.",
);

type Fullness = Record<"shard" | "range", number>;

/** Reads only the databases' sizes, so a sleeping object loads nothing for it. */
export async function readFullness(env: Env, space: SpaceInfo): Promise<Fullness> {
  const [shards, ranges] = await Promise.all([
    space.idFormat === "offset" ? [] : callEveryShard(env, space, (stub) => stub.databaseBytes()),
    listRanges(env, space).then((all) => callRanges(env, space, all, (stub) => stub.databaseBytes())),
  ]);
  return { shard: Math.max(0, ...shards) / MAX_SHARD_BYTES, range: Math.max(0, ...ranges) / MAX_RANGE_BYTES };
}
