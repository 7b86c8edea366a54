// Which addresses the service can reach, and how a request is kept to public ones.
import ipaddr from "ipaddr.js";
import { Problem } from "./problem.ts";

/** scripts/generate/worker-bundle.ts defines it for `wrangler dev`, whose bindings are otherwise those of a deployment. */
declare const UNDER_WRANGLER_DEV: true | undefined;

export const isOnCloudflare = (env: Env) => !env.PUBLIC_NETWORK && typeof UNDER_WRANGLER_DEV === "undefined";

/** The URL parser has already turned spellings such as `0x7f.1` into the usual one. */
function hostOf(url: string): { name: string; address?: ipaddr.IPv4 | ipaddr.IPv6 } {
  const name = new URL(url).hostname.replace(/^\[|[\].]$/g, "");
  return { name, address: ipaddr.isValid(name) ? ipaddr.process(name) : undefined };
}

/** Whether an HTTP URL shows by itself that it is not public. What a name resolves to is left to `publicFetch`. */
export function isPlainlyPrivate(url: string): boolean {
  const { name, address } = hostOf(url);
  return address ? address.range() !== "unicast" : /(^|\.)localhost$/.test(name);
}

/** Refuses an HTTP URL that `fetch` can never reach from here. `what` starts the message. */
export function checkFetchable(env: Env, url: string, what: string): void {
  if (!isOnCloudflare(env)) return;
  if (hostOf(url).address) {
    throw new Problem(400, `${what} has an IP address, which a Worker on Cloudflare cannot fetch. Use a host name.`);
  }
  if (isPlainlyPrivate(url)) {
    throw new Problem(400, `${what} is on localhost, which a Worker on Cloudflare cannot reach. Use a public host.`);
  }
}

/**
 * A `fetch` that reaches only public addresses, if this runtime has one. The runtime checks the address as it connects,
 * so a name cannot pass a check and then resolve to another address.
 */
export function publicFetch(env: Env): ((url: string, init: RequestInit) => Promise<Response>) | undefined {
  const network = isOnCloudflare(env) ? globalThis : env.PUBLIC_NETWORK;
  return network && ((url, init) => network.fetch(url, init));
}
