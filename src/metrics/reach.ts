import { callObject, fanOut } from "../platform/call.ts";
import { DOMAIN_WAIT_MS, RELAY_WAIT_MS } from "../platform/limits/metrics.ts";
import { logFailure } from "../platform/log.ts";
import { within } from "../platform/within.ts";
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
  const waiting = new Set(domains);
  const askAll = async () => {
    const isBehind = await catchUp(env, areAll ? undefined : domains, RELAY_WAIT_MS);
    await fanOut(domains, Math.min(domains.length, DOMAINS_AT_ONCE), async (domain) => {
      if (!waiting.has(domain)) return;
      const reply = await callObject(env.DOMAIN, domain, ask).catch(() => undefined);
      if (waiting.delete(domain)) use(domain, reply, isBehind(domain));
    });
  };
  await within(DOMAIN_WAIT_MS, askAll()).catch((error) => logFailure("domains_not_reached", error));
  for (const domain of waiting) use(domain, undefined, false);
  waiting.clear();
}
