import { DOMAIN_WAIT_MS, RELAY_WAIT_MS } from "../../platform/limits/metrics.ts";
import { callObject } from "../../platform/objects/call.ts";
import { fanOutWithTimeout } from "../../platform/objects/timeout.ts";
import type { Domain } from "./domain.ts";
import { catchUp } from "./relay/calls.ts";

export const DOMAINS_AT_ONCE = 32;

/** Some domains to read. If they are all that there are, the Relays are emptied, which spares them a later round. */
export interface Chosen {
  domains: string[];
  areAll?: boolean;
}

/**
 * Asks each domain, and hands on each reply as it comes. One that fails, or is not done in time, gives undefined.
 * `isBehind` says that a Relay may still hold writes that the reply lacks.
 */
export async function askEach<Reply>(
  env: Env,
  { domains, areAll }: Chosen,
  ask: (domain: DurableObjectStub<Domain>) => Promise<Reply>,
  use: (domain: string, reply: Reply | undefined, isBehind: boolean) => void,
): Promise<void> {
  const startMs = Date.now();
  const isBehind = await catchUp(env, areAll ? undefined : domains, RELAY_WAIT_MS);
  await fanOutWithTimeout(
    domains,
    { width: Math.min(domains.length, DOMAINS_AT_ONCE), waitMs: startMs + DOMAIN_WAIT_MS - Date.now() },
    (domain) => callObject(env.DOMAIN, domain, ask),
    (domain, reply) => use(domain, reply, reply !== undefined && isBehind(domain)),
  );
}
