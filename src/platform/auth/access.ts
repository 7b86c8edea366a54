import { z } from "@hono/zod-openapi";
import { digest } from "../digest.ts";
import { Problem } from "../http/problem.ts";
import { namePatterns } from "../http/schemas.ts";
import { MAX_TOKENS } from "../limits/platform.ts";
import { RegistrySection } from "../registry/sections.ts";
import { SECOND_MS } from "../units.ts";

export const SCOPES = ["ingest", "metrics", "read", "devices", "campaigns"] as const;
export type Scope = (typeof SCOPES)[number];

export const grantFields = {
  scopes: z.array(z.enum(SCOPES)).min(1),
  domains: namePatterns.default([]),
  spaces: namePatterns.default([]),
};
type Grant = z.output<z.ZodObject<typeof grantFields>>;

type Token = Grant & { id: string; name: string; created: string; expiresAt?: string };

export const hasExpired = ({ expiresAt }: Pick<Token, "expiresAt">) =>
  expiresAt !== undefined && Date.parse(expiresAt) <= Date.now();

/** Tokens by the SHA-256 of their secret, which is never stored. */
export const tokens = new RegistrySection<Token>("tokens");

/** Whether a name is in a list of names, `*.example.com` and `*`. */
export function matchesAny(patterns: readonly string[], name: string): boolean {
  return patterns.some((pattern) => (pattern.startsWith("*") ? name.endsWith(pattern.slice(1)) : pattern === name));
}

/** What the caller of one request may do and see. */
export class Access {
  static readonly admin = new Access({ scopes: [...SCOPES], domains: ["*"], spaces: ["*"] }, "admin");
  static readonly anonymous = new Access({ scopes: [], domains: [], spaces: [] });

  constructor(
    readonly grant: Grant & Pick<Token, "expiresAt">,
    /** Tells callers apart where they share something, such as memory. */
    readonly tokenId = "",
  ) {}

  get isAdmin(): boolean {
    return this === Access.admin;
  }

  has(scope: Scope): boolean {
    return this.grant.scopes.includes(scope);
  }

  seesDomain(domain: string): boolean {
    return matchesAny(this.grant.domains, domain);
  }

  /** Figures that mix every customer's traffic are only for those who may see all of it. */
  get seesEveryDomain(): boolean {
    return this.grant.domains.includes("*");
  }

  /** Some data has no one domain or space that a token could be checked against. */
  get seesEverything(): boolean {
    return this.seesEveryDomain && this.grant.spaces.includes("*");
  }

  seesSpace(space: string): boolean {
    return matchesAny(this.grant.spaces, space);
  }
}

export function bearerToken(request: Request): string | undefined {
  return /^bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
}

/** The hashes of secrets that have been accepted. Hashing costs a small request a third of its time. */
const knownHashes = new Map<string, string>();

function rememberHash(secret: string): string {
  const hash = knownHashes.get(secret) ?? digest(secret);
  if (knownHashes.size > MAX_TOKENS) knownHashes.clear();
  knownHashes.set(secret, hash);
  return hash;
}

const NEW_TOKEN = "Make a new one with POST /v1/tokens or `edgetally tokens create`.";

export async function authenticate(env: Env, secret: string | undefined): Promise<Access> {
  if (!env.EDGETALLY_TOKEN) {
    throw new Problem(503, "No admin secret is configured. Set one with `npx wrangler secret put EDGETALLY_TOKEN`.");
  }
  if (!secret) throw new Problem(401, "This route needs a token. Send the header `Authorization: Bearer TOKEN`.");
  // Hashes are compared, so the time that the comparison takes reveals nothing about the secret.
  const hash = knownHashes.get(secret) ?? digest(secret);
  if (hash === rememberHash(env.EDGETALLY_TOKEN)) return Access.admin;
  // Anyone can send a wrong token, so misses may reach the Registry only once a second.
  const token = await tokens.get(env, hash, SECOND_MS);
  if (!token) throw new Problem(401, `The token is unknown or was revoked. ${NEW_TOKEN}`);
  if (hasExpired(token)) throw new Problem(401, `The token expired at ${token.expiresAt}. ${NEW_TOKEN}`);
  rememberHash(secret);
  return new Access(token, token.id);
}
