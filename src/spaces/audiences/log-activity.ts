import { isProblem } from "../../platform/http/problem.ts";
import { MAX_BATCH_IDS } from "../../platform/limits/devices.ts";
import { dayNumber, dayWithNumber } from "../calendar.ts";
import { resolveIds } from "../devices/dictionary.ts";
import { openSpace, type SpaceInfo } from "../directory.ts";
import { NONE } from "../shard/entry.ts";
import type { PropertyValues } from "../space/catalogue.ts";
import { DayFinder, keptDays, noteShortDays, turnedAway } from "./activity-days.ts";
import { writeProperties } from "./properties.ts";
import { markDays } from "./writes.ts";

/** Records, with a list for each field. */
interface DeviceActivity {
  ids: string[];
  timesMs: Float64Array;
  properties: (PropertyValues & { indexes: Int32Array })[];
}

/** A log names one device many times over, so each is resolved and marked once for each of its days. */
interface Visits {
  /** For each kept day, as `dayNumber` gives it, the IDs seen on it with their places among all the days' IDs. */
  byDay: Map<number, Map<string, number>>;
  ids: string[];
  /** For each record, its day, and its ID's place in `ids` or -1 if the day is not kept. */
  days: Int32Array;
  places: Int32Array;
}

function groupByDay({ ids, timesMs }: DeviceActivity, timeZone: string): Visits {
  const kept = keptDays(Date.now(), timeZone);
  const [firstDay, lastDay] = [kept.from, kept.to].map(dayNumber);
  const finder = new DayFinder(kept, timeZone);
  const [days, places] = [new Int32Array(ids.length), new Int32Array(ids.length).fill(-1)];
  const visits: Visits = { byDay: new Map(), ids: [], days, places };
  for (let index = 0; index < ids.length; index++) {
    const day = finder.dayAt(timesMs[index]);
    if (!(day >= firstDay && day <= lastDay)) continue;
    const seen = visits.byDay.get(day) ?? new Map<string, number>();
    if (seen.size === 0) visits.byDay.set(day, seen);
    let place = seen.get(ids[index]);
    if (place === undefined) {
      place = visits.ids.push(ids[index]) - 1;
      seen.set(ids[index], place);
    }
    days[index] = day;
    places[index] = place;
  }
  return visits;
}

/** Whether sending the same logs again would fail in the same way. */
const isPermanent = (error: unknown) => isProblem(error) && error.status !== 429 && error.status !== 503;

/** Returns for how many records it did all that they asked for. */
async function markBatch(env: Env, space: SpaceInfo, { timesMs, properties }: DeviceActivity, visits: Visits) {
  const { byDay, ids, days, places } = visits;
  const { offsets, errors } = await resolveIds(env, space, ids);
  const missed = new Set(turnedAway(space, errors));
  if (missed.size > 0) {
    const shortDays = new Set(days.filter((_, record) => missed.has(places[record])));
    await noteShortDays(env, space, Array.from(shortDays, dayWithNumber));
  }
  if (errors.length === ids.length) return 0;
  const marks = Array.from(byDay, ([day, seen]) => ({
    day: dayWithNumber(day),
    offsets: new Float64Array(Array.from(seen.values(), (place) => offsets[place])),
  }));
  await markDays(env, space, marks);
  const byRecord = new Float64Array(places.length);
  let marked = 0;
  for (let record = 0; record < places.length; record++) {
    byRecord[record] = places[record] < 0 ? NONE : offsets[places[record]];
    if (byRecord[record] !== NONE) marked++;
  }
  const isWhole = await writeProperties(env, space, byRecord, properties, { timed: { days, timesMs }, lenient: true });
  return isWhole ? marked : 0;
}

/**
 * Marks each device active on the day of its record, and returns how many records were refused: for a bad ID, a day
 * that is not kept, or a space that is missing, full or without room for a property. It throws only where trying again
 * may help, and that is safe.
 */
export async function markActiveFromLogs(
  env: Env,
  spaceName: string,
  { ids, timesMs, properties }: DeviceActivity,
): Promise<number> {
  let refused = ids.length;
  const space = await openSpace(env, spaceName).catch((error) => {
    if (!isPermanent(error)) throw error;
  });
  if (!space) return refused;
  for (let start = 0; start < ids.length; start += MAX_BATCH_IDS) {
    const end = start + MAX_BATCH_IDS;
    const batch = {
      ids: ids.slice(start, end),
      timesMs: timesMs.subarray(start, end),
      properties: properties.map((column) => ({ ...column, indexes: column.indexes.subarray(start, end) })),
    };
    const visits = groupByDay(batch, space.timeZone);
    try {
      refused -= await markBatch(env, space, batch, visits);
    } catch (error) {
      if (!isPermanent(error)) throw error;
      await noteShortDays(env, space, Array.from(visits.byDay.keys(), dayWithNumber));
    }
  }
  return refused;
}
