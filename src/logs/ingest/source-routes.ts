import { z } from "@hono/zod-openapi";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute, notFound } from "../../platform/http/route.ts";
import { flagSchema, nameSchema, timeZoneSchema } from "../../platform/http/schemas.ts";
import { MAX_SOURCE_SETTINGS_BYTES, MAX_SOURCES } from "../../platform/limits/forwarding.ts";
import { logFailure } from "../../platform/log.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import { forgetIdle, noteUse } from "../../platform/objects/idle.ts";
import { KB } from "../../platform/units.ts";
import { readSpace } from "../../spaces/directory.ts";
import { domainSchema } from "../metrics/domain-params.ts";
import { Rejections } from "../parse/parsed-chunk.ts";
import { formatSchema } from "../parse/settings.ts";
import { redactParserSettings, validateParserSettings } from "../parse/validation.ts";
import { checkSinks, type ForwardingSettings, pastTimeSchema } from "../source/forwarding/settings.ts";
import { cursorSchema, type SinkStatus, sinkStatusSchema, statusSchema } from "../source/forwarding/status.ts";
import { intakeSchema } from "../source/retries/intake-counters.ts";
import {
  allSources,
  idleName,
  openSource,
  type SourceSettings,
  savedSources,
  sourceSchema,
} from "../source/settings.ts";
import type { Forwarding } from "../source/source.ts";
import { ingestLogs, MEMORY_PER_TEXT_BYTE } from "./pipeline.ts";
import { Reporter, reportSchema } from "./report.ts";
import { failIfAllRejected } from "./shippers/protocol.ts";

const params = { source: nameSchema };
const describedSchema = z.object({ name: z.string(), ...sourceSchema.shape, status: statusSchema });
const listedSchema = describedSchema
  .omit({ status: true })
  .extend({ sinks: z.array(z.object({ name: z.string(), type: z.string() })).optional() });

const detailsSchema = z
  .object({ intake: intakeSchema, unreadLines: z.int(), status: statusSchema })
  .nullable()
  .optional()
  .describe("With `details=true`. Null if the source does not answer");
const DETAILS_AT_ONCE = 32;

/** It allows `name` and `status`, so that the reply of GET can be put back. */
const givenSchema = sourceSchema.extend({
  name: z.string().optional().describe("Ignored"),
  status: z.unknown().optional().describe("Ignored"),
});

function describe(name: string, saved: SourceSettings, { settings, status }: Forwarding) {
  return { name, ...redactParserSettings(saved), ...settings, sinks: settings.sinks ?? [], status };
}

/** One source that fails must not hide the others. */
const readDetails = (env: Env, source: string) =>
  callObject(env.SOURCE, source, async (stub) => stub.details()).catch((error) => {
    logFailure("source_details_failed", error, { source });
    return null;
  });

const tooManySources = () => new Problem(409, `There are ${MAX_SOURCES} sources already. Delete one first.`);

export async function saveSource(env: Env, source: string, saved: SourceSettings, settings: ForwardingSettings) {
  const isNew = !(await allSources(env, 0)).has(source);
  noteUse(idleName(source));
  // The Source comes first: it may refuse, and it must know the sinks before any isolate sends it a batch.
  const forwarding = await callObject(env.SOURCE, source, (stub) => stub.configureForwarding(settings));
  // If a source of this name was deleted, isolates with a stale cache may have sent it batches since.
  if (isNew) await callObject(env.SOURCE, source, (stub) => stub.resetIntake());
  if (!(await savedSources.put(env, source, saved, MAX_SOURCES))) {
    await callObject(env.SOURCE, source, (stub) => stub.destroy());
    throw tooManySources();
  }
  await callObject(env.SOURCE, source, (stub) => stub.expireUnread());
  return forwarding;
}

export const sourceRoutes = [
  defineRoute(
    {
      method: "put",
      path: "/v1/sources/{source}",
      summary: "Create or replace a source: how its logs are read, and where they are forwarded",
      description: "What GET returns can be edited and put back: a secret left as REDACTED keeps its saved value.",
      access: "admin",
      params,
      body: givenSchema,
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
      const { sinks, retentionSeconds, maxBacklogBytes } = given;
      const saved = { ...checked, sinks: sinks?.map(({ name, type }) => ({ name, type })) };
      const forwarding = await saveSource(env, source, saved, { sinks, retentionSeconds, maxBacklogBytes });
      return describe(source, saved, forwarding);
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/sources/{source}/dry-run",
      summary: "Show how lines would be read under settings that are not saved",
      description: "It stores nothing and calls no sink. The source need not exist. If it does, its hash key is used.",
      access: "admin",
      params,
      body: z.strictObject({
        settings: givenSchema.describe("What PUT would be given"),
        lines: z.string().describe("The text of a log"),
        domain: domainSchema.optional().describe("The host of records that have none"),
        format: formatSchema.optional().describe("Overrides the format of the settings"),
        timeZone: timeZoneSchema.optional().describe("Overrides the zone of the settings"),
      }),
      // The text is held as a string, as bytes, and as a chunk with its records.
      bodyWeight: 3 + MEMORY_PER_TEXT_BYTE,
      reply: reportSchema,
    },
    async ({ env, access, memory, params: { source }, body: { settings: given, lines: text, ...upload } }) => {
      const settings = validateParserSettings(given, (await allSources(env, 0)).get(source));
      async function* lines() {
        yield new TextEncoder().encode(text);
      }
      const reporter = new Reporter();
      const opened = { lines: lines(), rejections: new Rejections() };
      await ingestLogs(env, access, memory, { ...upload, source, settings, dryRun: true }, opened, reporter);
      failIfAllRejected(reporter.report);
      return reporter.report;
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
    async ({ env, params: { source } }) => {
      const saved = await openSource(env, source, 0);
      return describe(source, saved, await callObject(env.SOURCE, source, (stub) => stub.describeForwarding()));
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources",
      summary: "List sources",
      access: "admin",
      query: {
        details: flagSchema.describe("Adds each one's intake, its count of unread lines and its sinks' status"),
      },
      reply: z.object({ sources: z.array(listedSchema.extend({ details: detailsSchema })) }),
    },
    async ({ env, query }) => ({
      sources: await fanOut(await allSources(env, 0), DETAILS_AT_ONCE, async ([name, saved]) => ({
        name,
        ...redactParserSettings(saved),
        details: query.details ? await readDetails(env, name) : undefined,
      })),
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
      await callObject(env.SOURCE, source, (stub) => stub.destroy());
      await forgetIdle(env, idleName(source));
      await savedSources.delete(env, source);
    },
  ),
  defineRoute(
    {
      method: "post",
      path: "/v1/sources/{source}/sinks/{sink}/retry",
      summary:
        "Try a sink now. With `after`, go on from that cursor, which replays or skips batches. With `from`, replay from that time",
      access: "admin",
      params: { ...params, sink: nameSchema },
      body: z
        .strictObject({ after: cursorSchema.optional(), from: pastTimeSchema.optional().describe("A time of arrival") })
        .refine(({ after, from }) => after === undefined || from === undefined, "give after or from, but not both"),
      reply: sinkStatusSchema,
    },
    async ({ env, params: { source, sink }, body: { after, from } }) => {
      await openSource(env, source);
      const { sinks } = await callObject(env.SOURCE, source, (stub) =>
        from ? stub.replaySink(sink, Date.parse(from)) : stub.retrySink(sink, after),
      );
      return sinks.find(({ name }) => name === sink) as SinkStatus;
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/intake",
      summary: "What a source has been sent, and the lines it refused lately",
      description: "A source takes every domain's records, so the token must see every domain.",
      access: ["read"],
      params,
      reply: intakeSchema,
    },
    async ({ env, access, params: { source } }) => {
      if (!access.seesEveryDomain) throw notFound("source", source);
      await openSource(env, source);
      return callObject(env.SOURCE, source, (stub) => stub.intake());
    },
  ),
];
