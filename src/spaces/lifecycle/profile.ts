// All that is held about one device, for support and for access requests.
import { z } from "@hono/zod-openapi";
import { defineRoute } from "../../platform/http/route.ts";
import { keptDays } from "../audiences/activity-days.ts";
import { flushOutboxes } from "../devices/dictionary.ts";
import { findDevice } from "../devices/id-routes.ts";
import { readSpace, type SpaceInfo, spaceParams } from "../directory.ts";
import { callRange } from "../range/calls.ts";
import { dayBitmap, OPTED_OUT, rangeOf, SUPPRESSED, setBitmap, UNDATED } from "../range/layout.ts";
import { OUTCOMES } from "../range/picks/outcomes.ts";
import { readSubscriptions } from "../sender/calls.ts";
import { findPushSettings } from "../sender/settings.ts";
import { callSpace } from "../space/calls.ts";

const days = z.array(z.string());
const profileSchema = z.object({
  id: z.string(),
  offset: z.int(),
  firstSeen: z.string().nullable().describe("null if it has never been active, or was imported without a date"),
  lastSeen: z.string().nullable(),
  active: days.describe("The days on which it was active"),
  events: z.record(z.string(), days).describe("Each event that it did, with the days"),
  properties: z.record(z.string(), z.string()),
  sets: z.array(z.string()),
  optedOut: z.boolean(),
  suppressed: z.boolean(),
  restingUntil: z.string().nullable(),
  subscription: z
    .object({ endpoint: z.string(), publisher: z.string().nullable() })
    .optional()
    .describe("Its push subscription, without the keys"),
  campaigns: z.array(z.object({ name: z.string(), sends: z.int(), clicked: z.boolean() })),
  sends: z
    .array(
      z.object({
        time: z.string(),
        campaign: z.string().nullable(),
        publisher: z.string().nullable(),
        outcome: z.enum(OUTCOMES).nullable(),
      }),
    )
    .describe("The reservations that picked it and are still kept, oldest first"),
});

const timeOf = (timeMs: number) => new Date(timeMs).toISOString();

async function readProfile(env: Env, space: SpaceInfo, offset: number) {
  const [{ snapshot, properties }, sets, events] = await Promise.all([
    callSpace(env, space, (stub) => stub.viewCatalogue()),
    callSpace(env, space, (stub) => stub.listCatalogue("set")),
    callSpace(env, space, (stub) => stub.listCatalogue("event")),
    // An opt-out may still be on its way to the Range.
    flushOutboxes(env, space),
  ]);
  const { bitmaps, values, campaigns, sends } = await callRange(env, space, rangeOf(offset), async (stub) => {
    return await stub.profile(snapshot, [...properties.values()], offset);
  });
  const has = new Set(bitmaps);
  const daysUnder = (prefix: string) =>
    bitmaps.flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length).split("/")[0] : []));
  const { from } = keptDays(Date.now(), space.timeZone);
  // Replaced and expired days stay on disk for a while. They count for nothing, and nor do their events.
  const active = new Set(
    daysUnder("day/").filter((day) => day >= from && has.has(dayBitmap(day, snapshot.dayGenerations))),
  );
  const done = events.map(({ name, generation }) => [
    name,
    daysUnder(`event/${generation}/`).filter((day) => active.has(day)),
  ]);
  const [firstSeen = UNDATED] = daysUnder("new/");
  const messaged = sends.filter(({ outcome }) => outcome !== "failed" && outcome !== "invalid");
  const restUntilMs = messaged.reduce((last, send) => Math.max(last, send.restUntilMs), 0);
  const [subscription] = (await findPushSettings(env, space)) ? await readSubscriptions(env, space, [offset]) : [];
  return {
    firstSeen: firstSeen === UNDATED ? null : firstSeen,
    lastSeen: [...active].at(-1) ?? null,
    active: [...active],
    events: Object.fromEntries(done.filter(([, days]) => days.length > 0)),
    properties: Object.fromEntries(
      [...properties.keys()].flatMap((name, at) => (values[at] ? [[name, values[at]]] : [])),
    ),
    sets: sets.filter(({ generation }) => has.has(setBitmap(generation))).map(({ name }) => name),
    optedOut: has.has(OPTED_OUT),
    suppressed: has.has(SUPPRESSED),
    restingUntil: restUntilMs > Date.now() ? timeOf(restUntilMs) : null,
    subscription: subscription && { endpoint: subscription.endpoint, publisher: subscription.publisher || null },
    campaigns,
    sends: sends.map(({ timeMs, restUntilMs: _, ...send }) => ({ time: timeOf(timeMs), ...send })),
  };
}

export const profileRoute = defineRoute(
  {
    method: "get",
    path: "/v1/spaces/{space}/ids/{id}/profile",
    summary: "All that is held about one device",
    access: ["devices"],
    params: { ...spaceParams, id: z.string() },
    reply: profileSchema,
  },
  async ({ env, params }) => {
    const space = await readSpace(env, params.space);
    const device = await findDevice(env, space, params.id);
    return { ...device, ...(await readProfile(env, space, device.offset)) };
  },
);
