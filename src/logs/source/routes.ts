import { z } from "@hono/zod-openapi";
import type { Access } from "../../platform/auth/access.ts";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_LISTED_BATCHES, MAX_SOURCE_SETTINGS_BYTES, MAX_SOURCES } from "../../platform/limits/forwarding.ts";
import { callObject } from "../../platform/objects/call.ts";
import { KB } from "../../platform/units.ts";
import { readSpace } from "../../spaces/directory.ts";
import { redactParserSettings, validateParserSettings } from "../parse/validation.ts";
import { batchKey } from "./batch-log/calls.ts";
import { describeForwarding } from "./forwarding/exposition.ts";
import type { Forwarding } from "./forwarding/forwarding-source.ts";
import { checkSinks } from "./forwarding/settings.ts";
import { type SinkStatus, sinkStatusSchema, statusSchema } from "./forwarding/status.ts";
import { allSources, openSource, type SourceSettings, savedSources, sourceSchema } from "./settings.ts";
import type { Source } from "./source.ts";

const NDJSON = "application/x-ndjson";
const params = { source: nameSchema };
const cursorSchema = z
  .string()
  .regex(/^\d{1,15}$/, "use a cursor from an earlier reply")
  .transform(Number);

const describedSchema = z.object({ name: z.string(), ...sourceSchema.shape, status: statusSchema });
const listedSchema = describedSchema
  .omit({ status: true })
  .extend({ sinks: z.array(z.object({ name: z.string(), type: z.string() })).optional() });

function describe(name: string, saved: SourceSettings, { settings, status }: Forwarding) {
  return { name, ...redactParserSettings(saved), ...settings, sinks: settings.sinks ?? [], status };
}

const tooManySources = () => new Problem(409, `There are ${MAX_SOURCES} sources already. Delete one first.`);

/** A batch mixes the records of every domain, and holds the device IDs of the source's space. */
async function checkMayReadBatches(env: Env, access: Access, name: string): Promise<void> {
  if (!access.seesEveryDomain) throw notFound("source", name);
  const { space } = await openSource(env, name);
  if (space !== undefined && !access.seesSpace(space)) throw notFound("source", name);
}

const settingsRoutes = [
  defineRoute(
    {
      method: "put",
      path: "/v1/sources/{source}",
      summary: "Create or replace a source: how its logs are read, and where they are forwarded",
      description: "What GET returns can be edited and put back: a secret left as REDACTED keeps its saved value.",
      access: "admin",
      params,
      body: sourceSchema.extend({
        name: z.string().optional().describe("Ignored"),
        status: z.unknown().optional().describe("Ignored"),
      }),
      reply: describedSchema,
    },
    async ({ env, params: { source }, body: { name: _name, status: _status, ...given } }) => {
      checkSinks(env, given.sinks);
      if (new Blob([JSON.stringify(given)]).size > MAX_SOURCE_SETTINGS_BYTES) {
        throw new Problem(
          413,
          `The settings are longer than ${MAX_SOURCE_SETTINGS_BYTES / KB} KB. Use several sources.`,
        );
      }
      if (given.space !== undefined) await readSpace(env, given.space);
      const existing = await allSources(env, 0);
      if (!existing.has(source) && existing.size >= MAX_SOURCES) throw tooManySources();
      const checked = validateParserSettings(given, existing.get(source));
      // The Source comes first: it may refuse, and it must know the sinks before any isolate sends it a batch.
      const { sinks, retentionSeconds, maxBacklogBytes } = given;
      const forwarding = await callObject<Source, Forwarding>(env.SOURCE, source, (stub) =>
        stub.configureForwarding({ sinks, retentionSeconds, maxBacklogBytes }),
      );
      // Isolates that had not heard of a deletion may have sent batches after it.
      if (!existing.has(source)) await callObject(env.SOURCE, source, async (stub) => stub.resetIntake());
      const saved = { ...checked, sinks: sinks?.map(({ name, type }) => ({ name, type })) };
      if (!(await savedSources.put(env, source, saved, MAX_SOURCES))) {
        await callObject(env.SOURCE, source, (stub) => stub.erase());
        throw tooManySources();
      }
      await callObject(env.SOURCE, source, (stub) => stub.expireUnread());
      return describe(source, saved, forwarding);
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}",
      summary: "A source's settings without their secrets, and each sink's lag and last error",
      access: "admin",
      params,
      reply: describedSchema,
    },
    async ({ env, params: { source } }) =>
      describe(source, await openSource(env, source, 0), await describeForwarding(env, source)),
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources",
      summary: "List sources",
      access: "admin",
      reply: z.object({ sources: z.array(listedSchema) }),
    },
    async ({ env }) => ({
      sources: Array.from(await allSources(env, 0), ([name, saved]) => ({ name, ...redactParserSettings(saved) })),
    }),
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/sources/{source}",
      summary:
        "Delete a source, its figures, its sinks and its batch log, delivered or not. `default` goes back to no settings",
      access: "admin",
      params,
    },
    async ({ env, params: { source } }) => {
      await openSource(env, source, 0);
      // The name goes last, so that a delete that fails half-way can be sent again.
      await callObject(env.SOURCE, source, (stub) => stub.erase());
      await savedSources.delete(env, source);
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/sources/{source}/sinks/{sink}/retry",
      summary: "Try a sink now. With `after`, go on from that cursor, which replays or skips batches",
      access: "admin",
      params: { ...params, sink: nameSchema },
      body: z.strictObject({ after: cursorSchema.optional() }),
      reply: sinkStatusSchema,
    },
    async ({ env, params: { source, sink }, body }) => {
      await openSource(env, source);
      await callObject(env.SOURCE, source, (stub) => stub.retrySink(sink, body.after));
      return (await describeForwarding(env, source)).status.sinks.find(({ name }) => name === sink) as SinkStatus;
    },
  ),
];

const batchSchema = z.object({
  id: z.string(),
  cursor: z.string(),
  time: z.string().describe("When it arrived"),
  records: z.int(),
  bytes: z.int().describe("As NDJSON, before compression"),
  url: z.string().describe("The path that downloads it"),
});

const batchRoutes = [
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/batches",
      summary: "The batches that follow a cursor, oldest first",
      description: "The token must see every domain, and the source's space. 410 if batches were missed.",
      access: ["read"],
      params,
      query: {
        after: z.preprocess((given) => given || undefined, cursorSchema.optional()),
        limit: z.coerce.number().int().min(1).max(MAX_LISTED_BATCHES).default(100),
      },
      reply: z.object({ batches: z.array(batchSchema), cursor: z.string(), more: z.boolean() }),
    },
    async ({ env, access, params: { source }, query: { after, limit } }) => {
      await checkMayReadBatches(env, access, source);
      const page = await callObject(env.SOURCE, source, async (stub) => await stub.listBatches(after, limit));
      const batches = page.batches.map(({ id, sequence, arrivedMs, records, bytes }) => ({
        id,
        cursor: String(sequence),
        time: new Date(arrivedMs).toISOString(),
        records,
        bytes,
        url: `/v1/sources/${source}/batches/${sequence}`,
      }));
      return { batches, cursor: String(page.cursor), more: page.more };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/batches/{cursor}",
      summary: "One batch's records",
      description: "The token must see every domain, and the source's space.",
      access: ["read"],
      params: { ...params, cursor: cursorSchema.pipe(z.int().min(1)) },
      download: NDJSON,
    },
    async ({ env, access, request, params: { source, cursor } }) => {
      await checkMayReadBatches(env, access, source);
      const page = await callObject(env.SOURCE, source, async (stub) => await stub.listBatches(cursor - 1, 1));
      if (page.batches.length === 0) throw notFound("batch", String(cursor));
      const object = await env.BUCKET.get(batchKey(source, page.batches[0].id));
      if (!object) throw new Problem(410, `Batch ${cursor} is no longer kept. Go on from the cursor ${cursor}.`);
      const headers = { "content-type": NDJSON, "x-content-type-options": "nosniff", vary: "accept-encoding" };
      if (/\bgzip\b/.test(request.headers.get("accept-encoding") ?? "")) {
        return new Response(object.body, { headers: { ...headers, "content-encoding": "gzip" }, encodeBody: "manual" });
      }
      return new Response(object.body.pipeThrough(new DecompressionStream("gzip")), { headers });
    },
  ),
];

export const sourceRoutes = [...settingsRoutes, ...batchRoutes];
