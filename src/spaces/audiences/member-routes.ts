import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { MAX_MEMBERS_PAGE } from "../../platform/limits/audiences.ts";
import { replyBytesFor } from "../devices/dictionary.ts";
import { readSpace, SPACE_READERS, spaceParams } from "../directory.ts";
import { shortSchema } from "./activity-days.ts";
import { audienceSchema } from "./audience.ts";
import { breakdownFields, withGroups } from "./breakdown.ts";
import { countMembers, download, idsOf, pageOfMembers } from "./members.ts";
import { planAudience } from "./plan.ts";
import { countByProperty } from "./reports.ts";
import { exporting } from "./route-parts.ts";

const asking = { method: "post", params: spaceParams, body: z.strictObject({ audience: audienceSchema }) } as const;

export const memberRoutes = [
  defineRoute(
    {
      ...asking,
      path: "/v1/spaces/{space}/count",
      summary: "Count an audience exactly, as a whole or by a property",
      access: SPACE_READERS,
      body: z
        .strictObject(breakdownFields)
        .refine(({ audience, by }) => audience || by, { path: ["audience"], error: 'give one, such as {"all": true}' }),
      reply: withGroups({ count: z.int(), short: shortSchema }),
    },
    async ({ env, memory, params, body: { audience = { all: true as const }, by } }) => {
      const space = await readSpace(env, params.space);
      if (by !== undefined) return countByProperty({ env, memory }, space, audience, by);
      const planned = await planAudience(env, space, audience);
      return { count: await countMembers(env, space, planned), short: planned.short };
    },
  ),
  defineRoute(
    {
      ...asking,
      path: "/v1/spaces/{space}/members",
      summary: "List an audience's members in offset order, a page at a time",
      access: ["devices"],
      body: asking.body.extend({
        cursor: z
          .string()
          .regex(/^\d{1,15}$/, "use the cursor of the page before")
          .nullish(),
        limit: z.int().min(1).max(MAX_MEMBERS_PAGE).default(1000),
      }),
      reply: z.object({ ids: z.array(z.string()), offsets: z.array(z.int()), cursor: z.string().nullable() }),
    },
    async ({ env, params, body, memory }) => {
      const space = await readSpace(env, params.space);
      const audience = await planAudience(env, space, body.audience);
      await memory.hold(replyBytesFor(space, body.limit));
      const { offsets, next } = await pageOfMembers(env, space, audience, Number(body.cursor ?? 0), body.limit);
      const ids = await idsOf(env, space, offsets);
      return {
        ids: ids.filter((id) => id !== null),
        offsets: Array.from(offsets).filter((_, index) => ids[index] !== null),
        cursor: next === undefined ? null : String(next),
      };
    },
  ),
  defineRoute(
    { ...exporting, ...asking, path: "/v1/spaces/{space}/members/export", summary: "Export a whole audience" },
    async ({ env, params, query, body }) => {
      const space = await readSpace(env, params.space);
      return download(env, space, await planAudience(env, space, body.audience), query.format);
    },
  ),
];
