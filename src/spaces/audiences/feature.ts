import type { Feature } from "../../platform/http/worker.ts";
import { addDays } from "../calendar.ts";
import { forEachSpace, listSpaces } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { keptDays } from "./activity-days.ts";
import { activityRoutes } from "./activity-routes.ts";
import { memberRoutes } from "./member-routes.ts";
import { propertyRoutes } from "./property-routes.ts";
import { collectActivity } from "./scrape.ts";
import { setRoutes } from "./set-routes.ts";

const SPACES_AT_ONCE = 8;

async function sweepSpaces(env: Env): Promise<void> {
  await forEachSpace(await listSpaces(env), SPACES_AT_ONCE, "sweep_failed", (space) => {
    // A day is dropped one day after it expires, because a query that was planned before midnight may still read it.
    const oldestDay = addDays(keptDays(Date.now(), space.timeZone).from, -1);
    return callSpace(env, space, (stub) => stub.sweepRanges(oldestDay));
  });
}

export const audiences: Feature = {
  routes: [...activityRoutes, ...propertyRoutes, ...setRoutes, ...memberRoutes],
  collect: collectActivity,
  scheduled: sweepSpaces,
};
