// The routes that a backup file is read from. The service keeps no record of a backup: each page has the next one's cursor.
import { z } from "@hono/zod-openapi";
import { version } from "../../../package.json";
import { defineRoute, notFound, validate } from "../http/route.ts";
import { nameSchema } from "../http/schemas.ts";
import { MAX_BACKUP_PAGE_BYTES } from "../limits/platform.ts";
import { findKind, type ItemKind, itemSchema, type PageHead } from "./items.ts";
import { encodePage } from "./page.ts";

export const backupRoutes = (kinds: readonly ItemKind[]) => [
  defineRoute(
    {
      method: "get",
      path: "/v1/backup",
      summary: "List what a backup file that is begun now will hold",
      access: "admin",
      query: { space: nameSchema.toLowerCase().optional().describe("Left out, the whole deployment") },
      reply: z.object({
        id: z.string(),
        time: z.string().describe("The backup file holds every write that was acknowledged before then"),
        release: z.string(),
        items: z.array(itemSchema).describe("In the order in which they are restored"),
      }),
    },
    async ({ env, query: { space } }) => {
      const time = new Date().toISOString();
      const items = [];
      for (const itemKind of space ? [findKind(kinds, "spaces")] : kinds) {
        const listed = (await itemKind.list(env)).filter(({ name }) => !space || name === space);
        items.push(...listed.map((item) => ({ kind: itemKind.kind, ...item })));
      }
      if (space && items.length === 0) throw notFound("space", space);
      return { id: crypto.randomUUID(), time, release: version, items };
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/backup/pages",
      summary: "Read one page of an item. It may hold secrets",
      description: "After a 410, read the item again from its first page.",
      access: "admin",
      body: z.strictObject({
        file: z.string().max(64).describe("The `id` from GET /v1/backup"),
        item: itemSchema,
        page: z.int().min(0),
        cursor: z.unknown().optional().describe("The `next` in the head of the page before"),
      }),
      download: "application/octet-stream",
    },
    async ({ env, memory, body: { file, item, page, cursor } }) => {
      const itemKind = findKind(kinds, item.kind);
      const from = page === 0 ? undefined : validate(itemKind.cursor, cursor, "cursor");
      await memory.hold(MAX_BACKUP_PAGE_BYTES);
      const { about, parts, next } = await itemKind.read(env, item, from);
      const head: PageHead = { file, kind: item.kind, name: item.name, page, next, about };
      return new Response(encodePage(head, parts), {
        headers: { "content-type": "application/octet-stream", "cache-control": "no-store" },
      });
    },
  ),
];
