import { Problem } from "../../platform/http/problem.ts";
import { MAX_SPACES } from "../../platform/limits/devices.ts";
import { REGISTRY_CACHE_MS } from "../../platform/limits/platform.ts";
import { forgetIdle } from "../../platform/objects/idle.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";
import { isRegistered, type SpaceInfo, spaces } from "../directory.ts";
import { callEach, folderOf, KINDS } from "./objects.ts";

/** By key, the spaces that may have left objects behind: deleted ones, and those whose restore has not ended. */
export const leftovers = new RegistrySection<{ space: SpaceInfo; sweepAtMs: number }>("space-leftovers");

/** Has the cron trigger destroy the space's objects after `delayMs`, unless the space is registered by then. */
export async function destroyLater(env: Env, space: SpaceInfo, delayMs: number): Promise<void> {
  if (await leftovers.put(env, space.key, { space, sweepAtMs: Date.now() + delayMs }, MAX_SPACES)) return;
  throw new Problem(429, "Many deleted spaces are still being cleared away. Try again after the next cron run.");
}

/**
 * Other isolates have the space in their caches a little longer. Its objects refuse them for that long, because the name
 * may be used again at once, and a write that went to the old objects would be acknowledged and lost.
 */
export async function deleteSpace(env: Env, space: SpaceInfo): Promise<void> {
  // The cron trigger finishes a deletion that is cut off, and removes what a slow request writes afterwards.
  await destroyLater(env, space, 2 * REGISTRY_CACHE_MS);
  await spaces.delete(env, space.name);
  await destroyObjects(env, space, REGISTRY_CACHE_MS);
}

export async function dueLeftovers(env: Env): Promise<SpaceInfo[]> {
  const all = [...(await leftovers.all(env, 0)).values()];
  return all.filter(({ sweepAtMs }) => sweepAtMs <= Date.now()).map(({ space }) => space);
}

export async function destroyLeftover(env: Env, space: SpaceInfo): Promise<void> {
  if (!(await isRegistered(env, space))) await destroyObjects(env, space);
  await leftovers.delete(env, space.key);
}

/** The Space goes last, so a deletion that is cut off can still list the Ranges when it runs again. */
async function destroyObjects(env: Env, space: SpaceInfo, tombstoneMs = 0): Promise<void> {
  for (const kind of KINDS.toReversed()) {
    await callEach(env, space, kind, (stub, index) => stub.destroy(folderOf(kind, space.key, index), tombstoneMs));
  }
  await forgetIdle(env, space.key);
}
