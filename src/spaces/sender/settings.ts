import { Problem } from "../../platform/http/problem.ts";
import type { SpaceInfo } from "../directory.ts";
import { callSpace } from "../space/calls.ts";
import type { VapidKeys } from "./vapid.ts";

/** The push services of Chrome, Firefox, Safari and Edge. */
export const KNOWN_PUSH_SERVICES = [
  "https://fcm.googleapis.com",
  "https://jmt17.google.com",
  "https://*.push.services.mozilla.com",
  "https://*.push.apple.com",
  "https://*.notify.windows.com",
];

/** How a space sends Web Push. The Space stores it as JSON. */
export interface PushSettings {
  version: 1;
  subject: string;
  keys: VapidKeys;
  /** Left out, the known push services of whichever release is running. */
  endpointOrigins?: string[] | undefined;
  /** Where browsers reach this service. */
  serviceUrl: string;
  ttlSeconds: number;
}

/** Undefined for a space that does not use Web Push, and so has no Senders. */
export function findPushSettings(env: Env, space: SpaceInfo): Promise<PushSettings | undefined> {
  return callSpace(env, space, async (stub) => await stub.pushSettings());
}

export const NOT_SET_UP = "This space does not use Web Push yet. Set it up with PUT /push and the admin token.";

export async function pushSettings(env: Env, space: SpaceInfo): Promise<PushSettings> {
  const settings = await findPushSettings(env, space);
  if (!settings) throw new Problem(409, NOT_SET_UP);
  return settings;
}

/** Whether messages may go to an origin. Strangers choose endpoints, so nothing else is ever called. */
export function isPushService({ endpointOrigins = KNOWN_PUSH_SERVICES }: PushSettings, origin: string): boolean {
  return endpointOrigins.some((allowed) => {
    const [start, end] = allowed.split("*");
    return end === undefined ? origin === allowed : origin.startsWith(start) && origin.endsWith(end);
  });
}
