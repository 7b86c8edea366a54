// Whoever had a space's secret could work erased IDs out from their fingerprints, so an export only names it. The secret
// is kept in R2, where it outlasts the space: the old one may be deleted before its export is imported.
import { digest } from "../../../platform/digest.ts";
import type { SpaceInfo } from "../../directory.ts";

type KeptSecret = Pick<SpaceInfo, "secret" | "idFormat">;

export const secretKey = (secretId: string) => `export-secrets/${secretId}`;

/** Returns the name that the export gives it. */
export async function keepSecret(bucket: R2Bucket, { secret, idFormat }: KeptSecret): Promise<string> {
  const secretId = digest(secret);
  // R2 takes one write a second to a key.
  if (!(await bucket.head(secretKey(secretId)))) {
    await bucket.put(secretKey(secretId), JSON.stringify({ secret, idFormat }));
  }
  return secretId;
}

export async function findSecret(bucket: R2Bucket, secretId: string): Promise<KeptSecret | undefined> {
  return (await bucket.get(secretKey(secretId)))?.json();
}
