import type { Feature } from "../../platform/http/worker.ts";
import { archiveRoutes } from "./archive-routes.ts";
import { batchRoutes } from "./batch-routes.ts";
import { geoRoutes } from "./geo/routes.ts";
import { logRoutes } from "./routes.ts";
import { scrapeSources } from "./scrape.ts";
import { sourceRoutes } from "./source-routes.ts";
import { unreadRoutes } from "./unread-routes.ts";

export const ingest: Feature = {
  routes: [...logRoutes, ...unreadRoutes, ...sourceRoutes, ...batchRoutes, ...archiveRoutes, ...geoRoutes],
  collect: scrapeSources,
};
