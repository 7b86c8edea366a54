import { tokens } from "../../platform/auth/access.ts";
import { ALLOWED_WILDCARD_DOMAINS, WILDCARD_PERCENT } from "../../platform/limits/metrics.ts";
import { PatternSet } from "./selection.ts";
import { readSettings, type Settings } from "./settings.ts";

/** Who may have a domain, by the settings and by the names in tokens. */
export class AdmissionPolicy {
  readonly cap: number;
  readonly #allowed: PatternSet;
  readonly #denied: PatternSet;
  readonly #inTokens: PatternSet;

  constructor(
    readonly settings: Settings,
    readonly tokens: ReadonlyMap<string, { domains: string[] }>,
  ) {
    this.cap = settings.domainCap;
    this.#allowed = new PatternSet(settings.allowedDomains);
    this.#denied = new PatternSet(settings.deniedDomains);
    // A token for every domain names no customer.
    this.#inTokens = new PatternSet(tokens.values().flatMap(({ domains }) => domains.filter((name) => name !== "*")));
  }

  isDenied(host: string): boolean {
    return this.settings.deniedDomains.length > 0 && this.#denied.has(host);
  }

  /** A host that is named exactly always has its own figures. */
  isNamed(host: string): boolean {
    return this.#allowed.namesExactly(host) || this.#inTokens.namesExactly(host);
  }

  isAllowed(host: string): boolean {
    return this.#allowed.has(host);
  }

  /** The wildcard whose share a host may take. */
  wildcardOf(host: string): string | undefined {
    return this.#allowed.wildcardOf(host) ?? this.#inTokens.wildcardOf(host);
  }

  /** How many domains a wildcard may have, however full the cap is. */
  shareOf(wildcard: string): number {
    return Math.max(
      this.#allowed.namesExactly(wildcard) ? ALLOWED_WILDCARD_DOMAINS : 0,
      (WILDCARD_PERCENT * this.cap) / 100,
    );
  }
}

let latest: AdmissionPolicy | undefined;

/** It is the same object until the settings or the tokens change. */
export async function readPolicy(env: Env, maxAgeMs?: number): Promise<AdmissionPolicy> {
  const [settings, all] = [await readSettings(env, maxAgeMs), await tokens.all(env, maxAgeMs)];
  if (latest?.settings !== settings || latest.tokens !== all) latest = new AdmissionPolicy(settings, all);
  return latest;
}
