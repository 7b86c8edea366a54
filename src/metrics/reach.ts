import { callObject, fanOut } from "../platform/call.ts";
import { DOMAIN_WAIT_MS } from "../platform/limits/metrics.ts";
import type { Domain } from "./domain.ts";

export const DOMAINS_AT_ONCE = 32;

/** Asks each domain, and hands on each reply as it comes. One that fails, or is not done in time, gives undefined. */
export async function askEach<Reply>(
  env: Env,
  domains: string[],
  ask: (domain: DurableObjectStub<Domain>) => Promise<Reply>,
  use: (domain: string, reply: Reply | undefined) => void,
): Promise<void> {
  const waiting = new Set(domains);
  const asking = fanOut(domains, DOMAINS_AT_ONCE, async (domain) => {
    if (!waiting.has(domain)) return;
    const reply = await callObject(env.DOMAIN, domain, ask).catch(() => undefined);
    if (waiting.delete(domain)) use(domain, reply);
  });
  const { promise: timeUp, resolve } = Promise.withResolvers<void>();
  const timer = setTimeout(resolve, DOMAIN_WAIT_MS);
  await Promise.race([asking, timeUp]);
  clearTimeout(timer);
  for (const domain of waiting) use(domain, undefined);
  waiting.clear();
}
