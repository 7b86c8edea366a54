import { createHash } from "node:crypto";

/** SHA-256 of the parts, one after another, in base64url. */
export function digest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(part);
  return hash.digest("base64url");
}
