import type { SpaceInfo } from "../directory.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { callEveryShard } from "../shard/calls.ts";
import { callSpace } from "../space/calls.ts";

/**
 * No figure is worked out from the others, so their sum is a real check of the high-water mark.
 * The shards are asked before the Space, so that offsets leased between the two calls count as not yet used.
 */
async function auditDictionary(env: Env, space: SpaceInfo) {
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
  const ranges = await callRanges(env, space, await listRanges(env, space), (stub) => stub.countOffsets());
  const assigned = ranges.reduce((total, range) => total + range.assigned, 0);
  const erased = ranges.reduce((total, range) => total + range.erased, 0);
  const highWater = Math.max(0, ...ranges.map((range) => range.highWater));
  return { highWater, assigned, leased: 0, erased, gaps: highWater - assigned - erased, storedBytes: 0 };
}

export const auditSpace = (env: Env, space: SpaceInfo) =>
  space.idFormat === "offset" ? auditIntegers(env, space) : auditDictionary(env, space);
