import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { openSpace, readSpace, type SpaceInfo, spaceParams } from "../directory.ts";
import { NONE } from "../shard/entry.ts";
import { auditSpace } from "./audit.ts";
import { Coalescer } from "./coalescer.ts";
import { eraseDevices, lookupIds, resolveIds, reverseOffsets } from "./dictionary.ts";
import { formatId, parseIds, parseOffset, REFUSALS } from "./id-format.ts";
import type { Resolution } from "./integer-ids.ts";
import { idsSchema, offsetsSchema, rejectedIds } from "./schemas.ts";

const resolver = new Coalescer(resolveIds);
const finder = new Coalescer(lookupIds);

const batch = { method: "post", params: spaceParams, listsIds: true } as const;
const single = { path: "/v1/spaces/{space}/ids/{id}", params: { ...spaceParams, id: z.string() } };
const mapping = z.object({ id: z.string(), offset: z.int() });
const found = z.object({ offsets: z.array(z.int().nullable()), ...rejectedIds });

function toReply({ offsets, errors }: Resolution) {
  const listed = Array<number | null>(offsets.length);
  for (let index = 0; index < offsets.length; index++) {
    const offset = offsets[index];
    // V8 prints a small integer several times faster than the same number held as a double.
    listed[index] = offset === NONE ? null : offset < 2 ** 30 ? offset | 0 : offset;
  }
  return { offsets: listed, rejected: errors.length, errors: errors.slice(0, MAX_LISTED_ERRORS) };
}

const refused = (reason: string, status: 400 | 409 = 400) => new Problem(status, `The ID is refused: it is ${reason}.`);

/** An ID in the form that replies use. A malformed one is a 400. */
function canonicalId(space: SpaceInfo, id: string): string {
  if (space.idFormat === "offset") {
    const offset = parseOffset(id, space.capacity);
    if (typeof offset === "string") throw refused(offset);
    return String(offset);
  }
  const { packed, errors } = parseIds(space, [id]);
  if (errors.length > 0) throw refused(errors[0].reason);
  return formatId(space, packed.at(0));
}

export const idRoutes = [
  defineRoute(
    {
      ...batch,
      path: "/v1/spaces/{space}/ids/resolve",
      summary: "Get the offset of each ID, assigning one to those that have none",
      access: ["devices"],
      body: z.strictObject({ ids: idsSchema }),
      reply: found.extend({ created: z.int() }),
    },
    async ({ env, params, body }) => {
      const resolution = await resolveIds(env, await openSpace(env, params.space), body.ids);
      return { ...toReply(resolution), created: resolution.created };
    },
  ),
  defineRoute(
    {
      ...batch,
      path: "/v1/spaces/{space}/ids/lookup",
      summary: "Get the offset of each ID that has one",
      access: ["devices"],
      body: z.strictObject({ ids: idsSchema }),
      reply: found,
    },
    async ({ env, params, body }) => toReply(await lookupIds(env, await readSpace(env, params.space), body.ids)),
  ),
  defineRoute(
    {
      ...batch,
      path: "/v1/spaces/{space}/ids/reverse",
      summary: "Get the ID of each offset that has one",
      access: ["devices"],
      body: z.strictObject({ offsets: offsetsSchema }),
      // An offset of a few digits becomes a whole ID.
      bodyWeight: 40,
      reply: z.object({ ids: z.array(z.string().nullable()) }),
    },
    async ({ env, params, body }) => ({
      ids: await reverseOffsets(env, await readSpace(env, params.space), body.offsets),
    }),
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/spaces/{space}/ids/audit",
      summary: "Account for every offset below the high-water mark",
      access: ["read", "devices"],
      params: spaceParams,
      reply: z.object({
        highWater: z.int().describe("The sum of assigned, leased, erased and gaps"),
        assigned: z.int(),
        leased: z.int().describe("Leased to a shard and not used yet"),
        erased: z.int(),
        gaps: z.int().describe("Holes in imported tables, and offsets passed over by a floor or a restore"),
        storedBytes: z.int().describe("The size of the dictionary"),
      }),
    },
    async ({ env, params }) => auditSpace(env, await readSpace(env, params.space)),
  ),
  // These go last, because `/ids/{id}` also matches `/ids/audit`.
  defineRoute(
    { ...single, method: "put", summary: "Get or assign one ID's offset", access: ["devices"], reply: mapping },
    async ({ env, params }) => {
      const space = await openSpace(env, params.space);
      const id = canonicalId(space, params.id);
      const { offset, reason } = await resolver.ask(env, space, id);
      if (reason) throw refused(reason, [REFUSALS.missing, REFUSALS.rounded].includes(reason) ? 400 : 409);
      return { id, offset };
    },
  ),
  defineRoute(
    { ...single, method: "get", summary: "Get one ID's offset", access: ["devices"], reply: mapping },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      const id = canonicalId(space, params.id);
      const { offset } = await finder.ask(env, space, id);
      if (offset === NONE) throw new Problem(404, "This ID has no offset. PUT gives it one.");
      return { id, offset };
    },
  ),
  defineRoute(
    {
      ...single,
      method: "delete",
      summary: "Erase a device everywhere",
      description: "Its offset is never used again, and its opt-out stays. An unknown ID is not an error.",
      access: ["devices"],
    },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      const id = canonicalId(space, params.id);
      const [offset] = (await lookupIds(env, space, [id])).offsets;
      if (offset !== NONE) await eraseDevices(env, space, [id], Float64Array.of(offset));
    },
  ),
];
