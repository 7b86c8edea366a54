// The two lists of devices that are never picked: opt-outs, which are kept by ID, and suppressions, kept by offset.
import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { MAX_MEMBERS_PAGE } from "../../platform/limits/audiences.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { pageOfMembers } from "../audiences/members.ts";
import { flushOutboxes, lookupIds, replyBytesFor, reverseOffsets, setOptOut } from "../devices/dictionary.ts";
import type { IdError } from "../devices/id-format.ts";
import { hashedIn, readOptOuts } from "../devices/opt-outs.ts";
import { idsSchema } from "../devices/schemas.ts";
import { openSpace, readSpace, type SpaceInfo } from "../directory.ts";
import { listRanges, markOffsets, unmarkOffsets } from "../range/calls.ts";
import { OPTED_OUT, SUPPRESSED } from "../range/layout.ts";
import { entryCount, NONE } from "../shard/entry.ts";
import { inSpace, SENDERS } from "./route-parts.ts";

/** Hashed opt-outs are found by reading the shards' indexes. One page of the list makes at most this many reads. */
const SHARD_READS_PER_PAGE = 16;
const UNKNOWN = "not a device of this space, so there is nothing to suppress. Opt it out to bar it before it is seen";

const changing = {
  method: "post",
  access: SENDERS,
  body: z.strictObject({ ids: idsSchema }),
  listsIds: true,
  reply: z.object({
    accepted: z.int(),
    rejected: z.int(),
    errors: z.array(z.object({ index: z.int(), reason: z.string() })),
  }),
} as const;

const listing = { method: "get", access: SENDERS } as const;
const listQuery = (cursors: RegExp) => ({
  cursor: z.string().regex(cursors, "use the cursor of the page before").optional(),
  limit: z.coerce.number().int().min(1).max(MAX_MEMBERS_PAGE).default(1000),
});
const listReply = z.object({ ids: z.array(z.string()), offsets: z.array(z.int()), cursor: z.string().nullable() });

function changeReply(ids: unknown[], errors: IdError[]) {
  return { accepted: ids.length - errors.length, rejected: errors.length, errors: errors.slice(0, MAX_LISTED_ERRORS) };
}

/** The devices of a bitmap from the offset `from` on. The erased are left out. */
async function listDevices(env: Env, space: SpaceInfo, bitmap: string, from: number, limit: number) {
  const ranges = await listRanges(env, space);
  // This reads no set or day, so it needs no read snapshot and cannot expire.
  const audience = { expression: bitmap, ranges, dayGenerations: {}, expiresMs: Number.MAX_SAFE_INTEGER };
  const { offsets, next } = await pageOfMembers(env, space, audience, from, limit);
  // In an offset space even a number that has not been seen is its own ID.
  const ids = space.idFormat === "offset" ? Array.from(offsets, String) : await reverseOffsets(env, space, offsets);
  return {
    ids: ids.filter((id) => id !== null),
    offsets: Array.from(offsets).filter((_, index) => ids[index] !== null),
    cursor: next === undefined ? null : String(next),
  };
}

/** Counts the opt-outs that are kept only as a hash. The cursor is a shard, and the key in it to go on from. */
async function countHashed(env: Env, space: SpaceInfo, firstShard: number, firstWord: number) {
  let [hashed, shard, from] = [0, firstShard, firstWord];
  for (let reads = 0; reads < SHARD_READS_PER_PAGE && shard < space.shards; reads++) {
    const page = await readOptOuts(env, space, shard, from);
    for (const { keys } of hashedIn(space, shard, page)) hashed += entryCount(keys);
    [shard, from] = page.next === undefined ? [shard + 1, 0] : [shard, page.next];
  }
  return { hashed, cursor: shard < space.shards ? `${shard}-${from}` : null };
}

const optOutRoute = (verb: "add" | "remove", summary: string) =>
  defineRoute({ ...changing, ...inSpace(`opt-outs/${verb}`), summary }, async ({ env, params, body: { ids } }) => {
    const { errors } = await setOptOut(env, await openSpace(env, params.space), ids, verb === "add");
    return changeReply(ids, errors);
  });

export const optOutRoutes = [
  optOutRoute("add", "Never pick these devices, whether or not they have been seen yet"),
  optOutRoute("remove", "Let these devices be picked again"),
  defineRoute(
    {
      ...listing,
      ...inSpace("opt-outs"),
      summary: "List the devices that have opted out, a page at a time",
      query: listQuery(/^(\d{1,15}|\d{1,4}-\d{1,10})$/),
      reply: listReply.extend({
        hashed: z
          .int()
          .describe("Opt-outs that are kept as a hash, since the ID was erased or not seen. Add up the pages"),
      }),
    },
    async ({ env, params, memory, query: { cursor = "0", limit } }) => {
      const space = await readSpace(env, params.space);
      await memory.hold(replyBytesFor(space, limit));
      const [first, word] = cursor.split("-").map(Number);
      if (word !== undefined) return { ids: [], offsets: [], ...(await countHashed(env, space, first, word)) };
      await flushOutboxes(env, space);
      const page = await listDevices(env, space, OPTED_OUT, first, limit);
      return { ...page, ...(page.cursor === null ? await countHashed(env, space, 0, 0) : { hashed: 0 }) };
    },
  ),
  defineRoute(
    {
      ...changing,
      ...inSpace("suppressions/add"),
      summary: "Never pick these devices, as if they were settled as invalid",
    },
    async ({ env, params, body: { ids } }) => {
      const space = await readSpace(env, params.space);
      const { offsets, errors } = await lookupIds(env, space, ids);
      await markOffsets(env, space, SUPPRESSED, offsets);
      const reasons = new Map(errors.map(({ index, reason }) => [index, reason]));
      const refused = ids.flatMap((_, index) =>
        offsets[index] === NONE ? { index, reason: reasons.get(index) ?? UNKNOWN } : [],
      );
      return changeReply(ids, refused);
    },
  ),
  defineRoute(
    { ...changing, ...inSpace("suppressions/remove"), summary: "Let suppressed devices be picked again" },
    async ({ env, params, body: { ids } }) => {
      const space = await readSpace(env, params.space);
      const { offsets, errors } = await lookupIds(env, space, ids);
      await unmarkOffsets(env, space, SUPPRESSED, offsets);
      return changeReply(ids, errors);
    },
  ),
  defineRoute(
    {
      ...listing,
      ...inSpace("suppressions"),
      summary: "List the suppressed devices, a page at a time",
      query: listQuery(/^\d{1,15}$/),
      reply: listReply,
    },
    async ({ env, params, memory, query: { cursor, limit } }) => {
      const space = await readSpace(env, params.space);
      await memory.hold(replyBytesFor(space, limit));
      return listDevices(env, space, SUPPRESSED, Number(cursor ?? 0), limit);
    },
  ),
];
