import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { readSpace, type SpaceInfo, spaceParams } from "../directory.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { callEveryShard } from "../shard/calls.ts";
import { callSpace } from "../space/calls.ts";

/**
 * Every figure comes from its own record, and none is what the others leave over, so their sum is a real check.
 * The shards are asked first: whatever is leased or set aside in between then counts as not yet used.
 */
async function audit(env: Env, space: SpaceInfo) {
  const shards = await callEveryShard(env, space, (stub) => stub.audit());
  const totals = await callSpace(env, space, (stub) => stub.auditLeases(space.shards));
  const sum = (field: keyof Awaited<(typeof shards)[number]> & string) =>
    shards.reduce((total, shard) => total + shard[field], 0);
  return {
    highWater: totals.highWater,
    assigned: sum("used") + sum("imported") - sum("erased"),
    leased: sum("unused") + totals.leased - sum("received"),
    erased: sum("erased"),
    gaps: totals.setAside - sum("imported") + sum("abandoned"),
    storedBytes: sum("bytes"),
  };
}

/** An `offset` space leases nothing and has no dictionary. The numbers that it has not seen are its gaps. */
async function auditIntegers(env: Env, space: SpaceInfo) {
  const ranges = await callRanges(env, space, await listRanges(env, space), (stub) => stub.census());
  const assigned = ranges.reduce((total, range) => total + range.assigned, 0);
  const erased = ranges.reduce((total, range) => total + range.erased, 0);
  const highWater = Math.max(0, ...ranges.map((range) => range.highWater));
  return { highWater, assigned, leased: 0, erased, gaps: highWater - assigned - erased, storedBytes: 0 };
}

export const auditRoute = defineRoute(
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
  async ({ env, params }) => {
    const space = await readSpace(env, params.space);
    return space.idFormat === "offset" ? auditIntegers(env, space) : audit(env, space);
  },
);
