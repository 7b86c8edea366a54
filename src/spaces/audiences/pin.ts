import { flushAssigned } from "../devices/dictionary.ts";
import type { SpaceInfo } from "../directory.ts";
import { listRanges } from "../range/calls.ts";
import type { PinnedAudience } from "../range/expression.ts";
import { callSpace } from "../space/calls.ts";
import type { CatalogueView } from "../space/catalogue.ts";
import { type Audience, termsOf } from "./audience.ts";
import { keptDays } from "./kept-days.ts";
import { Planner } from "./plan.ts";
import { shortField } from "./short-days.ts";

/** A planner for the catalogue as it stands. Throws 404 for a set or event that does not exist. */
export async function openPlanner(env: Env, space: SpaceInfo, sets: string[], events: string[]): Promise<Planner> {
  const view = await callSpace(env, space, async (stub) => await stub.viewCatalogue(sets, events));
  return new Planner(view as CatalogueView, keptDays(Date.now(), space.timeZone));
}

/**
 * Checks an audience against the space, and fixes the generations that it reads and the Ranges to ask (`ranges`).
 * To pin several audiences together, join them with `and`.
 */
export async function pinAudience(
  env: Env,
  space: SpaceInfo,
  audience: Audience,
): Promise<PinnedAudience & { short?: true }> {
  const terms = termsOf(audience);
  const sets = terms.flatMap((term) => term.set ?? []);
  const events = terms.flatMap((term) => term.active?.event ?? []);
  const planner = await openPlanner(env, space, sets, events);
  const spans = terms.flatMap((term) => term.active ?? term.new ?? []);
  const pinned = {
    ...planner.view.pin,
    ...shortField(planner.view.shortDays, spans),
    expression: planner.plan(audience),
  };
  if (!planner.readsAssigned) return pinned;
  // The newest offsets may be the first in their Range.
  await flushAssigned(env, space);
  return { ...pinned, ranges: await listRanges(env, space) };
}
