import { z } from "@hono/zod-openapi";
import { notFound } from "../../platform/http/route.ts";
import { nameSchema } from "../../platform/http/schemas.ts";
import { DEFAULT_UNREAD_KEPT_MS } from "../../platform/limits/shippers.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { hidesAddresses } from "../parse/rules/settings.ts";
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

/** A source's name among the idle results, which it shares with spaces. A space's key has no slash, so the two never collide. */
export const idleName = (source: string) => `source/${source}`;

const UNSET: SourceSettings = sourceSchema.parse({});

/** A source's settings as of at most `maxAgeMs` ago. It is the same object until some source is changed. */
export async function openSource(env: Env, name: string, maxAgeMs?: number): Promise<SourceSettings> {
  const cached = (await savedSources.all(env, maxAgeMs)).get(name);
  // Most deployments never save `default`, and that must not cost each request a call.
  const settings = cached ?? (name === DEFAULT_SOURCE ? UNSET : await savedSources.get(env, name));
  if (!settings) throw notFound("source", name);
  noteUse(idleName(name));
  return settings;
}

/** Every source by name, `default` first. */
export async function allSources(env: Env, maxAgeMs?: number): Promise<Map<string, SourceSettings>> {
  return new Map([[DEFAULT_SOURCE, UNSET], ...(await savedSources.all(env, maxAgeMs))]);
}

/** How long a source keeps unread lines. Only a saved source keeps any. */
export async function unreadKeptMs(env: Env, source: string, maxAgeMs?: number): Promise<number> {
  const settings = (await savedSources.all(env, maxAgeMs)).get(source);
  if (!settings) return 0;
  if (settings.keepUnreadSeconds !== undefined) return settings.keepUnreadSeconds * SECOND_MS;
  // An address cannot be hidden in a line that cannot be read, so a source that hides addresses keeps none by default.
  return hidesAddresses(settings.rules) ? 0 : DEFAULT_UNREAD_KEPT_MS;
}
