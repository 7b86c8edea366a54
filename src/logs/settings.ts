import { z } from "@hono/zod-openapi";
import { FORMATS_BY_NAME } from "./formats/all.ts";

export const formatSchema = z.enum([...FORMATS_BY_NAME.keys()]);

/** The members of a source's settings that say how its logs are read. */
export const readingSettings = {
  format: formatSchema.optional(),
};

export type ReadingSettings = z.output<z.ZodObject<typeof readingSettings>>;
