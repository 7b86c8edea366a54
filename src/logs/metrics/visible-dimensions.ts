import type { Access } from "../../platform/auth/access.ts";
import { logFailure } from "../../platform/log.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";
import type { ParserSettings } from "../parse/settings.ts";
import { DIMENSIONS } from "./dimensions.ts";

const sources = new RegistrySection<ParserSettings>("sources");

/** Sources that use one name fill one top list, so a name is shared only if each of them shares it. */
async function sharedDimensions(env: Env): Promise<string[]> {
  const saved = await sources.all(env, 0);
  // The default source is there even if it was never saved, and any source's lines may name an upstream.
  const rules = [...saved.values(), saved.get("default")].map((settings) => settings?.rules ?? {});
  const unshared = rules.flatMap(({ dimensions = {}, sharedDimensions = [] }) =>
    [...Object.keys(dimensions), "upstream"].filter((name) => !sharedDimensions.includes(name)),
  );
  return rules.flatMap(({ sharedDimensions = [] }) => sharedDimensions).filter((name) => !unshared.includes(name));
}

/**
 * The dimensions that a token may see, or undefined for all. A source's extra dimensions may describe the operator's
 * own systems, so a token for only some domains sees those that are known to be shared, and no others.
 */
export async function visibleDimensions(env: Env, access: Access): Promise<string[] | undefined> {
  if (access.seesEveryDomain) return undefined;
  const shared = await sharedDimensions(env).catch((error) => logFailure("sources_not_read", error));
  return [...DIMENSIONS, "host", ...(shared ?? [])];
}

export const isVisible = (dimension: string, visible: string[] | undefined) => !visible || visible.includes(dimension);
