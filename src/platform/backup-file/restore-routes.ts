import { Buffer } from "node:buffer";
import { z } from "@hono/zod-openapi";
import { readWhole } from "../http/json-body.ts";
import { Problem } from "../http/problem.ts";
import { defineRoute } from "../http/route.ts";
import { nameSchema } from "../http/schemas.ts";
import { MAX_CAPACITY } from "../limits/devices.ts";
import { MAX_BACKUP_PAGE_BYTES } from "../limits/platform.ts";
import { MB } from "../units.ts";
import { type ItemKind, itemSchema, outcomeSchema, type PageHead } from "./items.ts";
import { decodePage } from "./page.ts";
import { Restore } from "./restore.ts";

/** A page is held as it arrives, joined, and in the call that stores it. */
const PAGE_WEIGHT = 3;
/** The most that a kind's `finish` holds. */
const FINISH_BYTES = 24 * MB;

const common = { access: "admin", params: { restore: z.string() } } as const;

export const restoreRoutes = (kinds: readonly ItemKind[]) => [
  defineRoute(
    {
      method: "post",
      path: "/v1/restores",
      summary: "Begin to restore a backup file, or go on with a restore that was cut off",
      description: "If it would overwrite anything, the reply is 409, and its `conflicts` lists the kinds of item.",
      access: "admin",
      body: z.strictObject({
        file: z.string().max(64).describe("The backup file's `id`"),
        release: z.string().max(64),
        items: z.array(itemSchema).describe("Those of the backup file's items that are wanted"),
        as: nameSchema.toLowerCase().optional().describe("A new name for the one space among them"),
        capacity: z.int().min(1).max(MAX_CAPACITY).optional().describe("Every space that is smaller grows to this"),
        hold: z.boolean().default(true).describe("With false, you vouch that the spaces have not changed since"),
        overwrite: z.boolean().default(false).describe("Allows overwriting anything but a space"),
        dryRun: z.boolean().default(false),
      }),
      reply: z.object({
        id: z.string(),
        items: z.array(z.object({ pages: z.int().describe("How many have come"), outcome: outcomeSchema.optional() })),
      }),
    },
    async ({ env, body: { release, items, dryRun, ...options } }) => {
      const restore = await Restore.find(env, kinds, release, options);
      const checked = await restore.check(items);
      if (!dryRun) await restore.save();
      return { id: restore.id, items: checked };
    },
  ),
  defineRoute(
    {
      ...common,
      method: "post",
      path: "/v1/restores/{restore}/pages",
      summary: "Send an item's next page",
      upload: "One page, as POST /v1/backup/pages gave it",
    },
    async ({ env, request, memory, params }) => {
      const restore = await Restore.open(env, kinds, params.restore);
      const { pieces } = await readWhole(request, memory, PAGE_WEIGHT, MAX_BACKUP_PAGE_BYTES);
      const page = decodePage<PageHead>(Buffer.concat(pieces.splice(0)));
      if (!page) throw new Problem(422, "This page fails its checksum. Nothing of it was stored.");
      await restore.write(page.head, page.parts);
    },
  ),
  defineRoute(
    {
      ...common,
      method: "post",
      path: "/v1/restores/{restore}/finish",
      summary: "Put an item into use, once its pages have come. Repeat this until the reply has an outcome",
      body: itemSchema,
      reply: z.object({ progress: z.string().optional(), outcome: outcomeSchema.optional() }),
    },
    async ({ env, memory, params, body }) => {
      const restore = await Restore.open(env, kinds, params.restore);
      await memory.hold(FINISH_BYTES);
      return restore.finish(body);
    },
  ),
  defineRoute(
    {
      ...common,
      method: "delete",
      path: "/v1/restores/{restore}",
      summary: "Forget a restore's progress. The items that it finished stay",
    },
    async ({ env, params }) => (await Restore.open(env, kinds, params.restore)).end(),
  ),
];
