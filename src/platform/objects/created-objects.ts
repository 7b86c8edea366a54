// A Durable Object stays for good near its first caller, and the cron trigger runs anywhere in the world, so it must
// never be that caller. A request that registers a name calls `createObjects` for it.

import { logFailure } from "../log.ts";
import { callObject, fanOut } from "./call.ts";
import type { StoredObject } from "./stored-object.ts";

const OBJECTS_AT_ONCE = 16;

/** Creates objects near this request. They work wherever they are created, so a failure is only logged. */
export async function createObjects<T extends StoredObject>(
  namespace: DurableObjectNamespace<T>,
  names: Iterable<string>,
) {
  await fanOut(names, OBJECTS_AT_ONCE, (name) =>
    callObject(namespace as unknown as DurableObjectNamespace<StoredObject>, name, (stub) => stub.exist()).catch(
      (error) => logFailure("object_not_made", error, { object: name }),
    ),
  );
}
