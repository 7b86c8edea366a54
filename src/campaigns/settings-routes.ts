import { z } from "@hono/zod-openapi";
import { pinAudience } from "../audiences/pin.ts";
import { defineRoute } from "../platform/route.ts";
import { nameSchema } from "../platform/schemas.ts";
import { openSpace, spaceParams } from "../spaces/directory.ts";
import { askDispatcher, callDispatcher, READERS, SENDERS } from "./calls.ts";
import { campaignReplySchema, publisherReplySchema } from "./replies.ts";
import { campaignSchema, policySchema, publisherSchema } from "./schemas.ts";
import { newSecret } from "./webhook.ts";

const SPACE = "/v1/spaces/{space}";
const inSpace = (path: string) => ({ path: `${SPACE}/${path}`, params: spaceParams });
const named = (path: string) => ({ path: `${SPACE}/${path}/{name}`, params: { ...spaceParams, name: nameSchema } });

const policyRoutes = [
  defineRoute(
    {
      method: "put",
      ...inSpace("policy"),
      summary: "Replace the limits that hold for every send",
      access: SENDERS,
      body: policySchema,
      reply: policySchema,
    },
    async (call) => {
      await askDispatcher(call, (stub, space) => stub.putPolicy(space, call.body));
      return call.body;
    },
  ),
  defineRoute(
    { method: "get", ...inSpace("policy"), summary: "The policy", access: READERS, reply: policySchema },
    (call) => askDispatcher(call, async (stub) => await stub.getPolicy()),
  ),
  defineRoute(
    {
      method: "delete",
      ...inSpace("restore-hold"),
      summary: "Let a restored space send now, though people whom the old space messaged lately may be picked again",
      access: SENDERS,
    },
    (call) => askDispatcher(call, (stub, space) => stub.liftRestoreHold(space)),
  ),
];

const campaignRoutes = [
  defineRoute(
    {
      method: "put",
      ...named("campaigns"),
      summary: "Make or replace a campaign. What it has spent today stays",
      access: SENDERS,
      body: campaignSchema,
      reply: campaignReplySchema.extend({
        secret: z.string().optional().describe("The webhook's secret, only in the reply of the request that made it"),
      }),
    },
    async ({ env, params, body }) => {
      const space = await openSpace(env, params.space);
      await pinAudience(env, space, body.audience);
      const spareSecret = newSecret();
      return callDispatcher(env, space, async (stub) => await stub.putCampaign(space, params.name, body, spareSecret));
    },
  ),
  defineRoute(
    {
      method: "patch",
      ...named("campaigns"),
      summary: "Pause or resume a campaign",
      access: SENDERS,
      body: z.strictObject({ paused: z.boolean() }),
      reply: campaignReplySchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.pause(space, call.params.name, call.body.paused)),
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

const publisherRoutes = [
  defineRoute(
    {
      method: "put",
      ...named("publishers"),
      summary: "Make or replace a publisher: a site's subscribers, and what they are expected to earn in a day",
      access: SENDERS,
      body: publisherSchema,
      reply: publisherReplySchema,
    },
    async ({ env, params, body }) => {
      const space = await openSpace(env, params.space);
      await pinAudience(env, space, body.audience);
      const publisher = { name: params.name, ...body };
      await callDispatcher(env, space, (stub) => stub.putPublisher(space, publisher));
      return publisher;
    },
  ),
  defineRoute(
    { method: "get", ...named("publishers"), summary: "A publisher", access: READERS, reply: publisherReplySchema },
    (call) => askDispatcher(call, async (stub) => await stub.getPublisher(call.params.name)),
  ),
  defineRoute(
    {
      method: "get",
      ...inSpace("publishers"),
      summary: "List publishers",
      access: READERS,
      reply: z.object({ publishers: z.array(publisherReplySchema) }),
    },
    async (call) => ({ publishers: await askDispatcher(call, async (stub) => await stub.listPublishers()) }),
  ),
  defineRoute(
    { method: "delete", ...named("publishers"), summary: "Delete a publisher. Its earnings stay", access: SENDERS },
    (call) => askDispatcher(call, (stub, space) => stub.deletePublisher(space, call.params.name)),
  ),
];

export const settingsRoutes = [...policyRoutes, ...campaignRoutes, ...publisherRoutes];
