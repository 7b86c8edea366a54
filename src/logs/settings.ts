import { z } from "@hono/zod-openapi";

/** The members of a source's settings that say how its logs are read. */
export const readingSettings = {
  format: z.string().optional(),
};
