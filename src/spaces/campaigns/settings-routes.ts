import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import type { Audience } from "../audiences/audience.ts";
import { pinAudience } from "../audiences/pin.ts";
import { openSpace, spaceParams } from "../directory.ts";
import { askDispatcher, callDispatcher, READERS, SENDERS } from "../dispatcher/calls.ts";
import {
  campaignChangesSchema,
  campaignSchema,
  policyChangesSchema,
  policySchema,
  publisherChangesSchema,
  publisherSchema,
} from "../dispatcher/schemas.ts";
import { newSecret } from "../dispatcher/webhook.ts";
import { campaignReplySchema, publisherReplySchema } from "./replies.ts";

const SPACE = "/v1/spaces/{space}";
const inSpace = (path: string) => ({ path: `${SPACE}/${path}`, params: spaceParams });
const named = (path: string) => ({ path: `${SPACE}/${path}/{name}`, params: { ...spaceParams, name: nameSchema } });

const savedCampaignSchema = campaignReplySchema.extend({
  secret: z.string().optional().describe("The webhook's secret, only in the reply of the request that made it"),
});

/** Opens the space, and refuses a body that names another campaign or publisher, or an audience that cannot be read. */
async function openForSaving(
  env: Env,
  params: { space: string; name: string },
  { name = params.name, audience }: { name?: string | undefined; audience?: Audience | undefined },
) {
  if (name !== params.name) {
    const names = `The body's name is ${JSON.stringify(name)} and the path's is "${params.name}".`;
    throw new Problem(400, `${names} A name cannot be changed: leave it out of the body.`);
  }
  const space = await openSpace(env, params.space);
  if (audience) await pinAudience(env, space, audience);
  return space;
}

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
    (call) => askDispatcher(call, async (stub, space) => await stub.changePolicy(space, call.body), openSpace),
  ),
  defineRoute(
    {
      method: "patch",
      ...inSpace("policy"),
      summary: "Replace the given fields of the policy, and keep the others",
      access: SENDERS,
      body: policyChangesSchema,
      reply: policySchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.changePolicy(space, call.body), openSpace),
  ),
  defineRoute(
    { method: "get", ...inSpace("policy"), summary: "The policy", access: READERS, reply: policySchema },
    (call) => askDispatcher(call, async (stub) => await stub.getPolicy()),
  ),
  defineRoute(
    {
      method: "delete",
      ...inSpace("restore-hold"),
      summary: "Let a restored space send, though it does not know who opted out or was messaged after its backup",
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
      summary: "Make or replace a campaign. What it has spent today stays, and so does a pause",
      access: SENDERS,
      body: campaignSchema,
      reply: savedCampaignSchema,
    },
    async ({ env, params, body, access: { isAdmin } }) => {
      const space = await openForSaving(env, params, body);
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
      const space = await openForSaving(env, params, body);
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
      const space = await openForSaving(env, params, body);
      const publisher = { ...body, name: params.name };
      await callDispatcher(env, space, (stub) => stub.putPublisher(space, publisher));
      return publisher;
    },
  ),
  defineRoute(
    {
      method: "patch",
      ...named("publishers"),
      summary: "Replace the given fields of a publisher, and keep the others",
      access: SENDERS,
      body: publisherChangesSchema,
      reply: publisherReplySchema,
    },
    async ({ env, params, body }) => {
      const space = await openForSaving(env, params, body);
      return callDispatcher(env, space, async (stub) => await stub.patchPublisher(space, params.name, body));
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
