import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import type { Audience } from "../audiences/audience.ts";
import { openPlanner } from "../audiences/plan.ts";
import { openSpace, readSpace, type SpaceInfo, spaceParams } from "../directory.ts";
import { callDispatcher, type DispatcherStub } from "../dispatcher/calls.ts";

export const READERS = ["campaigns", "read"] as const;
export const SENDERS = ["campaigns"] as const;

export const inSpace = (path: string) => ({ path: `/v1/spaces/{space}/${path}`, params: spaceParams });
export const named = (path: string) => ({ ...inSpace(`${path}/{name}`), params: { ...spaceParams, name: nameSchema } });

export const skippedSchema = z.object({
  optedOut: z.int(),
  suppressed: z.int(),
  capped: z.int(),
  resting: z.int(),
  heldOut: z.int().optional().describe("Only with a holdout"),
  blocked: z.int().optional().describe("Only if a publisher blocks the advertiser"),
  maxedOut: z.int().optional().describe("Only with maxPerDevice"),
  quiet: z.int().optional().describe("Only during some zone's local quiet hours"),
});
export const outcomeCountsSchema = z
  .object({ reserved: z.int(), sent: z.int(), failed: z.int(), invalid: z.int(), clicked: z.int() })
  .describe("Those who clicked are among the sent");

/** Calls the Dispatcher of the space that a route's path names. A write that adds to the space passes `openSpace`. */
export async function askDispatcher<Reply>(
  { env, params }: { env: Env; params: { space: string } },
  call: (stub: DispatcherStub, space: SpaceInfo) => Promise<Reply>,
  findSpace = readSpace,
): Promise<Reply> {
  const space = await findSpace(env, params.space);
  return callDispatcher(env, space, (stub) => call(stub, space));
}

/**
 * Opens the space, and refuses a body that names another campaign or publisher, or an audience that cannot be read.
 * The audience may name the campaign or the publisher itself, even before it exists.
 */
export async function openForSaving(
  env: Env,
  kind: "campaign" | "publisher",
  params: { space: string; name: string },
  { name = params.name, audience }: { name?: string | undefined; audience?: Audience | undefined },
) {
  if (name !== params.name) {
    const names = `The body's name is ${JSON.stringify(name)} and the path's is "${params.name}".`;
    throw new Problem(400, `${names} A name cannot be changed: leave it out of the body.`);
  }
  const space = await openSpace(env, params.space);
  if (!audience) return space;
  const planner = await openPlanner(env, space, [audience]);
  if (kind === "campaign") planner.holdouts.set(name, 0);
  else planner.publishers.add(name);
  planner.plan(audience);
  return space;
}
