import { bearerToken } from "../../platform/auth/access.ts";
import { defineRoute, notFound, type Route } from "../../platform/http/route.ts";
import { flagSchema, nameSchema, timeZoneSchema } from "../../platform/http/schemas.ts";
import { domainSchema } from "../metrics/domain-params.ts";
import { formatSchema } from "../parse/settings.ts";
import { DEFAULT_SOURCE } from "../source/settings.ts";
import { reportSchema } from "./report.ts";
import { firehoseKey } from "./shippers/firehose.ts";
import { receive, reformatProblem } from "./shippers/receive.ts";

function logRoute(method: "post" | "put", summary: string): Route {
  return defineRoute(
    {
      method,
      path: "/v1/logs",
      summary,
      description:
        "A batch that is sent again counts once. An `Idempotency-Key` header makes that hold for any content. " +
        "OTLP exporters and Amazon Data Firehose are answered in their own protocols.",
      access: ["ingest"],
      credentials: (request) => firehoseKey(request) ?? bearerToken(request),
      reformatProblem,
      query: {
        domain: domainSchema.optional().describe("The host of records that have none"),
        format: formatSchema.optional().describe("Left out, it is recognised line by line"),
        timeZone: timeZoneSchema
          .optional()
          .describe("The zone of times that name none. Left out, the source's, or UTC"),
        source: nameSchema.default(DEFAULT_SOURCE),
        dryRun: flagSchema.describe("Show the records and store nothing"),
      },
      upload: "Text lines, NDJSON, a JSON array, OTLP or a Firehose delivery; plain, gzip, deflate or zstd",
      reply: reportSchema,
    },
    ({ env, request, access, memory, query }) => {
      if (query.domain && !access.seesDomain(query.domain)) throw notFound("domain", query.domain);
      return receive(env, access, memory, query, request);
    },
  );
}

export const logRoutes = [
  logRoute("post", "Count a batch of access logs"),
  logRoute("put", "The same as POST, for Fastly endpoints that are set to PUT"),
  defineRoute(
    {
      method: "get",
      path: "/.well-known/fastly/logging/challenge",
      summary: "Tells Fastly that any of its services may send logs here, given a token",
      access: "public",
      download: "text/plain",
    },
    async () => new Response("*\n"),
  ),
];
