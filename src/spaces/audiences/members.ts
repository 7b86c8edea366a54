import type { SpaceInfo } from "../directory.ts";
import { callRange, callRanges } from "../range/calls.ts";
import type { PinnedAudience } from "../range/expression.ts";
import { rangeOf } from "../range/layout.ts";

export async function countMembers(env: Env, space: SpaceInfo, audience: PinnedAudience): Promise<number> {
  const counts = await callRanges(env, space, audience.ranges, (range) => range.count(audience));
  return counts.reduce((sum, count) => sum + count, 0);
}

/** Up to `limit` members from the offset `from` on, and the next member if there is one. */
export async function pageOfMembers(env: Env, space: SpaceInfo, audience: PinnedAudience, from: number, limit: number) {
  const found = new Float64Array(limit + 1);
  let count = 0;
  for (const index of audience.ranges.filter((each) => each >= rangeOf(from))) {
    const own = await callRange(env, space, index, (range) => range.members(audience, from, found.length - count));
    found.set(own, count);
    count += own.length;
    if (count > limit) break;
  }
  return { offsets: found.slice(0, Math.min(count, limit)), next: count > limit ? found[limit] : undefined };
}
