// The devices' own time zones, for local quiet hours. A device whose zone is missing or unknown has the space's.
import type { Audience } from "../audiences/audience.ts";
import { propertyValues } from "../audiences/properties.ts";
import { isTimeZone, timeOfDay } from "../calendar.ts";
import type { Context } from "./context.ts";
import { isQuiet } from "./policy.ts";

async function listZones({ env, space }: Context): Promise<string[]> {
  return (await propertyValues(env, space, "timeZone")).filter(isTimeZone);
}

const inZones = (timeZone: string[]): Audience => ({ property: { timeZone } });
const outsideZones = (zones: string[]): Audience => (zones.length > 0 ? { not: inZones(zones) } : { all: true });

/** Those whose quiet hours have begun, or will have by `untilMs`. It is undefined unless quiet hours are local. */
export async function quietAudience(context: Context, untilMs: number): Promise<Audience | undefined> {
  const { quietHours } = context.store.settings.policy;
  if (!quietHours?.local) return undefined;
  const zones = await listZones(context);
  const timesMs = untilMs > Date.now() ? [Date.now(), untilMs] : [Date.now()];
  const isQuietIn = (zone: string) => timesMs.some((timeMs) => isQuiet(quietHours, zone, timeMs));
  const isSpaceQuiet = isQuietIn(context.space.timeZone);
  const unlike = zones.filter((zone) => isQuietIn(zone) !== isSpaceQuiet);
  if (isSpaceQuiet) return outsideZones(unlike);
  return unlike.length > 0 ? inZones(unlike) : undefined;
}

/** All devices, in groups whose clocks show the same time, each with one of its zones. */
export async function groupByClock(context: Context): Promise<{ timeZone: string; audience: Audience }[]> {
  const { timeZone } = context.space;
  const zones = context.store.settings.policy.quietHours?.local ? await listZones(context) : [];
  const nowMs = Date.now();
  const byClock = Map.groupBy(zones, (zone) => timeOfDay(nowMs, zone));
  byClock.delete(timeOfDay(nowMs, timeZone));
  const others = [...byClock.values()];
  return [
    { timeZone, audience: outsideZones(others.flat()) },
    ...others.map((own) => ({ timeZone: own[0], audience: inZones(own) })),
  ];
}
