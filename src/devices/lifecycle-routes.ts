import { z } from "@hono/zod-openapi";
import { defineRoute, notFound } from "../platform/route.ts";
import { DEFAULT_SPACE, openSpace, spaceParams, spaces } from "../spaces/directory.ts";
import { spaceBackups } from "../spaces/space.ts";
import { backUpSpace, deleteSpace, restoreSpace } from "./lifecycle.ts";
import { describeSpace, spaceSchema } from "./space-routes.ts";

const backups = { path: "/v1/spaces/{space}/backups", params: spaceParams };
const backup = z.object({ id: z.string(), time: z.string() });

export const lifecycleRoutes = [
  defineRoute(
    { ...backups, method: "post", summary: "Back a space up now", access: "admin", reply: backup },
    async ({ env, params }) => {
      const { id, time } = await backUpSpace(env, await openSpace(env, params.space));
      return { id, time };
    },
  ),
  defineRoute(
    {
      ...backups,
      method: "get",
      summary: "List a space's backups, newest first",
      access: ["read", "devices"],
      reply: z.object({ backups: z.array(backup) }),
    },
    async ({ env, params }) => {
      const kept = await spaceBackups(env.BUCKET, (await openSpace(env, params.space)).key).list();
      return { backups: kept.map(({ id, time }) => ({ id, time })) };
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/spaces/{space}/restore",
      summary: "Make this space, which must be new, from a backup of another",
      access: "admin",
      params: spaceParams,
      body: z.strictObject({
        from: z
          .string()
          .toLowerCase()
          .regex(/^[\w.-]{1,64}(~[0-9a-f]{12})?$/, "use a space's name, or its key as it stands in R2 under spaces/"),
        backup: z
          .string()
          .regex(/^\w{1,32}$/, "use an ID from the list of backups")
          .optional()
          .describe("Left out, the newest"),
      }),
      reply: spaceSchema,
    },
    async ({ env, params, body }) => {
      const fromKey = body.from.includes("~") ? body.from : (await openSpace(env, body.from)).key;
      return describeSpace(env, await restoreSpace(env, params.space, fromKey, body.backup));
    },
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/spaces/{space}",
      summary: "Delete a space with its devices, audiences, campaigns and backups",
      access: "admin",
      params: spaceParams,
    },
    async ({ env, params }) => {
      const space = (await spaces.all(env, 0)).get(params.space);
      if (space) await deleteSpace(env, space);
      else if (params.space !== DEFAULT_SPACE) throw notFound("space", params.space);
    },
  ),
];
