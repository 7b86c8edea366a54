import { SECOND_MS } from "../units.ts";
import { fanOut } from "./call.ts";

class TimeoutError extends Error {}

/** The result of `work`, or an error once `timeoutMs` have passed. Stopping the work is up to the caller. */
export async function withTimeout<Result>(timeoutMs: number, work: Promise<Result>): Promise<Result> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(
    () => reject(new TimeoutError(`No answer in ${Math.round(timeoutMs / SECOND_MS)} s`)),
    timeoutMs,
  );
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Calls `ask` for each of the items, which must be distinct, `width` at a time, and passes each reply to `use` as it
 * comes. `use` runs exactly once for each item, with undefined if the call failed or `waitMs` ran out first.
 */
export async function fanOutWithTimeout<Item, Reply>(
  items: Item[],
  { width, waitMs }: { width: number; waitMs: number },
  ask: (item: Item) => Promise<Reply>,
  use: (item: Item, reply: Reply | undefined) => void,
): Promise<void> {
  const waiting = new Set(items);
  const asking = fanOut(items, width, async (item) => {
    if (!waiting.has(item)) return;
    const reply = await ask(item).catch(() => undefined);
    if (waiting.delete(item)) use(item, reply);
  });
  await withTimeout(waitMs, asking).catch((error) => {
    if (!(error instanceof TimeoutError)) throw error;
  });
  for (const item of waiting) use(item, undefined);
  waiting.clear();
}
