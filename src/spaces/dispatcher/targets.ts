// Turns the rules of campaigns, publishers and local quiet hours into the devices that they keep from an audience.
import { isProblem, Problem } from "../../platform/http/problem.ts";
import type { Expression, PlannedAudience, ReadSnapshot } from "../range/expression.ts";
import { holdoutBitmap, receivedBitmap } from "../range/layout.ts";
import type { Target } from "../range/picks/eligibility.ts";
import type { Context } from "./context.ts";
import { orThrow, planAudiences } from "./eligibility.ts";
import { blocks, publisherRests } from "./policy.ts";
import type { Reservation } from "./reservation-store.ts";
import type { Campaign, Publisher } from "./schemas.ts";
import { quietAudience } from "./zones.ts";

/** What targets that are made at one time have in common. */
export interface Rules {
  snapshot?: ReadSnapshot;
  /** The publishers whose rules bind their subscribers, whoever sends to them. */
  publishers: { publisher: Publisher; subscribers: Expression | Problem }[];
  quiet?: Expression;
  rests: NonNullable<Target["rests"]>;
}

/** It calls no object if no rule applies. Quiet hours are those of any time from now until `untilMs`. */
async function plan(context: Context, publishers: Publisher[], untilMs: number): Promise<Rules> {
  const quiet = await quietAudience(context, untilMs);
  const owners = [...publishers, ...(quiet ? [{ audience: quiet }] : [])];
  if (owners.length === 0) return { publishers: [], rests: [] };
  const { snapshot, expressions } = await planAudiences(context, owners);
  const planned = publishers.map((publisher, at) => ({ publisher, subscribers: expressions[at] }));
  const rests = publisherRests(publishers).map((seconds) => {
    const own = planned.filter(({ publisher }) => publisher.restSeconds === seconds);
    return {
      seconds,
      subscribers: { or: own.flatMap(({ subscribers }) => (isProblem(subscribers) ? [] : subscribers)) },
    };
  });
  return { snapshot, publishers: planned, rests, quiet: quiet && orThrow(expressions[publishers.length]) };
}

/** The rules for picking for these campaigns. A reservation that names a publisher is bound by no other's. */
export function planRules(
  context: Context,
  campaigns: Campaign[],
  { named = false, untilMs = 0 } = {},
): Promise<Rules> {
  const binds = (publisher: Publisher) => publisher.restSeconds || campaigns.some((each) => blocks(publisher, each));
  return plan(context, named ? [] : context.store.publishersWithRules().filter(binds), untilMs);
}

/** A publisher's subscribers. Nobody is picked without knowing them, since that could break its rule. */
function subscribersOf({ publisher, subscribers }: Rules["publishers"][number]): Expression {
  if (!isProblem(subscribers)) return subscribers;
  const cause = `The publisher ${publisher.name} has rules for its subscribers, but its audience cannot be read.`;
  throw new Problem(422, `${cause} Correct or delete the publisher. ${subscribers.message}`);
}

/** Throws if a rule cannot be applied. `publisher` is the one that a reservation names. */
export function targetOf(rules: Rules, expression: Expression, campaign?: Campaign, publisher?: Publisher): Target {
  // `rules.rests` leaves out subscribers that cannot be read, so this is called only to throw for those.
  for (const each of rules.publishers) if (each.publisher.restSeconds) subscribersOf(each);
  const blocked = rules.publishers.filter((each) => blocks(each.publisher, campaign)).map(subscribersOf);
  const excluded: Target["excluded"] = {};
  if (campaign?.holdout) excluded.heldOut = holdoutBitmap(campaign.name, campaign.holdout);
  if (campaign?.maxPerDevice) excluded.maxedOut = receivedBitmap(campaign.name, campaign.maxPerDevice);
  if (blocked.length > 0) excluded.blocked = { or: blocked };
  if (rules.quiet) excluded.quiet = rules.quiet;
  const rests = publisher?.restSeconds ? [{ seconds: publisher.restSeconds, subscribers: expression }] : rules.rests;
  return { expression, excluded, rests };
}

/** As `targetOf`, for one of many campaigns, of which the others go on if this one has a problem. */
export function targetOrProblem(rules: Rules, expression: Expression | Problem, campaign: Campaign): Target | Problem {
  try {
    return isProblem(expression) ? expression : targetOf(rules, expression, campaign);
  } catch (error) {
    if (isProblem(error)) return error;
    throw error;
  }
}

/** Those who may not be handed out until `untilMs`, though they were eligible at the pick. */
export async function planWithheld(
  context: Context,
  reservation: Reservation,
  untilMs: number,
): Promise<PlannedAudience | undefined> {
  const { store } = context;
  const blocking = store.publishersWithRules().filter(({ blockedAdvertisers }) => blockedAdvertisers?.length);
  const mayBeBlocked = blocking.length > 0 && reservation.publisher === null && reservation.campaign;
  const campaign = mayBeBlocked ? store.campaigns.get(mayBeBlocked.name) : undefined;
  const { snapshot, publishers, quiet } = await plan(
    context,
    blocking.filter((each) => blocks(each, campaign)),
    untilMs,
  );
  return snapshot && { ...snapshot, expression: { or: [...publishers.map(subscribersOf), ...(quiet ? [quiet] : [])] } };
}
