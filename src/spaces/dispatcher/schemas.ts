// What the Dispatcher accepts and stores. The routes validate bodies with these schemas.
import { z } from "@hono/zod-openapi";
import { validate } from "../../platform/http/route.ts";
import { nameSchema, timeSchema } from "../../platform/http/schemas.ts";
import {
  MAX_ADVERTISER_LENGTH,
  MAX_BLOCKED_ADVERTISERS,
  MAX_CAPS,
  MAX_MESSAGE_CONTENT_BYTES,
  MAX_MESSAGES,
  MAX_MONEY,
  MAX_PUBLISHER_ORIGINS,
  MAX_RESERVED,
  MAX_REST_MS,
  MAX_SENDS_PER_DEVICE,
  MAX_WEBHOOK_BATCH,
} from "../../platform/limits/campaigns.ts";
import { MAX_PUSHED_CONTENT_BYTES } from "../../platform/limits/push.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { audienceSchema } from "../audiences/audience.ts";
import { idsSchema } from "../devices/schemas.ts";
import { contentBytes } from "../sender/payload.ts";

/** However few clicks come back, a per-click campaign sends at most 200 messages for each click that it can pay for. */
export const MIN_CLICK_RATE = 0.005;

const money = z.int("give whole millionths of the currency: 0.25 is 250000").min(0).max(MAX_MONEY);
const seconds = z
  .int()
  .min(0)
  .max(MAX_REST_MS / SECOND_MS);
const timeOfDay = z.string().regex(/^([01]\d|2[0-3]):[0-5]\d$/, "use HH:MM from 00:00 to 23:59");
const advertiser = z
  .string()
  .trim()
  .min(1)
  .max(MAX_ADVERTISER_LENGTH)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "leave out line breaks and other control characters");

const policyFields = {
  restSeconds: seconds.describe("The least time between two sends to one device"),
  caps: z.array(z.strictObject({ sends: z.int().min(1), windowSeconds: seconds.min(1) })).max(MAX_CAPS),
  quietHours: z
    .strictObject({
      from: timeOfDay,
      to: timeOfDay,
      local: z.boolean().optional().describe("By each device's property `timeZone`, where it has one"),
    })
    .refine(({ from, to }) => from !== to, "from and to are the same: give null for no quiet hours")
    .nullable()
    .describe("In the space's time zone, unless they are `local`"),
};

export const policySchema = z.strictObject({
  restSeconds: policyFields.restSeconds.default(0),
  caps: policyFields.caps.default([]),
  quietHours: policyFields.quietHours.default(null),
});
export const policyChangesSchema = z.strictObject(policyFields).partial();

/** A body may hold the name so that a reply, which does, can be sent back unchanged. */
const ownName = z.string().optional().describe("If given, the name in the path");

/** Lets a string stand for an object with only that field. A union would do the same, but with vague errors. */
const orString = <Schema extends z.ZodType>(field: string, schema: Schema) =>
  z.preprocess((value) => (typeof value === "string" ? { [field]: value } : value), schema);

function isSmallContent(content: unknown): boolean {
  try {
    return new TextEncoder().encode(JSON.stringify(content)).length <= MAX_MESSAGE_CONTENT_BYTES;
  } catch {
    // It nests too deep to be written out.
    return false;
  }
}

const messageSchema = z.strictObject({
  id: z.string().min(1).max(256),
  weight: z.int().min(1).max(100).default(1),
  content: z
    .any()
    .refine(isSmallContent, `keep it within ${MAX_MESSAGE_CONTENT_BYTES} bytes of JSON`)
    .optional()
    .describe("Any JSON for a webhook, or {title, body, url, icon?} for Web Push"),
});

const httpUrl = z
  .url({ protocol: /^https?$/, error: "use an http or https URL", abort: true })
  .max(2000)
  .refine((url) => !new URL(url).username && !new URL(url).password, "leave out the user name and password");

/** The `content` of a message that is delivered by Web Push. */
const notificationSchema = z
  .strictObject({
    title: z.string().min(1),
    body: z.string(),
    url: httpUrl,
    icon: httpUrl.optional(),
  })
  .refine(
    (content) => contentBytes(content) <= MAX_PUSHED_CONTENT_BYTES,
    `keep it within ${MAX_PUSHED_CONTENT_BYTES} bytes`,
  );

/** Throws unless Web Push can deliver the message. */
export function notificationOf({ id, content }: { id: string; content?: unknown }) {
  const what = `content of the message ${JSON.stringify(id)}, which Web Push needs as {title, body, url, icon?}`;
  return validate(notificationSchema, content ?? {}, what);
}

const webhookFields = {
  url: httpUrl,
  batchSize: z.int().min(1).max(MAX_WEBHOOK_BATCH).default(1000),
  allowPrivate: z
    .boolean()
    .optional()
    .describe("Whether the URL may lead to an address that is not public. Only the admin token can turn it on"),
};
const secretSchema = z
  .string()
  .regex(/^whsec_(?:[A-Za-z0-9+/]{4}){8,21}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/, {
    error: "use whsec_ and then 24 to 64 bytes in base64",
  })
  .describe("Left out, the campaign keeps its secret, or gets a new one that is shown once");

const campaignFields = {
  audience: audienceSchema,
  dailyBudget: money,
  pricing: z
    .strictObject({
      per: z.enum(["send", "click"]),
      amount: money,
      clickRate: z.number().min(MIN_CLICK_RATE).max(1).optional().describe("The rate assumed before any is seen"),
    })
    .refine(({ per, clickRate }) => per === "click" || !clickRate, "clickRate is only for a price per click"),
};

/** The fields that a campaign may lack. A `PUT` removes those that it leaves out, and a `PATCH` those that are null. */
const campaignOptions = {
  restSeconds: seconds.describe("A rest after this campaign's sends, where it is longer than the policy's"),
  delivery: z.enum(["webpush"]).describe("With it, the pacer runs the campaign and sends by Web Push"),
  startsAt: timeSchema.describe("Nobody is reserved before then"),
  endsAt: timeSchema.describe("Nobody is reserved or handed out from then on"),
  totalBudget: money.describe("The most that it may spend over all days"),
  maxPerDevice: z.int().min(1).max(MAX_SENDS_PER_DEVICE).describe("The most sends that one device gets, over all days"),
  holdout: z
    .number()
    .min(0)
    .lt(1, "give a share below 1: 10% is 0.1")
    .describe("The share of devices that never get it"),
  advertiser: advertiser.describe("Who is billed for it"),
};

function nullish<Shape extends Record<string, z.ZodType>>(shape: Shape) {
  const entries = Object.entries(shape).map(([field, schema]) => [field, schema.nullish()]);
  return Object.fromEntries(entries) as { [Field in keyof Shape]: z.ZodOptional<z.ZodNullable<Shape[Field]>> };
}

export const campaignSchema = z.strictObject({
  name: ownName,
  ...campaignFields,
  ...nullish(campaignOptions),
  paused: z.boolean().optional().describe("Left out, a campaign stays as it is, and a new one is not paused"),
  pacer: z.unknown().optional().describe("Ignored, so that a reply may be sent back"),
  totalSpent: z.unknown().optional().describe("Ignored too"),
  messages: z
    .array(orString("id", messageSchema))
    .min(1)
    .max(MAX_MESSAGES)
    .refine((all) => new Set(all.map(({ id }) => id)).size === all.length, "two messages have the same id")
    .describe("A string stands for {id}"),
  webhook: orString("url", z.strictObject({ ...webhookFields, secret: secretSchema.optional() }))
    .nullish()
    .describe("With one, the pacer runs the campaign. A string stands for {url}"),
});

export const campaignChangesSchema = campaignSchema.partial();

/** A campaign as it is stored and shown: without its secret. */
export const storedCampaignSchema = z.object({
  name: z.string(),
  ...campaignFields,
  ...z.object(campaignOptions).partial().shape,
  paused: z.boolean(),
  messages: z.array(messageSchema),
  webhook: z.object(webhookFields).nullable(),
});

const origin = httpUrl
  .refine((url) => new URL(url).href === `${new URL(url).origin}/` && !url.includes("*"), {
    error: "give one site with no path and no *, such as https://news.example",
  })
  .overwrite((url) => new URL(url).origin);

const publisherFields = { audience: audienceSchema, dailyCapacity: money };
const publisherOptions = {
  origins: z.array(origin).max(MAX_PUBLISHER_ORIGINS).describe("The sites from which browsers may subscribe"),
  restSeconds: seconds.describe("The least time between two sends to one of its subscribers"),
  blockedAdvertisers: z.array(advertiser).max(MAX_BLOCKED_ADVERTISERS).describe("In upper or lower case"),
  revenueShare: z
    .number()
    .min(0)
    .max(1, "give a share up to 1: 70% is 0.7")
    .refine((share) => Number(share.toFixed(6)) === share, "use at most six decimals")
    .describe("Its part of what its sends are charged. Left out, all of it"),
};

export const publisherSchema = z.strictObject({ name: ownName, ...publisherFields, ...nullish(publisherOptions) });
export const publisherChangesSchema = publisherSchema.partial();
export const storedPublisherSchema = z.object({
  name: z.string(),
  ...publisherFields,
  ...z.object(publisherOptions).partial().shape,
});

export const reservationSchema = z
  .strictObject({
    audience: audienceSchema.optional(),
    limit: z.int().min(1).max(MAX_RESERVED),
    restSeconds: seconds.optional(),
    campaign: nameSchema.optional(),
    publisher: nameSchema.optional(),
  })
  .refine(({ audience, campaign, publisher }) => audience ?? campaign ?? publisher, {
    error: "name an audience, a campaign or a publisher",
  });

const outcomeIds = idsSchema.default([]);
export const outcomesSchema = z.strictObject({
  sent: outcomeIds,
  failed: outcomeIds,
  invalid: outcomeIds,
  clicked: outcomeIds,
});

export type Policy = z.output<typeof policySchema>;
export type PolicyChanges = z.output<typeof policyChangesSchema>;
export type CampaignInput = z.output<typeof campaignSchema>;
export type CampaignChanges = z.output<typeof campaignChangesSchema>;
/** `id` tells it apart from a deleted campaign of the same name. It is never shown, and release 0.2.0 stored none. */
export type Campaign = z.output<typeof storedCampaignSchema> & { id?: string | undefined };
export type Pricing = Campaign["pricing"];
export type PublisherChanges = z.output<typeof publisherChangesSchema>;
export type PublisherInput = z.output<typeof publisherSchema>;
export type Publisher = z.output<typeof storedPublisherSchema>;
export type ReservationRequest = z.output<typeof reservationSchema>;
export type OutcomeIds = z.output<typeof outcomesSchema>;
