import { randomBytes } from "node:crypto";
import { z } from "@hono/zod-openapi";
import { digest } from "../digest.ts";
import { Problem } from "../http/problem.ts";
import { defineRoute } from "../http/route.ts";
import { timeSchema } from "../http/schemas.ts";
import { MAX_TOKENS } from "../limits/platform.ts";
import { RegistrySection } from "../registry/sections.ts";
import { grantFields, hasExpired, SCOPES, tokens } from "./access.ts";

const expiresAt = timeSchema.optional().describe("When the token stops working. Left out, never");
const description = { name: z.string().min(1).max(100), ...grantFields, expiresAt };
const listed = z.object({ id: z.string(), created: z.string(), ...description });

const deployment = new RegistrySection<string>("deployment");

async function deploymentId(env: Env): Promise<string> {
  const id = (await deployment.all(env)).get("id");
  return id ?? ((await deployment.addMissing(env, [["id", randomBytes(8).toString("hex")]], 1)).get("id") as string);
}

/** An expired token is kept so that its holder can be told why it is refused, but it gives way to a new one. */
async function makeRoom(env: Env): Promise<void> {
  const all = await tokens.all(env, 0);
  const expired = all.size >= MAX_TOKENS && [...all].find(([, token]) => hasExpired(token));
  if (expired) await tokens.delete(env, expired[0]);
}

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
      if (hasExpired(body)) throw new Problem(400, `expiresAt, ${body.expiresAt}, has passed. Give a later time.`);
      await makeRoom(env);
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
      reply: z.object({ tokens: z.array(listed.extend({ expired: z.literal(true).optional() })) }),
    },
    async ({ env }) => ({
      tokens: [...(await tokens.all(env, 0)).values()]
        .sort((a, b) => a.created.localeCompare(b.created))
        .map((token) => ({ ...token, expired: hasExpired(token) || undefined })),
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
      reply: z.object({
        admin: z.boolean(),
        ...grantFields,
        expiresAt,
        deploymentId: z.string().describe("Tells this service's data from another's at the same address"),
      }),
    },
    async ({ env, access: { isAdmin, grant } }) => ({
      admin: isAdmin,
      scopes: grant.scopes,
      domains: grant.domains,
      spaces: grant.spaces,
      expiresAt: grant.expiresAt,
      deploymentId: await deploymentId(env),
    }),
  ),
];
