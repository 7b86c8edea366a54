import type { Feature } from "../../platform/http/worker.ts";
import { logFailure } from "../../platform/log.ts";
import { fanOut } from "../../platform/objects/call.ts";
import { addDays } from "../calendar.ts";
import { listSpaces } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { keptDays } from "./activity-days.ts";
import { activityRoutes } from "./activity-routes.ts";
import { memberRoutes } from "./member-routes.ts";
import { collectActivity } from "./scrape.ts";
import { setRoutes } from "./set-routes.ts";

const SPACES_AT_ONCE = 8;

async function sweepSpaces(env: Env): Promise<void> {
  await fanOut(await listSpaces(env), SPACES_AT_ONCE, async (space) => {
    // A day is dropped one day after it expires, because a query that was planned before midnight may still read it.
    const oldestDay = addDays(keptDays(Date.now(), space.timeZone).from, -1);
    await callSpace(env, space, (stub) => stub.sweepRanges(oldestDay)).catch((error) =>
      logFailure("sweep_failed", error, { space: space.name }),
    );
  });
}

export const audiences: Feature = {
  routes: [...activityRoutes, ...setRoutes, ...memberRoutes],
  collect: collectActivity,
  scheduled: sweepSpaces,
};
