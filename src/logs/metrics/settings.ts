import { z } from "@hono/zod-openapi";
import { sectionItems } from "../../platform/backup-file/section-items.ts";
import { namePatterns } from "../../platform/http/schemas.ts";
import {
  DEFAULT_DOMAIN_CAP,
  DEFAULT_ROW_RETENTION_SECONDS,
  MAX_DOMAIN_CAP,
  MAX_ROW_RETENTION_SECONDS,
} from "../../platform/limits/metrics.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";

export const settingsSchema = z.strictObject({
  domainCap: z
    .int()
    .min(0)
    .max(MAX_DOMAIN_CAP)
    .default(DEFAULT_DOMAIN_CAP)
    .describe("Domains are admitted on sight up to this"),
  allowedDomains: namePatterns.default([]).describe("Admitted even at the cap, and never folded into _other when idle"),
  deniedDomains: namePatterns.default([]).describe("Hosts that always count under _other"),
  rowRetentionSeconds: z
    .int()
    .min(0)
    .max(MAX_ROW_RETENTION_SECONDS)
    .default(DEFAULT_ROW_RETENTION_SECONDS)
    .describe("How long after their arrival whole rows may be kept. With 0, no rows and no samples are"),
  addressLabels: z.boolean().default(false).describe("Whether client addresses may become Prometheus labels"),
});

export type Settings = z.output<typeof settingsSchema>;

const saved = new RegistrySection<Partial<Settings>>("settings");
const ENTRY = "metrics";
const DEFAULTS = settingsSchema.parse({});

export const settingsItems = sectionItems("settings", saved, 1);

let latest = { stored: undefined as Partial<Settings> | undefined, settings: DEFAULTS };

/** It is the same object until the settings change. */
export async function readSettings(env: Env, maxAgeMs?: number): Promise<Settings> {
  const stored = (await saved.all(env, maxAgeMs)).get(ENTRY);
  if (stored !== latest.stored) latest = { stored, settings: { ...DEFAULTS, ...stored } };
  return latest.settings;
}

export async function saveSettings(env: Env, settings: Settings): Promise<Settings> {
  await saved.put(env, ENTRY, settings, 1);
  return settings;
}
