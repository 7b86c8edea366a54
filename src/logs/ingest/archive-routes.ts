import { z } from "@hono/zod-openapi";
import type { Access } from "../../platform/auth/access.ts";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_LISTED_ARCHIVE_FILES } from "../../platform/limits/forwarding.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { spanOf, spanQuery } from "../metrics/questions/spans.ts";
import { ARCHIVE_TYPE } from "../source/sinks/archive.ts";
import { ARCHIVE_ROOT, listArchive } from "../source/sinks/archive-listing.ts";

/** R2 takes keys of up to 1,024 bytes. */
const keySchema = z.string().regex(/^[\w.=/~-]{1,1000}$/, "use a value from a listing");
const WHO_MAY = "The token must see every domain and every space.";

/** An archive outlives its source, so nothing says whose device IDs are in it. */
function checkMayRead(access: Access): void {
  if (!access.seesEverything) throw new Problem(403, `An archive mixes everyone's records. ${WHO_MAY}`);
}

const fileSchema = z.object({
  key: z.string(),
  folder: z.string(),
  source: z.string(),
  hour: z.string().describe("The start of the hour in which its records arrived"),
  bytes: z.int().describe("As gzip"),
  url: z.string().describe("The path that downloads it"),
});

export const archiveRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/archive",
      summary: "The files that r2 sinks have written, by folder, source and time",
      description: `A span selects every hour of arrival that it touches. ${WHO_MAY}`,
      access: ["read"],
      query: {
        folder: keySchema.optional().describe("A sink's name, or the folder in its URL"),
        source: nameSchema.optional(),
        ...spanQuery,
        cursor: z.preprocess((given) => given || undefined, keySchema.optional()),
        limit: z.coerce.number().int().min(1).max(MAX_LISTED_ARCHIVE_FILES).default(MAX_LISTED_ARCHIVE_FILES),
      },
      reply: z.object({
        files: z.array(fileSchema),
        cursor: z.string().nullable().describe("Null after the last page. An earlier page may be empty"),
      }),
    },
    async ({ env, access, query: { folder, source, cursor = "", limit, ...times } }) => {
      checkMayRead(access);
      const { from = 0, to = Number.POSITIVE_INFINITY } = spanOf(times) ?? {};
      const selection = { folder: folder?.replace(/\/$/, ""), source, fromMs: from * SECOND_MS, toMs: to * SECOND_MS };
      const page = await listArchive(env.BUCKET, selection, cursor, limit);
      const files = page.files.map((file) => ({ ...file, url: `/v1/archive/${encodeURIComponent(file.key)}` }));
      return { files, cursor: page.cursor };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/archive/{key}",
      summary: "One file of the archive, which is gzipped NDJSON",
      description: `The slashes in the key are written %2F. ${WHO_MAY}`,
      access: ["read"],
      params: { key: keySchema },
      download: ARCHIVE_TYPE,
    },
    async ({ env, access, params: { key } }) => {
      checkMayRead(access);
      const object = await env.BUCKET.get(ARCHIVE_ROOT + key);
      if (!object) throw notFound("file", key);
      return new Response(object.body, {
        headers: {
          "content-type": ARCHIVE_TYPE,
          "content-disposition": `attachment; filename="${key.split("/").at(-1)}"`,
        },
      });
    },
  ),
];
