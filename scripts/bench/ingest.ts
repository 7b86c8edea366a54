import { inParallel, send } from "../../test/harness/load.ts";
import { parseScrape, sumOf } from "../../test/harness/scrape.ts";

export const BATCH_LINES = 10_000;
export const CONNECTIONS = 4;

const counted = async (url: string) =>
  sumOf(parseScrape(String(await send("GET", `${url}/metrics`))), "http_requests_total");

/** Work to be timed: posting `batches`, which hold `lines` in all, until a scrape shows them. */
export async function ingestion(url: string, batches: Uint8Array[], lines: number, query = "") {
  const expected = (await counted(url)) + lines;
  return async () => {
    await inParallel(batches, CONNECTIONS, (batch) => send("POST", `${url}/v1/logs?${query}`, batch));
    const shown = await counted(url);
    if (shown !== expected) throw new Error(`The scrape shows ${shown} requests, not ${expected}.`);
  };
}
