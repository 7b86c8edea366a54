import type { Feature } from "../../platform/http/worker.ts";
import { forEachSpace, listSpaces } from "../directory.ts";
import { backUpSpace } from "./backup.ts";
import { destroyLeftover, dueLeftovers } from "./delete.ts";
import { importExportRoutes } from "./import-export/routes.ts";
import { lifecycleRoutes } from "./routes.ts";

const SPACES_AT_ONCE = 4;

export const lifecycle: Feature = {
  routes: [...lifecycleRoutes, ...importExportRoutes],
  async scheduled(env) {
    await forEachSpace(await listSpaces(env, 0), SPACES_AT_ONCE, "backup_failed", (space) => backUpSpace(env, space));
    await forEachSpace(await dueLeftovers(env), SPACES_AT_ONCE, "sweep_failed", (space) => destroyLeftover(env, space));
  },
};
