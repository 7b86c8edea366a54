import { Buffer } from "node:buffer";
import { z } from "@hono/zod-openapi";
import { checkFetchable } from "../../platform/http/network.ts";
import { Problem } from "../../platform/http/problem.ts";
import { defineRoute } from "../../platform/http/route.ts";
import { MAX_ENDPOINT_ORIGINS } from "../../platform/limits/push.ts";
import { createObjects } from "../../platform/objects/created-objects.ts";
import { DAY_MS, HOUR_MS, SECOND_MS } from "../../platform/units.ts";
import { countMembers } from "../audiences/members.ts";
import { planAudience } from "../audiences/plan.ts";
import { inSpace } from "../campaigns/route-parts.ts";
import { openSpace, readSpace, SPACE_READERS, type SpaceInfo } from "../directory.ts";
import { callSenders, EVERY_SENDER, senderName } from "../sender/calls.ts";
import { PUBLIC_KEY_BYTES } from "../sender/encryption.ts";
import { findPushSettings, KNOWN_PUSH_SERVICES, NOT_SET_UP, type PushSettings } from "../sender/settings.ts";
import { vapidKeys } from "../sender/vapid.ts";
import { callSpace } from "../space/calls.ts";
import { forgetScriptConfig } from "./pages.ts";
import { base64Bytes } from "./schemas.ts";

/** A message that has waited longer than this is likely to arrive beside the next one, or at night. */
const DEFAULT_TTL_SECONDS = (4 * HOUR_MS) / SECOND_MS;
/** Google refuses more. */
const MAX_TTL_SECONDS = (28 * DAY_MS) / SECOND_MS;

const originSchema = z
  .string()
  .max(200)
  .refine(
    (text) => /^https?:\/\/(\*\.)?[^*/?#@\\\s]+\/?$/i.test(text) && z.url().safeParse(text.replace("*", "x")).success,
    {
      error: "give a scheme and a host with no path, such as https://push.example",
      abort: true,
    },
  )
  .overwrite((text) => {
    const { origin } = new URL(text.replace("*", "x"));
    return text.includes("*") ? origin.replace("//x", "//*") : origin;
  });

const keysSchema = z
  .strictObject({ publicKey: base64Bytes(PUBLIC_KEY_BYTES), privateKey: base64Bytes(32) })
  .transform(({ publicKey, privateKey }, context) => {
    try {
      const keys = vapidKeys(privateKey);
      if (Buffer.from(keys.publicKey, "base64url").equals(publicKey)) return keys;
    } catch {
      // It is reported below.
    }
    context.addIssue({ code: "custom", message: "the private key does not belong to the public key" });
    return z.NEVER;
  });

const settingsSchema = z.strictObject({
  subject: z
    .string()
    .max(200)
    .regex(/^(mailto:[^\s@<>]+@[^\s@<>]+\.[^\s@<>]+|https:\/\/[^\s/]+\.\S+)$/, {
      error: "give a contact that push services can use, such as mailto:ops@example.com or https://example.com",
    }),
  keys: keysSchema.optional().describe("An existing VAPID pair. Left out, the space keeps its own, or gets a new one"),
  replaceKeys: z.boolean().default(false).describe("Allows other keys, which ends every subscription"),
  endpointOrigins: z
    .array(originSchema)
    .max(MAX_ENDPOINT_ORIGINS)
    .optional()
    .describe("Replaces the list of known push services. `https://*.push.example` stands for every host under that"),
  serviceUrl: originSchema
    .refine((url) => !url.includes("*"), "leave out the *")
    .optional()
    .describe("Where browsers reach this service. Left out, it stays, or is where this request was sent"),
  ttlSeconds: z
    .int()
    .min(0)
    .max(MAX_TTL_SECONDS)
    .default(DEFAULT_TTL_SECONDS)
    .describe("How long a push service keeps a message for a device that is offline"),
});

const shownSchema = z.object({
  publicKey: z.string(),
  subject: z.string(),
  endpointOrigins: z.array(z.string()),
  serviceUrl: z.string(),
  ttlSeconds: z.int(),
});

function shown({ keys, subject, endpointOrigins = KNOWN_PUSH_SERVICES, serviceUrl, ttlSeconds }: PushSettings) {
  return { publicKey: keys.publicKey, subject, endpointOrigins, serviceUrl, ttlSeconds };
}

/** A proxy that ends TLS passes the request on as plain HTTP. */
function originOfRequest({ url, headers }: Request): string {
  const { origin } = new URL(url);
  return headers.get("x-forwarded-proto") === "https" ? origin.replace("http:", "https:") : origin;
}

const sizesOf = (env: Env, space: SpaceInfo) =>
  callSenders(env, space, EVERY_SENDER, async (stub) => await stub.size());

export const settingsRoutes = [
  defineRoute(
    {
      method: "put",
      ...inSpace("push"),
      summary: "Set up Web Push, or change its settings",
      access: "admin",
      body: settingsSchema,
      reply: shownSchema,
    },
    async ({ env, request, params, body: { keys, replaceKeys, serviceUrl, ...fields } }) => {
      for (const origin of fields.endpointOrigins ?? []) checkFetchable(env, origin.replace("*", "x"), origin);
      const space = await openSpace(env, params.space);
      const before = await findPushSettings(env, space);
      const oldKey = before?.keys.publicKey;
      const endsSubscriptions = oldKey && keys && keys.publicKey !== oldKey && !replaceKeys;
      if (endsSubscriptions && (await sizesOf(env, space)).some(({ isEmpty }) => !isEmpty)) {
        const cause = "This space has subscriptions, and each works only with the keys that it was made with.";
        throw new Problem(409, `${cause} If that is these keys, or they may all end, add "replaceKeys": true.`);
      }
      const settings: PushSettings = {
        version: 1,
        ...fields,
        // A caller may send back the default list that a reply showed. It is not stored, so that a new release can extend it.
        ...(String(fields.endpointOrigins) === String(KNOWN_PUSH_SERVICES) && { endpointOrigins: undefined }),
        keys: keys ?? (replaceKeys || !before ? vapidKeys() : before.keys),
        serviceUrl: serviceUrl ?? before?.serviceUrl ?? originOfRequest(request),
      };
      const stored = await callSpace(env, space, async (stub) => await stub.putPushSettings(settings, oldKey));
      if (stored.keys.publicKey !== settings.keys.publicKey) {
        throw new Problem(409, "Another request has just set the keys. Send this one again.");
      }
      forgetScriptConfig(space);
      const senders = EVERY_SENDER.map((sender) => senderName(space, sender));
      if (!before) await createObjects(env.SENDER, senders);
      return shown(stored);
    },
  ),
  defineRoute(
    {
      method: "get",
      ...inSpace("push"),
      summary: "The settings of Web Push, and how many subscriptions there are",
      access: SPACE_READERS,
      reply: shownSchema.extend({ subscriptions: z.int(), storedBytes: z.int() }),
    },
    async ({ env, params }) => {
      const space = await readSpace(env, params.space);
      const settings = await findPushSettings(env, space);
      if (!settings) throw new Problem(404, NOT_SET_UP);
      return {
        ...shown(settings),
        subscriptions: await countMembers(env, space, await planAudience(env, space, { subscribed: true })),
        storedBytes: (await sizesOf(env, space)).reduce((sum, { bytes }) => sum + bytes, 0),
      };
    },
  ),
];
