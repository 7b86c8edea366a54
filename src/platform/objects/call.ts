import { CLOSED, type Closable, openObjectLimit, whileOpen } from "./open-objects.ts";

const ATTEMPTS = 3;
const FIRST_BACKOFF_MS = 20;

/** Wrangler's `vars` say where objects are created, and the runtime copies them to `process.env`. */
export const jurisdiction = () => (process.env.EDGETALLY_JURISDICTION || null) as DurableObjectJurisdiction | null;

/** The location hint matters only on an object's first call. In each jurisdiction, a name means a different object. */
function stubOf<T extends Rpc.DurableObjectBranded>(namespace: DurableObjectNamespace<T>, name: string) {
  const locationHint = process.env.EDGETALLY_LOCATION_HINT as DurableObjectLocationHint | undefined;
  const place = jurisdiction();
  return (place ? namespace.jurisdiction(place) : namespace).getByName(
    name,
    locationHint ? { locationHint } : undefined,
  );
}

/** The closure is kept while the object is open. If `callObject` made it, it would keep that call's arguments alive too. */
function closableOf<T extends Rpc.DurableObjectBranded>(namespace: DurableObjectNamespace<T>, name: string) {
  return () => stubOf(namespace, name) as unknown as Closable;
}

/**
 * Calls a method of the object called `name`, and retries if the runtime says that the failure is transient.
 * A lost reply looks like a lost call, so the method must be idempotent.
 */
export async function callObject<T extends Rpc.DurableObjectBranded, Reply>(
  namespace: DurableObjectNamespace<T>,
  name: string,
  call: (stub: DurableObjectStub<T>) => Reply,
): Promise<Awaited<Reply>> {
  for (let attempt = 1; ; attempt++) {
    try {
      // A stub stays broken after a failure, so each attempt takes a new one.
      const stub = stubOf(namespace, name);
      if (!openObjectLimit()) return await call(stub);
      return await whileOpen(stub.id.toString(), closableOf(namespace, name), () => call(stub));
    } catch (error) {
      const { retryable, overloaded, message } = error as Error & { retryable?: boolean; overloaded?: boolean };
      if (!(retryable || message === CLOSED) || overloaded || attempt === ATTEMPTS) throw error;
      await scheduler.wait(FIRST_BACKOFF_MS * 2 ** attempt * Math.random());
    }
  }
}

/**
 * Maps `items` with at most `width` calls under way, keeping their order. After a failure it starts no more calls, and
 * waits for those under way before it throws, so that nothing is still being written when the caller hears of it.
 */
export async function fanOut<Item, Reply>(
  items: Iterable<Item>,
  width: number,
  call: (item: Item, index: number) => Promise<Reply>,
): Promise<Reply[]> {
  const pending = items[Symbol.iterator]();
  const replies: Reply[] = [];
  const failures: unknown[] = [];
  let started = 0;
  const runner = async () => {
    while (failures.length === 0) {
      const next = pending.next();
      if (next.done) return;
      const index = started++;
      replies[index] = await call(next.value, index);
    }
  };
  await Promise.all(Array.from({ length: width }, () => runner().catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];
  return replies;
}
