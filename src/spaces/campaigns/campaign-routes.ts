import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { campaignChangesSchema, campaignSchema, storedCampaignSchema } from "../dispatcher/schemas.ts";
import { newSecret } from "../dispatcher/webhook.ts";
import { askDispatcher, inSpace, named, openForSaving, READERS, SENDERS } from "./route-parts.ts";

const campaignReplySchema = storedCampaignSchema.extend({
  totalSpent: z.int().optional().describe("What it has used of its totalBudget, if it has one"),
  pacer: z.object({
    state: z.enum(["manual", "paused", "running", "waiting", "failing", "ended"]),
    detail: z.string().nullable().describe("Why it waits or fails, and the fix"),
  }),
});
const savedCampaignSchema = campaignReplySchema.extend({
  secret: z.string().optional().describe("The webhook's secret, only in the reply of the request that made it"),
});

export const campaignRoutes = [
  defineRoute(
    {
      method: "put",
      ...named("campaigns"),
      summary: "Make or replace a campaign. What it has spent today stays, and so does a pause",
      access: SENDERS,
      body: campaignSchema,
      reply: savedCampaignSchema,
    },
    async ({ env, params, body, access: { isAdmin } }) => {
      const space = await openForSaving(env, "campaign", params, body);
      const grant = { isAdmin, spareSecret: newSecret() };
      return callDispatcher(env, space, async (stub) => await stub.putCampaign(space, params.name, body, grant));
    },
  ),
  defineRoute(
    {
      method: "patch",
      ...named("campaigns"),
      summary: "Replace the given fields of a campaign, such as `paused`, and keep the others",
      access: SENDERS,
      body: campaignChangesSchema,
      reply: savedCampaignSchema,
    },
    async ({ env, params, body, access: { isAdmin } }) => {
      const space = await openForSaving(env, "campaign", params, body);
      const grant = { isAdmin, spareSecret: newSecret() };
      return callDispatcher(env, space, async (stub) => await stub.patchCampaign(space, params.name, body, grant));
    },
  ),
  defineRoute(
    { method: "get", ...named("campaigns"), summary: "A campaign", access: READERS, reply: campaignReplySchema },
    (call) => askDispatcher(call, async (stub, space) => await stub.getCampaign(space, call.params.name)),
  ),
  defineRoute(
    {
      method: "get",
      ...inSpace("campaigns"),
      summary: "List campaigns",
      access: READERS,
      reply: z.object({ campaigns: z.array(campaignReplySchema) }),
    },
    async (call) => ({ campaigns: await askDispatcher(call, async (stub, space) => await stub.listCampaigns(space)) }),
  ),
  defineRoute(
    { method: "delete", ...named("campaigns"), summary: "Delete a campaign. Its ledgers stay", access: SENDERS },
    (call) => askDispatcher(call, (stub, space) => stub.deleteCampaign(space, call.params.name)),
  ),
];
