// Decides whether a request without a token comes from one of a publisher's pages.
import ipaddr from "ipaddr.js";
import { isOnCloudflare } from "../../platform/http/network.ts";
import { Problem } from "../../platform/http/problem.ts";
import { RateLimiter } from "../../platform/http/rate-limiter.ts";
import { BROWSER_REQUESTS_PER_ADDRESS } from "../../platform/limits/push.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { type SpaceInfo, spaces } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";

const byAddress = new RateLimiter(BROWSER_REQUESTS_PER_ADDRESS);

/** The client's IPv4 address or IPv6 /64. A proxy adds the last one. All clients whose address is unknown count as one. */
function addressOf(env: Env, { headers }: Request): string {
  const forwarded = isOnCloudflare(env) ? undefined : headers.get("x-forwarded-for")?.split(",").at(-1)?.trim();
  const address = forwarded ?? headers.get("cf-connecting-ip") ?? "";
  return ipaddr.isValid(address) ? ipaddr.process(address).toByteArray().slice(0, 8).join() : "";
}

/** Anyone can name a space that does not exist, so misses may reach the Registry only once a second. */
export const findSpace = (env: Env, name: string) => spaces.get(env, name, SECOND_MS);

/** The space, and those of its publishers that have the page's origin. It throws if there are none. */
export async function admitPage(env: Env, request: Request, spaceName: string, publisher?: string) {
  byAddress.check(`${spaceName} ${addressOf(env, request)}`, "from this address");
  const origin = request.headers.get("origin") as string;
  const space = await findSpace(env, spaceName);
  const admit = (space: SpaceInfo) =>
    callDispatcher(env, space, async (stub) => await stub.admitBrowser(origin, publisher));
  const publishers: string[] = space ? await admit(space) : [];
  if (space && publishers.length > 0) return { space, publishers };
  const whose = publisher ? `the publisher ${publisher}` : "any publisher";
  throw new Problem(403, `${origin.slice(0, 200)} is not among the origins of ${whose} in the space ${spaceName}.`);
}
