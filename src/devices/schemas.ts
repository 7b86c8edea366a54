import { z } from "@hono/zod-openapi";
import { MAX_BATCH_IDS } from "../platform/limits/devices.ts";

const tooMany = `send at most ${MAX_BATCH_IDS} at once`;

/** A list of IDs. Each is checked by the space's format, so that a bad one is refused alone. */
export const idsSchema = z
  .array(z.unknown().meta({ anyOf: [{ type: "string" }, { type: "integer" }] }))
  .max(MAX_BATCH_IDS, tooMany);

export const offsetsSchema = z.array(z.int().min(0)).max(MAX_BATCH_IDS, tooMany);
