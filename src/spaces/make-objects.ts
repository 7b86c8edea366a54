import { createObjects } from "../platform/objects/created-objects.ts";

/** Makes a new space's objects near the request that made the space, since the cron trigger calls them all. */
export async function makeSpaceObjects(env: Env, { key, shards }: { key: string; shards: number }): Promise<void> {
  const shardNames = Array.from({ length: shards }, (_, shard) => `${key}/${shard}`);
  await Promise.all([
    createObjects(env.SPACE, [key]),
    createObjects(env.DISPATCHER, [key]),
    createObjects(env.SHARD, shardNames),
  ]);
}
