import { z } from "@hono/zod-openapi";
import type { Access } from "../../platform/auth/access.ts";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_LISTED_BATCHES } from "../../platform/limits/forwarding.ts";
import { callObject } from "../../platform/objects/call.ts";
import { batchKey } from "../source/batch-log/batch-log.ts";
import { cursorSchema } from "../source/forwarding/status.ts";
import { openSource } from "../source/settings.ts";

const NDJSON = "application/x-ndjson";
const params = { source: nameSchema };

/** A batch mixes the records of every domain, and holds the device IDs of the source's space. */
async function checkMayReadBatches(env: Env, access: Access, name: string): Promise<void> {
  if (!access.seesEveryDomain) throw notFound("source", name);
  const { space } = await openSource(env, name);
  if (space !== undefined && !access.seesSpace(space)) throw notFound("source", name);
}

const batchSchema = z.object({
  id: z.string(),
  cursor: z.string(),
  time: z.string().describe("When it arrived"),
  records: z.int(),
  bytes: z.int().describe("As NDJSON, before compression"),
  url: z.string().describe("The path that downloads it"),
});

export const batchRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/batches",
      summary: "The batches that follow a cursor, oldest first",
      description: "The token must see every domain, and the source's space. 410 if batches were missed.",
      access: ["read"],
      params,
      query: {
        after: z.preprocess((given) => given || undefined, cursorSchema.optional()),
        limit: z.coerce.number().int().min(1).max(MAX_LISTED_BATCHES).default(100),
      },
      reply: z.object({ batches: z.array(batchSchema), cursor: z.string(), more: z.boolean() }),
    },
    async ({ env, access, params: { source }, query: { after, limit } }) => {
      await checkMayReadBatches(env, access, source);
      const page = await callObject(env.SOURCE, source, (stub) => stub.listBatches(after, limit));
      const batches = page.batches.map(({ id, sequence, arrivedMs, records, bytes }) => ({
        id,
        cursor: String(sequence),
        time: new Date(arrivedMs).toISOString(),
        records,
        bytes,
        url: `/v1/sources/${source}/batches/${sequence}`,
      }));
      return { batches, cursor: String(page.cursor), more: page.more };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/batches/{cursor}",
      summary: "One batch's records",
      description: "The token must see every domain, and the source's space.",
      access: ["read"],
      params: { ...params, cursor: cursorSchema.pipe(z.int().min(1)) },
      download: NDJSON,
    },
    async ({ env, access, request, params: { source, cursor } }) => {
      await checkMayReadBatches(env, access, source);
      const page = await callObject(env.SOURCE, source, (stub) => stub.listBatches(cursor - 1, 1));
      if (page.batches.length === 0) throw notFound("batch", String(cursor));
      const object = await env.BUCKET.get(batchKey(source, page.batches[0].id));
      if (!object) throw new Problem(410, `Batch ${cursor} is no longer kept. Go on from the cursor ${cursor}.`);
      const headers = { "content-type": NDJSON, "x-content-type-options": "nosniff", vary: "accept-encoding" };
      if (/\bgzip\b/.test(request.headers.get("accept-encoding") ?? "")) {
        return new Response(object.body, { headers: { ...headers, "content-encoding": "gzip" }, encodeBody: "manual" });
      }
      return new Response(object.body.pipeThrough(new DecompressionStream("gzip")), { headers });
    },
  ),
];
