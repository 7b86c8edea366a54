// What the page knows of the sources, and how it changes one.
import type { Client, Input, Reply } from "../../../client/index.ts";

export type Source = Reply<"GET /v1/sources">["sources"][number];
export type Settings = Input<"PUT /v1/sources/{source}">["body"];

/** A source that has answered, with its details. */
export type Answering = Source & NonNullable<Source["details"]>;

export const answering = (sources: Source[]): Answering[] =>
  sources.flatMap((source) => (source.details ? { ...source, ...source.details } : []));

/** A PUT replaces everything, so this starts from the settings as they are now, and not as the page last saw them. */
export async function changeSource(client: Client, source: string, change: (saved: Settings) => Settings) {
  const params = { source };
  const saved = await client.call("GET /v1/sources/{source}", { params });
  return client.call("PUT /v1/sources/{source}", { params, body: change(saved) });
}
