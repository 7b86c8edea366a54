// A month of an app's events, as a warehouse would export them.
import { DAY_MS } from "../../../src/platform/units.ts";
import { seededRandom } from "../../harness/random.ts";
import { deviceId } from "../ids/stream.ts";

export const EVENT_DAYS = 30;
const EVENTS_HEADER = "id,time,event,platform\n";
const PLATFORMS = "ios android web ipad windows macos linux tv watch console".split(" ");
/** For each event, its chance on a day on which a device is active. */
const CHANCES = Object.entries({ open: 0.8, view: 0.4, buy: 0.1 });

export interface AppEvent {
  device: number;
  event: string;
  platform: string;
}

/**
 * One day's events in random order. As many devices arrive each day, and each comes back ever less often. One in fifty
 * moves to another platform in the middle of the month.
 */
export function eventsOn(day: number, devices: number, seed: number): AppEvent[] {
  const random = seededRandom(seed + day);
  const events: AppEvent[] = [];
  for (let device = 0; device < (devices * (day + 1)) / EVENT_DAYS; device++) {
    const age = day - Math.floor((device * EVENT_DAYS) / devices);
    if (age > 0 && random() > 0.4 / Math.sqrt(age)) continue;
    const hasMoved = device % 50 === 0 && day >= EVENT_DAYS / 2;
    const platform = PLATFORMS[((Math.imul(device, 0x9e3779b1) >>> 16) + Number(hasMoved)) % PLATFORMS.length];
    const done = CHANCES.filter(([, chance]) => random() < chance);
    for (const [event] of done.length > 0 ? done : [CHANCES[0]]) {
      const at = Math.floor(random() * (events.length + 1));
      events.push(events[at]);
      events[at] = { device, event, platform };
    }
  }
  return events;
}

/** The rows of `events.slice(first, end)`, with times that rise through the day. */
export function eventsCsv(events: AppEvent[], first: number, end: number, dayStartMs: number, seed: number): Buffer {
  const rows = events.slice(first, end).map(({ device, event, platform }, at) => {
    const time = new Date(dayStartMs + (DAY_MS * (first + at)) / events.length).toISOString();
    return `${deviceId(device, seed)},${time},${event},${platform}\n`;
  });
  return Buffer.from(EVENTS_HEADER + rows.join(""));
}
