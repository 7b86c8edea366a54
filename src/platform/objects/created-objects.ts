// A Durable Object stays for good near its first caller, and the cron trigger runs anywhere in the world, so it must
// never be that caller. A request that registers a name calls `createObjects` for it. An object with a fixed name calls
// `markCreated` on its first write, and the cron trigger skips it until then.

import { logFailure } from "../log.ts";
import { RegistrySection } from "../registry/sections.ts";
import { callObject, fanOut } from "./call.ts";
import type { StoredObject } from "./stored-object.ts";

const OBJECTS_AT_ONCE = 16;

const created = new RegistrySection<true>("made-objects");
/** Stands for every name. The Registry's migration adds it to deployments older than this list, where all exist. */
const ALL = "*";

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

/** An object calls this after a write. A failure is only logged, because the write stands and the next one tries again. */
export async function markCreated(env: Env, name: string): Promise<void> {
  try {
    // An entry is never removed, so a copy of any age that has it is right.
    if ((await created.all(env, Number.MAX_VALUE)).has(name)) return;
    await created.addMissing(env, [[name, true]], Number.MAX_SAFE_INTEGER);
  } catch (error) {
    logFailure("object_not_listed", error, { object: name });
  }
}

export async function createdObjects(env: Env): Promise<(name: string) => boolean> {
  const names = await created.all(env, 0);
  return (name) => names.has(name) || names.has(ALL);
}
