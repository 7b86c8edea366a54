import { z } from "@hono/zod-openapi";
import { timeZoneSchema } from "../../platform/http/schemas.ts";
import { MAX_LOG_FORMAT_LENGTH, MAX_LOG_FORMATS } from "../../platform/limits/rules.ts";
import { MAX_UNREAD_KEPT_MS } from "../../platform/limits/shippers.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { FORMATS_BY_NAME } from "./formats/built-in.ts";
import { fieldsSchema } from "./formats/custom/mapping.ts";
import { rulesSchema } from "./rules/settings.ts";

export const formatSchema = z.enum([...FORMATS_BY_NAME.keys()]);
const logFormatSchema = z.string().max(MAX_LOG_FORMAT_LENGTH);

/** The members of a source's settings that say how its logs are read. `validateParserSettings` checks them as a whole. */
export const parserSettings = {
  format: formatSchema.optional(),
  logFormat: z
    .union([logFormatSchema, z.array(logFormatSchema).min(1).max(MAX_LOG_FORMATS)], {
      error: `give a text, or a list of up to ${MAX_LOG_FORMATS}`,
    })
    .optional()
    .describe("A format of nginx, Apache, HAProxy or Envoy, as it stands in the configuration, or a list of them"),
  fields: fieldsSchema.optional().describe("Where each of the record's fields is found, with dots for nested JSON"),
  timeZone: timeZoneSchema.optional().describe("The zone of times that name none. Left out, UTC"),
  rules: rulesSchema.optional(),
  keepUnreadSeconds: z
    .int()
    .min(0)
    .max(MAX_UNREAD_KEPT_MS / SECOND_MS)
    .optional()
    .describe(
      "How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden",
    ),
};

export type ParserSettings = z.output<z.ZodObject<typeof parserSettings>>;
