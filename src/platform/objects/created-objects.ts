// An object stays for good near its first caller, and the cron trigger runs anywhere. So the request that lists a
// space or a domain makes its objects. Those with fixed names enter themselves here once they hold something.

import { logFailure } from "../log.ts";
import { RegistrySection } from "../registry/sections.ts";
import { callObject, fanOut } from "./call.ts";
import type { StoredObject } from "./stored-object.ts";

const OBJECTS_AT_ONCE = 16;

const made = new RegistrySection<true>("made-objects");
/** The Registry's migration enters this for a deployment from before this list, whose cron trigger made them all. */
const ALL = "*";

/** Makes objects near this request. They work wherever they are made, so a failure is only logged. */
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

/** For an object's write. It is stored either way, so a failure is only logged, and the next write tries again. */
export async function markCreated(env: Env, name: string): Promise<void> {
  try {
    // An entry is never removed, so a copy of any age that has it is right.
    if ((await made.all(env, Number.MAX_VALUE)).has(name)) return;
    await made.addMissing(env, [[name, true]], Number.MAX_SAFE_INTEGER);
  } catch (error) {
    logFailure("object_not_listed", error, { object: name });
  }
}

export async function createdObjects(env: Env): Promise<(name: string) => boolean> {
  const names = await made.all(env, 0);
  return (name) => names.has(name) || names.has(ALL);
}
