import { z } from "@hono/zod-openapi";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { snapshotIdSchema } from "../../platform/storage/snapshots.ts";
import { describeSpace, spaceSchema } from "../devices/space-routes.ts";
import { DEFAULT_SPACE, openSpace, readSpace, spaceParams, spaces } from "../directory.ts";
import { backUpSpace, listBackups } from "./backup.ts";
import { CATCH_UP_BYTES } from "./catch-up.ts";
import { deleteSpace } from "./delete.ts";
import { restoreSpace } from "./restore.ts";

const backups = { path: "/v1/spaces/{space}/backups", params: spaceParams };
const backup = z.object({ id: z.string(), time: z.string() });
const CHANGES = ["optOuts", "erasures", "suppressions", "rests", "spend"] as const;

function holdWarning({ backup, hasCaughtUp, restsEndMs }: Awaited<ReturnType<typeof restoreSpace>>): string {
  const cause = hasCaughtUp
    ? "The old space is itself held after a restore, so this one does not know all that happened before that."
    : `This space does not know who opted out, was erased, was suppressed or was messaged after its backup, ` +
      `which ended at ${backup.time}, or what was spent since.`;
  return (
    `${cause} It hands nobody out until DELETE /restore-hold. First repeat the opt-outs, erasures and suppressions ` +
    `from your own records. Rests and caps that the old space began may last until ${new Date(restsEndMs).toISOString()}, ` +
    `or later if it was given a longer rest or cap after the backup.`
  );
}

export const lifecycleRoutes = [
  defineRoute(
    { ...backups, method: "post", summary: "Back a space up now", access: "admin", reply: backup },
    async ({ env, params }) => backUpSpace(env, await openSpace(env, params.space)),
  ),
  defineRoute(
    {
      ...backups,
      method: "get",
      summary: "List a space's backups, newest first",
      access: ["read", "devices"],
      reply: z.object({ backups: z.array(backup) }),
    },
    async ({ env, params }) => ({ backups: await listBackups(env, (await readSpace(env, params.space)).key) }),
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/spaces/{space}/restore",
      summary: "Make this space, which must be new, from a backup of another",
      description:
        "Opt-outs, erasures, suppressions, rests, the policy and the spend come from the old space as it is now.",
      access: "admin",
      params: spaceParams,
      body: z.strictObject({
        from: z
          .string()
          .toLowerCase()
          .regex(/^[\w.-]{1,64}(~[0-9a-f]{12})?$/, "use a space's name, or its key as it stands in R2 under spaces/"),
        backup: snapshotIdSchema.optional().describe("Left out, the newest"),
        backupOnly: z.boolean().optional().describe("Read nothing from the old space, as if it were lost"),
      }),
      reply: spaceSchema.extend({
        backup,
        held: z.boolean().describe("Whether the space hands nobody out until DELETE /restore-hold"),
        unknown: z.array(z.enum(CHANGES)).describe("What may have changed without the restored space knowing"),
        warning: z.string().optional(),
      }),
    },
    async ({ env, params, memory, body }) => {
      await memory.hold(CATCH_UP_BYTES);
      const fromKey = body.from.includes("~") ? body.from : (await readSpace(env, body.from)).key;
      const restored = await restoreSpace(env, params.space, fromKey, body);
      const reply = { ...(await describeSpace(env, restored.space)), backup: restored.backup, held: restored.isHeld };
      return restored.isHeld
        ? { ...reply, unknown: [...CHANGES], warning: holdWarning(restored) }
        : { ...reply, unknown: [] };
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
