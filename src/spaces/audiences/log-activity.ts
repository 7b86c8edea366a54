import { isProblem } from "../../platform/http/problem.ts";
import { MAX_BATCH_IDS } from "../../platform/limits/devices.ts";
import { MINUTE_MS } from "../../platform/units.ts";
import { addDays, dayOf, startOfDayMs } from "../calendar.ts";
import { resolveIds } from "../devices/dictionary.ts";
import { openSpace, type SpaceInfo } from "../directory.ts";
import { keptDays, noteShortDays, turnedAway } from "./activity-days.ts";
import { markDays } from "./writes.ts";

/** Every time zone's days start on a quarter of an hour, so one look-up serves all the times within it. */
const QUARTER_MS = 15 * MINUTE_MS;

interface DeviceActivity {
  ids: string[];
  /** `timesMs[i]` belongs to `ids[i]`. */
  timesMs: Float64Array;
}

/** The distinct IDs seen on each kept day, with how often each was seen. A log names one device many times over. */
function groupByDay({ ids, timesMs }: DeviceActivity, timeZone: string): Map<string, Map<string, number>> {
  const kept = keptDays(Date.now(), timeZone);
  const [startMs, endMs] = [kept.from, addDays(kept.to, 1)].map((day) => startOfDayMs(day, timeZone));
  const byDay = new Map<string, Map<string, number>>();
  const byQuarter = new Map<number, Map<string, number>>();
  for (let index = 0; index < ids.length; index++) {
    if (!(timesMs[index] >= startMs && timesMs[index] < endMs)) continue;
    const quarter = Math.floor(timesMs[index] / QUARTER_MS);
    let seen = byQuarter.get(quarter);
    if (!seen) {
      const day = dayOf(timesMs[index], timeZone);
      seen = byDay.get(day) ?? new Map<string, number>();
      byDay.set(day, seen);
      byQuarter.set(quarter, seen);
    }
    seen.set(ids[index], (seen.get(ids[index]) ?? 0) + 1);
  }
  return byDay;
}

/** Whether sending the same logs again would fail in the same way. */
const isPermanent = (error: unknown) => isProblem(error) && error.status !== 429 && error.status !== 503;

/** Returns how many records it marked. */
async function markBatch(env: Env, space: SpaceInfo, byDay: Map<string, Map<string, number>>): Promise<number> {
  const ids = [...byDay.values()].flatMap((seen) => [...seen.keys()]);
  const { offsets, errors } = await resolveIds(env, space, ids);
  if (errors.length > 0) {
    const days = [...byDay].flatMap(([day, seen]) => Array<string>(seen.size).fill(day));
    await noteShortDays(env, space, [...new Set(turnedAway(space, errors).map((index) => days[index]))]);
  }
  if (errors.length === ids.length) return 0;
  let marked = 0;
  let at = 0;
  const days = Array.from(byDay, ([day, seen]) => {
    for (const times of seen.values()) if (offsets[at++] >= 0) marked += times;
    return { day, offsets: offsets.subarray(at - seen.size, at) };
  });
  await markDays(env, space, days);
  return marked;
}

/**
 * Marks each device active on the day of its record, and returns how many records were refused: for a bad ID, a day
 * that is not kept, or a space that is missing or full. It throws only where trying again may help, and that is safe.
 */
export async function markActiveFromLogs(
  env: Env,
  spaceName: string,
  { ids, timesMs }: DeviceActivity,
): Promise<number> {
  let refused = ids.length;
  const space = await openSpace(env, spaceName).catch((error) => {
    if (!isPermanent(error)) throw error;
  });
  if (!space) return refused;
  for (let start = 0; start < ids.length; start += MAX_BATCH_IDS) {
    const end = start + MAX_BATCH_IDS;
    const byDay = groupByDay({ ids: ids.slice(start, end), timesMs: timesMs.subarray(start, end) }, space.timeZone);
    try {
      refused -= await markBatch(env, space, byDay);
    } catch (error) {
      if (!isPermanent(error)) throw error;
      await noteShortDays(env, space, [...byDay.keys()]);
    }
  }
  return refused;
}
