import { z } from "@hono/zod-openapi";
import { Access } from "../../platform/auth/access.ts";
import type { RequestMemory } from "../../platform/http/request-memory.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { flagSchema, nameSchema } from "../../platform/http/schemas.ts";
import { CHUNK_BYTES } from "../../platform/limits/logs.ts";
import { MAX_UNREAD_PAGE } from "../../platform/limits/shippers.ts";
import { callObject } from "../../platform/objects/call.ts";
import { chunkOf } from "../parse/chunks/chunker.ts";
import { formatSchema } from "../parse/settings.ts";
import { openSource } from "../source/settings.ts";
import { readUnread } from "../source/unread/calls.ts";
import type { UnreadPage } from "../source/unread/store.ts";
import { MEMORY_PER_TEXT_BYTE, Pipeline, type Upload } from "./pipeline.ts";
import { Reporter, reportSchema } from "./report.ts";

const params = { source: nameSchema };
const cursorSchema = z.coerce.number().int().min(0);
const pageQuery = {
  after: cursorSchema.default(0).describe("The cursor of an earlier reply"),
  limit: z.coerce.number().int().min(1).max(MAX_UNREAD_PAGE).default(100),
};
const pageReply = { cursor: z.string(), more: z.boolean() };

async function listUnread(env: Env, source: string, after: number, limit: number) {
  const settings = await openSource(env, source, 0);
  const page: UnreadPage = await callObject(env.SOURCE, source, (stub) => stub.listUnread(after, limit));
  return { settings, page, paging: { cursor: String(page.batches.at(-1)?.sequence ?? after), more: page.more } };
}

async function replay(env: Env, memory: RequestMemory, upload: Upload, after: number, limit: number) {
  const { settings, page, paging } = await listUnread(env, upload.source, after, limit);
  const reporter = new Reporter();
  await memory.hold((MEMORY_PER_TEXT_BYTE + 1) * CHUNK_BYTES);
  for (const { sequence } of page.batches) {
    const kept = await readUnread(env, upload.source, sequence);
    if (!kept) continue;
    const { origin, text } = kept;
    const replayed = { ...upload, domain: origin.domain, replays: origin };
    const pipeline = new Pipeline(env, new Access(origin.grant), replayed, settings, reporter);
    // The lines were kept from one chunk, so they need no cutting.
    await pipeline.take(chunkOf(text)).catch(async (error) => {
      await pipeline.abandon();
      throw error;
    });
  }
  return { ...reporter.report, ...paging };
}

// Raw lines hold queries, cookies and whatever else a server logs, so these routes need the admin token.
export const unreadRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/unread",
      summary: "The batches of lines that a source could not read, oldest first",
      access: "admin",
      params,
      query: pageQuery,
      reply: z.object({
        lines: z.int().describe("In all the kept batches"),
        bytes: z.int().describe("In all the kept batches, compressed"),
        discarded: z.int().describe("Lines that expired, made room or were deleted without being replayed"),
        batches: z.array(
          z.object({
            cursor: z.string(),
            time: z.string().describe("When it arrived"),
            lines: z.int(),
            reason: z.string().describe("Why its first line was rejected"),
            url: z.string().describe("The path that downloads it"),
          }),
        ),
        ...pageReply,
      }),
    },
    async ({ env, params: { source }, query: { after, limit } }) => {
      const { page, paging } = await listUnread(env, source, after, limit);
      const batches = page.batches.map(({ sequence, arrivedMs, lines, reason }) => ({
        cursor: String(sequence),
        time: new Date(arrivedMs).toISOString(),
        lines,
        reason,
        url: `/v1/sources/${source}/unread/${sequence}`,
      }));
      return { lines: page.lines, bytes: page.bytes, discarded: page.discarded, batches, ...paging };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/unread/{cursor}",
      summary: "One unread batch's lines, as they came",
      access: "admin",
      params: { ...params, cursor: cursorSchema },
      download: "text/plain",
    },
    async ({ env, params: { source, cursor } }) => {
      const { page } = await listUnread(env, source, cursor - 1, 1);
      const kept = page.batches[0]?.sequence === cursor && (await readUnread(env, source, cursor));
      if (!kept) throw notFound("unread batch", String(cursor));
      const headers = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };
      return new Response(kept.text, { headers });
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/sources/{source}/unread/replay",
      summary: "Read unread batches again with the source's present settings",
      description:
        "Each line counts once. Lines that still cannot be read stay. While `more` is true, go on from `cursor`.",
      access: "admin",
      params,
      query: {
        ...pageQuery,
        format: formatSchema.optional().describe("In place of the source's"),
        dryRun: flagSchema.describe("Show the records and change nothing"),
      },
      reply: reportSchema.extend(pageReply),
    },
    ({ env, memory, params: { source }, query: { after, limit, ...query } }) =>
      replay(env, memory, { source, ...query }, after, limit),
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/sources/{source}/unread",
      summary: "Discard every unread batch of a source, and clear the refusals in its intake",
      access: "admin",
      params,
    },
    async ({ env, params: { source } }) => {
      await openSource(env, source);
      await callObject(env.SOURCE, source, (stub) => stub.discardUnread());
    },
  ),
];
