import { z } from "@hono/zod-openapi";
import { streamUpload } from "../../../platform/http/body.ts";
import { isProblem, Problem } from "../../../platform/http/problem.ts";
import { defineRoute } from "../../../platform/http/route.ts";
import { flagSchema } from "../../../platform/http/schemas.ts";
import { DRY_RUN_ROWS_COMPARED, MAX_IMPORT_ERRORS } from "../../../platform/limits/devices.ts";
import { MAX_LISTED_ERRORS } from "../../../platform/limits/platform.ts";
import { MB } from "../../../platform/units.ts";
import { openSpace, readSpace, spaceParams } from "../../directory.ts";
import { TableError } from "../../tables/table-error.ts";
import { flushOutboxes } from "../dictionary.ts";
import { exportStream } from "../export-stream.ts";
import { columnSchema } from "../schemas.ts";
import { exportTable, hasStates } from "./exporter.ts";
import { Importer } from "./importer.ts";
import { RowReader } from "./row-reader.ts";

const IMPORT_BYTES = 16 * MB;
/** A dry run also remembers the rows that it has let through. */
const DRY_RUN_BYTES = 32 * MB;
const FORGOTTEN = `Every row was checked against the space, but against other rows only in runs of ${DRY_RUN_ROWS_COMPARED}.`;

/** Ends an export that failed after it had begun. The open quote makes CSV readers refuse the file. */
const CUT_SHORT = '"EXPORT FAILED: this file is incomplete. Go on with from= one above the last offset.\n';

const wholeNumber = z.coerce.number().int().min(0);
const importReply = z.object({
  imported: z.int(),
  unchanged: z.int(),
  rejected: z.int(),
  errors: z.array(z.object({ line: z.int(), reason: z.string() })),
  ignoredColumns: z.array(z.string()).optional(),
  warning: z.string().optional(),
});

export const migrationRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/spaces/{space}/ids/import",
      summary: "Import a table of IDs, with or without their offsets",
      description: "Bad rows and conflicts are reported by line while the rest goes through. It can be sent again.",
      access: ["devices"],
      params: spaceParams,
      query: {
        dryRun: flagSchema,
        dateOrder: z.enum(["dmy", "mdy"]).optional().describe("How to read a date such as 01/02/2026"),
        column: columnSchema,
        ignore: z.string().default("").describe("Columns to pass over, parted by commas"),
        maxErrors: wholeNumber.max(MAX_IMPORT_ERRORS).default(MAX_LISTED_ERRORS),
      },
      upload: "CSV of id, optional offset and optional first_seen, plain or compressed",
      reply: importReply,
    },
    async ({ env, request, memory, params, query: { dryRun, dateOrder, column, ignore, maxErrors } }) => {
      const space = await (dryRun ? readSpace : openSpace)(env, params.space);
      const reader = new RowReader({ space, nowMs: Date.now(), dateOrder, column, ignore });
      const importer = new Importer(env, space, dryRun);
      const reply: z.input<typeof importReply> = { imported: 0, unchanged: 0, rejected: 0, errors: [] };
      const body = streamUpload(request, memory, dryRun ? DRY_RUN_BYTES : IMPORT_BYTES);
      try {
        for await (const rows of reader.chunks(body)) {
          const imported = await importer.add(rows);
          const errors = rows.flatMap(({ line, reason }) => (reason === undefined ? [] : { line, reason }));
          reply.imported += imported;
          reply.unchanged += rows.length - imported - errors.length;
          reply.rejected += errors.length;
          if (errors.length > 0) {
            reply.errors = reply.errors
              .concat(errors)
              .sort((a, b) => a.line - b.line)
              .slice(0, maxErrors);
          }
        }
      } catch (error) {
        // The chunks before the fault have gone through, and the sender should know.
        if (error instanceof TableError) {
          const outcome = reader.layout ? "The import stopped" : "No row could be read";
          throw new Problem(error.status, `${outcome}: ${error.message}`, reply);
        }
        throw isProblem(error) ? new Problem(error.status, error.message, reply) : error;
      }
      if (!reader.layout?.headerLine && reply.imported + reply.unchanged + reply.rejected === 0) {
        throw new Problem(400, "The body is empty. Send CSV with the header id,offset,first_seen.", reply);
      }
      if (reader.layout?.others.length) reply.ignoredColumns = reader.layout.others.map(({ name }) => name);
      if (importer.hasForgotten) reply.warning = FORGOTTEN;
      if (reply.rejected === 0 || importer.hasReadAnId) return reply;
      const [first] = reply.errors;
      const cause = first ? ` On line ${first.line}, ${first.reason}.` : "";
      throw new Problem(400, `No row could be read.${cause} Send CSV with the header id,offset,first_seen.`, reply);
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
      const space = await readSpace(env, params.space);
      await flushOutboxes(env, space);
      const full = query.full ?? (await hasStates(env, space));
      const pages = exportTable(env, space, { from: query.from, to: query.to ?? space.capacity, full });
      const body = await exportStream(space, pages, { logEvent: "export_failed", lastLine: CUT_SHORT });
      const headers = {
        "content-type": "text/csv; charset=utf-8",
        "content-disposition": `attachment; filename="${space.name}-ids.csv"`,
      };
      return new Response(body, { headers });
    },
  ),
];
