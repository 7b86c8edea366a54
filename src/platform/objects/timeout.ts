import { SECOND_MS } from "../units.ts";
import { fanOut } from "./call.ts";

class TimeUp extends Error {}

/** The result of `work`, or an error once `timeoutMs` have passed. Stopping the work is up to the caller. */
export async function withTimeout<Result>(timeoutMs: number, work: Promise<Result>): Promise<Result> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(new TimeUp(`No answer in ${Math.round(timeoutMs / SECOND_MS)} s`)), timeoutMs);
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Asks about each of some distinct items, `width` at a time, and hands each to `use` once, as its reply comes. One that
 * fails, or is not done within `waitMs` of the start, gives undefined. After that nothing more is asked or handed on.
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
    if (!(error instanceof TimeUp)) throw error;
  });
  for (const item of waiting) use(item, undefined);
  waiting.clear();
}
