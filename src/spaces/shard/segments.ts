import { MAX_SEGMENT_OFFSETS } from "../../platform/limits/devices.ts";
import { HOUR_MS } from "../../platform/units.ts";
import type { Segment } from "../space/allocator.ts";

const FIRST_STEP = 4;
/** A step is the size of a lease. It is at most this share of what the shard has used, which keeps offsets dense. */
const MAX_STEP_SHARE = 1 / 16;
const DOUBLE_WITHIN_MS = HOUR_MS;
const HALVE_AFTER_MS = 4 * HOUR_MS;

/** The offsets that a shard has leased. It is stored in one transaction with the mappings, so a crash wastes none. */
export interface Supply {
  /** The current segment, then those fetched ahead. */
  segments: Segment[];
  /** How many leases have arrived, and the offsets in them. */
  leases: number;
  received: number;
  used: number;
  /** Offsets that were leased and then given up, because the floor rose past them. */
  abandoned: number;
  floor: number;
  step: number;
  leasedMs: number;
  /** Whether the space has no more to lease. */
  exhausted: boolean;
}

export function emptySupply(): Supply {
  const counts = { leases: 0, received: 0, used: 0, abandoned: 0 };
  return { segments: [], ...counts, floor: 0, step: FIRST_STEP, leasedMs: 0, exhausted: false };
}

export function available({ segments }: Supply): number {
  return segments.reduce((sum, [start, end]) => sum + end - start, 0);
}

/** How many offsets to fetch ahead of need. A shard that has used few fetches none, so a small space has no holes. */
export function nextStep({ step, used, leasedMs }: Supply, nowMs: number): number {
  const lastedMs = nowMs - leasedMs;
  const followed = lastedMs < DOUBLE_WITHIN_MS ? step * 2 : lastedMs > HALVE_AFTER_MS ? step / 2 : step;
  const size = Math.floor(Math.min(Math.max(followed, FIRST_STEP), used * MAX_STEP_SHARE, MAX_SEGMENT_OFFSETS));
  return size < FIRST_STEP ? 0 : size;
}

export function isRunningLow(supply: Supply, nowMs: number): boolean {
  return !supply.exhausted && available(supply) < Math.min(supply.step, nextStep(supply, nowMs)) / 2;
}

export function receive(supply: Supply, [start, end]: Segment, nowMs: number): void {
  if (start >= end) {
    supply.exhausted = true;
    return;
  }
  const last = supply.segments.at(-1);
  if (last?.[1] === start) last[1] = end;
  else supply.segments.push([start, end]);
  supply.leases++;
  supply.received += end - start;
  supply.step = end - start;
  supply.leasedMs = nowMs;
  raiseFloor(supply, supply.floor);
}

export function raiseFloor(supply: Supply, floor: number): void {
  const before = available(supply);
  supply.floor = Math.max(supply.floor, floor);
  supply.segments = supply.segments
    .filter(([, end]) => end > supply.floor)
    .map(([start, end]) => [Math.max(start, supply.floor), end]);
  supply.abandoned += before - available(supply);
}

/** Uses up to `count` consecutive offsets. There must be at least one. */
export function take(supply: Supply, count: number): Segment {
  const [start, end] = supply.segments[0];
  const taken = Math.min(count, end - start);
  if (start + taken === end) supply.segments.shift();
  else supply.segments[0] = [start + taken, end];
  supply.used += taken;
  return [start, start + taken];
}
