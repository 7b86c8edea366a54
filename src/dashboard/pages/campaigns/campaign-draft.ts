// A campaign as its form holds it, and back.
import type { Input, Reply } from "../../../client/index.ts";
import { audienceOf, draftOf } from "../../audiences/draft.ts";
import { readJson } from "../../forms/typed.ts";
import { fromField, inField } from "../../forms/values.ts";
import { fromLocal, toLocal } from "../../time.ts";
import { moneyField, parseMoney } from "./money.ts";

export type Campaign = Reply<"GET /v1/spaces/{space}/campaigns/{name}">;
type Body = Input<"PUT /v1/spaces/{space}/campaigns/{name}">["body"];
type Message = Campaign["messages"][number];

export const HOUR_SECONDS = 3600;
export const PERCENT = 0.01;
const NO_NOTIFICATION = { title: "", body: "", url: "", icon: "" };
export type Notification = typeof NO_NOTIFICATION;

export interface MessageDraft extends Notification {
  id: string;
  weight: string;
  /** Content that is not a notification, which only a sender of your own can use. */
  json?: string;
  /** The content as it is stored, until it is edited. */
  stored?: Pick<Message, "content">;
}

function isNotification(content: unknown): content is Partial<Notification> {
  const fits = ([field, value]: [string, unknown]) =>
    Object.hasOwn(NO_NOTIFICATION, field) && typeof value === "string";
  return content?.constructor === Object && Object.entries(content).every(fits);
}

export function messageDraft({ id, weight, content }: Message): MessageDraft {
  const shown = content === undefined || isNotification(content) ? content : { json: JSON.stringify(content, null, 2) };
  return { id, weight: String(weight), ...NO_NOTIFICATION, ...shown, stored: { content } };
}

function contentOf({ id, title, body, url, icon, json, stored }: MessageDraft): unknown {
  if (stored) return stored.content;
  if (json !== undefined) return json.trim() ? readJson(`The content of the message ${id}`, json) : undefined;
  if (!(title || body || url || icon)) return undefined;
  return { title, body, ...(url && { url: url.trim() }), ...(icon && { icon: icon.trim() }) };
}

export function campaignDraft(campaign: Partial<Campaign>, timeZone: string) {
  const { pricing, webhook, startsAt, endsAt, messages = [{ id: "a", weight: 1 }] } = campaign;
  return {
    name: campaign.name ?? "",
    advertiser: campaign.advertiser ?? "",
    audience: draftOf(campaign.audience ?? { all: true }),
    dailyBudget: moneyField(campaign.dailyBudget),
    totalBudget: moneyField(campaign.totalBudget),
    per: pricing?.per ?? "send",
    price: moneyField(pricing?.amount),
    clickRate: inField(pricing?.clickRate, PERCENT),
    delivery: (webhook ? "webhook" : (campaign.delivery ?? "manual")) as "webpush" | "webhook" | "manual",
    webhookUrl: webhook?.url ?? "",
    batchSize: inField(webhook?.batchSize),
    startsAt: startsAt ? toLocal(Date.parse(startsAt), timeZone) : "",
    endsAt: endsAt ? toLocal(Date.parse(endsAt), timeZone) : "",
    restHours: inField(campaign.restSeconds, HOUR_SECONDS),
    maxPerDevice: inField(campaign.maxPerDevice),
    holdout: inField(campaign.holdout, PERCENT),
    messages: messages.map(messageDraft),
    paused: campaign.paused ?? true,
  };
}
export type CampaignDraft = ReturnType<typeof campaignDraft>;

function timeOf(wallClock: string, timeZone: string): string | null {
  if (!wallClock) return null;
  const timeMs = fromLocal(wallClock, timeZone);
  if (toLocal(timeMs, timeZone) === wallClock) return new Date(timeMs).toISOString();
  throw new Error(`The clocks in ${timeZone} skip ${wallClock.replace("T", " ")}. Choose another time.`);
}

/** An option that is empty is null, which removes it. Throws if a field cannot be read. */
export function campaignBody(draft: CampaignDraft, timeZone: string): Body {
  const { per, delivery, totalBudget } = draft;
  const clickRate = (per === "click" && fromField(draft.clickRate, PERCENT, 12)) || undefined;
  return {
    audience: audienceOf(draft.audience),
    dailyBudget: parseMoney(draft.dailyBudget, "Daily budget"),
    totalBudget: totalBudget.trim() ? parseMoney(totalBudget, "Total budget") : null,
    pricing: { per, amount: parseMoney(draft.price, "Price"), clickRate },
    advertiser: draft.advertiser.trim() || null,
    delivery: delivery === "webpush" ? delivery : null,
    webhook:
      delivery === "webhook"
        ? { url: draft.webhookUrl.trim(), batchSize: fromField(draft.batchSize) ?? undefined }
        : null,
    startsAt: timeOf(draft.startsAt, timeZone),
    endsAt: timeOf(draft.endsAt, timeZone),
    restSeconds: fromField(draft.restHours, HOUR_SECONDS),
    maxPerDevice: fromField(draft.maxPerDevice),
    holdout: fromField(draft.holdout, PERCENT, 12),
    messages: draft.messages.map((each) => ({ id: each.id, weight: Number(each.weight), content: contentOf(each) })),
    paused: draft.paused,
  };
}
