import { Buffer } from "node:buffer";
import { ECDH } from "node:crypto";
import { z } from "@hono/zod-openapi";
import { nameSchema, timeZoneSchema } from "../../platform/http/schemas.ts";
import { MAX_ENDPOINT_BYTES } from "../../platform/limits/push.ts";
import { AUTH_BYTES, CURVE, PUBLIC_KEY_BYTES } from "../sender/encryption.ts";

/** Browsers write base64url. Tables also have plain base64, with or without padding. */
export const base64Bytes = (length: number) =>
  z
    .string()
    .max(2 * length)
    .refine((text) => /^[\w+/-]+={0,2}$/.test(text) && Buffer.from(text, "base64").length === length, {
      error: `give ${length} bytes in base64url`,
    })
    .transform((text) => new Uint8Array(Buffer.from(text, "base64")));

function isOnCurve(point: Uint8Array): boolean {
  try {
    return point[0] === 4 && Boolean(ECDH.convertKey(point, CURVE));
  } catch {
    return false;
  }
}

const endpointSchema = z
  .url({ protocol: /^https?$/, error: "give the URL that the browser gave", abort: true })
  .overwrite((url) => new URL(url).href.split("#")[0])
  .max(MAX_ENDPOINT_BYTES)
  .refine((url) => url.startsWith(`${new URL(url).origin}/`), "leave out the user name and password");

/** What `JSON.stringify` makes of a browser's `PushSubscription`. Other fields, such as `expirationTime`, are ignored. */
export const subscriptionSchema = z
  .object({
    endpoint: endpointSchema,
    keys: z.object({
      p256dh: base64Bytes(PUBLIC_KEY_BYTES).refine(isOnCurve, "it is not a public key of P-256"),
      auth: base64Bytes(AUTH_BYTES),
    }),
  })
  .transform(({ endpoint, keys }) => ({ endpoint, ...keys }));

/** Checking a zone takes far longer than the rest of a row, and a table has few different ones. */
const knownZones = new Map<string, string>();
const ZONES_KEPT = 1000;

function knownTimeZone(given: string, context: z.RefinementCtx): string {
  const known = knownZones.get(given);
  if (known) return known;
  const { data, error } = timeZoneSchema.safeParse(given);
  // There are thousands of bare offsets, and the pacer counts every campaign's audience once for each different clock.
  if (error || /^[+-]/.test(data)) context.addIssue("use an IANA time zone, such as Europe/Berlin");
  else if (knownZones.size < ZONES_KEPT) knownZones.set(given, data);
  return data ?? z.NEVER;
}

export const subscriberSchema = z.strictObject({
  subscription: subscriptionSchema,
  id: z
    .union([z.string(), z.int()], "give text or a whole number, or leave it out")
    .optional()
    .describe("Left out, the device gets a new ID. It needs a token"),
  publisher: nameSchema.optional().describe("From a page, it may be left out if only one publisher has the origin"),
  timeZone: z.string().max(64).transform(knownTimeZone).optional().describe("Such as Europe/Berlin"),
  replaces: subscriptionSchema.optional().describe("The subscription that this one renews, whose device it keeps"),
});

export type Subscriber = z.output<typeof subscriberSchema>;
export type BrowserSubscription = Subscriber["subscription"];
