import { randomBytes } from "node:crypto";
import { z } from "@hono/zod-openapi";
import { digest } from "../digest.ts";
import { Problem } from "../http/problem.ts";
import { defineRoute } from "../http/route.ts";
import { MAX_TOKENS } from "../limits/platform.ts";
import { grantFields, SCOPES, tokens } from "./access.ts";

const description = { name: z.string().min(1).max(100), ...grantFields };
const listed = z.object({ id: z.string(), created: z.string(), ...description });

export const tokenRoutes = [
  defineRoute(
    {
      method: "post",
      path: "/v1/tokens",
      summary: "Make a token. Its secret is shown this once",
      access: "admin",
      body: z.strictObject(description),
      reply: listed.extend({ token: z.string() }),
    },
    async ({ env, body }) => {
      const secret = `et_${randomBytes(24).toString("base64url")}`;
      const token = { id: randomBytes(8).toString("hex"), created: new Date().toISOString(), ...body };
      if (!(await tokens.put(env, digest(secret), token, MAX_TOKENS))) {
        throw new Problem(409, `There are ${MAX_TOKENS} tokens already. Revoke one first.`);
      }
      return { ...token, token: secret };
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/tokens",
      summary: "List tokens, without their secrets",
      access: "admin",
      reply: z.object({ tokens: z.array(listed) }),
    },
    async ({ env }) => ({
      tokens: [...(await tokens.all(env, 0)).values()].sort((a, b) => a.created.localeCompare(b.created)),
    }),
  ),
  defineRoute(
    {
      method: "delete",
      path: "/v1/tokens/{id}",
      summary: "Revoke a token. Every isolate refuses it within 30 seconds",
      access: "admin",
      params: { id: z.string() },
    },
    async ({ env, params }) => {
      const found = [...(await tokens.all(env, 0))].find(([, token]) => token.id === params.id);
      if (!found) throw new Problem(404, `No token has the ID ${params.id}. GET /v1/tokens lists them.`);
      await tokens.delete(env, found[0]);
    },
  ),
  defineRoute(
    {
      method: "get",
      path: "/v1/access",
      summary: "What the calling token may do and see",
      access: SCOPES,
      reply: z.object({ admin: z.boolean(), ...grantFields }),
    },
    async ({ access: { isAdmin, grant } }) => ({
      admin: isAdmin,
      scopes: grant.scopes,
      domains: grant.domains,
      spaces: grant.spaces,
    }),
  ),
];
