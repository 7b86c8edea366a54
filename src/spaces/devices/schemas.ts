import { z } from "@hono/zod-openapi";
import { flagSchema } from "../../platform/http/schemas.ts";
import { MAX_BATCH_IDS, MAX_IMPORT_ERRORS } from "../../platform/limits/devices.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";

const tooMany = `send at most ${MAX_BATCH_IDS} at once`;

/** A list of IDs. Each is checked by the space's format, so that a bad one is refused alone. */
export const idsSchema = z
  .custom<unknown[]>(Array.isArray, { error: "use a list of IDs", abort: true })
  .refine((ids) => ids.length <= MAX_BATCH_IDS, tooMany)
  .meta({ type: "array", items: { type: ["string", "integer"] }, maxItems: MAX_BATCH_IDS });

/** It names only the first bad offset: an issue for each would take far more memory than the list. */
export const offsetsSchema = z
  .custom<number[]>(Array.isArray, { error: "use a list of offsets", abort: true })
  .superRefine((offsets, context) => {
    if (offsets.length > MAX_BATCH_IDS) context.addIssue(tooMany);
    const bad = offsets.findIndex((offset) => !Number.isSafeInteger(offset) || offset < 0);
    if (bad >= 0) context.addIssue({ code: "custom", path: [bad], message: "use a whole number from 0" });
  })
  .meta({ type: "array", items: { type: "integer", minimum: 0 }, maxItems: MAX_BATCH_IDS });

export const columnSchema = z
  .string()
  .max(200)
  .optional()
  .describe("The column that has the IDs: its name in the header, or its number from 1");

/** The parameters that every import of a table takes. */
export const importQuery = {
  dryRun: flagSchema,
  dateOrder: z.enum(["dmy", "mdy"]).optional().describe("How to read a date such as 01/02/2026"),
  column: columnSchema,
  ignore: z.string().default("").describe("Columns to pass over, separated by commas"),
  maxErrors: z.coerce.number().int().min(0).max(MAX_IMPORT_ERRORS).default(MAX_LISTED_ERRORS),
};

/** How a reply lists what it refused: by the index in a list of IDs, or by the line of a file. */
export const rejectedIds = { rejected: z.int(), errors: z.array(z.object({ index: z.int(), reason: z.string() })) };
export const rejectedLines = { rejected: z.int(), errors: z.array(z.object({ line: z.int(), reason: z.string() })) };
