import { z } from "@hono/zod-openapi";
import { Problem } from "../../../platform/http/problem.ts";
import { MAX_RECORDS_PAGE } from "../../../platform/limits/metrics.ts";
import { recordSchema } from "../../parse/records/fields.ts";
import { byPlace } from "../partition/records.ts";
import { readSettings } from "../settings.ts";
import { ask, type Subject } from "./asking.ts";

/** Rows that are all alike share a place, and a page can pass over only so many. Any more are left out. */
const MAX_SKIPPED = 10 * MAX_RECORDS_PAGE;

export const recordsSchema = z.object({
  records: z.array(
    recordSchema.extend({
      weight: z.int().optional().describe("The requests that a sampled source's record stands for"),
    }),
  ),
  cursor: z.string().nullable().describe("Gives the next page of older records, if there is one"),
});

/** The place of the last record that was given, and how many records at that place have been. */
function readCursor(cursor: string) {
  const [, second, hash, skipped] = /^(\d{1,12})-(\d{1,10})-(\d{1,6})$/.exec(cursor)?.map(Number) ?? [];
  if (skipped === undefined)
    throw new Problem(400, "The cursor is not one that this route gave. Start again without it.");
  return skipped > MAX_SKIPPED ? { from: { second, hash: hash - 1 }, skipped: 0 } : { from: { second, hash }, skipped };
}

/** The kept rows, newest first. */
export async function listRecords(env: Env, subject: Subject, limit: number, cursor: string | undefined) {
  const { from, skipped } = cursor ? readCursor(cursor) : { from: undefined, skipped: 0 };
  const { rowRetentionSeconds } = await readSettings(env);
  if (rowRetentionSeconds === 0)
    throw new Problem(400, "No records are kept, because rowRetentionSeconds is 0 in the settings.");
  const arrivedSince = Math.floor(Date.now() / 1000) - rowRetentionSeconds;
  // One more than the page tells whether another follows.
  const { parts } = await ask(env, subject, { kind: "records", limit: skipped + limit + 1, from, arrivedSince });
  const found = parts.flatMap(({ records = [] }) => records).sort(byPlace);
  const atStart = from ? Math.min(skipped, found.filter((record) => byPlace(record, from) === 0).length) : 0;
  const given = found.slice(0, atStart + limit);
  const last = given.at(-1);
  const alike = last && given.filter((record) => byPlace(record, last) === 0).length;
  return {
    records: given.slice(atStart).map(({ json }) => JSON.parse(json)),
    cursor: last && found.length > given.length ? `${last.second}-${last.hash}-${alike}` : null,
  };
}
