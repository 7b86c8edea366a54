import type { Access } from "../../platform/auth/access.ts";
import { type Exposition, gauge } from "../../platform/http/exposition.ts";
import { MAX_RANGE_BYTES } from "../../platform/limits/audiences.ts";
import { MAX_SHARD_BYTES } from "../../platform/limits/devices.ts";
import { IDLE_RESULT_AGE_MS } from "../../platform/limits/platform.ts";
import { IdleResults, type Reading } from "../../platform/objects/idle.ts";
import { DAY_MS } from "../../platform/units.ts";
import { addDays, dayOf } from "../calendar.ts";
import { type SpaceInfo, scrapeSpaces } from "../directory.ts";
import { callRanges, listRanges } from "../range/calls.ts";
import { callEveryShard } from "../shard/calls.ts";
import { callSpace } from "../space/calls.ts";
import { activityReport } from "./reports.ts";

const ACTIVE = gauge("active_devices", "Devices active today, in the space's time zone.");
const NEW = gauge("new_devices", "Devices first seen today, in the space's time zone.");
const SHORT = gauge("activity_short", "Whether the space has turned away devices that were active today.");
const UP = gauge("activity_up", "Whether today's devices could be counted in time.");

const STORAGE_USED = gauge(
  "space_storage_used_ratio",
  "The size of the space's fullest shard or range, as a share of the size at which it refuses to grow.",
);

const CAPACITY_USED = gauge(
  "space_capacity_used_ratio",
  "The offsets that the space has given out, as a share of its capacity.",
);

async function highWaterOf(env: Env, space: SpaceInfo, ranges: number[]): Promise<number> {
  if (space.idFormat !== "offset") return (await callSpace(env, space, (stub) => stub.offsetTotals())).highWater;
  // The IDs of an `offset` space are their own offsets, so only the last Range knows the highest.
  const [last] = await callRanges(env, space, ranges.slice(-1), (stub) => stub.countOffsets());
  return last?.highWater ?? 0;
}

/** How near the space is to its limits, each as a share. A sleeping Shard loads nothing for it. */
async function readFullness(env: Env, space: SpaceInfo) {
  const ranges = await listRanges(env, space);
  const [shardBytes, rangeBytes, highWater] = await Promise.all([
    callEveryShard(env, space, (stub) => stub.databaseBytes()),
    callRanges(env, space, ranges, (stub) => stub.databaseBytes()),
    highWaterOf(env, space, ranges),
  ]);
  return {
    storage: {
      shard: Math.max(0, ...shardBytes) / MAX_SHARD_BYTES,
      range: Math.max(0, ...rangeBytes) / MAX_RANGE_BYTES,
    },
    capacity: highWater / space.capacity,
  };
}

type Counts = Record<string, { active: number; new: number; short: boolean }>;

const idleCounts = new IdleResults<Counts>("activity");
const idleFullness = new IdleResults<Awaited<ReturnType<typeof readFullness>>>("fullness");

/** By day. An idle space's next days are counted too, so that midnight does not wake every space at once. */
async function countDays(env: Env, space: SpaceInfo, isIdle: boolean): Promise<Reading<Counts>> {
  const from = dayOf(Date.now(), space.timeZone);
  const to = addDays(from, isIdle ? IDLE_RESULT_AGE_MS / DAY_MS + 1 : 0);
  const { points } = await activityReport({ env }, space, { from, to, step: "day", rolling: 1 });
  const days = points.map((point) => [
    point.from,
    { active: point.active, new: point.new, short: Boolean(point.short) },
  ]);
  return { result: Object.fromEntries(days) };
}

/** A space that cannot be counted whole and in time has no counts in the scrape, rather than low ones. */
export async function collectActivity(exposition: Exposition, env: Env, access: Access): Promise<void> {
  const count = (space: SpaceInfo, idleSinceMs?: number) => countDays(env, space, idleSinceMs !== undefined);
  const measure = async (space: SpaceInfo) => ({ result: await readFullness(env, space) });
  await Promise.all([
    scrapeSpaces(env, access, idleCounts, "activity_scrape_failed", count, ({ name: space, timeZone }, days) => {
      const today = days?.[dayOf(Date.now(), timeZone)];
      exposition.add(UP, { space }, today ? 1 : 0);
      if (!today) return;
      exposition.add(ACTIVE, { space }, today.active);
      exposition.add(NEW, { space }, today.new);
      exposition.add(SHORT, { space }, Number(today.short));
    }),
    scrapeSpaces(env, access, idleFullness, "activity_scrape_failed", measure, ({ name: space }, fullness) => {
      if (!fullness) return;
      exposition.add(CAPACITY_USED, { space }, fullness.capacity);
      for (const [object, share] of Object.entries(fullness.storage)) {
        exposition.add(STORAGE_USED, { space, object }, share);
      }
    }),
  ]);
}
