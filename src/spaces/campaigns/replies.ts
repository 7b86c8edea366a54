// What users get back. Money is in whole millionths of the currency.
import { z } from "@hono/zod-openapi";
import { publisherSchema, storedCampaignSchema } from "../dispatcher/schemas.ts";

const skipped = z.object({ optedOut: z.int(), suppressed: z.int(), capped: z.int(), resting: z.int() });
const funnel = z
  .object({ audience: z.int(), ...skipped.shape, eligible: z.int() })
  .describe("The audience, what each filter removed from it in this order, and who is left");
const outcomes = z
  .object({ reserved: z.int(), sent: z.int(), failed: z.int(), invalid: z.int(), clicked: z.int() })
  .describe("Those who clicked are among the sent");
const share = z.number().nullable().describe("null where there is nothing to divide by");

export const reservedSchema = z.object({
  count: z.int(),
  eligible: z.int().describe("How many could have been picked"),
  skipped,
  limitedBy: z
    .enum(["audience", "budget", "paused", "deleted", "quietHours", "restore"])
    .nullable()
    .describe("Why `count` is below `limit`"),
  restUntil: z.string(),
});

export const reservationStateSchema = reservedSchema.extend({
  key: z.string(),
  created: z.string(),
  day: z.string().describe("The day whose budget pays"),
  campaign: z.string().nullable(),
  publisher: z.string().nullable(),
  claimed: z.int(),
  outcomes,
});

export const recipientsSchema = z.object({
  ids: z.array(z.string()),
  offsets: z.array(z.int()),
  messages: z.array(z.string().nullable()).describe("Each recipient's message ID, or null without a campaign"),
  publishers: z.array(z.string().nullable()).describe("The publisher that each send earns for, or null"),
});

export const settledSchema = z.object({
  outcomes: outcomes.describe("The whole reservation, so far"),
  ignored: z
    .int()
    .describe(
      "Listed IDs that are unknown, not in this reservation, or changed nothing because another outcome stands",
    ),
});

const pacerSchema = z.object({
  state: z.enum(["manual", "paused", "running", "waiting", "failing"]),
  detail: z.string().nullable().describe("Why it waits or fails, and the fix"),
});

export const campaignReplySchema = storedCampaignSchema.extend({ pacer: pacerSchema });
export const publisherReplySchema = z.object({ ...publisherSchema.shape, name: z.string() });

export const kpisSchema = z.object({
  day: z.string(),
  timeZone: z.string(),
  surveyed: z.string().nullable().describe("When the funnels and the reach were counted"),
  spend: z.object({ budget: z.number(), spendable: z.number(), spent: z.number(), share, target: z.number() }),
  reach: z.object({
    devices: z.int(),
    reachable: z.int().describe("The devices, less those that are opted out or suppressed and were not reached"),
    reached: z.int(),
    share: share.describe("reached / reachable"),
    target: z.number(),
  }),
  campaigns: z.array(
    z.object({
      name: z.string(),
      budget: z.int(),
      spendable: z.int().describe("The budget, or what the audience could absorb under the policy if that is less"),
      spent: z.int(),
      held: z.int(),
      waived: z.number().describe("The worth of clicks past the budget, which were not charged"),
      budgetShare: share,
      share: share.describe("spent / spendable"),
      target: z.number(),
      funnel: funnel.nullable().describe("null if the audience could not be counted"),
      outcomes,
    }),
  ),
  publishers: z.array(
    z.object({
      name: z.string(),
      dailyCapacity: z.int(),
      revenue: z.number(),
      sends: z.int(),
      clicks: z.int(),
      multiple: share.describe("revenue / dailyCapacity"),
      target: z.number(),
    }),
  ),
});

export type Kpis = z.output<typeof kpisSchema>;
