import { Buffer } from "node:buffer";
import { z } from "@hono/zod-openapi";
import { readWhole } from "../../platform/http/json-body.ts";
import { Problem } from "../../platform/http/problem.ts";
import type { RequestMemory } from "../../platform/http/request-memory.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { MAX_PACKED_BODY_BYTES } from "../../platform/limits/devices.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { openSpace, readSpace, type SpaceInfo, spaceParams } from "../directory.ts";
import { NONE } from "../shard/entry.ts";
import { listOffsets, PACKED_TYPE, packReply } from "../tables/device-ids.ts";
import { auditSpace } from "./audit.ts";
import { Coalescer } from "./coalescer.ts";
import { eraseDevices, lookupIds, lookupParsed, resolveIds, resolveParsed, reverseOffsets } from "./dictionary.ts";
import { formatId, type ParsedIds, parseIds, parseOffset, parsePackedBody, REFUSALS } from "./id-format.ts";
import type { Resolution } from "./integer-ids.ts";
import { idsSchema, offsetsSchema, rejectedIds } from "./schemas.ts";

const resolver = new Coalescer(resolveIds);
const finder = new Coalescer(lookupIds);

const batch = { method: "post", params: spaceParams, listsIds: true } as const;
const single = { path: "/v1/spaces/{space}/ids/{id}", params: { ...spaceParams, id: z.string() } };
const mapping = z.object({ id: z.string(), offset: z.int() });
const found = z.object({ offsets: z.array(z.int().nullable()), ...rejectedIds });

/** A reply's fields, with the offsets still in a typed array. */
const fieldsOf = ({ offsets, errors }: Resolution) => ({
  offsets,
  rejected: errors.length,
  errors: errors.slice(0, MAX_LISTED_ERRORS),
});
const toReply = (resolution: Resolution) => ({ ...fieldsOf(resolution), offsets: listOffsets(resolution.offsets) });

const packedBatch = {
  method: "post",
  params: spaceParams,
  access: ["devices"],
  upload: "For each ID a byte that says 16 or 17, its 16 bytes, and then its leading character if it has one",
  description:
    "Only for a `device` space. The reply has a little-endian double for each ID, which is -1 where it has no offset, " +
    "and then the other fields of the JSON route's reply, as JSON.",
  download: PACKED_TYPE,
} as const;
/** A packed ID is half as long as one in JSON, and takes nearly as much memory on its way to a shard. */
const PACKED_WEIGHT = 8;

function deviceSpace(space: SpaceInfo): SpaceInfo {
  if (space.idFormat === "device") return space;
  throw new Problem(415, `Only device IDs can be packed, and this space's idFormat is ${space.idFormat}. Send JSON.`);
}

async function readPacked(request: Request, memory: RequestMemory): Promise<ParsedIds> {
  const { pieces } = await readWhole(request, memory, PACKED_WEIGHT, MAX_PACKED_BODY_BYTES);
  return parsePackedBody(pieces.length === 1 ? pieces[0] : Buffer.concat(pieces.splice(0)));
}

const packedReply = <Fields extends { offsets: Float64Array }>(fields: Fields) =>
  new Response(packReply(fields), { headers: { "content-type": PACKED_TYPE } });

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

/** An ID in the form that replies use, and its offset. An unknown one is a 404. */
export async function findDevice(env: Env, space: SpaceInfo, given: string) {
  const id = canonicalId(space, given);
  const { offset } = await finder.ask(env, space, id);
  if (offset === NONE) throw new Problem(404, `The space ${space.name} has no device with this ID.`);
  return { id, offset };
}

/** A shard answers nobody while it overwrites IDs, so a long list is erased in parts. */
const ERASED_AT_ONCE = 5000;

/** Returns how many different devices there were. */
async function eraseFound(env: Env, space: SpaceInfo, ids: unknown[], { offsets }: Resolution): Promise<number> {
  const byOffset = new Map(Array.from(offsets, (offset, index) => [offset, String(ids[index])]));
  // IDs are stored in the order of their offsets, so a part's then lie close together.
  const found = Float64Array.from(byOffset.keys())
    .filter((offset) => offset !== NONE)
    .sort();
  for (let first = 0; first < found.length; first += ERASED_AT_ONCE) {
    const part = found.slice(first, first + ERASED_AT_ONCE);
    await eraseDevices(
      env,
      space,
      Array.from(part, (offset) => byOffset.get(offset) as string),
      part,
    );
  }
  return found.length;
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
      ...packedBatch,
      path: "/v1/spaces/{space}/ids/resolve/packed",
      summary: "Resolve device IDs that are sent as bytes",
    },
    async ({ env, params, request, memory }) => {
      // The body is read first, since a refused one must not fix the settings of `default`.
      const ids = await readPacked(request, memory);
      const resolution = await resolveParsed(env, deviceSpace(await openSpace(env, params.space)), ids);
      return packedReply({ ...fieldsOf(resolution), created: resolution.created });
    },
  ),
  defineRoute(
    {
      ...packedBatch,
      path: "/v1/spaces/{space}/ids/lookup/packed",
      summary: "Look up device IDs that are sent as bytes",
    },
    async ({ env, params, request, memory }) => {
      const ids = await readPacked(request, memory);
      return packedReply(fieldsOf(await lookupParsed(env, deviceSpace(await readSpace(env, params.space)), ids)));
    },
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
      ...batch,
      path: "/v1/spaces/{space}/ids/erase",
      summary: "Erase many devices everywhere",
      description: "Their offsets are never used again, and their opt-outs stay. An unknown ID is not an error.",
      access: ["devices"],
      body: z.strictObject({ ids: idsSchema }),
      reply: z.object({
        erased: z.int().describe("Devices"),
        unknown: z.int().describe("IDs that had no offset"),
        ...rejectedIds,
      }),
    },
    async ({ env, params, body: { ids } }) => {
      const space = await readSpace(env, params.space);
      const resolution = await lookupIds(env, space, ids);
      const { offsets, rejected, errors } = fieldsOf(resolution);
      const unknown = offsets.filter((offset) => offset === NONE).length - rejected;
      return { erased: await eraseFound(env, space, ids, resolution), unknown, rejected, errors };
    },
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
    async ({ env, params }) => findDevice(env, await readSpace(env, params.space), params.id),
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
