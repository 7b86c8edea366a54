import type { Feature } from "../../platform/http/worker.ts";
import { GENERATION_HELD_MS } from "../../platform/limits/audiences.ts";
import { IdleResults } from "../../platform/objects/idle.ts";
import { addDays, startOfDayMs } from "../calendar.ts";
import { forEachUsedSpace } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { keptDays } from "./activity-days.ts";
import { activityRoutes } from "./activity-routes.ts";
import { memberRoutes } from "./member-routes.ts";
import { propertyRoutes } from "./property-routes.ts";
import { collectActivity } from "./scrape.ts";
import { setRoutes } from "./set-routes.ts";

const SPACES_AT_ONCE = 8;

const swept = new IdleResults<null>("sweep");

async function sweepSpaces(env: Env): Promise<void> {
  await forEachUsedSpace(env, swept, SPACES_AT_ONCE, "sweep_failed", async (space, idleSinceMs = 0) => {
    const nowMs = Date.now();
    const { from, today } = keptDays(nowMs, space.timeZone);
    // A day is dropped one day after it expires, because a query that was planned before midnight may still read it.
    await callSpace(env, space, (stub) => stub.sweepRanges(addDays(from, -1)));
    // An idle space has more to drop when what it last replaced is no longer held, and then once a day.
    const releasedMs = idleSinceMs + GENERATION_HELD_MS;
    return releasedMs > nowMs ? releasedMs : startOfDayMs(addDays(today, 1), space.timeZone);
  });
}

export const audiences: Feature = {
  routes: [...activityRoutes, ...propertyRoutes, ...setRoutes, ...memberRoutes],
  collect: collectActivity,
  scheduled: sweepSpaces,
};
