// What browsers load and follow: the page's script, the service worker's script, and the link of a notification.
import { timingSafeEqual } from "node:crypto";
import { z } from "@hono/zod-openapi";
import { isProblem, Problem } from "../../platform/http/problem.ts";
import { RateLimiter } from "../../platform/http/rate-limiter.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { logFailure } from "../../platform/log.ts";
import { type SpaceInfo, spaceParams } from "../directory.ts";
import { callDispatcher } from "../dispatcher/calls.ts";
import { linkSigner, SIGNATURE_LENGTH } from "../sender/payload.ts";
import { PAGE_SCRIPT, SHARED_SCRIPT, WORKER_SCRIPT } from "./browser-scripts.ts";
import { findSpace, scriptConfig } from "./pages.ts";

const SCRIPT_HEADERS = {
  "content-type": "text/javascript; charset=utf-8",
  "cache-control": "public, max-age=300",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "cross-origin",
};

/** A click counts once however often it is reported. This only spares the Dispatcher a link that is fetched in a loop. */
const reportsOfLink = new RateLimiter(5);

const scriptRoute = (file: string, summary: string, script: string) =>
  defineRoute(
    {
      method: "get",
      path: `/push/{space}/${file}`,
      summary,
      access: "public",
      params: spaceParams,
      // Sites add parameters of their own to get past a cache, as WordPress does with `ver`.
      filters: {},
      download: "text/javascript",
    },
    async ({ env, params }) => {
      const space = await findSpace(env, params.space);
      const config = space && (await scriptConfig(env, space));
      if (!config) throw new Problem(404, `No space called ${params.space} uses Web Push. Set it up with PUT /push.`);
      return new Response(`((config) => {${SHARED_SCRIPT}${script}})(${config});\n`, { headers: SCRIPT_HEADERS });
    },
  );

const link = {
  path: "/push/{space}/click",
  access: "public",
  params: spaceParams,
  // A site's old service worker may add parameters of its own.
  filters: {},
  query: {
    to: z.url({ protocol: /^https?$/ }),
    key: z.string(),
    id: z.string(),
    device: z.coerce.number().int().min(0),
    signature: z.string().regex(RegExp(`^[\\w-]{${SIGNATURE_LENGTH}}$`)),
  },
} as const;
type Click = z.output<z.ZodObject<typeof link.query>>;

async function verifiedSpace(env: Env, name: string, click: Click): Promise<SpaceInfo> {
  const space = await findSpace(env, name);
  const bytesOf = (text: string) => new TextEncoder().encode(text);
  if (space && timingSafeEqual(bytesOf(linkSigner(space, click)(click.device)), bytesOf(click.signature))) return space;
  throw new Problem(403, "This link was not made by this service, or has been changed.");
}

/** A click on a reservation that is no longer kept counts for nothing. */
async function countClick(env: Env, space: SpaceInfo, { key, id, device, signature }: Click): Promise<void> {
  if (!reportsOfLink.allows(signature)) return;
  const settlement = { clicked: Float64Array.of(device) };
  await callDispatcher(env, space, async (stub) => await stub.settle(space, key, settlement, id)).catch((error) => {
    if (!isProblem(error) || ![404, 410].includes(error.status)) throw error;
  });
}

export const browserRoutes = [
  scriptRoute("sdk.js", "The script that a publisher's page loads", PAGE_SCRIPT),
  scriptRoute("sw.js", "The script that a publisher's service worker imports", WORKER_SCRIPT),
  defineRoute(
    {
      ...link,
      method: "get",
      summary: "Count a notification's click, and redirect to its URL",
      download: "text/plain",
    },
    async ({ env, params, query }) => {
      const space = await verifiedSpace(env, params.space, query);
      // The visitor gets to the page even if the click cannot be counted.
      await countClick(env, space, query).catch((error) => logFailure("click_lost", error, { space: space.name }));
      const headers = { location: new URL(query.to).href, "cache-control": "no-store" };
      return new Response(null, { status: 302, headers });
    },
  ),
  defineRoute(
    { ...link, method: "post", summary: "Count a notification's click", openToPages: true },
    async ({ env, params, query }) => countClick(env, await verifiedSpace(env, params.space, query), query),
  ),
];
