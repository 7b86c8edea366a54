// An `offset` space has no dictionary: an ID is its own offset, and the Ranges say which have been seen.
import type { SpaceInfo } from "../directory.ts";
import { areAssigned, areMarked, markOffsets } from "../range/calls.ts";
import { ASSIGNED, ERASED } from "../range/layout.ts";
import { NONE } from "../shard/entry.ts";
import { callSpace } from "../space/calls.ts";
import { type IdError, parseOffset, REFUSALS } from "./id-format.ts";

export interface Resolution {
  /** `offsets[i]` belongs to `ids[i]`: -1 where the ID is refused or unknown. */
  offsets: Float64Array;
  created: number;
  /** Every refused ID, in order. An ID that is merely unknown is not one. */
  errors: IdError[];
}

export function parseIntegers(space: SpaceInfo, ids: readonly unknown[]): Resolution {
  const errors: IdError[] = [];
  const offsets = new Float64Array(ids.length);
  for (let index = 0; index < ids.length; index++) {
    const offset = parseOffset(ids[index], space.capacity);
    if (typeof offset === "string") errors.push({ index, reason: offset });
    offsets[index] = typeof offset === "string" ? NONE : offset;
  }
  return { offsets, created: 0, errors };
}

export async function lookupIntegers(env: Env, space: SpaceInfo, ids: readonly unknown[]): Promise<Resolution> {
  const parsed = parseIntegers(space, ids);
  const assigned = await areAssigned(env, space, parsed.offsets);
  return { ...parsed, offsets: parsed.offsets.map((offset, index) => (assigned[index] ? offset : NONE)) };
}

interface ResolveOptions {
  /** A dry run gets the new offsets in place of the Ranges, and returns how many of them it had not seen yet. */
  dryRun?(fresh: Float64Array): number;
  /** An import assigns even while the space is paused. */
  imported?: boolean;
}

export async function resolveIntegers(
  env: Env,
  space: SpaceInfo,
  ids: readonly unknown[],
  { dryRun, imported = false }: ResolveOptions = {},
): Promise<Resolution> {
  const { offsets, errors } = parseIntegers(space, ids);
  const assigned = await areAssigned(env, space, offsets);
  const unseen = offsets.map((offset, index) => (assigned[index] ? NONE : offset));
  if (unseen.every((offset) => offset === NONE)) return { offsets, created: 0, errors };
  const [erased, { assign }] = await Promise.all([
    areMarked(env, space, ERASED, unseen),
    imported ? { assign: true } : callSpace(env, space, (stub) => stub.offsetTotals()),
  ]);
  const fresh = new Set<number>();
  for (const [index, offset] of unseen.entries()) {
    if (offset === NONE) continue;
    if (assign && !erased[index]) fresh.add(offset);
    else {
      errors.push({ index, reason: erased[index] ? REFUSALS.erased : REFUSALS.paused });
      offsets[index] = NONE;
    }
  }
  errors.sort((a, b) => a.index - b.index);
  if (dryRun) return { offsets, created: dryRun(Float64Array.from(fresh)), errors };
  await markOffsets(env, space, ASSIGNED, Float64Array.from(fresh));
  return { offsets, created: fresh.size, errors };
}
