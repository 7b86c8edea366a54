import { OpenAPIHono, z } from "@hono/zod-openapi";
import { problemSchema } from "./problem.ts";
import type { Route } from "./route.ts";

const bytes = { schema: { type: "string", format: "binary" } } as const;

function whoMayCall({ access }: Route): string {
  if (access === "public") return "Needs no token.";
  return access === "admin" ? "Needs the admin token." : `Needs a token with the scope ${access.join(" or ")}.`;
}

function requestBody({ body, upload }: Route) {
  if (upload) return { description: upload, content: { "application/octet-stream": bytes } };
  return body && { content: { "application/json": { schema: body } } };
}

function success({ reply, download }: Route): Record<number, { description: string; content?: object }> {
  if (!reply && !download) return { 204: { description: "Done" } };
  const content = { ...(reply && { "application/json": { schema: reply } }), ...(download && { [download]: bytes }) };
  return { 200: { description: "Done", content } };
}

export function openApiDocument(routes: readonly Route[]): object {
  const app = new OpenAPIHono();
  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  for (const route of routes) {
    app.openAPIRegistry.registerPath({
      method: route.method,
      path: route.path,
      summary: route.summary,
      description: [route.description, whoMayCall(route)].filter(Boolean).join("\n\n"),
      security: route.access === "public" ? [] : [{ token: route.access === "admin" ? ["admin"] : [...route.access] }],
      request: {
        params: route.params && z.object(route.params),
        query: route.query && z.object({ ...route.query, ...route.filters }),
        body: requestBody(route),
      },
      responses: {
        ...success(route),
        default: { description: "Refused", content: { "application/problem+json": { schema: problemSchema } } },
      },
    });
  }
  return app.getOpenAPI31Document({ openapi: "3.1.0", info: { title: "edgetally", version: "1" } });
}
