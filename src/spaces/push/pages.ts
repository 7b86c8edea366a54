// What requests without a token need: whether they come from a publisher's page, and the settings in its scripts.
import ipaddr from "ipaddr.js";
import { isOnCloudflare } from "../../platform/http/network.ts";
import { Problem } from "../../platform/http/problem.ts";
import { RateLimiter } from "../../platform/http/rate-limiter.ts";
import { REGISTRY_CACHE_MS } from "../../platform/limits/platform.ts";
import { BROWSER_REQUESTS_PER_ADDRESS } from "../../platform/limits/push.ts";
import { SECOND_MS } from "../../platform/units.ts";
import { type SpaceInfo, spaces } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { findPushSettings } from "../sender/settings.ts";

const byAddress = new RateLimiter(BROWSER_REQUESTS_PER_ADDRESS);

/** The client's IPv4 address or IPv6 /64, which a proxy appends to `X-Forwarded-For`. Unknown clients all count as one. */
function addressOf(env: Env, { headers }: Request): string {
  const forwarded = isOnCloudflare(env) ? undefined : headers.get("x-forwarded-for")?.split(",").at(-1)?.trim();
  const address = forwarded ?? headers.get("cf-connecting-ip") ?? "";
  return ipaddr.isValid(address) ? ipaddr.process(address).toByteArray().slice(0, 8).join() : "";
}

/** Anyone can name a space that does not exist, so misses may reach the Registry only once a second. */
export const findSpace = (env: Env, name: string) => spaces.get(env, name, SECOND_MS);

/** Every visitor to every publisher loads a script. Uncached, a busy site would overload the Space, which all IDs need. */
const scriptConfigs = new WeakMap<SpaceInfo, { json: string | undefined; untilMs: number }>();

export const forgetScriptConfig = (space: SpaceInfo) => scriptConfigs.delete(space);

/** As JSON, or undefined if the space does not use Web Push. */
export async function scriptConfig(env: Env, space: SpaceInfo): Promise<string | undefined> {
  const cached = scriptConfigs.get(space);
  if (cached && Date.now() < cached.untilMs) return cached.json;
  const settings = await findPushSettings(env, space);
  const json =
    settings && JSON.stringify({ url: settings.serviceUrl, space: space.name, publicKey: settings.keys.publicKey });
  // A miss is kept only briefly, because another isolate may be setting Web Push up.
  scriptConfigs.set(space, { json, untilMs: Date.now() + (json ? REGISTRY_CACHE_MS : SECOND_MS) });
  return json;
}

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
