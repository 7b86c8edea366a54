import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { namePatterns } from "../../platform/http/schemas.ts";
import { DEFAULT_DOMAIN_CAP, MAX_DOMAINS } from "../../platform/limits/metrics.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";

const settingsSchema = z.strictObject({
  domainCap: z
    .int()
    .min(0)
    .max(MAX_DOMAINS)
    .default(DEFAULT_DOMAIN_CAP)
    .describe("Domains are admitted on sight up to this"),
  allowedDomains: namePatterns.default([]).describe("Admitted even at the cap, and never folded into _other"),
  addressLabels: z.boolean().default(false).describe("Whether client addresses may become Prometheus labels"),
});

type Settings = z.output<typeof settingsSchema>;

const saved = new RegistrySection<Settings>("settings");
const ENTRY = "metrics";
const DEFAULTS = settingsSchema.parse({});

export async function readSettings(env: Env, maxAgeMs?: number): Promise<Settings> {
  return { ...DEFAULTS, ...(await saved.all(env, maxAgeMs)).get(ENTRY) };
}

const route = { path: "/v1/settings", access: "admin", reply: settingsSchema } as const;

export const settingsRoutes = [
  defineRoute({ ...route, method: "get", summary: "How domains are admitted and scraped" }, ({ env }) =>
    readSettings(env, 0),
  ),
  defineRoute(
    {
      ...route,
      method: "put",
      summary: "Replace those settings. What is left out takes its default",
      body: settingsSchema,
    },
    async ({ env, body }) => {
      await saved.put(env, ENTRY, body, 1);
      return body;
    },
  ),
];
