import { z } from "@hono/zod-openapi";
import { Access } from "../../platform/auth/access.ts";
import { streamUpload } from "../../platform/http/body.ts";
import { isProblem, Problem } from "../../platform/http/problem.ts";
import { defineRoute, validate } from "../../platform/http/route.ts";
import { flagSchema, nameSchema } from "../../platform/http/schemas.ts";
import { MAX_LISTED_ERRORS } from "../../platform/limits/platform.ts";
import { MAX_SUBSCRIPTIONS_JSON_BYTES } from "../../platform/limits/push.ts";
import { MB } from "../../platform/units.ts";
import { inSpace } from "../campaigns/route-parts.ts";
import { lookupIds, reverseOffsets } from "../devices/dictionary.ts";
import { readSpace, type SpaceInfo } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { throwMissing } from "../dispatcher/campaign-store.ts";
import { removeSubscriptions } from "../sender/calls.ts";
import { pushSettings } from "../sender/settings.ts";
import { readSubscriptionTable } from "../tables/subscription-table.ts";
import { TableError } from "../tables/table-error.ts";
import { admitPage } from "./pages.ts";
import { type Subscriber, subscriberSchema, subscriptionSchema } from "./schemas.ts";
import { findSubscriptions, isOwn, NOT_OWN, subscribe } from "./subscribing.ts";

const WRITERS = ["devices", "campaigns"] as const;
const ROWS_AT_ONCE = 4000;
const IMPORT_BYTES = 24 * MB;
const FROM_PAGES = "A page at one of a publisher's `origins` needs no token.";

const needsToken = () => new Problem(403, "Only a request with a token may name an id. Leave it out.");

async function publisherNames(env: Env, space: SpaceInfo): Promise<Set<string>> {
  const publishers = await callDispatcher(env, space, async (stub) => await stub.listPublishers());
  return new Set(publishers.map(({ name }) => name));
}

function checkPublisher(names: Set<string>, name: string | undefined): void {
  if (name !== undefined && !names.has(name)) throwMissing("publisher", name);
}

export const subscriptionRoutes = [
  defineRoute(
    {
      method: "post",
      ...inSpace("subscriptions"),
      summary: "Store or renew a browser's subscription",
      description: `The same endpoint is the same device. ${FROM_PAGES}`,
      access: WRITERS,
      openToPages: true,
      body: subscriberSchema,
      reply: z.object({ id: z.string() }),
    },
    async ({ env, request, access, params, body }) => {
      const page = access === Access.anonymous && (await admitPage(env, request, params.space, body.publisher));
      const space = page ? page.space : await readSpace(env, params.space);
      if (page && body.id !== undefined) throw needsToken();
      if (page && page.publishers.length > 1) throw new Problem(400, "Several publishers have this origin. Name one.");
      if (!page && body.publisher) checkPublisher(await publisherNames(env, space), body.publisher);
      const subscriber = page ? { ...body, publisher: page.publishers[0] } : body;
      const settings = await pushSettings(env, space);
      const [offset] = await subscribe(env, space, settings, [subscriber], page ? "page" : "token");
      if (isProblem(offset)) throw offset;
      const [id] = await reverseOffsets(env, space, [offset]);
      if (id !== null) return { id };
      await removeSubscriptions(env, space, Float64Array.of(offset));
      throw new Problem(409, "The device was erased during this request. Send it again.");
    },
  ),
  defineRoute(
    {
      method: "post",
      ...inSpace("subscriptions/remove"),
      summary: "Remove a subscription. The device stays",
      description: `Name the subscription or, with a token, its device. ${FROM_PAGES}`,
      access: WRITERS,
      openToPages: true,
      body: z
        .strictObject({ subscription: subscriptionSchema.optional(), id: subscriberSchema.shape.id })
        .refine((body) => Object.keys(body).length === 1, "give either a subscription or an id"),
      reply: z.object({ removed: z.boolean() }),
    },
    async ({ env, request, access, params, body: { subscription, id } }) => {
      const page = access === Access.anonymous && (await admitPage(env, request, params.space));
      const space = page ? page.space : await readSpace(env, params.space);
      await pushSettings(env, space);
      const remove = async (offsets: Float64Array) => ({
        removed: (await removeSubscriptions(env, space, offsets)) > 0,
      });
      if (!subscription) {
        if (page) throw needsToken();
        const { offsets, errors } = await lookupIds(env, space, [id]);
        if (errors.length > 0) throw new Problem(400, `The ID is refused: it is ${errors[0].reason}.`);
        return remove(offsets);
      }
      const [{ indexed, stored }] = await findSubscriptions(env, space, [subscription.endpoint]);
      if (page && stored && !isOwn(subscription, stored)) throw new Problem(403, NOT_OWN);
      return stored ? remove(Float64Array.of(indexed)) : { removed: false };
    },
  ),
  defineRoute(
    {
      method: "post",
      ...inSpace("subscriptions/import"),
      summary: "Import a table of subscriptions",
      description: "Bring their VAPID keys to PUT /push first. Sending a table again changes nothing.",
      access: WRITERS,
      query: {
        publisher: nameSchema.optional().describe("For the rows that name none"),
        ignoreIds: flagSchema.describe("Gives the devices new IDs, for a table whose `id` is only its row's number"),
      },
      upload: "CSV, NDJSON or a JSON list, with endpoint, p256dh and auth, and optionally id, publisher and timeZone",
      reply: z.object({
        accepted: z.int(),
        rejected: z.int(),
        errors: z.array(z.object({ line: z.int(), reason: z.string() })),
      }),
    },
    async ({ env, request, memory, params, query }) => {
      const space = await readSpace(env, params.space);
      const [settings, publishers] = [await pushSettings(env, space), await publisherNames(env, space)];
      checkPublisher(publishers, query.publisher);
      const report = { accepted: 0, rejected: 0, errors: [] as { line: number; reason: string }[] };
      const reject = (line: number, reason: string) => {
        if (report.rejected++ < MAX_LISTED_ERRORS) report.errors.push({ line, reason });
      };
      let rows: (Subscriber & { line: number })[] = [];
      const flush = async () => {
        const groups = [...Map.groupBy(rows, ({ subscription }) => subscription.endpoint).values()];
        rows = [];
        const distinct = groups.map(([first]) => first);
        const results = await subscribe(env, space, settings, distinct, "import");
        for (const [at, group] of groups.entries()) {
          for (const { line, id } of group) {
            const result = results[at];
            if (isProblem(result)) reject(line, result.message);
            else if (id === undefined || id === group[0].id) report.accepted++;
            else reject(line, `Line ${group[0].line} has the same endpoint, which is the same device.`);
          }
        }
      };
      try {
        const upload = streamUpload(request, memory, IMPORT_BYTES);
        for await (const { line, ...row } of readSubscriptionTable(upload, MAX_SUBSCRIPTIONS_JSON_BYTES)) {
          try {
            if ("fault" in row) throw new Problem(400, row.fault);
            const input = query.ignoreIds ? { ...row.input, id: undefined } : row.input;
            const { publisher = query.publisher, ...subscriber } = validate(subscriberSchema, input, "row");
            checkPublisher(publishers, publisher);
            rows.push({ ...subscriber, publisher, line });
          } catch (error) {
            if (!isProblem(error)) throw error;
            reject(line, error.message);
          }
          if (rows.length === ROWS_AT_ONCE) await flush();
        }
      } catch (error) {
        throw error instanceof TableError ? new Problem(400, `The table cannot be read: ${error.message}`) : error;
      }
      await flush();
      report.errors.sort((a, b) => a.line - b.line);
      return report;
    },
  ),
];
