import { z } from "@hono/zod-openapi";
import { digest } from "../../platform/digest.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { flagSchema, nameSchema } from "../../platform/http/schemas.ts";
import { MAX_RECIPIENTS_PER_CALL, MAX_RESERVATIONS_LISTED } from "../../platform/limits/campaigns.ts";
import { replyBytesFor } from "../devices/dictionary.ts";
import { openSpace, readSpace, spaceParams } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { nameRecipients, type Page, settlementOf } from "../dispatcher/recipients.ts";
import { outcomesSchema, reservationSchema } from "../dispatcher/schemas.ts";
import { askDispatcher, inSpace, outcomeCountsSchema, READERS, SENDERS, skippedSchema } from "./route-parts.ts";

const RESERVATION = "/v1/spaces/{space}/reservations/{key}";
const DEFAULT_PAGE = 10_000;
const keySchema = z.string().regex(/^[\w.:@=+~-]{1,200}$/, "use 1 to 200 letters, digits and . : @ = + ~ - _");
const params = { ...spaceParams, key: keySchema };
const cursorSchema = z
  .string()
  .regex(/^\d{0,15}$/, "use the cursor of the previous page")
  .optional();

const reservedSchema = z.object({
  count: z.int(),
  eligible: z.int().describe("How many could have been picked"),
  skipped: skippedSchema,
  limitedBy: z
    .enum(["audience", "budget", "paused", "deleted", "notStarted", "ended", "blocked", "quietHours", "restore"])
    .nullable()
    .describe("Why `count` is below `limit`"),
  restUntil: z.string(),
});

const reservationStateSchema = reservedSchema.extend({
  key: z.string(),
  created: z.string(),
  day: z.string().describe("The day whose budget pays"),
  campaign: z.string().nullable(),
  publisher: z.string().nullable(),
  claimed: z.int(),
  cancelled: z.boolean(),
  outcomes: outcomeCountsSchema,
  push: z
    .object({
      state: z.enum(["sending", "done"]),
      unconfirmed: z.int().describe("Counted as sent, although no push service said that it took them"),
      detail: z.string().nullable().describe("The last trouble with a push service, and why it ended early"),
    })
    .optional()
    .describe("Present once it is sent by Web Push"),
});

const recipientsSchema = z.object({
  ids: z.array(z.string()),
  offsets: z.array(z.int()),
  messages: z.array(z.string().nullable()).describe("Each recipient's message ID, or null without a campaign"),
  publishers: z.array(z.string().nullable()).describe("The publisher that each send earns for, or null"),
});

const settledSchema = z.object({
  outcomes: outcomeCountsSchema.describe("The whole reservation, so far"),
  ignored: z
    .int()
    .describe(
      "Listed IDs that are unknown, not in this reservation, or changed nothing because another outcome stands",
    ),
});

export const reservationRoutes = [
  defineRoute(
    {
      method: "put",
      path: RESERVATION,
      summary: "Pick eligible devices, start their rests and charge the campaign",
      description:
        "The same key gives the same recipients; with another body, 409. In quiet hours, or for a paused campaign, 409 " +
        "with a `reason`. A dry run stores nothing.",
      access: SENDERS,
      params,
      query: { dryRun: flagSchema },
      body: reservationSchema,
      reply: reservedSchema,
    },
    ({ query, body, ...call }) =>
      askDispatcher(
        call,
        async (stub, space) => {
          return query.dryRun ? await stub.dryRun(space, body) : await stub.reserve(space, call.params.key, body);
        },
        query.dryRun ? readSpace : openSpace,
      ),
  ),
  defineRoute(
    {
      method: "get",
      path: RESERVATION,
      summary: "A reservation and its outcomes so far",
      access: READERS,
      params,
      reply: reservationStateSchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.getReservation(space, call.params.key)),
  ),
  defineRoute(
    {
      method: "get",
      ...inSpace("reservations"),
      summary: "List reservations, the newest first",
      description: "Follow `cursor` until it is null. With `campaign`, a page may be short or empty before that.",
      access: READERS,
      query: {
        campaign: nameSchema.optional(),
        cursor: cursorSchema,
        limit: z.coerce.number().int().min(1).max(MAX_RESERVATIONS_LISTED).default(100),
      },
      reply: z.object({ reservations: z.array(reservationStateSchema), cursor: z.string().nullable() }),
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.listReservations(space, call.query)),
  ),
  defineRoute(
    {
      method: "delete",
      path: RESERVATION,
      summary: "Cancel a reservation, which frees and refunds those who have not been handed out",
      description: "The others stay charged and resting, and can still be settled. The key stays taken.",
      access: SENDERS,
      params,
      reply: reservationStateSchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.cancelReservation(space, call.params.key)),
  ),
  defineRoute(
    {
      method: "get",
      path: `${RESERVATION}/recipients`,
      summary: "A page of a reservation's recipients",
      description:
        "They count as handed out. Leaves out whoever has failed, opted out or been erased since. 409 with a `reason` " +
        "if the campaign is paused or deleted, and 410 once the rest is over.",
      access: SENDERS,
      params,
      query: {
        cursor: cursorSchema,
        limit: z.coerce.number().int().min(1).max(MAX_RECIPIENTS_PER_CALL).default(DEFAULT_PAGE),
      },
      reply: recipientsSchema.extend({ cursor: z.string().nullable() }),
    },
    async ({ env, params, memory, query: { cursor, limit } }) => {
      const space = await readSpace(env, params.space);
      await memory.hold(replyBytesFor(space, limit));
      const page: Page = await callDispatcher(env, space, async (stub) => {
        return await stub.recipients(space, params.key, Number(cursor ?? 0), limit);
      });
      return { ...(await nameRecipients(env, space, page)), cursor: page.remaining > 0 ? String(page.next) : null };
    },
  ),
  defineRoute(
    {
      method: "post",
      path: `${RESERVATION}/claim`,
      summary: "The next recipients, each handed out once",
      description:
        "A repeat with the same `Idempotency-Key` header gets the same recipients, less those settled since.",
      access: SENDERS,
      params,
      body: z.strictObject({ limit: z.int().min(1).max(MAX_RECIPIENTS_PER_CALL).default(DEFAULT_PAGE) }),
      reply: recipientsSchema.extend({ remaining: z.int().describe("At most this many are left to claim") }),
    },
    async ({ env, params, request, memory, body: { limit } }) => {
      const space = await readSpace(env, params.space);
      const token = digest(request.headers.get("idempotency-key") || crypto.randomUUID());
      await memory.hold(replyBytesFor(space, limit));
      const page: Page = await callDispatcher(env, space, async (stub) => {
        return await stub.claim(space, params.key, limit, token);
      });
      return { ...(await nameRecipients(env, space, page)), remaining: page.remaining };
    },
  ),
  defineRoute(
    {
      method: "post",
      path: `${RESERVATION}/send`,
      summary: "Send a reservation by Web Push, in the background",
      description:
        "It takes those who have not been handed out, and settles their outcomes. A repeat sends nothing more.",
      access: SENDERS,
      params,
      reply: reservationStateSchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.send(space, call.params.key)),
  ),
  defineRoute(
    {
      method: "post",
      path: `${RESERVATION}/settle`,
      summary: "Say what became of recipients",
      description:
        "`failed` ends the rest and refunds. `invalid` also suppresses the device. A device's first outcome stands, " +
        "but `clicked` may follow `sent`, and a later `invalid` still suppresses.",
      access: SENDERS,
      params,
      body: outcomesSchema,
      listsIds: true,
      reply: settledSchema,
    },
    async ({ env, params, body }) => {
      const space = await readSpace(env, params.space);
      const { settlement, listed } = await settlementOf(env, space, body);
      const { outcomes, matched } = await callDispatcher(env, space, async (stub) => {
        return await stub.settle(space, params.key, settlement);
      });
      return { outcomes, ignored: listed - matched };
    },
  ),
];
