import type { Feature } from "../../platform/http/worker.ts";
import { browserRoutes } from "./browser-routes.ts";
import { settingsRoutes } from "./settings-routes.ts";
import { subscriptionRoutes } from "./subscription-routes.ts";

export const push: Feature = { routes: [...settingsRoutes, ...subscriptionRoutes, ...browserRoutes] };
