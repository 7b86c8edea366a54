import { RegistrySection } from "../platform/registry.ts";
import { notFound } from "../platform/route.ts";

/** What is fixed when a space is made, and so safe for every isolate to cache. */
export interface SpaceInfo {
  name: string;
  /** Names the Space and Dispatcher objects and starts every other name, so a space made again shares nothing. */
  key: string;
  timeZone: string;
  weekStart: "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";
  capacity: number;
  idFormat: "device" | "text" | "offset";
}

export const spaces = new RegistrySection<SpaceInfo>("spaces");

export async function openSpace(env: Env, name: string): Promise<SpaceInfo> {
  const space = await spaces.get(env, name);
  if (space) return space;
  if (name !== "default") throw notFound("space", name);
  return { name, key: name, timeZone: "UTC", weekStart: "monday", capacity: 500_000_000, idFormat: "device" };
}
