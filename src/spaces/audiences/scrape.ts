import type { Access } from "../../platform/auth/access.ts";
import { type Exposition, gauge } from "../../platform/http/exposition.ts";
import { dayOf } from "../calendar.ts";
import { type SpaceInfo, scrapeSpaces } from "../directory.ts";
import { CAPACITY_USED, readFullness, STORAGE_USED } from "./fullness.ts";
import { activityReport } from "./reports.ts";

const ACTIVE = gauge("active_devices", "Devices active today, in the space's time zone.");
const NEW = gauge("new_devices", "Devices first seen today, in the space's time zone.");
const SHORT = gauge("activity_short", "Whether the space has turned away devices that were active today.");
const UP = gauge("activity_up", "Whether today's devices could be counted in time.");

/** A space that cannot be counted whole and in time has no counts in the scrape, rather than low ones. */
export async function collectActivity(exposition: Exposition, env: Env, access: Access): Promise<void> {
  const countToday = async (space: SpaceInfo) => {
    const today = dayOf(Date.now(), space.timeZone);
    return (await activityReport(env, space, { from: today, to: today, step: "day", rolling: 1 }))[0];
  };
  const measure = (space: SpaceInfo) => readFullness(env, space);
  await Promise.all([
    scrapeSpaces(env, access, "activity_scrape_failed", countToday, (labels, point) => {
      exposition.add(UP, labels, point ? 1 : 0);
      if (!point) return;
      exposition.add(ACTIVE, labels, point.active);
      exposition.add(NEW, labels, point.new);
      exposition.add(SHORT, labels, point.short ? 1 : 0);
    }),
    scrapeSpaces(env, access, "activity_scrape_failed", measure, (labels, fullness) => {
      if (!fullness) return;
      exposition.add(CAPACITY_USED, labels, fullness.capacity);
      for (const [object, share] of Object.entries(fullness.storage)) {
        exposition.add(STORAGE_USED, { ...labels, object }, share);
      }
    }),
  ]);
}
