import { callObject, fanOut } from "../platform/call.ts";
import { logFailure } from "../platform/log.ts";
import type { StoredObject } from "../platform/stored-object.ts";

const OBJECTS_AT_ONCE = 16;

/**
 * Makes a new space's objects near the request that made the space. The cron trigger calls them all, from any place on
 * earth, and an object stays for good near its first caller. The space works wherever they are, so this never fails.
 */
export async function makeSpaceObjects(env: Env, { key, shards }: { key: string; shards: number }): Promise<void> {
  const objects = [
    [env.SPACE, key],
    [env.DISPATCHER, key],
    ...Array.from({ length: shards }, (_, shard) => [env.SHARD, `${key}/${shard}`]),
  ] as [DurableObjectNamespace<StoredObject>, string][];
  await fanOut(objects, OBJECTS_AT_ONCE, ([namespace, name]) =>
    callObject(namespace, name, (stub) => stub.exist()).catch((error) =>
      logFailure("object_not_made", error, { object: name }),
    ),
  );
}
