import { z } from "@hono/zod-openapi";
import { MAX_BATCH_IDS } from "../platform/limits/devices.ts";

const tooMany = `send at most ${MAX_BATCH_IDS} at once`;

/** A list of IDs. Each is checked by the space's format, so that a bad one is refused alone. */
export const idsSchema = z
  .custom<unknown[]>(Array.isArray, { error: "use a list of IDs", abort: true })
  .refine((ids) => ids.length <= MAX_BATCH_IDS, tooMany)
  .meta({ type: "array", items: { type: ["string", "integer"] }, maxItems: MAX_BATCH_IDS });

export const offsetsSchema = z.array(z.int().min(0)).max(MAX_BATCH_IDS, tooMany);
