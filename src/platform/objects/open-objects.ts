// Local workerd keeps an object's database open for ten seconds after its last call, and sets no limit on how many. It
// runs out of file descriptors, or of SQLite's memory, first. So `serve` sets a limit, and the object that has been
// unused longest is closed to make room. Locally all objects share one isolate, and so this module. Cloudflare needs none
// of it, and the limit is not set there.
import { MINUTE_MS, SECOND_MS } from "../units.ts";

/** What an object is closed with. A call that meets it has not begun. */
export const CLOSED = "The object was closed to make room for another.";

/** By then workerd has closed an unused object itself. */
const CLOSED_BY_RUNTIME_MS = 12 * SECOND_MS;
/** The runtime may end a request without running its `finally`, so a call that seems to last this long is over. */
const LONGEST_CALL_MS = 30 * MINUTE_MS;
/** If every open object is in a call, those calls may be waiting for this one. So it waits only this long for room. */
const ROOM_WAIT_MS = 2 * SECOND_MS;
const ROOM_POLL_MS = 10;

export interface Closable {
  closeIfUnused(): Promise<void>;
}

interface OpenObject {
  calls: number;
  usedMs: number;
  stub(): Closable;
}

/** By ID, the one that was used longest ago first. */
const open = new Map<string, OpenObject>();

let limit: number | undefined;
export const openObjectLimit = () => (limit ??= Number(process.env.EDGETALLY_OPEN_OBJECTS ?? 0));

export const isWanted = (id: string) => open.has(id);

function markUsed(id: string, object: OpenObject): void {
  object.usedMs = performance.now();
  open.delete(id);
  open.set(id, object);
}

/** Tries to close the object that has been unused longest. Returns false if every object is in a call. */
async function closeOldest(): Promise<boolean> {
  for (const [id, object] of open) {
    const unusedMs = performance.now() - object.usedMs;
    if (object.calls > 0 && unusedMs < LONGEST_CALL_MS) continue;
    open.delete(id);
    if (unusedMs > CLOSED_BY_RUNTIME_MS) return true;
    // The call fails if the object closes. If it returns, the object is at work.
    await object
      .stub()
      .closeIfUnused()
      .then(
        () => open.has(id) || markUsed(id, object),
        () => {},
      );
    return true;
  }
  return false;
}

/** Runs `work`, which needs the object `id` open, once there is room for it. `stub` gives a new stub of that object. */
export async function whileOpen<Result>(
  id: string,
  stub: () => Closable,
  work: () => Result,
): Promise<Awaited<Result>> {
  const untilMs = performance.now() + ROOM_WAIT_MS;
  while (!open.has(id) && open.size >= openObjectLimit()) {
    const hasClosed = await closeOldest();
    if (performance.now() > untilMs) break;
    if (!hasClosed) await scheduler.wait(ROOM_POLL_MS);
  }
  const object = open.get(id) ?? { calls: 0, usedMs: 0, stub };
  object.calls++;
  markUsed(id, object);
  try {
    return await work();
  } finally {
    object.calls--;
    markUsed(id, object);
  }
}
