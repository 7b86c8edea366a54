import { inParallel, send } from "../../test/harness/load.ts";

export const BATCH_LINES = 10_000;
export const CONNECTIONS = 4;

const counted = async (url: string) => JSON.parse(await send("GET", `${url}/v1/domains?limit=1`)).requests;

/** Work to be timed: posting `batches`, which hold `lines` in all, until the list of domains shows them. */
export async function ingestion(url: string, batches: Uint8Array[], lines: number, query = "") {
  const expected = (await counted(url)) + lines;
  return async () => {
    await inParallel(batches, CONNECTIONS, (batch) => send("POST", `${url}/v1/logs?${query}`, batch));
    const shown = await counted(url);
    if (shown !== expected) throw new Error(`The list shows ${shown} requests, not ${expected}.`);
  };
}
