import type { Feature } from "../../platform/http/worker.ts";
import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { listSpaces, type SpaceInfo } from "../directory.ts";
import { backUpSpace } from "./backup.ts";
import { destroyLeftover, dueLeftovers } from "./delete.ts";
import { lifecycleRoutes } from "./routes.ts";

const SPACES_AT_ONCE = 4;

/** A failure is only logged, so that it does not keep the other spaces waiting for the next cron run. */
async function forEachSpace(spaces: SpaceInfo[], failureEvent: string, work: (space: SpaceInfo) => Promise<unknown>) {
  await fanOut(spaces, SPACES_AT_ONCE, (space) =>
    work(space).catch((error) => logFailure(failureEvent, error, { space: space.name })),
  );
}

export const lifecycle: Feature = {
  routes: lifecycleRoutes,
  async scheduled(env) {
    await forEachSpace(await listSpaces(env, 0), "backup_failed", (space) => backUpSpace(env, space));
    await forEachSpace(await dueLeftovers(env), "sweep_failed", (space) => destroyLeftover(env, space));
  },
};
