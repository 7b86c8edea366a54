import type { Feature } from "../../platform/http/worker.ts";
import { auditRoute } from "./audit.ts";
import { idRoutes } from "./id-routes.ts";
import { migrationRoutes } from "./import-export/routes.ts";
import { spaceRoutes } from "./space-routes.ts";

export const devices: Feature = {
  // `/ids/{id}` goes last, since it also matches `/ids/audit` and `/ids/export`.
  routes: [...spaceRoutes, ...migrationRoutes, auditRoute, ...idRoutes],
};
