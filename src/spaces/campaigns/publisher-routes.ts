import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { publisherChangesSchema, publisherSchema, storedPublisherSchema } from "../dispatcher/schemas.ts";
import { askDispatcher, inSpace, named, openForSaving, READERS, SENDERS } from "./route-parts.ts";

export const publisherRoutes = [
  defineRoute(
    {
      method: "put",
      ...named("publishers"),
      summary: "Make or replace a publisher: a site's subscribers, and what they are expected to earn in a day",
      access: SENDERS,
      body: publisherSchema,
      reply: storedPublisherSchema,
    },
    async ({ env, params, body }) => {
      const space = await openForSaving(env, "publisher", params, body);
      return callDispatcher(env, space, async (stub) => await stub.putPublisher(space, params.name, body));
    },
  ),
  defineRoute(
    {
      method: "patch",
      ...named("publishers"),
      summary: "Replace the given fields of a publisher, and keep the others",
      access: SENDERS,
      body: publisherChangesSchema,
      reply: storedPublisherSchema,
    },
    async ({ env, params, body }) => {
      const space = await openForSaving(env, "publisher", params, body);
      return callDispatcher(env, space, async (stub) => await stub.patchPublisher(space, params.name, body));
    },
  ),
  defineRoute(
    { method: "get", ...named("publishers"), summary: "A publisher", access: READERS, reply: storedPublisherSchema },
    (call) => askDispatcher(call, async (stub) => await stub.getPublisher(call.params.name)),
  ),
  defineRoute(
    {
      method: "get",
      ...inSpace("publishers"),
      summary: "List publishers",
      access: READERS,
      reply: z.object({ publishers: z.array(storedPublisherSchema) }),
    },
    async (call) => ({ publishers: await askDispatcher(call, async (stub) => await stub.listPublishers()) }),
  ),
  defineRoute(
    { method: "delete", ...named("publishers"), summary: "Delete a publisher. Its earnings stay", access: SENDERS },
    (call) => askDispatcher(call, (stub, space) => stub.deletePublisher(space, call.params.name)),
  ),
];
