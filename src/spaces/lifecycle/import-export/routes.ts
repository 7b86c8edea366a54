import { z } from "@hono/zod-openapi";
import { streamUpload } from "../../../platform/http/body.ts";
import { Problem } from "../../../platform/http/problem.ts";
import { defineRoute } from "../../../platform/http/route.ts";
import { flagSchema } from "../../../platform/http/schemas.ts";
import { MB } from "../../../platform/units.ts";
import { importQuery } from "../../devices/schemas.ts";
import { openSpace, readSpace, spaceParams } from "../../directory.ts";
import { exportTable } from "./exporter.ts";
import { importReplySchema, importTable } from "./importer.ts";

const IMPORT_BYTES = 16 * MB;
/** A dry run also remembers the rows that it has accepted. */
const DRY_RUN_BYTES = 32 * MB;

const wholeNumber = z.coerce.number().int().min(0);

export const importExportRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/spaces/{space}/ids/import",
      summary: "Import a table of IDs, with or without their offsets",
      description: "Bad rows and conflicts are reported by line while the rest goes through. It can be sent again.",
      access: ["devices"],
      params: spaceParams,
      query: {
        ...importQuery,
        allowPlaceholders: flagSchema.describe("Take placeholders such as null, in rows that have an offset"),
      },
      upload: "CSV of id, optional offset and optional first_seen, plain or compressed",
      reply: importReplySchema,
    },
    async ({ env, request, memory, params, query }) => {
      const space = await (query.dryRun ? readSpace : openSpace)(env, params.space);
      const body = streamUpload(request, memory, query.dryRun ? DRY_RUN_BYTES : IMPORT_BYTES);
      return importTable(env, space, body, query);
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/spaces/{space}/ids/export",
      summary: "Stream the table of IDs as CSV, in offset order",
      access: ["devices"],
      params: spaceParams,
      query: {
        from: wholeNumber.default(0).describe("The first offset"),
        to: wholeNumber.optional().describe("The offset to stop before"),
        full: z
          .stringbool()
          .meta({ type: "boolean" })
          .optional()
          .describe("Whether to add opt-outs, suppressions, erased offsets and rests. Left out, yes if there are any"),
      },
      download: "text/csv",
    },
    async ({ env, params, query }) => {
      const { from, to = from } = query;
      if (from > to) throw new Problem(400, `from (${from}) is above to (${to}).`);
      const space = await readSpace(env, params.space);
      const body = await exportTable(env, space, query);
      const headers = {
        "content-type": "text/csv; charset=utf-8",
        "content-disposition": `attachment; filename="${space.name}-ids.csv"`,
      };
      return new Response(body, { headers });
    },
  ),
];
