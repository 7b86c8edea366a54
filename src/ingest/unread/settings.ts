import { z } from "@hono/zod-openapi";
import { MAX_UNREAD_KEPT_MS } from "../../platform/limits/shippers.ts";
import { SECOND_MS } from "../../platform/units.ts";

/** The members of a source's settings that say what becomes of lines that it cannot read. */
export const unreadSettings = {
  keepUnreadSeconds: z
    .int()
    .min(0)
    .max(MAX_UNREAD_KEPT_MS / SECOND_MS)
    .optional()
    .describe(
      "How long unreadable lines are kept as they came. By default three days, or none if addresses are hidden",
    ),
};

export type UnreadSettings = z.output<z.ZodObject<typeof unreadSettings>>;
