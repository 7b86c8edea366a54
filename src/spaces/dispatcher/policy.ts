// When a space may send, and how long its devices rest.
import { Problem } from "../../platform/http/problem.ts";
import { PACER_TICK_MS } from "../../platform/limits/campaigns.ts";
import { DAY_MS, HOUR_MS, SECOND_MS } from "../../platform/units.ts";
import { addDays, startOfDayMs, timeOfDay } from "../calendar.ts";
import type { TimeSpan } from "../range/picks/pick-log.ts";
import type { SendWindows } from "../range/picks/rests.ts";
import type { CampaignStore } from "./campaign-store.ts";
import type { Context } from "./context.ts";
import type { Reservation } from "./reservation-store.ts";
import type { Campaign, Policy, Publisher } from "./schemas.ts";

/** Working out a day's span takes a dozen time zone look-ups, and nearly every call asks about the same day. */
let lastSpan = { day: "", timeZone: "", span: { fromMs: 0, toMs: 0 } };

export function spanOfDay(day: string, timeZone: string): TimeSpan {
  if (day !== lastSpan.day || timeZone !== lastSpan.timeZone) {
    const span = { fromMs: startOfDayMs(day, timeZone), toMs: startOfDayMs(addDays(day, 1), timeZone) };
    lastSpan = { day, timeZone, span };
  }
  return lastSpan.span;
}

export function isQuiet(quietHours: Policy["quietHours"], timeZone: string, timeMs: number): boolean {
  if (!quietHours) return false;
  const { from, to } = quietHours;
  const time = timeOfDay(timeMs, timeZone);
  return from < to ? time >= from && time < to : time >= from || time < to;
}

/** The times of the pacer's ticks in a day, less those in quiet hours. */
export function openTicks(quietHours: Policy["quietHours"], timeZone: string, { fromMs, toMs }: TimeSpan): number[] {
  const ticks = Array.from({ length: (toMs - fromMs) / PACER_TICK_MS }, (_, tick) => fromMs + tick * PACER_TICK_MS);
  return ticks.filter((tickMs) => !isQuiet(quietHours, timeZone, tickMs));
}

const timeOr = (time: string | undefined, otherwiseMs: number) => (time ? Date.parse(time) : otherwiseMs);
const startMsOf = ({ startsAt }: Campaign) => timeOr(startsAt, 0);
export const endMsOf = ({ endsAt }: Campaign) => timeOr(endsAt, Number.POSITIVE_INFINITY);

/** Those of the ticks during which a campaign runs. */
export function ticksOf(campaign: Campaign, ticksMs: number[]): number[] {
  const [startMs, endMs] = [startMsOf(campaign), endMsOf(campaign)];
  return ticksMs.filter((tickMs) => tickMs + PACER_TICK_MS > startMs && tickMs < endMs);
}

/** The different rests that the publishers have. */
export const publisherRests = (publishers: Publisher[]) => [
  ...new Set(publishers.flatMap(({ restSeconds }) => restSeconds || [])),
];

const folded = (advertiser: string) => advertiser.normalize("NFKC").toLowerCase();

export function blocks({ blockedAdvertisers = [] }: Publisher, { advertiser }: Partial<Campaign> = {}): boolean {
  return advertiser !== undefined && blockedAdvertisers.map(folded).includes(folded(advertiser));
}

/** The longest of the policy's rest and the given ones. */
export function restMsOf({ store }: Context, ...seconds: (number | undefined)[]): number {
  return SECOND_MS * Math.max(store.settings.policy.restSeconds, ...seconds.map((each) => each ?? 0));
}

/** By then, all of a day's recipients who were never handed out have been given back, even after a day's outage. */
export function recountUntilMs({ store, space }: Context, day: string): number {
  return spanOfDay(day, space.timeZone).toMs + store.settings.longestRestMs + DAY_MS;
}

/** The windows in which the Ranges must count each device's sends. */
export function sendWindows(context: Context, day: string): SendWindows {
  const { store, space } = context;
  const { policy, gapRaisedUntilMs } = store.settings;
  // Rests that began before the policy's rest was raised end too soon. A cap of one send in that time makes up for it.
  const raised = Date.now() < gapRaisedUntilMs ? [{ sends: 1, windowSeconds: policy.restSeconds }] : [];
  const keptUntilMs = recountUntilMs(context, day) + HOUR_MS;
  const restsSeconds = publisherRests(store.publishersWithRules());
  return { caps: [...policy.caps, ...raised], restsSeconds, day: { ...spanOfDay(day, space.timeZone), keptUntilMs } };
}

/** The campaign that some work began with. It may have been changed or deleted since. */
type CampaignRef = Pick<Campaign, "name" | "id"> | null | undefined;

/** Whether the space descends from a restore that could not know who had opted out. */
export const isHeld = (store: CampaignStore) => Date.now() < store.settings.restoreHoldUntilMs;

/** Why nobody may be reserved or handed out now, or undefined if they may. */
export function findBlocker({ store, space }: Context, known: CampaignRef, publisher?: string | null) {
  const { policy } = store.settings;
  const campaign = known ? store.campaigns.get(known.name) : undefined;
  if (known && (!campaign || campaign.id !== known.id)) {
    const detail = `The campaign ${known.name} was deleted, so this reservation hands nobody out. Make a new one.`;
    return { reason: "deleted", detail } as const;
  }
  if (campaign?.paused) {
    const detail = `The campaign ${campaign.name} is paused. PATCH it with {"paused": false}.`;
    return { reason: "paused", detail } as const;
  }
  if (campaign && Date.now() < startMsOf(campaign)) {
    const detail = `The campaign ${campaign.name} starts at ${campaign.startsAt}.`;
    return { reason: "notStarted", detail } as const;
  }
  if (campaign && Date.now() >= endMsOf(campaign)) {
    const detail = `The campaign ${campaign.name} ended at ${campaign.endsAt}. PATCH its endsAt to go on.`;
    return { reason: "ended", detail } as const;
  }
  if (publisher && store.publishersWithRules().some((each) => each.name === publisher && blocks(each, campaign))) {
    const detail = `The publisher ${publisher} blocks the advertiser ${JSON.stringify(campaign?.advertiser)}.`;
    return { reason: "blocked", detail } as const;
  }
  if (isHeld(store)) {
    const cause = "This space comes from a backup, and does not know who opted out or was messaged after it.";
    const remedy = "Repeat the opt-outs and erasures from your own records, then send DELETE /restore-hold.";
    return { reason: "restore", detail: `${cause} ${remedy}` } as const;
  }
  // Local quiet hours stop no reservation as a whole. They leave devices out of it.
  if (policy.quietHours?.local || !isQuiet(policy.quietHours, space.timeZone, Date.now())) return undefined;
  const detail = `The policy's quiet hours last until ${policy.quietHours?.to} (${space.timeZone}). Try again then.`;
  return { reason: "quietHours", detail } as const;
}

/** Why a reservation may hand nobody out now, or undefined if it may. */
export function findHandOutBlocker(context: Context, { cancelled, campaign, publisher }: Reservation) {
  if (!cancelled) return findBlocker(context, campaign, publisher);
  return { reason: "cancelled", detail: "This reservation was cancelled. Make a new one under another key." } as const;
}

function refuse(blocker: { reason: string; detail: string } | undefined): void {
  if (blocker) throw new Problem(409, blocker.detail, { reason: blocker.reason });
}

export const checkMaySend = (context: Context, campaign: CampaignRef, publisher?: string) =>
  refuse(findBlocker(context, campaign, publisher));
export const checkMayHandOut = (context: Context, reservation: Reservation) =>
  refuse(findHandOutBlocker(context, reservation));
