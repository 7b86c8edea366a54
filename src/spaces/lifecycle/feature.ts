import type { Feature } from "../../platform/http/worker.ts";
import { IdleResults } from "../../platform/objects/idle.ts";
import { forEachSpace, forEachUsedSpace } from "../directory.ts";
import { backUpSpace } from "./backup.ts";
import { destroyLeftover, dueLeftovers } from "./delete.ts";
import { importExportRoutes } from "./import-export/routes.ts";
import { profileRoute } from "./profile.ts";
import { lifecycleRoutes } from "./routes.ts";

const SPACES_AT_ONCE = 4;

const backedUp = new IdleResults<null>("backup");

export const lifecycle: Feature = {
  routes: [...lifecycleRoutes, ...importExportRoutes, profileRoute],
  async scheduled(env) {
    await forEachUsedSpace(env, backedUp, SPACES_AT_ONCE, "backup_failed", async (space) => {
      await backUpSpace(env, space);
    });
    await forEachSpace(await dueLeftovers(env), SPACES_AT_ONCE, "sweep_failed", (space) => destroyLeftover(env, space));
  },
};
