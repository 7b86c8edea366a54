import type { Feature } from "../../platform/http/worker.ts";
import { campaignRoutes } from "./campaign-routes.ts";
import { kpiRoute } from "./kpi-routes.ts";
import { optOutRoutes } from "./opt-out-routes.ts";
import { policyRoutes } from "./policy-routes.ts";
import { publisherRoutes } from "./publisher-routes.ts";
import { reservationRoutes } from "./reservation-routes.ts";
import { collectKpis } from "./scrape.ts";

export const campaigns: Feature = {
  routes: [...reservationRoutes, ...optOutRoutes, ...policyRoutes, ...campaignRoutes, ...publisherRoutes, kpiRoute],
  collect: collectKpis,
};
