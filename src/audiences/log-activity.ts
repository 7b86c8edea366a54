import { resolveIds } from "../devices/dictionary.ts";
import { MAX_BATCH_IDS } from "../platform/limits/devices.ts";
import { isProblem } from "../platform/problem.ts";
import { MINUTE_MS } from "../platform/units.ts";
import { openSpace, type SpaceInfo } from "../spaces/directory.ts";
import { dayOf } from "../spaces/local-time.ts";
import { changeBitmaps } from "../spaces/range-calls.ts";
import { addDays, startOfDayMs } from "./calendar.ts";
import { keptDays } from "./kept-days.ts";
import { openDays } from "./marking.ts";

/** Every time zone's days start on a quarter of an hour, so one look-up serves all the times within it. */
const QUARTER_MS = 15 * MINUTE_MS;

interface Sightings {
  ids: string[];
  /** `timesMs[i]` belongs to `ids[i]`. */
  timesMs: Float64Array;
}

/** The distinct IDs seen on each kept day, with how often each was seen. A log names one device many times over. */
function groupByDay({ ids, timesMs }: Sightings, timeZone: string): Map<string, Map<string, number>> {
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

/** Returns how many sightings it marked. */
async function markBatch(env: Env, space: SpaceInfo, sightings: Sightings): Promise<number> {
  const byDay = groupByDay(sightings, space.timeZone);
  const ids = [...byDay.values()].flatMap((seen) => [...seen.keys()]);
  const { offsets, errors } = await resolveIds(env, space, ids);
  if (errors.length === ids.length) return 0;
  const bitmapsOf = await openDays(env, space, [...byDay.keys()]);
  let marked = 0;
  let at = 0;
  const changes = Array.from(byDay, ([day, seen]) => {
    for (const times of seen.values()) if (offsets[at++] >= 0) marked += times;
    return { bitmaps: bitmapsOf(day), offsets: offsets.subarray(at - seen.size, at) };
  });
  await changeBitmaps(env, space, changes);
  return marked;
}

/**
 * Marks each device active on the day of its sighting, and returns how many sightings were refused: for a bad ID, a day
 * that is not kept, or a space that is missing or full. It throws only where trying again may help, and that is safe.
 */
export async function markActiveFromLogs(env: Env, spaceName: string, { ids, timesMs }: Sightings): Promise<number> {
  let refused = ids.length;
  try {
    for (let start = 0; start < ids.length; start += MAX_BATCH_IDS) {
      const end = start + MAX_BATCH_IDS;
      const batch = { ids: ids.slice(start, end), timesMs: timesMs.subarray(start, end) };
      refused -= await markBatch(env, await openSpace(env, spaceName), batch);
    }
  } catch (error) {
    if (!isProblem(error) || error.status === 429 || error.status === 503) throw error;
  }
  return refused;
}
