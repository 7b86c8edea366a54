import type { Input } from "./transport.ts";

export type Grant = Omit<Input<"POST /v1/tokens">["body"], "name" | "expiresAt">;

/** What a token must also name for its scopes to reach anything. */
export function missingReach({ scopes, domains = [], spaces = [] }: Grant): "domains" | "spaces" | undefined {
  if (spaces.length === 0 && scopes.some((scope) => scope === "devices" || scope === "campaigns")) return "spaces";
  if (domains.length === 0 && (spaces.length === 0 || scopes.includes("ingest"))) return "domains";
  return undefined;
}
