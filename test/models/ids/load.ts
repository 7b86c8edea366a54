import { inParallel, send } from "../../harness/load.ts";
import { idsBody, numbersFrom } from "./stream.ts";

export const BATCH_IDS = 10_000;
/** One batch is on its way while the other is worked on. */
export const CLIENTS = 2;

export function* freshBatches(first: number, count: number): Generator<number[]> {
  for (let done = 0; done < count; done += BATCH_IDS)
    yield numbersFrom(first + done, Math.min(BATCH_IDS, count - done));
}

export function drawnBatches(next: () => number, count: number): number[][] {
  return Array.from({ length: Math.ceil(count / BATCH_IDS) }, () => Array.from({ length: BATCH_IDS }, () => next()));
}

/** Resolves every batch in the space at `spaceUrl`, and returns how many IDs were new. */
export async function resolveAll(spaceUrl: string, batches: Iterable<number[]>, seed: number): Promise<number> {
  let created = 0;
  await inParallel(batches, CLIENTS, async (numbers) => {
    const reply = JSON.parse(String(await send("POST", `${spaceUrl}/ids/resolve`, idsBody(numbers, seed))));
    if (reply.rejected > 0) throw new Error(`An ID was refused: ${reply.errors[0].reason}`);
    created += reply.created;
  });
  return created;
}
