import { fanOut } from "./call.ts";

/**
 * Asks about each of some distinct items, `width` at a time, and hands each to `use` once, as its reply comes. One that
 * fails, or is not done within `waitMs` of the start, gives undefined. After that nothing more is asked or handed on.
 */
export async function askInTime<Item, Reply>(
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
  const { promise: timeUp, resolve } = Promise.withResolvers<void>();
  const timer = setTimeout(resolve, waitMs);
  await Promise.race([asking, timeUp]).finally(() => clearTimeout(timer));
  for (const item of waiting) use(item, undefined);
  waiting.clear();
}
