import { logFailure } from "../../platform/log.ts";
import { Snapshots } from "../../platform/storage/snapshots.ts";
import type { Summary } from "./replies.ts";

export const snapshotsOf = (env: Env, domain: string) => new Snapshots(env.BUCKET, `snapshots/domains/${domain}`);

/** The `v1` names the value's format. */
const pointerKey = (domain: string) => `v1/domains/${domain}`;

interface Pointer {
  snapshot: string;
  time: string;
  summary: Summary;
}

/** The snapshot is whole without it, and KV takes only one write a second to a key, so a failure is only logged. */
export async function savePointer(env: Env, domain: string, pointer: Pointer): Promise<void> {
  await env.SUMMARIES.put(pointerKey(domain), JSON.stringify(pointer)).catch((error) => {
    logFailure("summary_not_saved", error, { domain });
  });
}

/** A domain's all-time summary as of its last snapshot, for when the object cannot be reached. */
export async function staleSummary(env: Env, domain: string): Promise<Summary | undefined> {
  const pointer = await env.SUMMARIES.get<Pointer>(pointerKey(domain), "json");
  return pointer ? { ...pointer.summary, stale: true, snapshotTime: pointer.time } : undefined;
}

export async function deleteBackups(env: Env, domain: string): Promise<void> {
  await env.SUMMARIES.delete(pointerKey(domain));
  await snapshotsOf(env, domain).deleteAll();
}
