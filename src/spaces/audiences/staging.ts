import { logFailure } from "../../platform/log.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { callSpace } from "../space/calls.ts";
import type { Target } from "../space/catalogue.ts";

export const stageGeneration = (env: Env, space: SpaceInfo, target?: Target): Promise<number> =>
  callSpace(env, space, (stub) => stub.stageGeneration(target));

/** Drops a staged bitmap that will not be committed. It never throws, since a sweep would drop it too. */
export async function discardStaged(env: Env, space: SpaceInfo, generation: number, bitmap: string): Promise<void> {
  try {
    await callRanges(env, space, await listRanges(env, space), (range) => range.dropStaged(bitmap));
    await callSpace(env, space, (stub) => stub.unstageGeneration(generation));
  } catch (error) {
    logFailure("discard_failed", error, { space: space.name });
  }
}
