import type { Feature } from "../../platform/http/worker.ts";
import { idRoutes } from "./id-routes.ts";
import { spaceRoutes } from "./space-routes.ts";

export const devices: Feature = { routes: [...spaceRoutes, ...idRoutes] };
