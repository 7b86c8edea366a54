import type { Capability } from "../platform/worker.ts";
import { idRoutes } from "./id-routes.ts";
import { spaceRoutes } from "./space-routes.ts";

export const devices: Capability = { routes: [...spaceRoutes, ...idRoutes] };
