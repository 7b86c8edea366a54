import { z } from "@hono/zod-openapi";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { flushOutboxes, lookupIds, resolveIds } from "../devices/dictionary.ts";
import { parseIntegers, type Resolution } from "../devices/integer-ids.ts";
import { idsSchema, offsetsSchema, rejectedIds } from "../devices/schemas.ts";
import type { SpaceInfo } from "../directory.ts";
import { areAssigned } from "../range/calls.ts";
import { NONE } from "../shard/entry.ts";

/** A body that names devices by ID or by offset. */
export const selectionSchema = z
  .strictObject({ ids: idsSchema.optional(), offsets: offsetsSchema.optional() })
  .refine(({ ids, offsets }) => !ids !== !offsets, "give either ids or offsets");

type Selection = z.output<typeof selectionSchema>;

export const selectionReplySchema = z.object({
  accepted: z.int(),
  created: z.int().meta({ description: "Devices that were given an offset" }),
  ...rejectedIds,
});

export function selectionReply({ offsets, created, errors }: Resolution): z.input<typeof selectionReplySchema> {
  const rejected = errors.length;
  return { accepted: offsets.length - rejected, created, rejected, errors: errors.slice(0, MAX_LISTED_ERRORS) };
}

async function checkAssigned(env: Env, space: SpaceInfo, { offsets, errors }: Resolution): Promise<Resolution> {
  let assigned = await areAssigned(env, space, offsets);
  const isUnassigned = (offset: number, index: number) => offset !== NONE && !assigned[index];
  if (offsets.some(isUnassigned)) {
    // New offsets may still be in the Shards' outboxes.
    await flushOutboxes(env, space);
    assigned = await areAssigned(env, space, offsets);
  }
  for (let index = 0; index < offsets.length; index++) {
    if (!isUnassigned(offsets[index], index)) continue;
    errors.push({ index, reason: "not assigned to any device" });
    offsets[index] = NONE;
  }
  return { offsets, created: 0, errors: errors.sort((a, b) => a.index - b.index) };
}

/** The offsets of devices that are to join something. New IDs are given one. */
export function resolveSelection(env: Env, space: SpaceInfo, { ids, offsets = [] }: Selection): Promise<Resolution> {
  if (ids || space.idFormat === "offset") return resolveIds(env, space, ids ?? offsets);
  return checkAssigned(env, space, parseIntegers(space, offsets));
}

/** The offsets of devices that are to leave something. Unknown ones are in nothing, so they are no error. */
export async function lookupSelection(env: Env, space: SpaceInfo, { ids, offsets = [] }: Selection) {
  if (ids) return lookupIds(env, space, ids);
  return parseIntegers(space, offsets);
}
