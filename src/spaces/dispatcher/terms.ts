// What the policy, the campaign and the publisher make of a request, before anyone is picked.

import { Problem } from "../../platform/http/problem.ts";
import { SECOND_MS } from "../../platform/units.ts";
import type { Audience } from "../audiences/audience.ts";
import type { Context } from "./context.ts";
import { isQuiet } from "./policy.ts";
import type { Reservation } from "./reservation-store.ts";
import type { ReservationRequest } from "./schemas.ts";

export function existing<Value>(kind: "campaign" | "publisher", name: string, value: Value | undefined): Value {
  if (value) return value;
  throw new Problem(
    404,
    `There is no ${kind} ${JSON.stringify(name)} in this space. Make it with PUT /${kind}s/${name}.`,
  );
}

export function restMsOf({ store }: Context, ...seconds: (number | undefined)[]): number {
  return SECOND_MS * Math.max(store.settings.policy.restSeconds, ...seconds.map((each) => each ?? 0));
}

export function termsOf(context: Context, request: ReservationRequest) {
  const { campaigns, publishers } = context.store;
  const campaign = request.campaign
    ? existing("campaign", request.campaign, campaigns.get(request.campaign))
    : undefined;
  const publisher = request.publisher
    ? existing("publisher", request.publisher, publishers.get(request.publisher))
    : undefined;
  const restMs = restMsOf(context, request.restSeconds, campaign?.restSeconds);
  if (restMs === 0) {
    throw new Problem(
      400,
      "Nothing would stop these people being picked again. Give restSeconds here or in PUT /policy.",
    );
  }
  const named = [request.audience, campaign?.audience, publisher?.audience].filter(Boolean) as Audience[];
  return { campaign, restMs, audience: named.length === 1 ? named[0] : { and: named } };
}

interface Block {
  reason: "restore" | "quietHours" | "paused" | "deleted";
  detail: string;
}

/** A campaign as it was known when work for it began. */
type CampaignRef = Pick<NonNullable<Reservation["campaign"]>, "name" | "id"> | null | undefined;

/** Why nobody may be handed out now, if that is so. It reads the campaign afresh. */
export function blockOn({ store, space }: Context, known: CampaignRef, nowMs: number): Block | undefined {
  const { policy, restoreHoldUntilMs } = store.settings;
  const campaign = known ? store.campaigns.get(known.name) : undefined;
  if (known && (!campaign || campaign.id !== known.id)) {
    const detail = `The campaign ${known.name} was deleted, so this reservation hands nobody out. Make a new one.`;
    return { reason: "deleted", detail };
  }
  if (campaign?.paused) {
    return { reason: "paused", detail: `The campaign ${campaign.name} is paused. PATCH it with {"paused": false}.` };
  }
  if (nowMs < restoreHoldUntilMs) {
    const cause = "This space was restored, and does not know who opted out or was messaged after its backup.";
    const remedy = "Repeat the opt-outs and erasures from your own records, then send DELETE /restore-hold.";
    return { reason: "restore", detail: `${cause} ${remedy}` };
  }
  if (!isQuiet(policy.quietHours, space.timeZone, nowMs)) return undefined;
  const detail = `The policy's quiet hours last until ${policy.quietHours?.to} (${space.timeZone}). Try again then.`;
  return { reason: "quietHours", detail };
}

export function checkUnblocked(context: Context, campaign: CampaignRef): void {
  const block = blockOn(context, campaign, Date.now());
  if (block) throw new Problem(409, block.detail, { reason: block.reason });
}
