// A record that the deployment has been used, and in which jurisdiction. It is in KV, which is the same in every
// jurisdiction and can be read without creating an object.

import { Problem } from "../http/problem.ts";
import { REGISTRY_CACHE_MS } from "../limits/platform.ts";
import { logFailure } from "../log.ts";
import { callRegistry, REGISTRY_NAME } from "../registry/sections.ts";
import { jurisdiction } from "./call.ts";

/** The `v1` names the value's format. */
const KEY = "v1/deployment";

interface Deployment {
  jurisdiction: string | null;
}

/** What this isolate knows: nothing yet, that there is no record, or the record. */
let known: Deployment | null | undefined;
/** The service works without KV, so while that fails it is tried only now and then. */
let nextReadMs = 0;
let nextWriteMs = 0;

async function read(env: Env): Promise<Deployment | null | undefined> {
  try {
    return await env.SUMMARIES.get<Deployment>(KEY, "json");
  } catch (error) {
    logFailure("first_use_not_read", error);
    nextReadMs = Date.now() + REGISTRY_CACHE_MS;
    return undefined;
  }
}

/** Releases up to 0.2.0 kept no record, and had no jurisdiction. */
async function olderDeployment(env: Env): Promise<Deployment | null> {
  if (!jurisdiction() || (await env.REGISTRY.getByName(REGISTRY_NAME).isEmpty())) return null;
  return { jurisdiction: null };
}

/** Under another jurisdiction every name leads to a new, empty object, so the service refuses to work in one. */
export async function checkJurisdiction(env: Env): Promise<void> {
  if (known === undefined && Date.now() >= nextReadMs) {
    const record = await read(env);
    known = record === null ? await olderDeployment(env) : record;
  }
  if (!known || known.jurisdiction === jurisdiction()) return;
  const place = known.jurisdiction ? `the jurisdiction ${known.jurisdiction}` : "no jurisdiction";
  const fix = known.jurisdiction ? `Set it to ${known.jurisdiction} again` : "Remove it";
  throw new Problem(
    503,
    `The data is in ${place}, but EDGETALLY_JURISDICTION is ${jurisdiction() ?? "not set"}. ` +
      `${fix}. Data cannot move: for another jurisdiction, deploy under another name.`,
  );
}

/** Called for each request with a valid token. The first creates the Registry near itself, and lets the cron trigger run. */
export async function recordFirstUse(env: Env): Promise<void> {
  if (known !== null || Date.now() < nextWriteMs) return;
  nextWriteMs = Date.now() + REGISTRY_CACHE_MS;
  try {
    await callRegistry(env, (registry) => registry.exist());
    const record = { jurisdiction: jurisdiction() };
    await env.SUMMARIES.put(KEY, JSON.stringify(record));
    known = record;
  } catch (error) {
    logFailure("first_use_not_recorded", error);
  }
}

/** False only if no request has come yet. If KV fails it is true, because backups matter more than the Registry's place. */
export async function hasBeenUsed(env: Env): Promise<boolean> {
  return Boolean(known) || nextWriteMs > 0 || (await read(env)) !== null;
}
