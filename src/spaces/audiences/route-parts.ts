// The parts of a declaration that the routes of sets, days and members share.
import { z } from "@hono/zod-openapi";
import { flagSchema } from "../../platform/http/schemas.ts";
import { columnSchema, rejectedLines } from "../devices/schemas.ts";
import { formatSchema } from "./members.ts";

export const replacing = {
  method: "put",
  access: ["devices"],
  query: { format: formatSchema.default("ids"), allowEmpty: flagSchema, skipInvalid: flagSchema, column: columnSchema },
  upload: "One ID to a line, a CSV with an id column, or a portable Roaring bitmap of offsets. Plain or compressed.",
  reply: z.object({ count: z.int(), ...rejectedLines }),
} as const;

export const exporting = {
  method: "get",
  access: ["devices"],
  query: { format: formatSchema.default("ids") },
  download: "application/octet-stream",
} as const;
