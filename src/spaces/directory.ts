import { randomBytes } from "node:crypto";
import { z } from "@hono/zod-openapi";
import type { Access } from "../platform/auth/access.ts";
import { Problem } from "../platform/http/problem.ts";
import { notFound } from "../platform/http/route.ts";
import { nameSchema } from "../platform/http/schemas.ts";
import { DEVICE_IDS_PER_SHARD, MAX_CAPACITY, MAX_SPACES, TEXT_IDS_PER_SHARD } from "../platform/limits/devices.ts";
import { logFailure } from "../platform/log.ts";
import { fanOut } from "../platform/objects/call.ts";
import { createObjects } from "../platform/objects/created-objects.ts";
import type { IdleResults, Reading } from "../platform/objects/idle.ts";
import { RegistrySection } from "../platform/registry/sections.ts";
import { SECOND_MS } from "../platform/units.ts";

export const WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] as const;

export const spaceSettings = {
  timeZone: z.string().max(64),
  weekStart: z.enum(WEEKDAYS),
  /** Every offset is below this number. */
  capacity: z.int().min(1).max(MAX_CAPACITY),
  idFormat: z.enum(["device", "text", "offset"]),
};

export type SpaceSettings = z.output<z.ZodObject<typeof spaceSettings>>;

/** What is fixed when a space is made, and so safe for every isolate to cache. */
export interface SpaceInfo extends SpaceSettings {
  name: string;
  /** The name of each of the space's objects starts with this, so a space that is made again shares none with the old. */
  key: string;
  shards: number;
  /** The key under which IDs are hashed, as 32 hex digits. No reply may show it. */
  secret: string;
}

export const DEFAULT_SPACE = "default";
export const DEFAULT_SETTINGS: SpaceSettings = {
  timeZone: "UTC",
  weekStart: "monday",
  capacity: 500_000_000,
  idFormat: "device",
};

export const spaces = new RegistrySection<SpaceInfo>("spaces");

/** Who may read a space's settings, names and counts. None of those reveals a device. */
export const SPACE_READERS = ["read", "devices", "campaigns"] as const;

/** The `params` of a route under `/v1/spaces/{space}`. */
export const spaceParams = { space: nameSchema.toLowerCase() };

export const newSpaceKey = (name: string) => `${name}~${randomBytes(6).toString("hex")}`;

/** A Shard or a Range is named by its space's key and its index, as in `shop~1f0c2a9b7d3e/2`. */
export function splitObjectName(objectName: string): { key: string; index: number } {
  const [key, index] = objectName.split("/");
  return { key, index: Number(index) };
}

/** A space has as few shards as their size allows, because every shard that a batch touches costs a call and a commit. */
export function shardsFor({ idFormat, capacity }: SpaceSettings): number {
  if (idFormat === "offset") return 0;
  return Math.ceil(capacity / (idFormat === "text" ? TEXT_IDS_PER_SHARD : DEVICE_IDS_PER_SHARD));
}

export function newSpace(name: string, settings: SpaceSettings): SpaceInfo {
  const secret = randomBytes(16).toString("hex");
  return { name, key: newSpaceKey(name), ...settings, shards: shardsFor(settings), secret };
}

/** Registers `space` unless its name is taken, and returns whichever space then has the name. */
export async function registerSpace(env: Env, space: SpaceInfo): Promise<SpaceInfo> {
  const cap = space.name === DEFAULT_SPACE ? MAX_SPACES + 1 : MAX_SPACES;
  const registered = (await spaces.addMissing(env, [[space.name, space]], cap)).get(space.name);
  if (!registered) throw new Problem(409, `There are ${MAX_SPACES} spaces already. Delete one first.`);
  if (registered.key !== space.key) return registered;
  // An object stays near its first caller. That should be this request, and not the cron trigger.
  const shardNames = Array.from({ length: space.shards }, (_, index) => `${space.key}/${index}`);
  await Promise.all([
    createObjects(env.SPACE, [space.key]),
    createObjects(env.DISPATCHER, [space.key]),
    createObjects(env.SHARD, shardNames),
  ]);
  return registered;
}

/** Reads of `default` go to this space until the first write makes the real one. Its objects stay empty. */
export const UNUSED_DEFAULT: SpaceInfo = {
  name: DEFAULT_SPACE,
  key: `${DEFAULT_SPACE}~unused`,
  ...DEFAULT_SETTINGS,
  shards: shardsFor(DEFAULT_SETTINGS),
  secret: "0".repeat(32),
};

/** The space called `name`, or 404, for a request that adds nothing to it. This does not fix the settings of `default`. */
export async function readSpace(env: Env, name: string): Promise<SpaceInfo> {
  const space = await spaces.get(env, name);
  if (!space && name !== DEFAULT_SPACE) throw notFound("space", name);
  return space ?? UNUSED_DEFAULT;
}

/** The space called `name`, or 404, for a write. The first write to `default` fixes its settings. */
export async function openSpace(env: Env, name: string): Promise<SpaceInfo> {
  const space = await readSpace(env, name);
  return space === UNUSED_DEFAULT ? registerSpace(env, newSpace(name, DEFAULT_SETTINGS)) : space;
}

/** Whether this space has its name now. It asks the Registry, and not this isolate's cache. */
export async function isRegistered(env: Env, { name, key }: SpaceInfo): Promise<boolean> {
  return (await spaces.all(env, 0)).get(name)?.key === key;
}

/** The spaces in use, by name. `default` is among them once it has been written to. */
export async function listSpaces(env: Env, maxAgeMs?: number): Promise<SpaceInfo[]> {
  return [...(await spaces.all(env, maxAgeMs)).values()].sort((a, b) => a.name.localeCompare(b.name));
}

/** The cron trigger's work. A failure is only logged, so that the other spaces need not wait for the next run. */
export async function forEachSpace(
  all: SpaceInfo[],
  width: number,
  event: string,
  work: (space: SpaceInfo) => Promise<unknown>,
) {
  await fanOut(all, width, (space) => work(space).catch((error) => logFailure(event, error, { space: space.name })));
}

/**
 * As `forEachSpace`, but it passes over a space that has been idle since `work` last succeeded on it. `work` is told since
 * when the space has been idle, if it is, and may return a time at which it must run again all the same.
 */
export async function forEachUsedSpace(
  env: Env,
  done: IdleResults<null>,
  width: number,
  event: string,
  work: (space: SpaceInfo, idleSinceMs?: number) => Promise<number | undefined>,
): Promise<void> {
  const all = await listSpaces(env, 0);
  await done.use(env, ({ get }) =>
    forEachSpace(all, width, event, (space) =>
      get(space.key, async (idleSinceMs) => ({ result: null, untilMs: await work(space, idleSinceMs) })),
    ),
  );
}

/** Prometheus gives a whole scrape ten seconds unless told otherwise. */
const SCRAPE_PACE = { width: 16, waitMs: 5 * SECOND_MS };

/**
 * Reads each space that the token may see, unless it is idle and `kept` has its figures. `use` gets undefined for one
 * that is late or fails. A failure is logged.
 */
export async function scrapeSpaces<Figures>(
  env: Env,
  access: Access,
  kept: IdleResults<Figures>,
  failureEvent: string,
  read: (space: SpaceInfo, idleSinceMs?: number) => Promise<Reading<Figures>>,
  use: (space: SpaceInfo, figures: Figures | undefined) => void,
): Promise<void> {
  const visible = (await listSpaces(env)).filter(({ name }) => access.seesSpace(name));
  await kept.scrape(env, visible, SCRAPE_PACE, {
    nameOf: ({ key }) => key,
    read,
    onFailure: ({ name }, error) => logFailure(failureEvent, error, { space: name }),
    use,
  });
}
