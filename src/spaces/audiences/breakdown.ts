// Runs a report in the Ranges, within an audience and for each value of a property, and adds up their counts.
import { z } from "@hono/zod-openapi";
import type { RequestMemory } from "../../platform/http/request-memory.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges } from "../range/calls.ts";
import { type Breakdown, cellsIn, type Report } from "../range/reports.ts";
import { checkGroupCount } from "../range/tally.ts";
import { audienceSchema } from "./audience.ts";
import { openPlanner, snapshotFor } from "./plan.ts";

/** What one count takes on its way into a reply, with its share of the objects and the JSON round it. */
const REPLY_BYTES_PER_COUNT = 120;

export const breakdownFields = {
  audience: audienceSchema.optional(),
  by: nameSchema.optional().describe("A property. The reply then also has a group for each of its values"),
};
export type BreakdownOptions = z.output<z.ZodObject<typeof breakdownFields>>;

export interface ReportCall {
  env: Env;
  memory?: RequestMemory;
}

/** A reply with these fields, and with `by` the same for each group. */
export function withGroups<Shape extends Record<string, z.ZodType>>(shape: Shape) {
  const value = z.string().nullable().describe("null for the devices that have none");
  const groups = z.array(z.object({ value, ...shape })).optional();
  return z.object({ ...shape, groups: groups.describe("With by: each value that a counted device has, in order") });
}

function addTo(sums: Float64Array, counts: Int32Array): void {
  for (let at = 0; at < counts.length; at++) sums[at] += counts[at];
}

/** Plans the audience. `run` then counts a report in the Ranges, and `toReply` shapes the total and each group. */
export async function openReport(
  { env, memory }: ReportCall,
  space: SpaceInfo,
  { audience, by }: BreakdownOptions,
  events: string[] = [],
) {
  const planner = await openPlanner(env, space, audience ? [audience] : [], events);
  const planned = { within: audience && planner.plan(audience), by: by ? planner.property(by) : undefined };

  async function run<Reply>(report: Report, toReply: (counts: Float64Array) => Reply, overrides?: Breakdown) {
    const snapshot = await snapshotFor(env, space, planner);
    const cells = cellsIn(report);
    const total = new Float64Array(cells);
    const groups = new Map<string | null, Float64Array>();
    // Each Range's counts are added as they come, so that they are not all held at once.
    await callRanges(env, space, snapshot.ranges, async (range) => {
      for (const [value, counts] of await range.report(snapshot, report, { ...planned, ...overrides })) {
        if (!groups.has(value)) groups.set(value, new Float64Array(cells));
        checkGroupCount(groups.size, cells);
        for (const sums of [total, groups.get(value) as Float64Array]) addTo(sums, counts);
      }
    });
    if (!by) return toReply(total);
    await memory?.hold(groups.size * cells * REPLY_BYTES_PER_COUNT);
    const values = [...groups.keys()].filter((value) => value !== null).sort();
    const listed = groups.has(null) ? [...values, null] : values;
    return {
      ...toReply(total),
      groups: listed.map((value) => ({ value, ...toReply(groups.get(value) as Float64Array) })),
    };
  }

  return { planner, within: planned.within, run };
}
