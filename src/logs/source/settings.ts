import { z } from "@hono/zod-openapi";
import { notFound } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";
import { parserSettings } from "../parse/settings.ts";
import { forwardingSettings, type Sink } from "./forwarding/settings.ts";

export const DEFAULT_SOURCE = "default";

export const sourceSchema = z.strictObject({
  ...parserSettings,
  ...forwardingSettings,
  space: nameSchema.toLowerCase().optional().describe("The space in which the records' device IDs are marked active"),
});

/** What every isolate caches. Of a sink it holds no more than the name and type: the rest is in the Source alone. */
export type SourceSettings = Omit<z.output<typeof sourceSchema>, "sinks"> & { sinks?: Pick<Sink, "name" | "type">[] };

export const savedSources = new RegistrySection<SourceSettings>("sources");

const UNSET: SourceSettings = sourceSchema.parse({});

/** A source's settings as of at most `maxAgeMs` ago. They keep their identity until some source is changed. */
export async function openSource(env: Env, name: string, maxAgeMs?: number): Promise<SourceSettings> {
  const cached = (await savedSources.all(env, maxAgeMs)).get(name);
  // Most deployments never save `default`, and that must not cost each request a call.
  const settings = cached ?? (name === DEFAULT_SOURCE ? UNSET : await savedSources.get(env, name));
  if (!settings) throw notFound("source", name);
  return settings;
}

/** Every source by name, `default` first. */
export async function allSources(env: Env, maxAgeMs?: number): Promise<Map<string, SourceSettings>> {
  return new Map([[DEFAULT_SOURCE, UNSET], ...(await savedSources.all(env, maxAgeMs))]);
}
