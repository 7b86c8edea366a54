import type { Access } from "../platform/access.ts";
import { fanOut } from "../platform/call.ts";
import { type Exposition, gauge } from "../platform/exposition.ts";
import { logFailure } from "../platform/log.ts";
import { SECOND_MS } from "../platform/units.ts";
import { listSpaces, type SpaceInfo } from "../spaces/directory.ts";
import { dayOf } from "./calendar.ts";
import { activityReport } from "./reports.ts";
import { FULLNESS, type Fullness, readFullness } from "./storage-gauge.ts";

const SPACES_AT_ONCE = 16;
/** Prometheus gives a whole scrape ten seconds unless told otherwise. */
const DEADLINE_MS = 5 * SECOND_MS;

const ACTIVE = gauge("active_devices", "Devices active today, in the space's time zone.");
const NEW = gauge("new_devices", "Devices first seen today, in the space's time zone.");
const UP = gauge("activity_up", "Whether today's devices could be counted in time.");

/** A space that cannot be counted whole and in time has no counts in the scrape, rather than low ones. */
export async function collectActivity(exposition: Exposition, env: Env, access: Access): Promise<void> {
  const visible = (await listSpaces(env)).filter(({ name }) => access.seesSpace(name));
  const counted = new Map<SpaceInfo, { active: number; new: number }>();
  const fullness = new Map<SpaceInfo, Fullness>();
  const count = async (space: SpaceInfo) => {
    const today = dayOf(Date.now(), space.timeZone);
    const [point] = await activityReport(env, space, { from: today, to: today, step: "day", rolling: 1 });
    counted.set(space, point);
    fullness.set(space, await readFullness(env, space));
  };
  const counting = fanOut(visible, SPACES_AT_ONCE, (space) =>
    count(space).catch((error) => logFailure("activity_scrape_failed", error, { space: space.name })),
  );
  const { promise: late, resolve } = Promise.withResolvers();
  const timer = setTimeout(resolve, DEADLINE_MS);
  await Promise.race([counting, late]);
  clearTimeout(timer);
  for (const space of visible) {
    const [labels, point] = [{ space: space.name }, counted.get(space)];
    exposition.add(UP, labels, point ? 1 : 0);
    if (!point) continue;
    exposition.add(ACTIVE, labels, point.active);
    exposition.add(NEW, labels, point.new);
    for (const [object, share] of Object.entries(fullness.get(space) ?? {}))
      exposition.add(FULLNESS, { ...labels, object }, share);
  }
}
