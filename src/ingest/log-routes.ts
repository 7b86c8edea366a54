import { formatSchema } from "../logs/settings.ts";
import { domainSchema } from "../metrics/routes.ts";
import { streamBody } from "../platform/body.ts";
import { callObject } from "../platform/call.ts";
import { Problem } from "../platform/problem.ts";
import { defineRoute, notFound } from "../platform/route.ts";
import { flagSchema, nameSchema } from "../platform/schemas.ts";
import { intakeSchema } from "./intake.ts";
import { ingestLogs } from "./pipeline.ts";
import { withoutProbe } from "./probe.ts";
import { reportSchema } from "./report.ts";
import { DEFAULT_SOURCE, openSource } from "./source-settings.ts";

export const logRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/logs",
      summary: "Count a batch of access logs",
      description:
        "A batch that is sent again counts once. An `Idempotency-Key` header makes that hold for any content.",
      access: ["ingest"],
      query: {
        domain: domainSchema.optional().describe("The host of records that have none"),
        format: formatSchema.optional().describe("Left out, it is recognised line by line"),
        source: nameSchema.default(DEFAULT_SOURCE),
        dryRun: flagSchema.describe("Show the records and store nothing"),
      },
      upload: "Text lines, NDJSON or a JSON array; plain, gzip, deflate or zstd",
      reply: reportSchema,
    },
    async ({ env, request, access, query }) => {
      if (query.domain && !access.seesDomain(query.domain)) throw notFound("domain", query.domain);
      const key = request.headers.get("idempotency-key") || undefined;
      const report = await ingestLogs(env, access, { ...query, key }, withoutProbe(streamBody(request)));
      if (report.rejected > 0 && report.accepted + report.dropped === 0) {
        const [{ line, reason }] = report.errors;
        throw new Problem(400, `No line could be taken. Line ${line}: ${reason}.`, report);
      }
      return report;
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/sources/{source}/intake",
      summary: "What a source has been sent, and the lines it refused lately",
      description: "A source takes every domain's records, so the token must see every domain.",
      access: ["read"],
      params: { source: nameSchema },
      reply: intakeSchema,
    },
    async ({ env, access, params: { source } }) => {
      if (!access.seesEveryDomain) throw notFound("source", source);
      await openSource(env, source);
      return callObject(env.SOURCE, source, async (stub) => stub.intake());
    },
  ),
];
