// Gets uploads through a proxy that limits a request's size, as nginx does to 1 MB unless it is told otherwise.
import { isTooLargeForProxy } from "./transport.ts";

/**
 * Calls `send` with `whole`, or with each of its halves in order if a proxy refuses it as too large, and so on down.
 * `halve` gives nothing for what cannot be divided. It must depend on the content alone, so that a repeat is cut alike.
 */
export async function sendInHalves<Whole>(
  whole: Whole,
  halve: (whole: Whole) => Whole[] | undefined,
  send: (whole: Whole) => Promise<unknown>,
): Promise<void> {
  try {
    await send(whole);
  } catch (error) {
    const halves = isTooLargeForProxy(error) && halve(whole);
    if (!halves) throw error;
    for (const half of halves) await sendInHalves(half, halve, send);
  }
}

export function halveList<Item>(items: readonly Item[]): Item[][] | undefined {
  const middle = items.length >> 1;
  return middle > 0 ? [items.slice(0, middle), items.slice(middle)] : undefined;
}
