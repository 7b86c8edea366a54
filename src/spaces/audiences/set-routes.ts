import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { openSpace, readSpace, SPACE_READERS, spaceParams } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import { download } from "./members.ts";
import { planAudience } from "./plan.ts";
import { exporting, replacing } from "./route-parts.ts";
import {
  lookupSelection,
  resolveSelection,
  selectionReply,
  selectionReplySchema,
  selectionSchema,
} from "./selection.ts";
import { replaceWithUpload } from "./upload.ts";
import { addToSet, receiptOf, removeFromSet } from "./writes.ts";

const oneSet = { path: "/v1/spaces/{space}/sets/{name}", params: { ...spaceParams, name: nameSchema } };
const changing = {
  ...oneSet,
  method: "post",
  access: ["devices"],
  body: selectionSchema,
  listsIds: true,
  reply: selectionReplySchema,
} as const;

export const setRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/spaces/{space}/sets",
      summary: "List the sets",
      access: SPACE_READERS,
      params: spaceParams,
      reply: z.object({ sets: z.array(z.object({ name: z.string() })) }),
    },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      const sets = await callSpace(env, space, (stub) => stub.listCatalogue("set"));
      return { sets: sets.map(({ name }) => ({ name })) };
    },
  ),
  defineRoute(
    { ...changing, path: `${oneSet.path}/add`, summary: "Add devices to a set, making it if there is none" },
    async ({ env, request, params, body }) => {
      const space = await openSpace(env, params.space);
      const resolution = await resolveSelection(env, space, body);
      const { offsets, errors } = resolution;
      // A request without a valid ID makes no set. An empty set would exclude nobody, where a missing one is an error.
      if (errors.length < offsets.length) {
        await addToSet(env, space, params.name, offsets, receiptOf(request, offsets));
      }
      return selectionReply(resolution);
    },
  ),
  defineRoute(
    { ...changing, path: `${oneSet.path}/remove`, summary: "Remove devices from a set" },
    async ({ env, request, params, body }) => {
      const space = await readSpace(env, params.space);
      const lookUp = () => lookupSelection(env, space, body);
      return selectionReply(
        await removeFromSet(env, space, params.name, lookUp, (offsets) => receiptOf(request, offsets)),
      );
    },
  ),
  defineRoute({ ...replacing, ...oneSet, summary: "Make or replace a set, all at once" }, async (context) => {
    const { env, params, query } = context;
    return replaceWithUpload(context, await openSpace(env, params.space), { kind: "set", name: params.name }, query);
  }),
  defineRoute({ ...exporting, ...oneSet, summary: "Export a set" }, async ({ env, params, query }) => {
    const space = await readSpace(env, params.space);
    return download(env, space, await planAudience(env, space, { set: params.name }), query.format);
  }),
  defineRoute(
    { ...oneSet, method: "delete", summary: "Delete a set. Audiences that name it then fail", access: ["devices"] },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      await callSpace(env, space, (stub) => stub.deleteFromCatalogue("set", params.name));
    },
  ),
];
